"""Prints verdicts, and turns them into an exit status."""

import json
import shutil
import sys
from collections.abc import Callable, Iterable
from typing import NoReturn

import click

from presync.errors import PresyncError
from presync.model.verdict import Decision, Verdict
from presync.model.verdicts import Verdicts
from presync.report import text
from presync.report.markdown import markdown, markdown_of_all

FOR_CI = ("sarif", "junit", "github")
_WIDEST = 110


def finish(verdict: Verdict, output: str = "text", fail_on: str = "block", *, diff: bool = False) -> NoReturn:
    _print(verdict, output, fail_on, lambda width: text.lines(verdict, width, diff=diff))
    sys.exit(_status(verdict.decision, fail_on))


def finish_all(verdicts: Verdicts, output: str, fail_on: str) -> NoReturn:
    _print(verdicts, output, fail_on, lambda width: text.lines_of_all(verdicts, width))
    sys.exit(_status(verdicts.decision, fail_on))


def _status(decision: Decision, fail_on: str) -> int:
    return {Decision.ERROR: 2, Decision.BLOCK: 1, Decision.WARN: int(fail_on == "warn")}.get(decision, 0)


def _print(
    result: Verdict | Verdicts, output: str, fail_on: str, lines: Callable[[int], Iterable[text.StyledLine]]
) -> None:
    if sys.stdout is None:
        raise PresyncError("standard output is closed")
    if output == "json":
        click.echo(json.dumps(result.to_json(), indent=2))
    elif output == "markdown":
        click.echo(markdown(result) if isinstance(result, Verdict) else markdown_of_all(result))
    elif output in FOR_CI:
        click.echo(
            _for_ci((result,) if isinstance(result, Verdict) else result.verdicts, output, fail_on), nl=False
        )
    elif sys.stdout.isatty():
        _print_in_colour(lines(min(shutil.get_terminal_size().columns, _WIDEST)))
    else:
        click.echo(text.unstyled(lines(text.WIDTH)), nl=False)


def _for_ci(verdicts: tuple[Verdict, ...], output: str, fail_on: str) -> str:
    from presync.report import annotations

    if output == "junit":
        return annotations.junit(verdicts, (Decision.BLOCK, Decision(fail_on)))
    return annotations.sarif(verdicts) if output == "sarif" else annotations.github(verdicts)


def _print_in_colour(lines: Iterable[text.StyledLine]) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console(soft_wrap=True)
    for line in lines:
        console.print(Text.assemble(*line))
