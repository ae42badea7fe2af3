"""`presync check`: one verdict on one source."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import click

from presync.api import check
from presync.cli import options
from presync.cli.output import FOR_CI, finish
from presync.config.root import Config, load_config
from presync.engines.options import ApplyMode, ApplyOptions
from presync.errors import PresyncError
from presync.model.verdict import Verdict
from presync.render.layout import kustomization_file


@click.command("check")
@click.argument("path", type=options.SOURCE)
@click.option("-n", "--namespace", help="The destination namespace. [default: the context's, or default]")
@click.option("--app", metavar="NAME", help="The app's name. [default: the release's, chart's or path's]")
@click.option("--release", default="", metavar="NAME", help="The Helm release's name. [default: the app's]")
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
@click.option("--diff", is_flag=True, help="In text, also show what the sync changes.")
@options.fail_on_option
@options.config_option
@options.output_option
def command(
    path: Path,
    against: tuple[Path, ...],
    config_file: Path | None,
    helm: str | None,
    output: str,
    fail_on: str,
    diff: bool,
    **given: Any,
) -> None:
    """Predict the sync of PATH and give a verdict.

    PATH is a chart (directory, archive or oci:// address), a kustomization, a directory, a file, or - for
    standard input. The exit status is 0 for allow and warn, 1 for block, and 2 for error.
    """
    apply = ApplyOptions(**{name: given.pop(name) for name in ApplyOptions.model_fields})
    if sys.stdin is None and "-" in map(str, (path, *against)):
        raise click.UsageError("standard input is closed")
    source, *saved = (sys.stdin.buffer.read() if str(each) == "-" else each for each in (path, *against))
    config = _with_helm(config_file, helm) if helm else config_file
    verdict = check(source, against=saved or None, apply=apply, config=config, **given)
    finish(_from_here(verdict, path) if output in FOR_CI else verdict, output, fail_on, diff=diff)


def _from_here(verdict: Verdict, path: Path) -> Verdict:
    """A verdict names files from the source's directory, and a CI system from its own."""
    if not os.path.isdir(path):
        return verdict

    def moved(location: str) -> str:
        own = kustomization_file(path) or path / "Chart.yaml"
        return os.path.relpath(path / location if location else own if own.exists() else path)

    findings = (
        replace(
            each,
            location=moved(each.location),
            objects=tuple(replace(one, location=moved(one.location)) for one in each.objects),
        )
        for each in verdict.findings
    )
    error = verdict.error
    if error and not (error.file and os.path.exists(error.file) and not (path / error.file).exists()):
        error = replace(error, file=moved(error.file or ""))
    return replace(verdict, findings=tuple(findings), error=error)


def _with_helm(file: Path | None, helm: str) -> Config | Path | None:
    """The config with another Helm. A file that does not load is left to the check, which says why."""
    try:
        config = load_config(file)
    except PresyncError:
        return file
    return config.model_copy(update={"render": config.render.model_copy(update={"helm": helm})})
