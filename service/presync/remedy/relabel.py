"""Giving a workload's running Pods and history the labels by which its successor will adopt them."""

import re
from collections.abc import Iterable, Iterator

from presync.lazy import cached_property
from presync.model import kinds, workloads
from presync.model.findings import Command, Disruption
from presync.model.objects import GroupKind, Obj, key_of, labels_of, name_of
from presync.model.selectors import Labels, Requirement, Selector
from presync.remedy import kubectl
from presync.remedy.namespace import NamespaceWorkloads
from presync.remedy.refused import NoSafeWayError, Refused

#: Labels to set or, for None, to remove.
Edits = dict[str, str | None]

GENERATION = "pod-template-generation"
_LABEL_KEY = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._/-]*[A-Za-z0-9])?")
_NOTHING = Selector(frozenset({Requirement("", "")}))

#: For each workload, the kinds that it keeps and a label that all of those carry.
_MARKS: dict[GroupKind, dict[GroupKind, str]] = {
    kinds.DEPLOYMENT: {kinds.REPLICA_SET: "pod-template-hash", kinds.POD: "pod-template-hash"},
    kinds.STATEFUL_SET: {
        kinds.CONTROLLER_REVISION: "controller.kubernetes.io/hash",
        kinds.POD: workloads.POD_NAME_LABEL,
    },
    kinds.DAEMON_SET: {
        kinds.CONTROLLER_REVISION: "controller-revision-hash",
        kinds.POD: "controller-revision-hash",
    },
    kinds.REPLICA_SET: {kinds.POD: "!controller-revision-hash,!pod-template-hash,!job-name"},
}


def edits_to_match(selector: Selector, template: Labels, holders: Iterable[Labels]) -> Edits:
    """What brings each of `holders` under `selector`, with the values that `template` has."""
    keys = {requirement.key for labels in holders for requirement in selector.unmet(labels)}
    return {key: template.get(key) for key in sorted(keys) if _LABEL_KEY.fullmatch(key)}


def edited(labels: Labels, edits: Edits) -> dict[str, str]:
    return {key: value for key, value in {**labels, **edits}.items() if value is not None}


class Relabelling:
    def __init__(self, refused: Refused) -> None:
        self._refused = refused
        self._key = refused.key
        self._around = NamespaceWorkloads.of(refused.plan, refused.key.namespace)
        self._old = workloads.template_labels(refused.live)
        self._new = workloads.template_labels(refused.fresh)

    @cached_property
    def members(self) -> dict[GroupKind, list[Obj]]:
        """Its history and its Pods."""
        live = self._refused.live
        found = {kind: self._around.owned(kind, live) for kind in _MARKS[self._key.group_kind]}
        for replica_set in found.get(kinds.REPLICA_SET, ()):
            found[kinds.POD] = found[kinds.POD] + self._around.owned(kinds.POD, replica_set)
        return found

    @cached_property
    def edits(self) -> Edits:
        """The new selector's labels, and those that its Services will newly ask for."""
        holders = [self._old, *(labels_of(obj) for objects in self.members.values() for obj in objects)]
        edits = edits_to_match(workloads.selector_of(self._refused.fresh) or _NOTHING, self._new, holders)
        for _, _, selector in self._services():
            asked = edits_to_match(selector, self._new, [self._old])
            edits |= {key: value for key, value in asked.items() if key not in self._old}
        return edits

    @property
    def releases_pods(self) -> bool:
        """Whether the live controller would let go of relabelled Pods, and start others in their place."""
        return not (workloads.selector_of(self._refused.live) or _NOTHING).matches(
            edited(self._old, self.edits)
        )

    @property
    def keeps_pod_labels(self) -> bool:
        """A ReplicaSet goes on selecting by the old values, even once its Deployment is gone."""
        return self._key.group_kind == kinds.DEPLOYMENT and self.releases_pods

    def adoptable(self) -> list[Labels]:
        """The labels of what will be ownerless for a while, and has Pods to lose."""
        kind = kinds.REPLICA_SET if self._key.group_kind == kinds.DEPLOYMENT else kinds.POD
        today = [labels_of(obj) for obj in self.members[kind] if workloads.replicas(obj) > 0]
        if not today and workloads.replicas(self._refused.live) > 0:
            today = workloads.pod_labels(self._refused.live)[:1]
        return [*(today if self.releases_pods else ()), *(edited(labels, self.edits) for labels in today)]

    def services_with_a_gap(self) -> list[str]:
        labels = self._old if self.keeps_pod_labels else edited(self._old, self.edits)
        return [
            name
            for name, now, after in self._services()
            if not (now.matches(labels) and after.matches(labels))
        ]

    def commands(self) -> Iterator[Command]:
        if not self.edits:
            return
        for kind, objects in self.members.items():
            if kind == kinds.POD and self.keeps_pod_labels:
                continue
            if not objects and workloads.replicas(self._refused.live) > 0:
                yield kubectl.label(
                    self._key.namespace, self._by_selector(kind, self._exclusive()), self.edits
                )
            elif stale := [obj for obj in objects if edited(labels_of(obj), self.edits) != labels_of(obj)]:
                yield kubectl.label(self._key.namespace, _targets(stale), self.edits)

    def forget_generation(self) -> Command:
        """A new DaemonSet starts at generation 1, and takes Pods with that label as up to date."""
        labels = Selector.of_labels(edited(self._old, self.edits)) or _NOTHING
        targets = _targets(self.members[kinds.POD]) or self._by_selector(kinds.POD, labels)
        return kubectl.label(self._key.namespace, targets, {GENERATION: None})

    def _services(self) -> Iterator[tuple[str, Selector, Selector]]:
        """Each Service that serves from this workload both now and after the sync, with both selectors."""
        for service in self._around.services.matching(self._old):
            after = self._refused.plan.object_after(key_of(service))
            selector = after and workloads.selector_of(after)
            if selector and selector.matches(self._new):
                yield name_of(service), workloads.selector_of(service) or _NOTHING, selector

    def _by_selector(self, kind: GroupKind, selector: Selector) -> list[str]:
        return [f"{kind.kind.lower()}s", f"--selector={selector},{_MARKS[self._key.group_kind][kind]}"]

    def _exclusive(self) -> Selector:
        """For when its Pods were not seen: a selector that finds them and no sibling's."""
        for selector in (workloads.selector_of(self._refused.live), Selector.of_labels(self._old)):
            if selector and self._around.templates.select(selector) == [self._key]:
                return selector
        raise NoSafeWayError(
            "Its Pods need new labels first, but they were not among the objects read, and no selector tells "
            "them from their siblings'. Check again with access to the cluster's Pods and ReplicaSets.",
            Disruption.ROLLING_RESTART,
        )


def _targets(objects: Iterable[Obj]) -> list[str]:
    return [kubectl.target(key_of(obj)) for obj in objects]
