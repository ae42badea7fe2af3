"""The options that several commands share, and what they open."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from presync.cli.output import FOR_CI
from presync.config.clusters import LOCAL_NAME, ClusterSettings
from presync.config.root import Config, load_config
from presync.engines import offline
from presync.manifests.source import Source
from presync.pipeline.policy import require_known_rules
from presync.render.sources import OciSource, PathSource, TextSource, is_oci
from presync.state.live import Cluster
from presync.state.saved import SavedDestination

F = TypeVar("F", bound=Callable[..., Any])

#: Unchecked here, so that a missing file gets a verdict and not a usage error.
PATH = click.Path(path_type=Path, readable=False)


class _Source(click.Path):
    """A path, or the address of a chart in a registry, which a path would spoil."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return value if is_oci(value) else super().convert(value, param, ctx)


SOURCE = _Source(path_type=Path, readable=False)

config_option = click.option(
    "--config",
    "config_file",
    type=PATH,
    metavar="FILE",
    envvar="PRESYNC_CONFIG",
    help="The presync.yaml to use.",
)
against_option = click.option(
    "--against",
    type=SOURCE,
    multiple=True,
    metavar="PATH",
    help="Saved state in place of a cluster: a snapshot, saved objects or an earlier source. Repeatable.",
)
output_option = click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "json", "markdown", *FOR_CI]),
    default="text",
    show_default=True,
)
fail_on_option = click.option(
    "--fail-on",
    type=click.Choice(["block", "warn"]),
    default="block",
    show_default=True,
    help="The mildest decision that exits with status 1.",
)


def cluster_options(function: F) -> F:
    function = click.option("--context", metavar="NAME", help="The kubeconfig context to use.")(function)
    return click.option("--kubeconfig", type=PATH, metavar="FILE", help="The kubeconfig to use.")(function)


def open_config(path: Path | None) -> Config:
    config = load_config(path)
    require_known_rules(config)
    return config


def open_cluster(kubeconfig: Path | None, context: str | None, config: Config) -> Cluster:
    return Cluster(ClusterSettings(name=LOCAL_NAME, kubeconfig=kubeconfig, context=context), config.state)


def with_local_cluster(config: Config, kubeconfig: Path | None, context: str | None) -> Config:
    """`config`, with the flags in place of what it says about the cluster `in-cluster`."""
    if not (kubeconfig or context):
        return config
    clusters = {cluster.name: cluster for cluster in config.clusters}
    local = clusters.get(LOCAL_NAME, ClusterSettings(name=LOCAL_NAME))
    others = (cluster for cluster in config.clusters if cluster is not local)
    local = local.model_copy(update={"kubeconfig": kubeconfig or local.kubeconfig, "context": context})
    return config.model_copy(update={"clusters": (local, *others)})


def source_at(path: Path, release: str = "", values: Sequence[Path] = (), sets: Sequence[str] = ()) -> Source:
    if str(path) == "-":
        return TextSource(sys.stdin.buffer.read())
    if is_oci(path):
        return OciSource(str(path), release, tuple(values), tuple(sets))
    return PathSource(path, release=release, values=tuple(values), sets=tuple(sets))


def saved_destination(
    against: Sequence[Path], config: Config, namespace: str = "default"
) -> SavedDestination:
    return offline.assumed_destination(
        [source_at(path) for path in against], config, offline.OfflineApply(namespace)
    )
