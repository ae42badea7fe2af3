"""Saves a cluster's state for `--against`, with no Secret's value in it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from presync.config.render import RenderSettings
from presync.errors import ForbiddenError
from presync.model import secrets
from presync.model.objects import GroupKind, Obj, labels_of, namespace_of
from presync.state import releases
from presync.state.base import Query, State
from presync.state.coverage import Coverage

# No sync applies these and no rule reads them, while they change all the time or cannot be listed cheaply.
_LEFT_OUT = {
    GroupKind("", "ComponentStatus"),
    GroupKind("", "Event"),
    GroupKind("events.k8s.io", "Event"),
    GroupKind("metrics.k8s.io", "NodeMetrics"),
    GroupKind("metrics.k8s.io", "PodMetrics"),
}


def snapshot(state: State, namespaces: Sequence[str], settings: RenderSettings) -> list[Obj]:
    """The header, then every object at cluster scope and in `namespaces`. None of those means all."""
    preferred = {resource.group_kind: resource for resource in state.catalog}
    queries = [
        Query(kind, namespace)
        for kind, resource in preferred.items()
        if kind not in _LEFT_OUT
        for namespace in (namespaces if resource.namespaced and namespaces else [""])
    ]
    state.prefetch(queries)
    objects, unread = [], set()
    for query in queries:
        try:
            objects += state.find(query)
        except ForbiddenError:
            unread.add((str(query.kind), query.namespace))
    header = Coverage(state.version, state.catalog, tuple(namespaces), frozenset(unread)).to_object()
    records = [obj for obj in objects if _is_release(obj)]
    others = (_masked(obj) for obj in objects if not _is_release(obj))
    return [header, *others, *_reduced_releases(records, settings)]


def _is_release(obj: Obj) -> bool:
    return secrets.is_secret(obj) and obj.get("type") == releases.RELEASE_TYPE


def _masked(obj: Obj) -> Obj:
    return secrets.mark_masked(obj) if secrets.is_secret(obj) else obj


def _reduced_releases(records: Sequence[Obj], settings: RenderSettings) -> Iterator[Obj]:
    """Of each release, the revisions that decide the next upgrade, without values, hooks or chart."""
    by_release = defaultdict(list)
    for record in records:
        by_release[str(labels_of(record).get("name")), namespace_of(record)].append(record)
    for (name, namespace), own in by_release.items():
        history = releases.history(own)
        for revision in {
            each.number: each for each in (history[0], releases.baseline(history)) if each
        }.values():
            objects = [
                secrets.masked(obj) if secrets.is_secret(obj) else obj for obj in revision.objects(settings)
            ]
            yield releases.release_secret(
                name,
                namespace,
                objects,
                number=revision.number,
                status=revision.status,
                server_side=revision.server_side,
            )
