"""The workloads whose Pods a sync starts, and those from which it may take something away."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from presync.lazy import cached_property
from presync.model import kinds
from presync.model.apply import Role
from presync.model.hooks import argocd_hook
from presync.model.objects import Key, Obj, dig, dig_map
from presync.model.workloads import controller_of, is_over, pod_template
from presync.plan.plan import Action, Plan, Step
from presync.plan.replacement import replacement, wanted_pods
from presync.plan.unread import unread_prunes
from presync.plan.view import ClusterView
from presync.remedy.kubectl import is_custom
from presync.rules.references.needs import Need, needs_of
from presync.rules.references.order import RUN_ONCE
from presync.rules.reloads.changes import is_masked
from presync.rules.reloads.names import WATCHED
from presync.rules.reloads.sources import PRODUCERS
from presync.rules.selectors.workload_index import owner_key
from presync.state.reader import Purpose

_USERS = Purpose(cost="it cannot tell whether their Pods need what this sync removes")


class Start(Enum):
    """When a workload's next Pod comes."""

    WITH_THE_SYNC = auto()
    #: Whenever a Pod is replaced, or a schedule is due.
    LATER = auto()
    #: It is scaled to zero or suspended, it is a Job under way, or its operator may change it first.
    PERHAPS = auto()
    IN_A_TEST = auto()


@dataclass
class Consumer:
    """A workload as the sync leaves it."""

    key: Key
    object: Obj
    step: Step | None
    start: Start
    #: Whether the sync gives it new Pods or a new template, so that all its needs are looked at.
    is_changed: bool
    #: The only objects that it may lose. None for any.
    at_stake: Collection[Key] | None = None

    @property
    def is_hook(self) -> bool:
        return self.step is not None and self.step.role is not Role.RESOURCE

    @cached_property
    def needs(self) -> list[Need]:
        """Without those that rest on a value which presync cannot know."""
        step, at_stake = self.step, self.at_stake
        return [
            need
            for need in needs_of(self.object)
            if (at_stake is None or need.source in at_stake) and not (step and is_masked(step, need.path))
        ]

    @cached_property
    def earlier(self) -> set[tuple[Key, str]]:
        """What its live template asks for."""
        live = self.step.live if self.step else self.object
        return {need.target for need in needs_of(live)} if live else set()


def consumers(plan: Plan) -> Iterator[Consumer]:
    """The changed workloads of the app first."""
    changed = {step.key: step for step in plan.of_kind(*kinds.WORKLOADS) if _is_changed(step)}
    for key, step in changed.items():
        yield Consumer(key, step.predicted or {}, step, _first_start(plan, step), is_changed=True)
    yield from _unchanged(plan, changed)


def _unchanged(plan: Plan, changed: Collection[Key]) -> Iterator[Consumer]:
    """Other apps' workloads are read only where a loss is known."""
    losing = {step.key for step in plan.steps if _takes_away(step)}
    losing |= {key for key in plan.derived(unread_prunes) if key.group_kind == kinds.SECRET}
    unsure = {step.key for step in plan.of_kind(kinds.SECRET) if may_be_rewritten(step)}
    # A custom resource takes objects of other names with it.
    at_stake = None if any(map(is_custom, losing)) else losing | unsure
    steps = plan.of_kind(*kinds.WORKLOADS) if unsure else []
    workloads = {step.key: step.predicted for step in steps if step.predicted}
    for namespace in sorted({key.namespace for key in losing} - {""}):
        workloads |= ClusterView.after(plan).by_key(kinds.WORKLOADS, namespace, _USERS)
    for key, obj in workloads.items():
        if key not in changed and (start := _next_start(plan, key, obj)):
            yield Consumer(key, obj, plan.by_key.get(key), start, is_changed=False, at_stake=at_stake)


def _is_changed(step: Step) -> bool:
    live, predicted = step.live, step.predicted
    if predicted is None or step.action is Action.LEAVE:
        return predicted is not None and step.role is Role.TEST
    if live is None or step.action is Action.RECREATE:
        return True
    if step.key.group_kind == kinds.POD or is_over(live):
        return False
    return pod_template(live) != pod_template(predicted) or wanted_pods(predicted) > wanted_pods(live)


def _takes_away(step: Step) -> bool:
    """Whether an object or a key that Pods may use goes with this step."""
    kind, live = step.key.group_kind, step.live
    if step.role is not Role.RESOURCE and kind in (*WATCHED, kinds.CLAIM):
        return live is not None and argocd_hook(live) is None
    if live is None or step.action is Action.LEAVE:
        return kind == kinds.SECRET and step.unread and bool(step.manifest and step.manifest.changed)
    if step.action is Action.PRUNE:
        return kind in (*WATCHED, kinds.CLAIM) or is_custom(step.key)
    if kind in PRODUCERS:
        return dig_map(live, "spec") != dig_map(step.predicted, "spec")
    return kind in WATCHED and any(
        dig_map(live, field).keys() - dig_map(step.predicted, field).keys()
        for field in ("data", "binaryData")
    )


def may_be_rewritten(step: Step) -> bool:
    """Whether presync may not read the object, and the engine does not say that its manifest is as before."""
    return step.unread and step.manifest is not None and step.manifest.changed is not False


def _first_start(plan: Plan, step: Step) -> Start:
    if step.role is Role.TEST:
        return Start.IN_A_TEST
    if not _has_pods(plan, step.key, step.predicted or {}):
        return Start.PERHAPS
    change = replacement(step, wanted_pods(step.live) if step.live else 0)
    return Start.LATER if change.deferred and not change.created else Start.WITH_THE_SYNC


def _next_start(plan: Plan, key: Key, obj: Obj) -> Start | None:
    """None if it makes no more Pods, or takes its template from another workload."""
    step, owner = plan.by_key.get(key), owner_key(obj)
    if key.group_kind == kinds.POD or is_over(obj) or (step and step.role is not Role.RESOURCE):
        return None
    if owner and controller_of(obj) and owner.group_kind in kinds.WORKLOADS:
        return None
    operated = plan.by_key.get(owner) if owner else None
    if operated and operated.action is not Action.LEAVE:
        return None
    if key.group_kind == kinds.REPLICA_SET and step is None:
        return None
    is_certain = owner is None and key.group_kind not in RUN_ONCE and _has_pods(plan, key, obj)
    return Start.LATER if is_certain else Start.PERHAPS


def _has_pods(plan: Plan, key: Key, obj: Obj) -> bool:
    """A Rollout runs the template of the Deployment that it refers to, which itself is scaled to zero."""
    return wanted_pods(obj) > 0 or any(
        step.key.namespace == key.namespace and dig(step.predicted, "spec", "workloadRef", "name") == key.name
        for step in plan.of_kind(kinds.ROLLOUT)
    )
