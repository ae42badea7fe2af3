"""Every annotation in the app that is meant for Reloader, and where it sits."""

import re
from collections.abc import Iterator
from enum import Enum
from typing import Any, NamedTuple

from presync.model import kinds
from presync.model.findings import Finding, Remedy, Severity
from presync.model.objects import Obj, dig_map, group_kind_of, ref_of
from presync.model.paths import Path, spell
from presync.model.workloads import pod_template_path
from presync.plan.plan import Plan
from presync.plan.view import ClusterView
from presync.rules.reloads.decision import ReloadTarget
from presync.rules.reloads.discovery import installed
from presync.rules.reloads.instance import JOBS, SERVERS, Reloader
from presync.rules.reloads.names import WATCHED, Meaning, in_domain
from presync.rules.reloads.sources import PRODUCERS, product_of

#: Wide enough for the keys of an instance that has renamed them. A match only makes presync look.
_HINT = re.compile(r"reload|/(?:auto|search|match)$")


class Place(Enum):
    WORKLOAD = "workload"
    POD_TEMPLATE = "pod template"
    JOB_TEMPLATE = "job template"
    #: A watched object, or the metadata from which a controller makes one.
    SOURCE = "source"
    ELSEWHERE = "elsewhere"


class Annotation(NamedTuple):
    object: Obj
    place: Place
    path: Path
    value: Any
    #: None for a key that no instance knows.
    meaning: Meaning | None
    #: The instances that it is addressed to.
    reloaders: tuple[Reloader, ...]

    @property
    def key(self) -> str:
        return str(self.path[-1])

    @property
    def is_label(self) -> bool:
        return self.path[-2] == "labels"

    def finding(
        self, rule: str, message: str, remedy: str, severity: Severity = Severity.WARN, *notes: str
    ) -> Finding:
        return Finding(
            rule, severity, ref_of(self.object), message, spell(self.path), Remedy(remedy), notes=notes
        )


def reloader_annotations(plan: Plan) -> list[Annotation]:
    return plan.derived(_find_all)


def annotated_workloads(plan: Plan) -> list[tuple[ReloadTarget, tuple[Reloader, ...]]]:
    """The app's workloads that carry any such annotation, with the instances that it is addressed to."""
    return plan.derived(_annotated_workloads)


def hinted(obj: Obj) -> bool:
    return any(map(is_hint, _keys(obj)))


def is_hint(key: str) -> bool:
    return _HINT.search(key) is not None


def _keys(obj: Obj) -> Iterator[str]:
    for _, holder in _holders(obj):
        metadata = dig_map(obj, *holder)
        yield from dig_map(metadata, "annotations")
        yield from dig_map(metadata, "labels")


def _annotated_workloads(plan: Plan) -> list[tuple[ReloadTarget, tuple[Reloader, ...]]]:
    once = {ref_of(each.object): each for each in reloader_annotations(plan) if each.place in _ON_WORKLOAD}
    return [(ReloadTarget(each.object), each.reloaders) for each in once.values()]


_ON_WORKLOAD = (Place.WORKLOAD, Place.POD_TEMPLATE)


def _find_all(plan: Plan) -> list[Annotation]:
    rendered = [(step.key, step.predicted) for step in plan.steps if step.manifest and step.predicted]
    if not any(map(is_hint, {name for _, obj in rendered for name in _keys(obj)})):
        return []
    addressed = {
        namespace: installed(plan).addressed(namespace, ClusterView.after(plan))
        for namespace in {key.namespace for key, _ in rendered}
    }
    found = []
    for key, obj in rendered:
        reloaders = addressed[key.namespace]
        for place, path, value in _entries(obj):
            name = str(path[-1])
            meanings = (each.names.meanings.get(name) for each in reloaders)
            meaning = next(filter(None, meanings), None)
            if meaning or in_domain(name):
                found.append(Annotation(obj, place, path, value, meaning, reloaders))
    return found


def _entries(obj: Obj) -> Iterator[tuple[Place, Path, Any]]:
    for place, holder in _holders(obj):
        for field in ("annotations", "labels"):
            for name, value in dig_map(obj, *holder, field).items():
                yield place, (*holder, field, name), value


def _holders(obj: Obj) -> Iterator[tuple[Place, Path]]:
    kind, template = group_kind_of(obj), pod_template_path(obj)
    acted_on = kind in SERVERS or kind in JOBS
    product = product_of(obj) if kind in PRODUCERS else None
    if product:
        yield Place.SOURCE, product.path
    if not product or product.path != ("metadata",):
        own = Place.WORKLOAD if acted_on else Place.SOURCE if kind in WATCHED else Place.ELSEWHERE
        yield own, ("metadata",)
    if template:
        yield Place.POD_TEMPLATE if acted_on else Place.ELSEWHERE, (*template, "metadata")
    if kind == kinds.CRON_JOB:
        yield Place.JOB_TEMPLATE, ("spec", "jobTemplate", "metadata")
