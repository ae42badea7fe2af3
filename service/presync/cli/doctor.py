"""`presync doctor`: what this account and this machine lack."""

import json
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

import click
import yaml

from presync.cli import options

if TYPE_CHECKING:
    from presync.doctor import Diagnosis

_INDENT = " " * 9


@click.command("doctor")
@click.option(
    "-n",
    "--namespace",
    "namespaces",
    multiple=True,
    help="Ask for rights only in this namespace. Repeatable. [default: all]",
)
@options.cluster_options
@options.config_option
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text", show_default=True)
def command(
    namespaces: tuple[str, ...],
    kubeconfig: Path | None,
    context: str | None,
    config_file: Path | None,
    output: str,
) -> None:
    """Say which rights, programs, engine versions and credentials are missing.

    Each gap comes with its cost and the chart's values that close it. It exits with status 1 if anything is
    missing, and writes nothing to any cluster.
    """
    # `presync --help` imports every command.
    from presync.doctor import Status, diagnose

    config = options.with_local_cluster(options.open_config(config_file), kubeconfig, context)
    found = list(diagnose(config, namespaces))
    if output == "json":
        click.echo(json.dumps({"schemaVersion": 1, "items": [each._asdict() for each in found]}, indent=2))
    else:
        click.echo("\n".join(_text(each, has_several=len(config.clusters) > 1) for each in found))
    sys.exit(1 if any(each.status is Status.MISSING for each in found) else 0)


def _text(diagnosis: "Diagnosis", *, has_several: bool) -> str:
    where = f" ({diagnosis.cluster})" if has_several and diagnosis.cluster else ""
    details = [f"{sentence}." for sentence in (diagnosis.cost, diagnosis.fix) if sentence]
    if diagnosis.values:
        values = yaml.safe_dump(diagnosis.values, default_flow_style=None, sort_keys=False)
        details += ["In the chart's values:", textwrap.indent(values.rstrip(), "  ")]
    headline = f"{diagnosis.status:<{len(_INDENT)}}{diagnosis.subject}{where}: {diagnosis.found}"
    return "\n".join([headline, *(textwrap.indent(each, _INDENT) for each in details)])
