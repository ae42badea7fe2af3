"""Whether a sync can change what any selector matches."""

from presync.model import kinds, workloads
from presync.model.apply import Role
from presync.model.hooks import argocd_hook
from presync.model.objects import Obj, dig, dig_maps, group_kind_of, name_of
from presync.plan.plan import Action, Plan, Step


def reselected_namespaces(plan: Plan) -> set[str]:
    """Elsewhere, as after an image bump, any overlap is an old one, and no gap in the reads matters."""
    return {step.key.namespace for step in plan.of_kind(*kinds.AROUND_PODS) if _reselects(plan, step)}


def is_installed(plan: Plan) -> bool:
    return any(step.live for step in plan.of_kind(*kinds.AROUND_PODS))


def may_have_run(plan: Plan, step: Step) -> bool:
    """Whether it is a hook of which an earlier sync would have left nothing behind."""
    if step.role is not Role.HOOK or step.live or step.manifest is None:
        return False
    obj = step.manifest.object
    hook = argocd_hook(obj)
    expires = dig(obj, "spec", "ttlSecondsAfterFinished") is not None
    return (expires or not name_of(obj) or not (hook and hook.stays)) and plan.derived(is_installed)


def _reselects(plan: Plan, step: Step) -> bool:
    if step.action is Action.LEAVE or step.key in plan.image_bumps or may_have_run(plan, step):
        return False
    return step.live is None or step.predicted is None or _selection(step.live) != _selection(step.predicted)


def _selection(obj: Obj) -> object:
    """All that the selector rules go by."""
    kind = group_kind_of(obj)
    if kind not in kinds.WORKLOADS:
        fields = ("selector", "ports", "type", "minAvailable", "maxUnavailable", "scaleTargetRef")
        return [dig(obj, "spec", field) for field in fields]
    labels = workloads.template_labels(obj)
    return (
        {name: value for name, value in labels.items() if name not in workloads.CONTROLLER_LABELS},
        None if kind == kinds.JOB else dig(obj, "spec", "selector"),
        [port for container in workloads.containers(obj) for port in dig_maps(container, "ports")],
        workloads.ordinals(obj) if kind == kinds.STATEFUL_SET else workloads.replicas(obj) > 0,
    )
