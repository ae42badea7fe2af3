"""`presync check`: one verdict on one source."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

import click

from presync.cli import options
from presync.cli.output import finish
from presync.config.root import Config
from presync.engines.offline import OfflineApply
from presync.engines.options import ApplyMode, applier_for
from presync.errors import PresyncError
from presync.manifests.source import Source
from presync.model.findings import Command
from presync.model.verdict import Failure, Verdict
from presync.model.version import KubeVersion
from presync.pipeline import Request, check
from presync.plan.applier import Applier
from presync.state.base import State


@dataclass(frozen=True)
class _Options:
    path: Path
    namespace: str | None
    app: str | None
    release: str | None
    revision: str
    values: tuple[Path, ...]
    sets: tuple[str, ...]
    helm: str | None
    against: tuple[Path, ...]
    against_values: tuple[Path, ...]
    kube_version: str | None
    kubeconfig: Path | None
    context: str | None
    apply_mode: ApplyMode
    field_manager: str
    force: bool
    force_conflicts: bool | None
    take_ownership: bool
    prune: bool
    create_namespace: bool | None
    confirm: bool | None
    rules: tuple[str, ...]
    config_file: Path | None


@click.command("check")
@click.argument("path", type=options.PATH)
@click.option("-n", "--namespace", help="The destination namespace. [default: the context's, or default]")
@click.option("--app", metavar="NAME", help="The app's name. [default: the release's, chart's or path's]")
@click.option("--release", metavar="NAME", help="The Helm release's name. [default: the app's]")
@click.option("--revision", default="", help="A revision to record in the verdict.")
@click.option(
    "-f", "--values", type=options.PATH, multiple=True, metavar="FILE", help="Helm values. Repeatable."
)
@click.option("--set", "sets", multiple=True, metavar="K=V", help="A Helm value. Repeatable.")
@click.option("--helm", metavar="PROGRAM", help="The Helm 3 or 4 to render with. [default: render.helm]")
@options.against_option
@click.option(
    "--against-values",
    type=options.PATH,
    multiple=True,
    metavar="FILE",
    help="Values for a chart in --against, in place of -f and --set. Repeatable.",
)
@click.option("--kube-version", metavar="VERSION", help="The Kubernetes version of the saved state.")
@options.cluster_options
@click.option("--apply-mode", type=click.Choice(get_args(ApplyMode)), default="client", show_default=True)
@click.option(
    "--field-manager", default="", metavar="NAME", help="Who applies. [default: kubectl's or Helm's]"
)
@click.option("--force", is_flag=True, help="A refused object is deleted and recreated. Helm replaces it.")
@click.option(
    "--force-conflicts/--no-force-conflicts",
    default=None,
    help="Server-side apply takes fields over. [default: in server mode, not in helm mode]",
)
@click.option("--take-ownership", is_flag=True, help="Helm adopts objects that are not its own.")
@click.option("--prune", is_flag=True, help="The app's objects that are no longer rendered are deleted.")
@click.option(
    "--create-namespace/--no-create-namespace",
    default=None,
    help="Whether the engine creates a missing destination namespace. [default: warn]",
)
@click.option(
    "--confirm/--no-confirm", default=None, help="Also ask the API server by dry run, where allowed."
)
@click.option("--rule", "rules", multiple=True, metavar="ID", help="Run only this rule. Repeatable.")
@options.fail_on_option
@options.config_option
@options.output_option
def command(output: str, fail_on: str, **given: Any) -> None:
    """Predict the sync of PATH and give a verdict.

    PATH is a chart (directory or archive), a kustomization, a directory, a file, or - for standard
    input. The exit status is 0 for allow and warn, 1 for block, and 2 for error.
    """
    chosen = _Options(**given)
    app = chosen.app or chosen.release or _name_of(chosen.path)
    try:
        config = _config(chosen)
        app = chosen.app or chosen.release or options.chart_name(chosen.path, config) or app
        verdict = _verdict(chosen, app, config)
    except PresyncError as error:
        verdict = Verdict(app, chosen.revision, namespace=chosen.namespace or "", error=Failure.of(error))
    finish(_aimed(verdict, chosen.context), output, fail_on)


def _config(chosen: _Options) -> Config:
    config = options.open_config(chosen.config_file)
    if not chosen.helm:
        return config
    return config.model_copy(update={"render": config.render.model_copy(update={"helm": chosen.helm})})


def _verdict(chosen: _Options, app: str, config: Config) -> Verdict:
    release = chosen.release or app
    source = options.source_at(chosen.path, release, chosen.values, chosen.sets)
    state: State
    if chosen.against:
        namespace = chosen.namespace or "default"
        version = KubeVersion.parse(chosen.kube_version) if chosen.kube_version else None
        assumption = OfflineApply(namespace, partial(_applier, chosen, app, namespace, config), version)
        earlier = [_earlier_source(path, release, chosen, config) for path in chosen.against]
        state = options.assumed_destination(earlier, config, assumption).read()
    else:
        cluster = options.open_cluster(chosen.kubeconfig, chosen.context, config)
        namespace = chosen.namespace or cluster.client.namespace or "default"
        state = cluster.read()
    applier = _applier(chosen, app, namespace, config)
    request = Request(
        app, namespace, source, applier, chosen.revision, rules=chosen.rules, confirm=chosen.confirm
    )
    return check(request, state, config)


def _applier(chosen: _Options, app: str, namespace: str, config: Config) -> Applier:
    return applier_for(
        chosen.apply_mode,
        app=app,
        namespace=namespace,
        settings=config.render,
        release=chosen.release or "",
        field_manager=chosen.field_manager,
        force=chosen.force,
        prune=chosen.prune,
        force_conflicts=chosen.force_conflicts,
        take_ownership=chosen.take_ownership,
        create_namespace=chosen.create_namespace,
    )


def _earlier_source(path: Path, release: str, chosen: _Options, config: Config) -> Source:
    """An earlier chart gets the same values. Against the very same chart, the values are the change."""
    if not options.chart_name(path, config):
        return options.source_at(path)
    if chosen.against_values or path.resolve() == chosen.path.resolve():
        return options.source_at(path, release, chosen.against_values)
    return options.source_at(path, release, chosen.values, chosen.sets)


def _name_of(path: Path) -> str:
    return "stdin" if str(path) == "-" else path.resolve().stem


def _aimed(verdict: Verdict, context: str | None) -> Verdict:
    """Commands pasted into a shell must reach the cluster that was checked, not the current one."""
    if not context:
        return verdict

    def aim(commands: tuple[Command, ...]) -> tuple[Command, ...]:
        return tuple((*each, f"--context={context}") if each[0] == "kubectl" else each for each in commands)

    findings = (
        replace(finding, remedy=replace(remedy, commands=aim(remedy.commands), after=aim(remedy.after)))
        if (remedy := finding.remedy)
        else finding
        for finding in verdict.findings
    )
    return replace(verdict, findings=tuple(findings))
