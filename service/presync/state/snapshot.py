"""Saves a cluster's state for `--against`, with no Secret's value in it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from presync.config.render import RenderSettings
from presync.model import secrets
from presync.model.kinds import EPHEMERAL
from presync.model.objects import Obj, labels_of, namespace_of
from presync.state import releases
from presync.state.base import Query, State
from presync.state.client import ApiError
from presync.state.coverage import Coverage
from presync.state.reader import Gap, Reader


def snapshot(state: State, namespaces: Sequence[str], settings: RenderSettings) -> list[Obj]:
    """The header, then every object at cluster scope and in `namespaces`. None of those means all."""
    preferred = {resource.group_kind: resource for resource in state.catalog}
    queries = [
        Query(kind, namespace)
        for kind, resource in preferred.items()
        if kind not in EPHEMERAL
        for namespace in (namespaces if resource.namespaced and namespaces else [""])
    ]
    state.prefetch(queries)
    reader, objects, unread = Reader(state), [], set()
    for query in queries:
        found, gap = reader.read(query)
        if gap and gap.failed and not _is_extension_down(gap):
            raise gap.error
        if gap:
            unread.add((str(query.kind), query.namespace))
        objects += found
    header = Coverage(state.version, state.catalog, tuple(namespaces), frozenset(unread)).to_object()
    records = [obj for obj in objects if releases.is_record(obj)]
    others = (_masked(obj) for obj in objects if not releases.is_record(obj))
    return [header, *others, *_reduced_releases(records, settings)]


def _is_extension_down(gap: Gap) -> bool:
    """An aggregated server or a conversion webhook may be down in a cluster that is otherwise well."""
    return "." in gap.query.kind.group and isinstance(gap.error, ApiError) and gap.error.status >= 500


def _masked(obj: Obj) -> Obj:
    return secrets.mark_masked(obj) if secrets.is_secret(obj) else secrets.without_admission_keys(obj)


def _reduced_releases(records: Sequence[Obj], settings: RenderSettings) -> Iterator[Obj]:
    """Of each release, the revisions that decide the next upgrade, without values, hooks or chart."""
    by_release = defaultdict(list)
    for record in records:
        by_release[str(labels_of(record).get("name")), namespace_of(record)].append(record)
    for (name, namespace), own in by_release.items():
        history = releases.history(releases.in_use(own))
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
