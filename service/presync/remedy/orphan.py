"""Re-creating a workload around its running Pods: orphan them, and let the sync's new object adopt them."""

from collections.abc import Iterator
from itertools import islice

from presync.model import kinds, workloads
from presync.model.apply import Cause
from presync.model.findings import Command, Disruption, Remedy
from presync.model.objects import Key, dig
from presync.model.selectors import SelectorIndex
from presync.plan.plan import Action, Plan
from presync.remedy import kubectl, stateful
from presync.remedy.namespace import NamespaceWorkloads
from presync.remedy.refused import ROLLING, NoSafeWayError, Refused, rollout, worst
from presync.remedy.relabel import Relabelling
from presync.remedy.wording import listing, named

ORPHANABLE = (*ROLLING, kinds.REPLICA_SET)
_ADOPT_REPLICA_SETS = (kinds.DEPLOYMENT, kinds.ROLLOUT)
_MOST_COUNTED = 20

#: The kinds that say which objects must be relabelled, and which controller could adopt them.
_DECISIVE = (*ORPHANABLE, kinds.POD, kinds.CONTROLLER_REVISION)

_OUTCOMES = {
    Disruption.NONE: "adopts the running Pods, and none restarts",
    Disruption.ROLLING_RESTART: "adopts the running Pods and replaces them in one ordinary rolling update",
    Disruption.DOWNTIME: "adopts the running Pods and, by its Recreate strategy, stops them all at once",
}


class _ThiefError(Exception):
    """Another controller would adopt the orphans. The message names it, as a sentence's subject."""


def orphan_and_sync(refused: Refused) -> Remedy:
    try:
        remedy = refused.plan.derived(_Orphanings).remedy(refused)
    except _ThiefError as error:
        remedy = _planned_restart(refused, str(error))
    reader, namespace = refused.plan.reader, refused.key.namespace
    if unread := [kind.kind for kind in _DECISIVE if reader.was_forbidden(kind, namespace)]:
        return Remedy(
            f"Delete the {refused.key.kind} with --cascade=orphan, once its Pods have the labels that its "
            f"successor selects. There are no commands, since presync could not read {listing(unread)} "
            f"in {namespace}, and so cannot tell what would strand or take the Pods.",
            worst(remedy.disruption, Disruption.DOWNTIME),
        )
    return remedy


class _Orphanings:
    """The remedies of one plan. Each starts with those of the siblings that must be orphaned before it."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._done: dict[Key, Remedy] = {}
        self._begun: set[Key] = set()

    def remedy(self, refused: Refused) -> Remedy:
        if refused.key not in self._done:
            self._begun.add(refused.key)
            self._done[refused.key] = self._work_out(refused)
        return self._done[refused.key]

    def _work_out(self, refused: Refused) -> Remedy:
        if refused.creation.refusals:
            raise NoSafeWayError(
                "Make the manifest valid first: it could not be created again.", Disruption.NONE
            )
        relabelling = Relabelling(refused)
        is_stateful = refused.key.group_kind == kinds.STATEFUL_SET
        extras = [*(stateful.extra_steps(refused) if is_stateful else ()), *_lost_replicas(refused)]
        first = [self._clear(thief, refused) for thief in _thieves(refused, relabelling)]
        parts = [*first, _handover(refused, relabelling), *extras]
        # Claims grow first: if that is refused, nothing has been orphaned yet.
        commands = [command for part in (*extras, *parts) for command in part.commands]
        after = [command for part in parts for command in part.after]
        return Remedy(
            " ".join(part.summary for part in parts),
            worst(*(part.disruption for part in parts)),
            tuple(dict.fromkeys(commands)),
            (kubectl.wait(refused.key, "create"), *after) if after else (),
        )

    def _clear(self, thief: Key, victim: Refused) -> Remedy:
        """A thief that this sync narrows is out of the way once it is orphaned itself."""
        step = self._plan.by_key.get(thief)
        if step and step.action is Action.PRUNE:
            raise _ThiefError(f"{named(thief)}, until a sync has pruned it,")
        is_refused = step and any(refusal.cause is Cause.IMMUTABLE for refusal in step.refusals)
        if not (step and is_refused and thief.group_kind in ORPHANABLE):
            raise _ThiefError(named(thief))
        stuck = _ThiefError(f"{named(thief)}, which cannot be orphaned first either,")
        if thief in self._begun and thief not in self._done:
            raise stuck
        try:
            commands = self.remedy(Refused(self._plan, step)).commands
        except (_ThiefError, NoSafeWayError):
            raise stuck from None
        return Remedy(
            f"{named(thief)} would take the Pods of {victim.key.name}, so it is orphaned first.",
            commands=commands,
        )


def _thieves(refused: Refused, relabelling: Relabelling) -> Iterator[Key]:
    """One at a time: thousands may share a selector, and the first that cannot be cleared settles it."""
    around = NamespaceWorkloads.of(refused.plan, refused.key.namespace)
    takes_replica_sets = refused.key.group_kind == kinds.DEPLOYMENT

    def among(adopters: SelectorIndex[Key]) -> Iterator[Key]:
        seen = {refused.key}
        for labels in relabelling.adoptable():
            for key in adopters.each_matching(labels):
                if key not in seen and (key.group_kind in _ADOPT_REPLICA_SETS) == takes_replica_sets:
                    seen.add(key)
                    yield key

    if after := list(map(named, islice(among(around.adopters_after), _MOST_COUNTED))):
        raise _ThiefError(listing(after if len(after) < _MOST_COUNTED else (after[0], "many more")))
    return among(around.adopters_now)


def _handover(refused: Refused, relabelling: Relabelling) -> Remedy:
    key = refused.key
    labels, orphan = list(relabelling.commands()), kubectl.orphan(key)
    commands: list[Command] = [orphan, *labels] if relabelling.releases_pods else [*labels, orphan]
    if key.group_kind == kinds.DAEMON_SET:
        commands.append(relabelling.forget_generation())
    disruption = rollout(key, refused.live, refused.fresh)
    summary = f"Delete the {key.kind} with --cascade=orphan"
    if labels:
        summary += ", give what it owned the new labels so that nothing is stranded"
    summary += f", then sync: the new {key.kind} {_OUTCOMES[disruption]}."
    if gaps := relabelling.services_with_a_gap():
        disruption = Disruption.DOWNTIME
        summary += (
            f" A label changes its value, so Service {listing(gaps)} has no endpoints for a while. To avoid "
            "that, first release the Service with a selector that both the old and the new Pods match."
        )
    return Remedy(summary, disruption, tuple(commands))


def _lost_replicas(refused: Refused) -> Iterator[Remedy]:
    """An update keeps the count that an autoscaler set. A create starts from 1."""
    count = workloads.replicas(refused.live)
    if count <= 1 or dig(refused.treatment.manifest, "spec", "replicas") is not None:
        return
    advice = f"Set spec.replicas to {count} for this one sync"
    if stateful.loses_claims(refused.live, "whenScaled"):
        raise NoSafeWayError(
            f"{advice}, and check again. Without it the re-created StatefulSet has 1 replica, and its "
            "retention policy deletes the claims of the others.",
            Disruption.DATA_LOSS,
        )
    key = refused.key
    yield Remedy(
        f"The manifest sets no replicas, so {count - 1} of its {count} Pods stop until it is scaled again. "
        f"{advice} to keep them.",
        Disruption.DOWNTIME,
        after=(kubectl.kubectl(key.namespace, "scale", kubectl.target(key), f"--replicas={count}"),),
    )


def _planned_restart(refused: Refused, thief: str) -> Remedy:
    key = refused.key
    danger = f"No safe way keeps its Pods: {thief} would adopt the orphans and stop them."
    delete = kubectl.delete(key, "--cascade=foreground")
    if key.group_kind != kinds.STATEFUL_SET:
        choice = f"Give the {key.kind} a new name, which needs no commands, or plan a restart of its Pods."
        return Remedy(f"{danger} {choice}", Disruption.DOWNTIME, (delete,))
    if stateful.loses_claims(refused.live):
        raise NoSafeWayError(
            f"{danger} Deleting it would delete its claims too, so first release "
            "persistentVolumeClaimRetentionPolicy.whenDeleted: Retain on its own, and check again.",
            Disruption.DATA_LOSS,
        )
    growth = [command for step in stateful.extra_steps(refused) for command in step.commands]
    summary = f"{danger} Plan a restart of all its Pods. Its claims stay."
    return Remedy(summary, Disruption.DOWNTIME, (*growth, delete))
