"""The phases of a sync at which a request may meet admission."""

from presync.lazy import cached_property
from presync.model import kinds
from presync.model.apply import Role
from presync.model.hooks import ARGOCD_HOOK, argocd_hook
from presync.model.markers import words
from presync.plan.admission_state import PlannedState
from presync.plan.plan import Action, Plan, Step
from presync.rules.admission.controllers import Controllers

#: Engines create these before what needs them, and the server sees them at once.
_CREATED_FIRST = (kinds.NAMESPACE, kinds.SERVICE_ACCOUNT, kinds.PRIORITY_CLASS, kinds.RUNTIME_CLASS)


def comes_first(step: Step) -> bool:
    return step.action is Action.CREATE and step.key.group_kind in _CREATED_FIRST


def runs_first(plan: Plan, step: Step) -> bool:
    """Whether the engine waits for this hook to finish before it applies the app's resources."""
    if not (step.role is Role.HOOK and plan.applier.owner and step.manifest):
        return False
    obj = step.manifest.object
    hook = argocd_hook(obj)
    if hook is None or step.key.group_kind != kinds.JOB or "Sync" in words(obj, ARGOCD_HOOK):
        return False
    return not any(event.lower().startswith("post-") for event in hook.events)


class ControllersByPhase:
    """The controllers, as they find the cluster in each phase of the sync."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.synced = Controllers(plan, PlannedState(plan))

    @cached_property
    def present(self) -> Controllers:
        return Controllers(self._plan, PlannedState(self._plan, synced=False))

    @cached_property
    def at_start(self) -> Controllers:
        return Controllers(self._plan, PlannedState(self._plan, applied=comes_first))

    @cached_property
    def before_resources(self) -> Controllers:
        def applied(step: Step) -> bool:
            return step.role is Role.HOOK or (step.key.group_kind == kinds.NAMESPACE and not step.live)

        return Controllers(self._plan, PlannedState(self._plan, applied=applied))
