"""The findings about Pods that find no node, worded by the node that comes closest to fitting."""

from collections import defaultdict

from presync.model import kinds
from presync.model.findings import Disruption, Finding, Remedy
from presync.remedy.wording import listing
from presync.rules.rollouts.nodes import Obstacle
from presync.rules.rollouts.placement import Stall
from presync.rules.rollouts.rollout import Rollout

_MOST_NOTES = 5


def nowhere(rollout: Rollout, what: str, obstacles: dict[str, Obstacle]) -> Finding:
    return _finding(rollout, f"no node can run {what}", obstacles, outage(rollout))


def stalled(rollout: Rollout, stall: Stall, excluded: dict[str, Obstacle]) -> Finding:
    obstacles, wanted = excluded | stall.obstacles, rollout.change.created
    is_daemon_set = rollout.kind == kinds.DAEMON_SET
    if stall.is_behind_old_pods:
        field = "updateStrategy" if is_daemon_set else "strategy"
        advice = "Set maxSurge to 0 and maxUnavailable to 1 or more, so that an old Pod goes first."
        if rollout.is_blue_green:
            advice = "Add nodes that hold both versions, or use a canary with a maxSurge of 0."
        which = "further" if stall.placed else "new"
        is_single = wanted == 1 and not is_daemon_set
        return rollout.finding(
            _headline(f"its rollout will stall, since no {which} Pod fits until an old one stops", obstacles),
            ("spec", field),
            Remedy(advice, Disruption.DOWNTIME if is_single else Disruption.ROLLING_RESTART),
            "Its strategy stops no further old Pod until a new one is ready.",
            *_node_notes(obstacles),
        )
    if is_daemon_set:
        start = f"its new Pod will not fit on {len(obstacles)} of {stall.placed + len(obstacles)} nodes"
    elif stall.placed:
        start = f"only {stall.placed} of its {wanted} new Pods will find a node"
    else:
        start = "no node has a place for its new Pods"
    return _finding(rollout, start, obstacles, "" if stall.placed else outage(rollout))


def _finding(rollout: Rollout, start: str, obstacles: dict[str, Obstacle], note: str) -> Finding:
    closest = _closest(obstacles)[1]
    path, remedy = rollout.in_pod_spec(closest.path), Remedy(closest.advice)
    return rollout.finding(_headline(start, obstacles), path, remedy, note, *_node_notes(obstacles))


def _headline(start: str, obstacles: dict[str, Obstacle]) -> str:
    name, closest = _closest(obstacles)
    return f"{start}: {closest.reason.replace('the node', f'node {name}')}"


def _closest(obstacles: dict[str, Obstacle]) -> tuple[str, Obstacle]:
    return max(obstacles.items(), key=lambda item: item[1].rank)


def _node_notes(obstacles: dict[str, Obstacle]) -> list[str]:
    names = defaultdict(list)
    for name, each in sorted(obstacles.items(), key=lambda item: -item[1].rank):
        names[each.reason].append(name)
    notes = [f"On {listing(alike)}, {reason}." for reason, alike in names.items()]
    return notes[:_MOST_NOTES] if len(obstacles) > 1 else []


def outage(rollout: Rollout) -> str:
    return "Its old Pods are stopped first, so none will be left." if rollout.change.stops_all else ""
