"""The part of `service-loses-pods` about a Service that keeps its workload, yet has no Pod to send to."""

from collections.abc import Iterator

from presync.lazy import cached_property
from presync.model import kinds, workloads
from presync.model.findings import Change, Finding, Remedy, Severity
from presync.model.markers import sync_options
from presync.model.objects import Key, Obj, dig, dig_map, dig_maps, ref_of
from presync.plan.plan import Action, Step
from presync.plan.replacement import replacement, wanted_pods
from presync.remedy.wording import listing, named
from presync.rules.selectors import traffic
from presync.rules.selectors.causes import Caused
from presync.rules.selectors.namespace_change import NamespaceChange
from presync.rules.selectors.workload_index import Workload

RULE_ID = "service-loses-pods"

_AT_ONCE = "A Service changes at once, while Pods are replaced one by one. Requests fail in between."


class Handover:
    """A live Service, between its workloads of `today` and those that are `selected` afterwards."""

    def __init__(
        self, change: NamespaceChange, key: Key, today: list[Workload], selected: list[Workload]
    ) -> None:
        self._change, self._today, self._selected = change, today, selected
        self._live, self._service = change.live[key], change.after.objects[key]
        self._families = frozenset(each.family for each in selected)

    def findings(self) -> Iterator[Caused]:
        # A refused workload's remedy gives its Pods the new labels, but it cannot give them new ports.
        is_refused = any(step and step.refusals for step in self._steps)
        if self._is_reselected and self._serving and not self._staying and not is_refused:
            yield from self._dropped_by_labels()
            return
        if self._serving and self._is_renamed:
            yield ("gap", self._families), self._pruned_first()
            return
        ports = list(traffic.port_pairs(self._live, self._service))
        if lost := [new for old, new in ports if self._is_lost(old, new)]:
            yield ("port", self._families), self._lost_for_good(lost)
        elif moved := [(old, new) for old, new in ports if self._is_early(old, new)]:
            yield from self._dropped_by_ports(moved)

    @cached_property
    def _steps(self) -> list[Step | None]:
        return [self._change.plan.by_key.get(each.key) for each in self._selected]

    @cached_property
    def _is_reselected(self) -> bool:
        return traffic.predictable_selector(self._live) != traffic.predictable_selector(self._service)

    @property
    def _is_renamed(self) -> bool:
        """Whether the sync prunes all that serves it today, without waiting for what it creates."""
        change = self._change
        steps = [change.plan.by_key.get(each.key) for each in self._today]
        pruned = [step for step in steps if step and step.action is Action.PRUNE]
        return (
            0 < len(pruned) == len(steps)
            and not any("PruneLast=true" in sync_options(step.live) for step in pruned)
            and not any(each.key in change.live for each in self._selected)
        )

    @cached_property
    def _serving(self) -> list[Obj]:
        return self._running(self._live)

    @cached_property
    def _staying(self) -> list[Obj]:
        return self._running(self._service)

    def _running(self, service: Obj) -> list[Obj]:
        """Today's Pods that it selects. Where none of the old ones is in sight, their templates stand in."""
        change, selector = self._change, traffic.predictable_selector(service)
        if change.lasting_pods.select(traffic.predictable_selector(self._live)):
            return [pod for pod in change.lasting_pods.select(selector) if _may_be_ready(pod)]
        return [each.source for each in traffic.lasting(change.before, selector)]

    def _is_lost(self, old: Obj, new: Obj) -> bool:
        """Whether a declared target goes. A number may be served undeclared, so another must replace it."""
        if not any(traffic.declares(each.source, old) for each in self._today):
            return False
        written = [step.manifest.object for step in self._steps if step and step.manifest]
        sources = [each.source for each in self._selected]
        if any(traffic.declares(each, new) for each in (*sources, *written)):
            return False
        if isinstance(traffic.target_of(new), str):
            return True
        # Unless the Service moved, a container must have: to a port that none of today's declares.
        known = {number for each in self._today for number in traffic.port_numbers(each.source)}
        numbers = {number for each in sources for number in traffic.port_numbers(each)}
        return bool(numbers if traffic.target_of(old) != traffic.target_of(new) else numbers - known)

    def _is_early(self, old: Obj, new: Obj) -> bool:
        """Whether it moves to a port that only the new Pods have."""
        if traffic.target_of(old) == traffic.target_of(new):
            return False
        is_named = isinstance(traffic.target_of(old), str)
        return (
            any(traffic.declares(pod, old) or not is_named for pod in self._serving)
            and not any(traffic.declares(pod, new) for pod in self._staying or self._serving)
            and any(traffic.declares(each.source, new) for each in self._selected)
        )

    def _lost_for_good(self, ports: list[Obj]) -> Finding:
        """Only a warning: an injected sidecar may serve a port that no template shows."""
        names = listing(named(each.name) for each in self._selected)
        return Finding(
            RULE_ID,
            Severity.WARN,
            ref_of(self._service),
            f"{names} will not have its target port {listing(map(traffic.target_of, ports))}",
            field="spec.ports",
            remedy=Remedy(
                "Make each targetPort agree with a container port's name or number, and its protocol."
            ),
            notes=("The Pods stay Ready, and requests to that port fail.",),
        )

    def _pruned_first(self) -> Finding:
        old, new = (listing(named(each.name) for each in group) for group in (self._today, self._selected))
        return Finding(
            RULE_ID,
            Severity.WARN,
            ref_of(self._service),
            f"this sync prunes {old}, so it is down until a Pod of {new} is Ready",
            remedy=Remedy(f"Keep {old} in this sync, and prune it once {new} is ready."),
        )

    def _dropped_by_labels(self) -> Iterator[Caused]:
        old, new = (dig_map(each, "spec", "selector") for each in (self._live, self._service))
        labels = listing(name for name, value in new.items() if old.get(name) != value)
        remedy = (
            f"Leave {labels} out of the Service's selector. If it must select by that, have the new Pods "
            "running first, and change the Service in a later sync."
        )
        yield from self._gap("its new selector matches", Change("spec.selector", old, new), remedy)

    def _dropped_by_ports(self, moved: list[tuple[Obj, Obj]]) -> Iterator[Caused]:
        old, new = moved[0]
        field = f"spec.ports[{dig_maps(self._service, 'spec', 'ports').index(new)}].targetPort"
        remedy = (
            "Target a port name that both the old and the new Pods have: its number may differ between them. "
            "Or have the Pods serve both ports first, and change the Service in a later sync."
        )
        yield from self._gap(
            f"its new target port {listing(traffic.target_of(new) for _, new in moved)} is on",
            Change(field, traffic.target_of(old), traffic.target_of(new)),
            remedy,
            is_minor=all("metrics" in str(new.get("name")) for _, new in moved),
        )

    def _gap(self, lead: str, change: Change, remedy: str, *, is_minor: bool = False) -> Iterator[Caused]:
        steps = self._steps
        # `destructive-replace` tells of that outage.
        if any(step and step.action is Action.RECREATE for step in steps):
            return
        rollouts = [replacement(step, workloads.replicas(step.live or {})) for step in steps if step]
        names = listing(named(each.name) for each in self._selected)
        severity, notes = Severity.WARN, [_AT_ONCE]
        if len(rollouts) == len(steps) and all(each.deferred and not each.created for each in rollouts):
            runs_on = all(step and step.live and wanted_pods(step.predicted or {}) for step in steps)
            severity = Severity.BLOCK if runs_on and change.field == "spec.selector" else severity
            notes.append(f"No new Pod comes with this sync, since {rollouts[0].deferred}.")
        elif is_minor or self._stops_anyway():
            severity = Severity.NOTE
        message = f"{lead} none of the running Pods, so it is down until a new Pod of {names} is Ready"
        finding = Finding(
            RULE_ID,
            severity,
            ref_of(self._service),
            message,
            change.field,
            Remedy(remedy),
            (change,),
            tuple(notes),
        )
        yield ("gap", self._families), finding

    def _stops_anyway(self) -> bool:
        """Whether each workload stops all its Pods before it starts one, whatever the Service does."""
        after = [self._change.after.workloads.get(each.key) for each in self._today]
        return all(
            new is not None
            and workloads.pod_template(old.object) != workloads.pod_template(new.object)
            and (
                dig(new.object, "spec", "strategy", "type") == "Recreate"
                or (new.kind == kinds.STATEFUL_SET and workloads.replicas(new.object) == 1)
            )
            for old, new in zip(self._today, after, strict=True)
        )


def _may_be_ready(pod: Obj) -> bool:
    conditions = dig_maps(pod, "status", "conditions")
    return not any(each.get("type") == "Ready" and each.get("status") == "False" for each in conditions)
