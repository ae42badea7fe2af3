"""Which live workload each workload of the sync takes over from."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Hashable, Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from presync.lazy import cached_property
from presync.model import kinds, workloads
from presync.model.apply import Role
from presync.model.environment import settings_of
from presync.model.mounts import image_name, lasting_containers, mounts_of, volumes_of
from presync.model.objects import Obj, name_of
from presync.plan.plan import Action, Plan, Step
from presync.remedy.abandoned import LASTING
from presync.remedy.namespace import NamespaceWorkloads

#: How much of two names must be the same for one to pass as the other's new form.
_ALIKE = 0.6
#: Up to so many new workloads, each is compared with each that departs.
_ALL_COMPARED = 32
#: Beyond that, so many for each thing in common, and on each side of the name.
_SHORTLISTED = 2


class Succession(NamedTuple):
    """A live workload, and the step whose Pods take the place of its own."""

    old: Obj
    step: Step
    #: Why the old Pods may not be replaced after all, as a sentence.
    doubt: str = ""


class _Likeness(NamedTuple):
    #: How many of name, selector, image and mount path the two workloads share.
    shared: int
    #: Whether the name or the selector is among those, or else the containers' settings are the same.
    is_same_instance: bool
    names: float


class _Created:
    """The workloads that start with this sync."""

    def __init__(self, steps: list[Step]) -> None:
        self._steps = steps

    def like(self, old: Obj) -> list[Step]:
        """Those that are worth comparing with `old`, in their order."""
        if len(self._steps) <= _ALL_COMPARED:
            return self._steps
        found = {each for trait in _traits(old) for each in self._by_trait.get(trait, [])[:_SHORTLISTED]}
        for direction, names in self._by_name.items():
            place = bisect(names, (name_of(old)[::direction], 0))
            found.update(each for _, each in names[max(place - _SHORTLISTED, 0) : place + _SHORTLISTED])
        return [self._steps[position] for position in sorted(found)]

    @cached_property
    def _by_trait(self) -> dict[Hashable, list[int]]:
        positions = defaultdict(list)
        for position, step in enumerate(self._steps):
            for trait in _traits(step.predicted or {}):
                positions[trait].append(position)
        return positions

    @cached_property
    def _by_name(self) -> dict[int, list[tuple[str, int]]]:
        """Sorted forwards and backwards, since a new name mostly keeps its start or its end."""
        names = [step.key.name for step in self._steps]
        return {
            way: sorted((name[::way], position) for position, name in enumerate(names)) for way in (1, -1)
        }


def _traits(workload: Obj) -> set[Hashable]:
    containers = lasting_containers(workload)
    storage = {(image_name(each), mount.path) for each in containers for mount in mounts_of(workload)}
    return {workloads.selector_of(workload), repr(list(map(settings_of, containers))), *storage}


def successions(plan: Plan) -> Iterator[Succession]:
    steps = [step for step in plan.of_kind(*LASTING) if step.role is Role.RESOURCE and not step.unread]
    created = _Created([step for step in steps if _starts(step)])
    reconfigures = any(step.action is not Action.LEAVE for step in plan.of_kind(kinds.CONFIG_MAP))
    for step in steps:
        if step.action is Action.CREATE:
            yield from _after_orphaning(plan, step)
        elif step.live is None or workloads.is_over(step.live):
            continue
        elif step.manifest is None:
            yield from _renamed(step, step.live, created)
        elif step.action is not Action.LEAVE or reconfigures:
            yield Succession(step.live, step)


def _starts(step: Step) -> bool:
    """Whether the workload has no Pods before the sync."""
    if step.action is Action.UPDATE and step.live and step.predicted:
        return workloads.replicas(step.live) == 0 < workloads.replicas(step.predicted)
    return step.action is Action.CREATE


def _renamed(departed: Step, old: Obj, created: _Created) -> Iterator[Succession]:
    has_storage = any(volume.is_lasting for volume in volumes_of(old).values())
    if not (has_storage and (candidates := created.like(old))):
        return
    likeness, step = max(
        ((_likeness(old, each.predicted or {}), each) for each in candidates), key=lambda pair: pair[0]
    )
    shorter, longer = sorted((name_of(old), step.key.name), key=len)
    is_named_alike = likeness.names >= _ALIKE or shorter in longer
    if likeness.shared + is_named_alike < 2:
        return
    is_sure = likeness.shared > 1 and (likeness.is_same_instance or is_named_alike)
    if departed.action is not Action.PRUNE:
        yield Succession(old, step, "The old workload is not pruned, so it goes on running with the data.")
    else:
        yield Succession(
            old, step, "" if is_sure else "The two workloads may have nothing to do with each other."
        )


def _likeness(old: Obj, new: Obj) -> _Likeness:
    stored = [mount for mount in mounts_of(old) if mount.volume.is_lasting]
    users = [each for each in lasting_containers(old) if any(mount.container is each for mount in stored)]
    images = set(map(image_name, users or lasting_containers(old)))
    shared = (
        name_of(old) == name_of(new),
        workloads.selector_of(old) is not None and workloads.selector_of(old) == workloads.selector_of(new),
        not images.isdisjoint(map(image_name, lasting_containers(new))),
        not {mount.path for mount in stored if mount.path}.isdisjoint(each.path for each in mounts_of(new)),
    )
    settings = [list(map(settings_of, lasting_containers(each))) for each in (old, new)]
    names = SequenceMatcher(None, name_of(old), name_of(new)).ratio()
    return _Likeness(sum(shared), any(shared[:2]) or settings[0] == settings[1], names)


def _after_orphaning(plan: Plan, step: Step) -> Iterator[Succession]:
    """A StatefulSet that was deleted around its Pods: each Pod stands for it, with the claims it has."""
    if step.key.group_kind != kinds.STATEFUL_SET:
        return
    pods = NamespaceWorkloads.of(plan, step.key.namespace).orphans.get(step.key, ())
    adopted = {f"{step.key.name}-{ordinal}" for ordinal in workloads.ordinals(step.predicted or {})}
    yield from (Succession(pod, step) for pod in pods if name_of(pod) in adopted)
