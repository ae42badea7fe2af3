"""`presync plan`: a verdict on each app that a change to a repository touches."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import click

from presync.cli import options
from presync.cli.output import finish_all
from presync.errors import PresyncError, contained
from presync.model.git_version import parse_git_version
from presync.model.verdict import Failure, Verdict
from presync.model.verdicts import Verdicts
from presync.remedy.context import in_context
from presync.render.files import enclosing_repository
from presync.report.wording import printable
from presync.repository.plan import PlanRequest, plan
from presync.state.base import State


def _mappings(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, Path]:
    repos = {url: Path(directory) for url, _, directory in (each.rpartition("=") for each in given)}
    for url, directory in repos.items():
        if not (url and directory.is_dir()):
            raise click.BadParameter(f"{directory} is not a directory" if url else "it takes URL=DIR")
    return repos


@click.command("plan")
@click.argument("path", type=options.PATH, required=False)
@click.option(
    "--base",
    metavar="REF|DIR",
    help="What to compare with. [default: the merge base with the default branch]",
)
@click.option("--live", is_flag=True, help="Judge against the cluster, in place of the base revision.")
@options.against_option
@click.option("--kube-version", metavar="VERSION", help="The Kubernetes version to assume with no cluster.")
@options.cluster_options
@click.option("--app", "apps", multiple=True, metavar="GLOB", help="Report only these apps. Repeatable.")
@click.option("--all", "everything", is_flag=True, help="Check the unchanged apps too.")
@click.option(
    "--repo",
    "repos",
    multiple=True,
    metavar="URL=DIR",
    callback=_mappings,
    help="Take a source from a directory. Repeatable.",
)
@click.option(
    "--allow-host",
    "allowed_hosts",
    multiple=True,
    metavar="HOST",
    help="Fetch from a host that the base revision does not name. Repeatable.",
)
@options.fail_on_option
@options.config_option
@options.output_option
def command(
    path: Path | None,
    base: str | None,
    live: bool,
    against: tuple[Path, ...],
    kube_version: str | None,
    kubeconfig: Path | None,
    context: str | None,
    apps: tuple[str, ...],
    everything: bool,
    repos: dict[str, Path],
    allowed_hosts: tuple[str, ...],
    fail_on: str,
    config_file: Path | None,
    output: str,
) -> None:
    """Check a change to an Argo CD or Flux repository, and show what its syncs will change.

    PATH is the directory or file with the root Applications, ApplicationSets or Flux Kustomizations. Without
    it, presync finds them. The exit status is 0 for allow and warn, 1 for block, and 2 for error.
    """
    if live and against:
        raise click.UsageError("give --live or --against, not both")
    if (kubeconfig or context) and not live:
        raise click.UsageError("--kubeconfig and --context choose the cluster of --live")
    try:
        with contained("the plan"), _progress() as progress:
            config = options.open_config(config_file)
            state: State | None = None
            if live or against:
                state = (
                    options.open_cluster(kubeconfig, context, config)
                    if live
                    else options.saved_destination(against, config)
                ).read()
            request = PlanRequest(
                path or enclosing_repository(Path()) or Path(),
                config,
                base,
                state,
                live,
                apps,
                everything,
                repos,
                allowed_hosts,
                parse_git_version(kube_version) if kube_version else None,
                progress,
            )
            verdicts = plan(request)
    except PresyncError as error:
        verdicts = Verdicts.of([Verdict("plan", error=Failure.of(error))])
    finish_all(
        replace(verdicts, verdicts=tuple(in_context(each, context) for each in verdicts.verdicts)),
        output,
        fail_on,
    )


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[str, int], None]]:
    """On a terminal, a bar on standard error that goes when the plan is done."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda app, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn

    columns = (
        SpinnerColumn(),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.description}", markup=False),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("finding the apps that change", total=None)
        yield lambda app, total: bar.update(task, description=printable(app), total=total, advance=1)
