"""`presync snapshot`: a cluster's state as a file for `--against`."""

import json
from pathlib import Path

import click

from presync.cli import options
from presync.model.objects import name_of
from presync.state.snapshot import snapshot


@click.command("snapshot")
@click.option(
    "-n",
    "--namespace",
    "namespaces",
    multiple=True,
    help="Save only this namespace. Repeatable. [default: all]",
)
@options.cluster_options
@options.config_option
def command(
    namespaces: tuple[str, ...], kubeconfig: Path | None, context: str | None, config_file: Path | None
) -> None:
    """Print the cluster's state for --against, with no Secret values.

    The output is a JSON List with one object a line. It is valid YAML too.
    """
    config = options.open_config(config_file)
    objects = snapshot(options.open_cluster(kubeconfig, context, config).read(), namespaces, config.render)
    for unread in objects[0]["unread"]:
        click.echo(
            f"Not saved, since it could not be listed: {unread['kind']} {unread['namespace']}", err=True
        )
    live = {name_of(obj) for obj in objects if obj["kind"] == "Namespace"}
    for name in sorted(set(namespaces) - live) if live else ():
        click.echo(f"The namespace {name} does not exist, and is saved as such", err=True)
    items = ",\n".join(json.dumps(obj, separators=(",", ":")) for obj in objects)
    click.echo(f'{{"apiVersion":"v1","kind":"List","items":[\n{items}\n]}}')
