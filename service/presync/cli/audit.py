"""`presync audit`: the overlaps that are in a cluster already."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from presync.cli import options
from presync.cli.output import finish
from presync.config.root import Config
from presync.engines.kubectl import KubectlApplier
from presync.errors import PresyncError
from presync.manifests.source import Render
from presync.model.findings import Finding, Unchecked
from presync.model.verdict import Failure, Verdict
from presync.pipeline.policy import apply_policy
from presync.plan.plan import Plan
from presync.rules.selectors.audit import overlaps
from presync.state.base import State
from presync.state.reader import Reader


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
    verdict = Verdict("audit", namespace=namespaces[0] if len(namespaces) == 1 else "")
    try:
        config = options.open_config(config_file)
        if against:
            state: State = options.saved_destination(against, config, *namespaces[:1]).read()
        else:
            state = options.open_cluster(kubeconfig, context, config).read()
        verdict = _audited(verdict, state, config, namespaces)
    except PresyncError as error:
        verdict = replace(verdict, error=Failure.of(error))
    finish(verdict, output, fail_on)


def _audited(blank: Verdict, state: State, config: Config, namespaces: Sequence[str]) -> Verdict:
    reader = Reader(state, config.state.expect_forbidden)
    plan = Plan("", "", (), Render(()), KubectlApplier(), reader, state.catalog, config)
    results = list(overlaps(plan, namespaces))
    findings = apply_policy(
        (each for each in results if isinstance(each, Finding)), plan, honour_ignore=False
    )
    return replace(
        blank,
        findings=tuple(sorted(findings, key=lambda finding: finding.severity.rank)),
        unchecked=(*(each for each in results if isinstance(each, Unchecked)), *reader.unchecked()),
    )
