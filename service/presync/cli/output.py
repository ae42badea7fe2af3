"""Prints a verdict, and turns it into an exit status."""

import json
import shutil
import sys
from typing import NoReturn

import click

from presync.errors import PresyncError
from presync.model.verdict import Decision, Verdict
from presync.report import text
from presync.report.markdown import markdown

_WIDEST = 110


def finish(verdict: Verdict, output: str = "text", fail_on: str = "block") -> NoReturn:
    if sys.stdout is None:
        raise PresyncError("standard output is closed")
    if output == "json":
        click.echo(json.dumps(verdict.to_json(), indent=2))
    elif output == "markdown":
        click.echo(markdown(verdict))
    elif sys.stdout.isatty():
        _print_in_colour(verdict)
    else:
        click.echo(text.plain_text(verdict), nl=False)
    statuses = {Decision.ERROR: 2, Decision.BLOCK: 1, Decision.WARN: int(fail_on == "warn")}
    sys.exit(statuses.get(verdict.decision, 0))


def _print_in_colour(verdict: Verdict) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console(soft_wrap=True)
    for line in text.lines(verdict, min(shutil.get_terminal_size().columns, _WIDEST)):
        console.print(Text.assemble(*line))
