"""Whether Reloader acts on a workload when an object changes.

https://github.com/stakater/Reloader/blob/v1.4.21/pkg/common/common.go, `ShouldReload`
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from presync.lazy import cached_property
from presync.model.objects import GroupKind, Key, Obj, annotations_of, dig_map, key_of
from presync.model.paths import Path
from presync.model.workloads import pod_template_path
from presync.plan.view import ClusterView
from presync.rules.reloads.instance import Reloader
from presync.rules.reloads.names import WATCHED, AnnotationType, Names, is_true, items, names_match
from presync.rules.reloads.sources import Sources
from presync.rules.reloads.uses import Use, uses_of

OWN_ANNOTATIONS: Path = ("metadata", "annotations")


class Trigger(NamedTuple):
    """An annotation that asks for reloads when objects of one kind change."""

    kind: GroupKind
    purpose: AnnotationType
    #: False for `auto` and `search`, which are about every kind.
    typed: bool
    path: Path
    value: Any

    @property
    def key(self) -> str:
        return str(self.path[-1])


@dataclass
class ReloadTarget:
    object: Obj

    @cached_property
    def key(self) -> Key:
        return key_of(self.object)

    @cached_property
    def uses(self) -> dict[Key, list[Use]]:
        return uses_of(self.object)

    @cached_property
    def noticed(self) -> list[Key]:
        """The objects that Reloader takes it to use."""
        return [key for key, uses in self.uses.items() if any(use.noticed for use in uses)]

    @property
    def pod_annotations(self) -> Path:
        return (*(pod_template_path(self.object) or ()), *OWN_ANNOTATIONS)

    def read_from(self, names: Names, kind: GroupKind) -> Path:
        """Its own annotations if one is a trigger for this kind, whatever its value. Else its Pods'."""
        own = annotations_of(self.object)
        return OWN_ANNOTATIONS if any(key in own for key in names.triggers(kind)) else self.pod_annotations

    def triggers(self, names: Names) -> list[Trigger]:
        """Those that are read and switched on."""
        return [
            each for kind in WATCHED for each in self.triggers_at(self.read_from(names, kind), names, kind)
        ]

    def triggers_at(self, place: Path, names: Names, kind: GroupKind) -> Iterator[Trigger]:
        annotations = dig_map(self.object, *place)
        for key in names.triggers(kind):
            value, meaning = annotations.get(key), names.meanings[key]
            if _is_on(meaning.purpose, value):
                yield Trigger(kind, meaning.purpose, meaning.kind is not None, (*place, key), value)


def _is_on(purpose: AnnotationType, value: Any) -> bool:
    if purpose is AnnotationType.RELOAD:
        return bool(items(value))
    return is_true(value) if purpose is AnnotationType.AUTO else value == "true"


def asks(reloader: Reloader, workload: ReloadTarget, key: Key, source: Obj) -> bool:
    """Whether the annotations of the two ask for a reload."""
    names, kind, marks = reloader.names, key.group_kind, annotations_of(source)
    if reloader.knows_ignore and marks.get(names.key(AnnotationType.IGNORE)) == "true":
        return False
    if key.name in items(annotations_of(workload.object).get(names.key(AnnotationType.EXCLUDE, kind))):
        return False
    read = dig_map(workload.object, *workload.read_from(names, kind))
    if any(names_match(item, key.name) for item in items(read.get(names.key(AnnotationType.RELOAD, kind)))):
        return True
    if key not in workload.noticed:
        return False
    if (
        read.get(names.key(AnnotationType.SEARCH)) == "true"
        and marks.get(names.key(AnnotationType.MATCH)) == "true"
    ):
        return True
    autos = [read.get(names.key(AnnotationType.AUTO)), read.get(names.key(AnnotationType.AUTO, kind))]
    return any(map(is_true, autos)) or (reloader.reloads_all and not any(autos))


def obstacle(
    reloader: Reloader, workload: ReloadTarget, kind: GroupKind, source: Obj | None, moment: ClusterView
) -> str:
    """Why this instance never gets as far as reading the annotations, as a clause. Empty if it does."""
    return (
        reloader.skips_namespace(workload.key.namespace, moment)
        or reloader.skips_workload(workload.key.group_kind)
        or reloader.skips_source(kind, source)
    )


def reloads(reloaders: Iterable[Reloader], workload: ReloadTarget, key: Key, moment: ClusterView) -> bool:
    """An object that cannot be read counts as having the right labels and no annotations."""
    source = moment.plan.derived(Sources).get(key, moment)
    return any(
        not obstacle(reloader, workload, key.group_kind, source, moment)
        and asks(reloader, workload, key, source or {})
        for reloader in reloaders
    )
