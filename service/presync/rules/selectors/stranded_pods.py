"""`stranded-pods`: a workload was orphaned, and its successor will not take its Pods over."""

from collections.abc import Iterator
from functools import cache

from presync.model import kinds, workloads
from presync.model.findings import Disruption, Finding, Remedy, Severity
from presync.model.objects import Obj, key_of, labels_of, name_of
from presync.plan.plan import Action, Plan, Step
from presync.remedy import kubectl
from presync.remedy.namespace import NamespaceWorkloads
from presync.remedy.refused import ROLLING
from presync.remedy.relabel import GENERATION, Edits, edits_to_match
from presync.remedy.wording import listing, named
from presync.rules.base import Rule
from presync.state.base import Query


def check(plan: Plan) -> Iterator[Finding]:
    @cache
    def sees_orphans(namespace: str) -> bool:
        return all(plan.reader.may_read(Query(kind, namespace)) for kind in (kinds.REPLICA_SET, kinds.POD))

    for step in plan.of_kind(*ROLLING):
        # Only a workload that is created can leave orphans newly stranded.
        if step.live and not sees_orphans(step.key.namespace):
            continue
        around = NamespaceWorkloads.of(plan, step.key.namespace)
        if step.key in around.orphans and step.manifest and not step.refusals:
            finding = _unselected(step, around) or _trapped(step, around.orphans[step.key])
            if finding:
                yield finding


def _unselected(step: Step, around: NamespaceWorkloads) -> Finding | None:
    heir = step.predicted or {}
    selector = workloads.selector_of(heir)
    missed = [obj for obj in around.orphans[step.key] if selector and not selector.matches(labels_of(obj))]
    if not (selector and missed):
        return None
    edits = edits_to_match(selector, workloads.template_labels(heir), map(labels_of, missed))
    history = [] if step.key.group_kind == kinds.DEPLOYMENT else around.orphaned_revisions(step.key)
    is_stuck = step.key.group_kind == kinds.STATEFUL_SET
    harm = (
        "they hold its Pods' names, so it never starts"
        if is_stuck
        else "they will run on beside its own Pods"
    )
    message = f"its selector misses the orphaned {_names(missed)}: {harm}"
    blocks = is_stuck and step.action is Action.CREATE and not step.unread
    return _finding(step, history + missed, message, edits, blocks)


def _trapped(step: Step, orphans: list[Obj]) -> Finding | None:
    if stale := [pod for pod in orphans if _is_trapped(pod, step.predicted or {})]:
        message = f"it will take the orphaned {_names(stale)} as up to date, and leave the old image running"
        return _finding(step, stale, message, {}, blocks=False)
    return None


def _is_trapped(pod: Obj, daemon_set: Obj) -> bool:
    running, wanted = (
        {str(each.get("image")) for each in workloads.containers(obj)} for obj in (pod, daemon_set)
    )
    return labels_of(pod).get(GENERATION) == "1" and not wanted <= running


def _names(objects: list[Obj]) -> str:
    return f"{objects[0]['kind']} {listing(map(name_of, objects))}"


def _finding(step: Step, orphans: list[Obj], message: str, edits: Edits, blocks: bool) -> Finding:
    if step.key.group_kind == kinds.DAEMON_SET:
        edits = edits | {GENERATION: None}
    command = kubectl.label(step.key.namespace, [kubectl.target(key_of(obj)) for obj in orphans], edits)
    summary = f"Relabel them, and {named(step.key)} adopts and replaces them."
    return Finding(
        RULE.id,
        Severity.BLOCK if blocks else Severity.WARN,
        step.ref,
        message,
        field="spec.selector",
        remedy=Remedy(summary, Disruption.ROLLING_RESTART, (command,)),
    )


RULE = Rule(
    id="stranded-pods",
    summary="A workload was deleted with --cascade=orphan, and its successor will not take its Pods over.",
    default="block for a StatefulSet that this sync creates; otherwise warn",
    explanation="""\
A re-created workload adopts only the orphans that its new selector matches. The others run on with no owner
beside a Deployment's or DaemonSet's new Pods, while its status looks healthy. A StatefulSet stays at 0
replicas, because the old Pods hold its Pods' names.

A re-created DaemonSet also counts Pods labelled `pod-template-generation=1` as up to date, whatever they run.
The rule reports that when their images differ from the template's.""",
    remedy="Give the orphans the labels of the new selector, with the command in the finding.",
    check=check,
)
