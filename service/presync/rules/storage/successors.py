"""Which live workload each workload of the sync takes over from."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from presync.model import kinds, workloads
from presync.model.apply import Role
from presync.model.mounts import image_name, lasting_containers, mounts_of, volumes_of
from presync.model.objects import Obj, name_of
from presync.plan.plan import Action, Plan, Step
from presync.remedy.abandoned import LASTING
from presync.remedy.namespace import NamespaceWorkloads

#: How much of two names must be the same for one to pass as the other's new form.
_ALIKE = 0.6


class Succession(NamedTuple):
    """A live workload, and the step whose Pods take the place of its own."""

    old: Obj
    step: Step
    #: Why the old Pods may not be replaced after all, as a sentence.
    doubt: str = ""


class _Likeness(NamedTuple):
    #: How many of name, selector, image and mount path the two workloads share.
    shared: int
    names: float


def successions(plan: Plan) -> Iterator[Succession]:
    steps = [step for step in plan.of_kind(*LASTING) if step.role is Role.RESOURCE and not step.unread]
    created = [step for step in steps if step.action is Action.CREATE]
    for step in steps:
        if step.action is Action.CREATE:
            yield from _after_orphaning(plan, step)
        elif step.live is None or workloads.is_over(step.live):
            continue
        elif step.manifest is None:
            yield from _renamed(step, step.live, created)
        elif step.action is not Action.LEAVE:
            yield Succession(step.live, step)


def _renamed(departed: Step, old: Obj, created: list[Step]) -> Iterator[Succession]:
    if not created or not any(volume.is_lasting for volume in volumes_of(old).values()):
        return
    likeness, step = max(
        ((_likeness(old, each.predicted or {}), each) for each in created), key=lambda pair: pair[0]
    )
    is_sure = likeness.shared > 1
    shorter, longer = sorted((name_of(old), step.key.name), key=len)
    if not (is_sure or (likeness.shared and (likeness.names >= _ALIKE or shorter in longer))):
        return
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
    return _Likeness(sum(shared), SequenceMatcher(None, name_of(old), name_of(new)).ratio())


def _after_orphaning(plan: Plan, step: Step) -> Iterator[Succession]:
    """A StatefulSet that was deleted around its Pods: each Pod stands for it, with the claims it has."""
    if step.key.group_kind != kinds.STATEFUL_SET:
        return
    pods = NamespaceWorkloads.of(plan, step.key.namespace).orphans.get(step.key, ())
    adopted = {f"{step.key.name}-{ordinal}" for ordinal in workloads.ordinals(step.predicted or {})}
    yield from (Succession(pod, step) for pod in pods if name_of(pod) in adopted)
