"""`presync.check`: one verdict on one source, for programs and for the command line."""

import contextlib
import json
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from presync import deadline, pipeline
from presync.config.clusters import LOCAL_NAME, ClusterSettings
from presync.config.root import Config, load_config
from presync.engines.offline import OfflineApply, assumed_destination
from presync.engines.options import ApplyOptions
from presync.errors import PresyncError, StateError, contained
from presync.manifests.source import Source
from presync.model.git_version import parse_git_version
from presync.model.verdict import Failure, Verdict
from presync.pipeline.policy import require_known_rules
from presync.remedy.context import in_context
from presync.render.sources import OciSource, PathSource, TextSource, chart_name, is_oci
from presync.state.base import State
from presync.state.live import Cluster

File = str | os.PathLike[str]
#: The path of a chart, a kustomization, a directory or a file; YAML or JSON as bytes; or objects.
Manifests = File | bytes | Sequence[Mapping[str, Any]]


def check(
    source: Manifests,
    *,
    namespace: str | None = None,
    app: str | None = None,
    revision: str = "",
    values: File | Sequence[File] = (),
    sets: str | Sequence[str] = (),
    apply: ApplyOptions | None = None,
    against: File | bytes | Sequence[Manifests] | None = None,
    against_values: File | Sequence[File] = (),
    kube_version: str | None = None,
    kubeconfig: File | None = None,
    context: str | None = None,
    confirm: bool | None = None,
    rules: str | Sequence[str] = (),
    config: Config | File | None = None,
) -> Verdict:
    """The verdict on syncing `source`, against the saved state in `against` or else against a cluster.

    Each argument is the flag of `presync check` with that name. A failure of the check is the decision
    `error`. Only an argument of the wrong type raises.
    """
    if not isinstance(source, str | os.PathLike | bytes | Sequence | Mapping):
        raise TypeError(f"source must be a path, bytes or a list of objects, not {type(source).__name__}")
    apply = ApplyOptions.model_validate(apply or {})
    values, sets, against_values, rules = map(_listed, (values, sets, against_values, rules))
    app = app or apply.release
    try:
        with contained("the check"), contextlib.ExitStack() as timed:
            if not isinstance(config, Config):
                config = load_config(Path(config) if config else None)
            timed.enter_context(deadline.within(config.check_seconds))
            require_known_rules(config)
            app = app or _chart_name(source, config) or _name_of(source)
            release = apply.release or app
            desired = _source(source, release, values, sets)
            state: State
            if against is not None:
                if not against and not isinstance(against, bytes):
                    raise StateError(f"against names no saved state. For an empty cluster, give {os.devnull}")
                namespace = namespace or "default"
                earlier = [
                    _earlier(each, source, release, against_values, (values, sets), config)
                    for each in _listed(against)
                ]
                version = parse_git_version(str(kube_version)) if kube_version else None
                applied = OfflineApply(
                    namespace, partial(apply.applier, app, namespace, config.render), version
                )
                state = assumed_destination(earlier, config, applied).read()
            else:
                file = Path(kubeconfig) if kubeconfig else None
                settings = ClusterSettings(name=LOCAL_NAME, kubeconfig=file, context=context)
                cluster = Cluster(settings, config.state)
                namespace = namespace or cluster.client.namespace or "default"
                state = cluster.read()
            applier = apply.applier(app, namespace, config.render)
            request = pipeline.Request(
                app, namespace, desired, applier, revision, rules=tuple(rules), confirm=confirm
            )
            return in_context(pipeline.check(request, state, config), context)
    except PresyncError as error:
        return Verdict(app or _name_of(source), revision, namespace=namespace or "", error=Failure.of(error))


def _listed(given: Any) -> list[Any]:
    """One path or text stands for a list of one, and not for its characters."""
    return [given] if isinstance(given, str | os.PathLike | bytes) else list(given)


def _source(
    given: Manifests, release: str = "", values: Sequence[File] = (), sets: Sequence[str] = ()
) -> Source:
    if is_oci(given):
        return OciSource(str(given), release, tuple(map(Path, values)), tuple(sets))
    if isinstance(given, str | os.PathLike):
        return PathSource(Path(given), release, tuple(map(Path, values)), tuple(sets))
    if isinstance(given, bytes):
        return TextSource(given)
    items = [given] if isinstance(given, Mapping) else list(given)
    return TextSource(
        json.dumps({"apiVersion": "v1", "kind": "List", "items": items}, default=str), "<objects>"
    )


def _earlier(
    given: Manifests,
    source: Manifests,
    release: str,
    own_values: Sequence[File],
    same_values: tuple[Sequence[File], Sequence[str]],
    config: Config,
) -> Source:
    """An earlier chart gets the same values. Against the very same chart, the values are the change."""
    if not _chart_name(given, config):
        return _source(given)
    if own_values or _real_path(given) == _real_path(source):
        return _source(given, release, own_values)
    return _source(given, release, *same_values)


def _real_path(given: Manifests) -> Path | None:
    return (
        Path(os.path.realpath(os.fspath(given).replace("\0", "")))
        if isinstance(given, str | os.PathLike)
        else None
    )


def _chart_name(given: Manifests, config: Config) -> str:
    if is_oci(given):
        return OciSource(str(given)).name
    return chart_name(Path(given), config) if isinstance(given, str | os.PathLike) else ""


def _name_of(given: Manifests) -> str:
    if path := _real_path(given):
        return path.stem
    return "stdin" if isinstance(given, bytes) else "app"
