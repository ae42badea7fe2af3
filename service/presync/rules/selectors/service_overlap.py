"""`service-overlap`: a Service sends traffic to Pods that it is not meant for."""

import re
from collections.abc import Iterator

from presync.model import kinds, workloads
from presync.model.findings import Finding, Remedy, Severity
from presync.model.objects import Key, Obj, dig_map, ref_of
from presync.model.owners import INSTANCE
from presync.remedy.wording import listing, named
from presync.rules.base import Rule
from presync.rules.selectors import traffic
from presync.rules.selectors.advice import COMPONENT, narrowing
from presync.rules.selectors.apps import OwningApp
from presync.rules.selectors.causes import Caused, one_for_each_cause
from presync.rules.selectors.namespace_change import NamespaceChange, in_each_namespace
from presync.rules.selectors.workload_index import Workload

_ROLE_LABELS = ("app.kubernetes.io/name", INSTANCE, COMPONENT, "app", "k8s-app", "component", "role", "tier")
_TRACK = re.compile(r"\b(canary|preview|baseline|blue|green)\b")


def find(hood: NamespaceChange) -> Iterator[Finding]:
    return one_for_each_cause(_overlaps(hood))


def _overlaps(hood: NamespaceChange) -> Iterator[Caused]:
    for key, service in hood.after.of_kind(kinds.SERVICE).items():
        selected = hood.select(traffic.pod_selector(service))
        if len(selected) == 1 and hood.renders(key) and hood.renders(selected[0].key):
            continue
        if hood.concerns(key) or any(hood.concerns(each.key) for each in selected):
            yield from _Backends(hood, key, service, selected).findings()


class _Backends:
    """The workloads that get one Service's traffic."""

    def __init__(self, change: NamespaceChange, key: Key, service: Obj, selected: list[Workload]) -> None:
        self._change, self._key, self._service = change, key, service
        self._selected = selected
        self._reached = [each for each in selected if traffic.reaches(service, each)]
        self._app = change.app_of(key) or self._app_served_today()

    def findings(self) -> Iterator[Caused]:
        lasting = [each for each in self._selected if not each.is_transient]
        if not lasting:
            return
        own = [each for each in lasting if not self._other_app(each)]
        if not own:
            yield from self._only_other_apps([each for each in self._reached if not each.is_transient])
            return
        home = max(own, key=self._fit)
        strays = [each for each in self._reached if self._is_stray(each, home) and self._of_concern(each)]
        if strays:
            foreign = [each for each in strays if self._other_app(each) and not each.is_transient]
            running = [each for each in self._newcomers(foreign) if self._may_run(each)]
            remedy = f"In {named(self._key)}, {narrowing(home, strays)}. A Service's selector can be changed."
            yield self._finding(strays, bool(running), f"besides {named(home.name)}, ", remedy)
        unreached = [each for each in self._selected if each.is_transient and each not in self._reached]
        portless = [
            each
            for each in unreached
            if not each.is_test and self._is_stray(each, home) and self._of_concern(each)
        ]
        if portless and all(each.is_test for each in strays):
            yield self._portless(portless, home)

    def _portless(self, strays: list[Workload], home: Workload) -> Caused:
        live = self._change.live.get(self._key)
        today = traffic.pod_selector(live) if live else None
        is_old = all(self._change.has_run(each, today) for each in strays)
        return ("portless", frozenset(each.key for each in strays)), Finding(
            RULE.id,
            Severity.NOTE if is_old else Severity.WARN,
            ref_of(self._service),
            f"besides {named(home.name)}, it selects {listing(named(each.name) for each in strays)}",
            field="spec.selector",
            remedy=Remedy(
                f"Give those Pods labels of their own. Or, in {named(self._key)}, {narrowing(home, strays)}."
            ),
            notes=(
                "Those Pods become endpoints with no port. Only the names of its target ports keep requests "
                "from them, and kubectl logs and port-forward on the Service may pick one.",
            ),
        )

    def _only_other_apps(self, reached: list[Workload]) -> Iterator[Caused]:
        """An alias, a metrics Service or a router between apps has no Pods of its own, on purpose."""
        new = self._newcomers([each for each in reached if self._of_concern(each)])
        names_them = INSTANCE in dig_map(self._service, "spec", "selector")
        if not new or names_them or traffic.is_headless(self._service) or all(each.maker for each in new):
            return
        lost_its_own = any(not self._other_app(each) for each in self._earlier() if not each.is_transient)
        selector = traffic.pod_selector(self._service)
        by_accident = any(each.selector != selector for each in new) and self._app_has_workloads()
        remedy = f"Select this app's own Pods or, if the Service is an alias, add {INSTANCE} to its selector."
        yield self._finding(
            new, self._change.renders(self._key) and (lost_its_own or by_accident), "", remedy
        )

    def _finding(self, strays: list[Workload], blocks: bool, lead: str, remedy: str) -> Caused:
        names = listing(
            f"{named(each.name)} ({app.title})" if (app := self._other_app(each)) else named(each.name)
            for each in sorted(strays, key=lambda each: not self._other_app(each))
        )
        notes = ["Every Ready Pod that matches becomes an endpoint, and gets its share of the requests."]
        known = {each.family for each in self._earlier()}
        if all(each.family in known for each in strays):
            notes.append("This overlap is already in the cluster.")
        mildest = Severity.NOTE if all(each.is_test for each in strays) else Severity.WARN
        return frozenset(each.key for each in strays), Finding(
            RULE.id,
            Severity.BLOCK if blocks else mildest,
            ref_of(self._service),
            f"{lead}it sends traffic to {names}",
            field="spec.selector",
            remedy=Remedy(remedy),
            notes=tuple(notes),
        )

    def _app_served_today(self) -> OwningApp | None:
        """A Service with no mark of its own belongs with the Pods that it serves, if they are one app's."""
        apps = {self._change.app_of(each) for each in self._earlier() if not each.is_transient}
        return apps.pop() if len(apps) == 1 else None

    def _other_app(self, workload: Workload) -> OwningApp | None:
        """Its app, if that is known not to be the Service's."""
        app = self._change.app_of(workload)
        return app if app and self._app and app.name != self._app.name else None

    def _fit(self, workload: Workload) -> tuple[bool, ...]:
        return (
            self._change.app_of(workload) == self._app,
            traffic.listens(self._service, workload),
            workload.key.name == self._key.name,
            workload.key in self._change.live,
        )

    def _is_stray(self, workload: Workload, home: Workload) -> bool:
        if workload.family == home.family:
            return False
        if self._other_app(workload):
            return True
        return not traffic.is_headless(self._service) and (
            workload.is_transient or not _alike(workload, home)
        )

    def _of_concern(self, workload: Workload) -> bool:
        return self._change.concerns(self._key) or self._change.concerns(workload.key)

    def _may_run(self, workload: Workload) -> bool:
        return workloads.replicas(workload.object) > 0 or workload.family in self._change.after.autoscalers

    def _earlier(self) -> list[Workload]:
        live = self._change.live.get(self._key)
        if live is None:
            return []
        return [
            each
            for each in self._change.before.select(traffic.pod_selector(live))
            if traffic.reaches(live, each)
        ]

    def _newcomers(self, strays: list[Workload]) -> list[Workload]:
        return self._change.newcomers(strays, self._earlier()) if strays else []

    def _app_has_workloads(self) -> bool:
        everything = self._change.after.workloads.values()
        return any(self._change.renders(each.key) and not each.is_transient for each in everything)


def _alike(one: Workload, other: Workload) -> bool:
    """Whether two workloads are tracks, shards or generations of one program."""
    labels = [workloads.template_labels(each.source) for each in (one, other)]
    tracks = [
        set(_TRACK.findall(" ".join([each.key.name, *its.values()])))
        for each, its in zip((one, other), labels, strict=True)
    ]
    if tracks[0] != tracks[1]:
        return True
    if any(labels[0].get(key) != labels[1].get(key) for key in _ROLE_LABELS):
        return False
    return one.programs == other.programs


RULE = Rule(
    id="service-overlap",
    summary="A Service sends traffic to Pods that it is not meant for.",
    default="block for another app's Pods; otherwise warn; note for a Helm test",
    explanation="""\
A Service follows labels and ignores ownership: every Ready Pod that matches gets requests. This rule
looks both ways, at this app's Services and at other apps' Services that would select this app's Pods.

It blocks when a sync newly puts another app's Pods behind a Service. It warns about the Pods of Jobs
and hooks, about a different program of the same app, about Pods whose app is unknown, and about an
overlap that is already in the cluster. A Helm test is a note. Services that reach the same Pods
share one finding.

It is silent where sharing is the point. Within one app, that is a headless Service, and canaries, shards
and other copies of one program. Across apps, it is a Service with no Pods of its own that is headless,
selects by `app.kubernetes.io/instance`, or selects an operator's Pods. Pods that lack a Service's named
target ports are endpoints that get no traffic. Of those it reports only Jobs and hooks: as a warning in the
sync that brings the overlap, and as a note afterwards.""",
    remedy="Add a label that only the right Pods have to the Service's selector, which is mutable.",
    check=in_each_namespace(find),
)
