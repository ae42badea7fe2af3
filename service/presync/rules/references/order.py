"""The order in which an engine applies a sync's objects, and where it waits."""

from enum import IntEnum

from presync.lazy import cached_property
from presync.model import kinds
from presync.model.apply import Role
from presync.model.hooks import ARGOCD_HOOK, ON_INSTALL, ON_UPGRADE, Hook, argocd_hook, helm_hook
from presync.model.markers import helm_keeps, words
from presync.model.objects import Obj
from presync.model.owners import Owner, owners_of
from presync.plan.plan import Plan, Step

_HELM, _FLUX = Owner.helm("", "").kind, Owner.flux("", "").kind
_WAVE, _WEIGHT = "argocd.argoproj.io/sync-wave", "helm.sh/hook-weight"
RUN_ONCE = (kinds.JOB, kinds.POD)


class Phase(IntEnum):
    BEFORE = 0
    RESOURCES = 1
    AFTER = 2


class SyncOrder:
    """One for each plan: `plan.derived(SyncOrder)`. kubectl stands in for Argo CD."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        engine = plan.applier.owner.kind if plan.applier.owner else ""
        self.is_helm = engine == _HELM
        self._is_flux = engine == _FLUX

    @cached_property
    def is_upgrade(self) -> bool:
        """Whether the app has been synced before."""
        live = [
            step.live
            for step in self._plan.steps
            if step.live and step.role is Role.RESOURCE and step.key.namespace
        ]
        return any(self._plan.applier.owner in owners_of(obj) for obj in live) if self.is_helm else bool(live)

    def waits_for(self, workload: Step, other: Step) -> bool:
        """Whether the engine applies `other` only once `workload` has finished or is healthy."""
        if self._is_flux or workload.key.group_kind == kinds.CRON_JOB or not is_sent(workload):
            return False
        if self.is_helm and not (workload.role is Role.HOOK and workload.key.group_kind in RUN_ONCE):
            return False
        return self._position(workload) < self._position(other)

    def is_gone_for(self, workload: Step | None, hook: Step) -> bool:
        """Whether the engine deletes this hook while `workload` still needs it.

        Helm deletes a hook once its phase is over, and Argo CD once the whole sync is.
        """
        declared = self._hook(hook)
        if declared is None or declared.stays or not is_sent(hook):
            return False
        if workload is None or not is_sent(workload) or workload.key.group_kind not in RUN_ONCE:
            return True
        return self.is_helm and not self.phases(workload) <= self.phases(hook)

    def deletes_former_resource(self, step: Step) -> bool:
        """Whether Helm prunes an object that has become a hook, since its release no longer lists it."""
        live = step.live
        if not self.is_helm or live is None or step.role is Role.RESOURCE or helm_hook(live):
            return False
        is_kept = helm_keeps(step.predicted or live) or (is_sent(step) and Phase.AFTER in self.phases(step))
        return self._plan.applier.owner in owners_of(live) and not is_kept

    def phases(self, step: Step) -> set[Phase]:
        hook = self._hook(step)
        if hook is None:
            return {Phase.RESOURCES}
        events = hook.events & (ON_INSTALL | ON_UPGRADE)
        if self.is_helm:
            events = events & (ON_UPGRADE if self.is_upgrade else ON_INSTALL) or events
        phases = {Phase.BEFORE if event.startswith("pre-") else Phase.AFTER for event in events}
        types = [] if self.is_helm else words(_written(step), ARGOCD_HOOK)
        if "Sync" in types:
            return (phases if "PreSync" in types else phases - {Phase.BEFORE}) | {Phase.RESOURCES}
        return phases or {Phase.RESOURCES}

    def _hook(self, step: Step) -> Hook | None:
        if step.role is not Role.HOOK:
            return None
        return (helm_hook if self.is_helm else argocd_hook)(_written(step))

    def _position(self, step: Step) -> tuple[Phase, int, str]:
        """As Helm's `hookByWeight`, which runs one hook at a time, and gitops-engine's `syncwaves.Wave`."""
        phase, obj = min(self.phases(step)), _written(step)
        if self.is_helm:
            return phase, _number(obj, _WEIGHT), step.key.name
        return phase, _number(obj, _WAVE, _WEIGHT), ""


def is_sent(step: Step) -> bool:
    return step.treatment is not None and not step.treatment.skip


def _written(step: Step) -> Obj:
    return step.manifest.object if step.manifest else {}


def _number(obj: Obj, *annotations: str) -> int:
    for word in (word for annotation in annotations for word in words(obj, annotation)):
        try:
            return int(word)
        except ValueError:
            continue
    return 0
