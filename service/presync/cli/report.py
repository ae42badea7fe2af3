"""`presync report`: the saved result of `presync plan`, in another form or as a comment."""

import json
import os
from typing import IO

import click

from presync.cli import options
from presync.cli.output import finish_all
from presync.errors import PresyncError
from presync.model.verdicts import Verdicts
from presync.report.forges import Forge
from presync.report.markdown import markdown_of_all


@click.command("report")
@click.argument("file", type=click.File("rb"))
@click.option("--comment", is_flag=True, help="Keep one comment on this CI job's pull request up to date.")
@options.fail_on_option
@options.output_option
def command(file: IO[bytes], comment: bool, fail_on: str, output: str) -> None:
    """Print FILE, the JSON output of presync plan or check, in any form, and exit as that command would.

    With --comment, nothing is printed, and the exit status is 0 once the comment is written.
    """
    try:
        verdicts = Verdicts.from_json(json.loads(file.read()))
    except (KeyError, TypeError, ValueError):
        raise PresyncError(
            "is not the JSON output of presync plan or check", file=getattr(file, "name", "-")
        ) from None
    if comment:
        Forge.of(os.environ).publish(markdown_of_all(verdicts))
    else:
        finish_all(verdicts, output, fail_on)
