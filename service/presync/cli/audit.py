"""`presync audit`: the overlaps that are in a cluster already."""

from pathlib import Path

import click

from presync.cli import options
from presync.cli.output import finish
from presync.errors import PresyncError
from presync.model.verdict import Failure, Verdict
from presync.pipeline import audit
from presync.state.base import State


@click.command("audit")
@click.option(
    "-n",
    "--namespace",
    "namespaces",
    multiple=True,
    help="Look only at this namespace. Repeatable. [default: all]",
)
@options.against_option
@options.cluster_options
@options.fail_on_option
@options.config_option
@options.output_option
def command(
    namespaces: tuple[str, ...],
    against: tuple[Path, ...],
    kubeconfig: Path | None,
    context: str | None,
    fail_on: str,
    config_file: Path | None,
    output: str,
) -> None:
    """Report the workloads, Services and budgets whose selectors overlap today.

    No sync brings these about, so each is a warning unless the config says otherwise. Use --fail-on warn
    to exit with status 1 when there is one.
    """
    try:
        config = options.open_config(config_file)
        if against:
            state: State = options.saved_destination(against, config, *namespaces[:1]).read()
        else:
            state = options.open_cluster(kubeconfig, context, config).read()
        verdict = audit(state, config, namespaces)
    except PresyncError as error:
        namespace = namespaces[0] if len(namespaces) == 1 else ""
        verdict = Verdict("audit", namespace=namespace, error=Failure.of(error))
    finish(verdict, output, fail_on)
