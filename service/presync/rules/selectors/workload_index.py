"""The workloads of one namespace, indexed by their Pods' labels."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from presync.lazy import cached_property
from presync.model import kinds, workloads
from presync.model.hooks import argocd_hook
from presync.model.objects import GroupKind, Key, Obj, dig, dig_map, dig_maps, group_of
from presync.model.selectors import LabelIndex, Labels, Selector

KINDS = kinds.AROUND_PODS

#: Kinds that a built-in controller makes from another workload's template.
_MADE = (kinds.POD, kinds.REPLICA_SET, kinds.JOB)
_GROUPS = {kind: group for group, kind in kinds.WORKLOADS}
_FLAGGER_CANARY = GroupKind("flagger.app", "Canary")


@dataclass(eq=False, slots=True)
class Workload:
    """One source of Pods. What a controller makes of its template is part of it."""

    key: Key
    object: Obj
    #: Equal for the parts of one whole: a Rollout and its `workloadRef`, a workload and its orphans,
    #: Flagger's primary and its target, everything that one custom resource owns.
    family: Key
    #: The object that holds its Pod template.
    source: Obj
    #: Each set of labels that one of its Pods has.
    labels: list[dict[str, str]]
    #: The custom resource, or other unknown kind, whose controller made it.
    maker: Key | None = None

    @property
    def kind(self) -> GroupKind:
        return self.key.group_kind

    @property
    def selector(self) -> Selector | None:
        """None for a Job too: the server ties its selector to its own Pods."""
        return None if self.kind in (kinds.POD, kinds.JOB) else workloads.selector_of(self.object)

    @property
    def is_hook(self) -> bool:
        return argocd_hook(self.object) is not None

    @property
    def is_test(self) -> bool:
        hook = argocd_hook(self.object)
        return hook is not None and hook.is_test and not hook.runs_in_a_sync

    @property
    def is_transient(self) -> bool:
        return self.kind in (kinds.JOB, kinds.CRON_JOB) or self.is_hook

    @property
    def is_bare_pod(self) -> bool:
        return self.kind == kinds.POD and workloads.controller_of(self.object) is None

    @property
    def is_orphan(self) -> bool:
        return self.kind in _MADE and self.maker is None and self.family != self.key

    @property
    def programs(self) -> set[str]:
        """Its images, without registry or tag."""
        containers = dig_maps(workloads.pod_spec(self.source), "containers")
        return {re.split("[:@]", str(each.get("image")).rpartition("/")[2])[0] for each in containers}

    @property
    def name(self) -> Key:
        """What to call it: an operator's Pods go by the resource that they were made for."""
        return self.maker if self.maker and self.kind == kinds.POD else self.key


class WorkloadIndex:
    """The workloads of one namespace before or after the sync, and what selects them.

    `objects` are those of `KINDS`. `live` is how they are today, and `gone` what will be deleted.
    """

    def __init__(
        self, objects: Mapping[Key, Obj], live: Mapping[Key, Obj], gone: Collection[Key] = ()
    ) -> None:
        self.objects = objects
        self._live = live
        self._gone = gone
        self.workloads: dict[Key, Workload] = {}
        self._by_kind: dict[tuple[str, str], dict[Key, Obj]] = defaultdict(dict)
        for key, obj in objects.items():
            self._by_kind[key[:2]][key] = obj
        self._gather()
        self._index = LabelIndex(
            (labels, (workload, position))
            for workload in self.workloads.values()
            for position, labels in enumerate(workload.labels)
        )

    def of_kind(self, kind: GroupKind) -> Mapping[Key, Obj]:
        return self._by_kind[kind]

    def pods(self, selector: Selector | None) -> list[tuple[Workload, int]]:
        """Each selected workload, with the position in its `labels` of each set that matches."""
        return self._index.select(selector)

    def select(self, selector: Selector | None) -> list[Workload]:
        return list(dict.fromkeys(workload for workload, _ in self.pods(selector)))

    def selected_by(self, key: Key) -> list[Workload]:
        """What the Service or budget of this key selects. Nothing if there is none."""
        obj = self.objects.get(key)
        return self.select(workloads.selector_of(obj)) if obj else []

    @cached_property
    def families(self) -> Mapping[Key, list[Workload]]:
        members = defaultdict(list)
        for workload in self.workloads.values():
            members[workload.family].append(workload)
        return dict(members)

    @cached_property
    def autoscalers(self) -> Mapping[Key, Key]:
        """The autoscaler of each family that has one."""
        found = {}
        for key, autoscaler in self.of_kind(kinds.AUTOSCALER).items():
            reference = dig_map(autoscaler, "spec", "scaleTargetRef")
            kind, name = str(reference.get("kind")), str(reference.get("name"))
            target = Key(_GROUPS.get(kind, ""), kind, key.namespace, name)
            found[self.workloads[target].family if target in self.workloads else target] = key
        return found

    def _gather(self) -> None:
        running = []
        for key, obj in self._present():
            top, owner = self._top(key, obj)
            if owner in self._gone:
                continue
            if top == key:
                self._add(key, obj, owner)
            elif key.kind == "Pod":
                running.append((top, obj))
        for top, pod in running:
            if workload := self.workloads.get(top):
                self._add_running_labels(workload, workloads.template_labels(pod))

    def _present(self) -> Iterator[tuple[Key, Obj]]:
        for kind in kinds.WORKLOADS:
            for key, obj in self.of_kind(kind).items():
                if not workloads.is_over(obj):
                    yield key, obj

    def _top(self, key: Key, obj: Obj) -> tuple[Key, Key | None]:
        """The workload whose template `obj` comes from, and that workload's own owner."""
        owner = owner_key(obj)
        for _ in _MADE:
            if owner is None or owner not in self.objects or key.group_kind not in _MADE:
                break
            key, owner = owner, owner_key(self.objects[owner])
        return key, owner

    def _add(self, key: Key, obj: Obj, maker: Key | None) -> None:
        family, source = maker or key, obj
        if maker and maker.group_kind == _FLAGGER_CANARY:
            family = key._replace(name=key.name.removesuffix("-primary"))
        elif reference := key.kind == "Rollout" and dig_map(obj, "spec", "workloadRef"):
            family = Key("apps", str(reference.get("kind")), key.namespace, str(reference.get("name")))
            source = self.objects.get(family, obj)
        elif former := key.group_kind in _MADE and workloads.former_owner(obj):
            if workloads.replicas(obj) == 0:
                return
            family = former
        if source is obj:
            labels = workloads.pod_labels(obj)
        else:
            labels = workloads.pod_labels(obj | {"spec": {"template": workloads.pod_template(source)}})
        self.workloads[key] = Workload(key, obj, family, source, labels, maker)

    def _add_running_labels(self, workload: Workload, labels: Labels) -> None:
        """Labels that a Pod got once it ran, such as a database's role, will come back on its successor."""
        today = self._live.get(workload.key if workload.source is workload.object else workload.family)
        written = workloads.template_labels(today or workload.source)
        if labels.keys() - written.keys() <= workloads.CONTROLLER_LABELS:
            return
        gained = {name: value for name, value in labels.items() if name not in written}
        variant = gained | workloads.template_labels(workload.source)
        if variant not in workload.labels:
            workload.labels.append(variant)


def owner_key(obj: Obj) -> Key | None:
    """The key of its controller, or else of its first owner, as if that were in the same namespace."""
    references = dig_maps(obj, "metadata", "ownerReferences")
    if not references:
        return None
    owner = workloads.controller_of(obj) or references[0]
    group, namespace = group_of(str(owner.get("apiVersion"))), str(dig(obj, "metadata", "namespace") or "")
    return Key(group, str(owner.get("kind")), namespace, str(owner.get("name")))
