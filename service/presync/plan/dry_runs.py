"""Dry-runs the Pod of each changed workload, and gathers admission's answers for the plan."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial

from presync.apiserver.dry_run import Answer, DryRun, DryRunAnswers
from presync.model.findings import Unchecked
from presync.model.objects import Obj
from presync.plan.plan import Action, Step
from presync.plan.pods import POD_MAKERS, pod_of

_WRITES = (Action.CREATE, Action.UPDATE, Action.RECREATE)


def answers(steps: Sequence[Step], dry_run: DryRun, pool: Executor) -> DryRunAnswers:
    written = [step for step in steps if step.action in _WRITES]
    objects = {
        step.key: answer.denial
        for step in written
        if step.treatment and (answer := dry_run.answer_to(step.treatment))
    }
    workloads = [step for step in written if _makes_pods(step) and not objects.get(step.key)]
    ask = partial(_answer_for_pod, dry_run)
    new = zip(workloads, pool.map(ask, (step.predicted for step in workloads)), strict=True)
    asked = [(step, answer) for step, answer in new if answer]
    denied = [(step, answer.denial) for step, answer in asked if answer.denial]
    old = zip(denied, pool.map(ask, (step.live for step, _ in denied)), strict=True)
    unchecked = [
        Unchecked(step.ref, f"its Pods are not confirmed by dry run: {answer.inconclusive}")
        for step, answer in asked
        # Where the workload itself could not be confirmed, the verdict already says so.
        if answer.inconclusive and (step.key in objects or step.action is Action.RECREATE)
    ]
    return DryRunAnswers(
        objects,
        {step.key: answer.denial for step, answer in asked if not answer.inconclusive},
        frozenset(
            step.key for (step, denial), was in old if was and was.denial and was.denial.by == denial.by
        ),
        (*unchecked, *filter(None, [dry_run.withheld])),
    )


def _makes_pods(step: Step) -> bool:
    refusals = step.create_refusals if step.action is Action.RECREATE else step.refusals
    is_known = step.manifest is not None and not (step.manifest.unknown or step.unread)
    return step.key.group_kind in POD_MAKERS and is_known and not refusals


def _answer_for_pod(dry_run: DryRun, workload: Obj | None) -> Answer | None:
    pod = pod_of(workload) if workload else None
    return dry_run.create_pod(pod) if pod else None
