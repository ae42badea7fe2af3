"""`presync explain`: the rules' manual."""

import sys

import click

from presync.pipeline.policy import select_rules
from presync.report import manual
from presync.rules.index import RULES


@click.command("explain")
@click.argument("rule", required=False)
@click.option("--reference", is_flag=True, help="Print every entry, as the Markdown of docs/rules.md.")
def command(rule: str | None, reference: bool) -> None:
    """List the rules, or explain one."""
    if reference:
        click.echo(manual.reference(RULES.values()), nl=False)
    elif rule is None:
        width = max(map(len, RULES))
        for each in RULES.values():
            click.echo(f"{click.style(each.id.ljust(width), bold=True)}  {each.summary}")
    else:
        _show("\n".join(map(manual.entry, select_rules([rule]))))


def _show(markdown: str) -> None:
    if not sys.stdout.isatty():
        click.echo(markdown, nl=False)
        return
    from rich.console import Console
    from rich.markdown import Markdown

    console = Console()
    console.print(Markdown(markdown), width=min(console.width, 100))
