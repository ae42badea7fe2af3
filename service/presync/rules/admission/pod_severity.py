"""How much the denial of a workload's Pod matters, and why."""

from presync.apiserver.admission.plugin import Denial
from presync.apiserver.refusals import unindexed
from presync.apiserver.tables import builtin_catalog
from presync.model import kinds
from presync.model.apply import Role
from presync.model.findings import Severity
from presync.model.objects import Obj
from presync.plan.plan import Action, Plan, Step
from presync.plan.replacement import Replacement
from presync.remedy.wording import named
from presync.rules.admission.controllers import Controllers
from presync.rules.admission.findings import Denied
from presync.rules.admission.phases import ControllersByPhase, runs_first
from presync.rules.admission.running_pods import RunningPods

_REFERENCED = (kinds.SERVICE_ACCOUNT, kinds.PRIORITY_CLASS, kinds.RUNTIME_CLASS)
#: Groups whose operators make no ServiceAccount or class for another workload's Pods.
_INERT_GROUPS = frozenset(
    {
        "bitnami.com",
        "cert-manager.io",
        "external-secrets.io",
        "gateway.networking.k8s.io",
        "keda.sh",
        "monitoring.coreos.com",
        "networking.istio.io",
        "traefik.io",
    }
)


def weighed(plan: Plan, denied: Denied, change: Replacement) -> Denied | None:
    """`denied` with its severity and note. None for an old fault of a workload that does not change."""
    step, denial, phases = denied.step, denied.denial, plan.derived(ControllersByPhase)
    stops_all = change.stops_all
    outage = "Its old Pods are stopped first, so none will be left." if stops_all else ""

    def warning(note: str, *, certain: bool = True) -> Denied:
        doubted = denial._replace(certain=denial.certain and certain)
        return Denied(step, doubted, Severity.WARN, denied.what, f"{note} {outage}".strip())

    loses_all = stops_all and plan.derived(RunningPods).of(step.key)
    if step.live and not loses_all and _refuses(phases.present, step.live, denial):
        return None if step.action is Action.LEAVE else warning("Pods of its live template are refused too.")
    if not change.created:
        return warning(f"It creates none yet, since {change.deferred or 'this sync replaces no Pod'}.")
    source = plan.by_key.get(denial.source) if denial.source else None
    if source and source.action is Action.CREATE and source.role is Role.RESOURCE and runs_first(plan, step):
        advice = f"Make the {named(source.key)} a hook of the same phase, with a lower weight or wave."
        note = f"This sync creates the {named(source.key)} only after the hook has finished."
        return denied._replace(denial=denial._replace(advice=advice), note=note)
    if operated := None if source else _may_make(plan, denial):
        return warning(f"The controller of the {named(operated.key)} may still create it.", certain=False)
    is_one_off = step.key.group_kind == kinds.JOB and step.role is Role.RESOURCE
    if is_one_off and step.predicted and not _refuses(phases.at_start, step.predicted, denial):
        return warning("That depends on whether the rest of this sync takes effect first.", certain=False)
    return denied._replace(severity=Severity.BLOCK if denial.certain else Severity.WARN, note=outage)


def _refuses(controllers: Controllers, workload: Obj, denial: Denial) -> bool:
    """Whether the workload's Pod is refused for the same cause."""
    pod = controllers.pod(workload)
    return pod is not None and any(_cause(each) == _cause(denial) for each in pod.refusals)


def _cause(denial: Denial) -> object:
    return denial.by, denial.source, unindexed(denial.path)


def _may_make(plan: Plan, denial: Denial) -> Step | None:
    """A custom resource of this sync, whose controller may make the object that the Pod lacks."""
    key = denial.source
    if (
        key is None
        or key.group_kind not in _REFERENCED
        or plan.derived(ControllersByPhase).synced.state.get(key)
    ):
        return None
    return next((step for step in plan.derived(_operated) if _reaches(step, key.namespace)), None)


def _reaches(step: Step, namespace: str) -> bool:
    """One at cluster scope, or one that stands for another app, may make objects in any namespace."""
    is_app = step.key.group == "argoproj.io" or step.key.group.endswith(".toolkit.fluxcd.io")
    return is_app or not namespace or step.key.namespace in ("", namespace)


def _operated(plan: Plan) -> list[Step]:
    builtin = {resource.group_kind.group for resource in builtin_catalog(plan.reader.state.version)}
    passed_over = builtin | _INERT_GROUPS
    return [
        step
        for step in plan.steps
        if step.action not in (Action.LEAVE, Action.PRUNE)
        and step.key.group not in passed_over
        and step.key.group_kind != kinds.ROLLOUT
    ]
