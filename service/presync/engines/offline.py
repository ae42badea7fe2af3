"""Builds the saved state for `--against`, predicting what its plain manifests became once applied."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from presync.apiserver.server import ApiServer
from presync.apiserver.tables import builtin_catalog
from presync.config.root import Config
from presync.engines.helm import HelmApplier
from presync.engines.kubectl import KubectlApplier
from presync.errors import RenderError, StateError
from presync.manifests.source import AppliedChart, Manifest, Source, Target
from presync.model.apply import Role
from presync.model.catalog import Catalog, Resource
from presync.model.git_version import vendor_suffix
from presync.model.hooks import argocd_hook
from presync.model.kinds import CRD
from presync.model.objects import (
    LAST_APPLIED,
    Obj,
    annotations_of,
    dig,
    group_kind_of,
    key_of,
    name_of,
    namespace_of,
)
from presync.model.version import DEFAULT_VERSION, KubeVersion
from presync.plan.applier import Applier
from presync.plan.placement import placed
from presync.render.sources import BlankSourceError, EmptySourceError, PathSource
from presync.state import releases
from presync.state.coverage import Coverage, is_header
from presync.state.reader import Reader
from presync.state.saved import SavedDestination, SavedState


@dataclass(frozen=True)
class OfflineApply:
    """How the plain manifests are taken to have been applied."""

    namespace: str
    applier: Callable[[], Applier] = KubectlApplier
    #: None takes a snapshot's version, or else `DEFAULT_VERSION`.
    version: KubeVersion | None = None


def saved_state(
    manifests: Sequence[Manifest], assumption: OfflineApply, chart: AppliedChart | None = None
) -> SavedState:
    headers = [Coverage.from_object(each.object) for each in manifests if is_header(each.object)]
    coverage = reduce(Coverage.merged, headers) if headers else None
    version = assumption.version or (coverage.version if coverage else DEFAULT_VERSION)
    manifests = [each for each in manifests if not is_header(each.object) and name_of(each.object)]
    live = [each.object for each in manifests if _was_in_a_cluster(each.object)]
    plain = [each for each in manifests if not _was_in_a_cluster(each.object)]

    catalog = coverage.catalog if coverage else _with_kinds_of(live, builtin_catalog(version))
    catalog = catalog.with_crds(each.object for each in manifests if group_kind_of(each.object) == CRD)
    live = [placed(obj, assumption.namespace, catalog) for obj in live]
    plain = [replace(each, object=placed(each.object, assumption.namespace, catalog)) for each in plain]
    applied = as_applied(plain, assumption.applier(), SavedState(live, catalog, version)) if plain else []
    assumed = (key_of(obj) for obj in applied if not releases.is_record(obj))
    return SavedState(
        live + applied, catalog, version, assumed=assumed, coverage=coverage, applied_chart=chart
    )


def _was_in_a_cluster(obj: Obj) -> bool:
    marks = ("uid", "resourceVersion", "managedFields", "creationTimestamp")
    return (
        any(dig(obj, "metadata", mark) for mark in marks)
        or LAST_APPLIED in annotations_of(obj)
        or _says_something(obj.get("status"))
        or releases.is_record(obj)
    )


def _says_something(status: object) -> bool:
    """Generated manifests often carry a status of nothing but zero values."""
    return any(map(_says_something, status.values())) if isinstance(status, dict) else bool(status)


def _with_kinds_of(live: Sequence[Obj], catalog: Catalog) -> Catalog:
    """An object that was in a cluster proves that its API is served, and shows its scope."""
    seen = [
        Resource(obj["apiVersion"], obj["kind"], f"{obj['kind'].lower()}s", bool(namespace_of(obj)))
        for obj in live
        if not catalog.exact(obj["apiVersion"], obj["kind"])
    ]
    return Catalog([*catalog, *seen]) if seen else catalog


def as_applied(manifests: Sequence[Manifest], applier: Applier, state: SavedState) -> list[Obj]:
    """What these manifests, each in its namespace, become in `state`, with Helm's record of them."""
    server = ApiServer(Reader(state), {key_of(each.object): each.object for each in manifests})
    stored, released = [], []
    for manifest in manifests:
        treatment = applier.treat(manifest, None)
        hook = argocd_hook(manifest.object)
        if not treatment.skip and (hook is None or hook.stays):
            stored.append(server.stored(treatment))
        if treatment.role is Role.RESOURCE and not manifest.chart_crd:
            released.append(manifest.object)
    if isinstance(applier, HelmApplier):
        record = releases.release_secret(
            applier.release,
            applier.storage_namespace,
            released,
            number=1,
            status="deployed",
            server_side=applier.applies_server_side(),
        )
        stored.append(record)
    return stored


def assumed_destination(
    sources: Sequence[Source], config: Config, assumption: OfflineApply
) -> SavedDestination:
    """The saved state that these sources describe: snapshots, exported objects or earlier manifests."""
    version = assumption.version or DEFAULT_VERSION
    apis = builtin_catalog(version).api_versions()
    target = Target(assumption.namespace, version, apis, config.render, inspect=False, saved=True)
    if vendor_suffix(version) and isinstance(assumption.applier(), HelmApplier):
        # An earlier chart saw the same version as the new one will.
        target = replace(target, helm_applies=True)
    manifests: list[Manifest] = []
    charts: list[AppliedChart] = []
    for source in sources:
        try:
            render = source.render(target)
            manifests += render.manifests
            charts += [render.applied] if render.applied else []
        except EmptySourceError as error:
            if isinstance(error, BlankSourceError) and not _is_null_device(source):
                advice = "is empty, as after a failed export. For an empty cluster, use --against /dev/null"
                raise StateError(advice, file=error.file) from error
        except RenderError as error:
            raise StateError(f"{error.message} (in --against)", file=error.file, line=error.line) from error
    # Of several charts, nothing says which one is the app's.
    return SavedDestination(saved_state(manifests, assumption, charts[0] if len(charts) == 1 else None))


def _is_null_device(source: Source) -> bool:
    return isinstance(source, PathSource) and str(source.path) == os.devnull
