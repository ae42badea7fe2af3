"""What the engine creates besides the app's objects: the destination namespace, and Helm's record."""

from collections.abc import Iterator
from dataclasses import replace

from presync.apiserver.admission.chain import Chain
from presync.apiserver.admission.plugin import Denial
from presync.model import kinds
from presync.model.findings import Severity, Unchecked
from presync.model.objects import Obj, key_of, name_of, with_metadata
from presync.plan.admission_state import PlannedState
from presync.plan.plan import Action, Plan, Step
from presync.rules.admission.findings import Denied
from presync.rules.admission.writes import answered

_FOR_NAMESPACE = "Create the Namespace from a manifest that meets the policy."
_FOR_RECORD = (
    "Have the policy's owner exempt Secrets of type helm.sh/release.v1. If `helm --labels` meets the policy, "
    "waive this finding."
)


def engine_writes(plan: Plan) -> Iterator[Denied | Unchecked]:
    """The engine sends these first, so they meet admission as it is now."""
    present, steps = PlannedState(plan, synced=False), []
    has_changes = any(step.action is not Action.LEAVE for step in plan.steps)
    for manifest in plan.applier.own_objects() if has_changes else ():
        obj, key = manifest.object, key_of(manifest.object)
        if key.group_kind != kinds.NAMESPACE:
            steps.append(Step(key, Action.CREATE, manifest, None, None, obj))
        elif present.lacks(key):
            steps.append(Step(key, Action.CREATE, manifest, None, None, _as_prepared(obj)))
    for step, _, answers in answered(plan, Chain(present), steps):
        is_namespace = step.key.group_kind == kinds.NAMESPACE
        what = "the Namespace that the engine creates" if is_namespace else "Helm's record of this release"
        for answer in answers:
            if isinstance(answer, Unchecked):
                yield replace(answer, standing=True)
            elif not answer.warns_only and _is_by_policy(answer):
                denial = answer._replace(advice=_FOR_NAMESPACE if is_namespace else _FOR_RECORD)
                yield Denied(step, denial, Severity.BLOCK if answer.certain else Severity.WARN, what)


def _as_prepared(namespace: Obj) -> Obj:
    labelled = with_metadata(namespace, labels={"kubernetes.io/metadata.name": name_of(namespace)})
    return labelled | {"spec": {"finalizers": ["kubernetes"]}, "status": {"phase": "Active"}}


def _is_by_policy(denial: Denial) -> bool:
    """A namespace that is being deleted is reported with the app's own objects."""
    return denial.source is not None and denial.source.group == kinds.VALIDATING_WEBHOOKS.group
