"""`pods-refused`: a workload that the server accepts, and whose new Pods it will refuse."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from presync.apiserver.admission.plugin import Denial
from presync.apiserver.refusals import unindexed
from presync.apiserver.tables import builtin_catalog
from presync.lazy import cached_property
from presync.model import kinds
from presync.model.apply import Role
from presync.model.findings import Finding, Severity, Unchecked
from presync.model.hooks import ARGOCD_HOOK, argocd_hook
from presync.model.markers import words
from presync.model.objects import Obj, key_of, name_of
from presync.model.workloads import ordinals
from presync.plan.admission_state import PlannedState
from presync.plan.plan import Action, Plan, Step
from presync.plan.pods import POD_MAKERS, claims_of
from presync.plan.replacement import Replacement, replacement
from presync.remedy.wording import named
from presync.rules.admission.controllers import Controllers, Creation
from presync.rules.admission.findings import Denied, findings, has_unknown_amounts, rests_on, unknown_paths
from presync.rules.admission.rollout_quota import Demand, RolloutQuota
from presync.rules.admission.running_pods import RunningPods
from presync.rules.admission.write_quota import quotas_of
from presync.rules.admission.writes import is_invalid
from presync.rules.base import Rule

_PODS, _CLAIMS = "its new Pods", "the claims of its new Pods"
_MADE = (kinds.SERVICE_ACCOUNT, kinds.PRIORITY_CLASS, kinds.RUNTIME_CLASS)
#: Groups whose operators make no ServiceAccount or class for another workload's Pods.
_INERT_GROUPS = frozenset(
    {
        "argoproj.io",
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


def check(plan: Plan) -> Iterator[Finding | Unchecked]:
    changed = [
        step
        for step in plan.of_kind(*POD_MAKERS)
        if step.action is not Action.LEAVE and not (step.unread or is_invalid(step))
    ]
    if not any(step.predicted for step in changed):
        return
    review = _Review(plan)
    for step in changed:
        review.add(step)
    for namespace, demands in review.demands.items():
        review.denied += RolloutQuota(plan, namespace).denied(demands)
    yield from review.unchecked
    yield from findings(RULE.id, review.denied)


class _Review:
    """Judges each changed workload's Pod, and gathers what they ask of the quotas."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._synced = Controllers(plan, PlannedState(plan))
        self.denied: list[Denied] = []
        self.unchecked: list[Unchecked] = []
        self.demands: dict[str, list[Demand]] = defaultdict(list)

    def add(self, step: Step) -> None:
        change = replacement(step, self._plan.derived(RunningPods).count(step))
        pod, claims, refused = None, [], False
        if step.predicted and (change.created or change.deferred):
            controllers = self._before_resources if self._runs_first(step) else self._synced
            pod = controllers.pod(step.predicted, unknown_paths(step))
            claims = self._new_claims(step, step.predicted)
            for what, creation in [*([(_PODS, pod)] if pod else []), *((_CLAIMS, each) for each in claims)]:
                refused |= self._report(step, change, what, creation)
        if not refused and self._plan.derived(quotas_of).limits(step.key.namespace):
            old = self._present.pod(step.live) if step.live else None
            known = pod.object if pod and not has_unknown_amounts(step) else None
            objects = [each.object for each in claims if known]
            self.demands[step.key.namespace].append(Demand(step, change, known, old and old.object, objects))

    @cached_property
    def _present(self) -> Controllers:
        return Controllers(self._plan, PlannedState(self._plan, synced=False))

    @cached_property
    def _before_resources(self) -> Controllers:
        def applied(step: Step) -> bool:
            return step.role is Role.HOOK or (step.key.group_kind == kinds.NAMESPACE and not step.live)

        return Controllers(self._plan, PlannedState(self._plan, applied=applied))

    def _runs_first(self, step: Step) -> bool:
        """Whether the engine waits for this hook to finish before it applies the app's resources."""
        if not (step.role is Role.HOOK and self._plan.applier.owner and step.manifest):
            return False
        obj = step.manifest.object
        hook = argocd_hook(obj)
        if hook is None or step.key.group_kind != kinds.JOB or "Sync" in words(obj, ARGOCD_HOOK):
            return False
        return not any(event.lower().startswith("post-") for event in hook.events)

    def _new_claims(self, step: Step, workload: Obj) -> list[Creation]:
        """The claims of a StatefulSet's new ordinals. Those of an earlier scale-down may still be there."""
        if step.key.group_kind != kinds.STATEFUL_SET or not claims_of(workload, 0):
            return []
        had = (
            {name_of(each) for n in ordinals(step.live) for each in claims_of(step.live, n)}
            if step.live
            else set()
        )
        state = self._synced.state
        new = [n for n in ordinals(workload) if not had.issuperset(map(name_of, claims_of(workload, n)))]
        had.update(map(name_of, state.find(kinds.CLAIM, step.key.namespace) if new else ()))
        if not new or self._plan.reader.was_forbidden(kinds.CLAIM, step.key.namespace):
            return []
        creations = list(self._synced.claims(workload, new[0], unknown_paths(step)))
        return [
            creation
            for ordinal in new
            for creation, claim in zip(creations, claims_of(workload, ordinal), strict=True)
            if key_of(claim).name not in had
        ]

    def _report(self, step: Step, change: Replacement, what: str, creation: Creation) -> bool:
        """Whether it is refused."""
        self.unchecked += (replace(each, object=step.ref) for each in creation.unchecked)
        denials = [each for each in creation.denials if not rests_on(each, unknown_paths(step))]
        refusing = [each for each in denials if not each.warns_only]
        old = self._present.pod(step.live) if refusing and step.live else None
        before = {_cause(each) for each in old.denials if not each.warns_only} if old else set()
        self.denied += (self._weighed(step, change, what, each, _cause(each) in before) for each in refusing)
        return bool(refusing)

    def _weighed(self, step: Step, change: Replacement, what: str, denial: Denial, is_old: bool) -> Denied:
        outage = ""
        if change.unavailable >= change.removed > 0:
            outage = "Its old Pods are stopped first, so none will be left."
        if is_old:
            note = f"Pods of its live template are refused too. {outage}".strip()
            return Denied(step, denial, Severity.WARN, what, note)
        if not change.created:
            return Denied(step, denial, Severity.WARN, what, f"It creates none yet, since {change.deferred}.")
        source = denial.source and self._plan.by_key.get(denial.source)
        if (
            source
            and source.action is Action.CREATE
            and source.role is Role.RESOURCE
            and self._runs_first(step)
        ):
            advice = f"Make the {named(source.key)} a hook of the same phase, with a lower weight or wave."
            outage = f"This sync creates the {named(source.key)} only after the hook has finished."
            denial = denial._replace(advice=advice)
        elif not source and (operated := self._may_make(denial)):
            note = f"The operator of the {named(operated.key)} may still create it. {outage}".strip()
            return Denied(step, denial._replace(certain=False), Severity.WARN, what, note)
        return Denied(step, denial, Severity.BLOCK if denial.certain else Severity.WARN, what, outage)

    def _may_make(self, denial: Denial) -> Step | None:
        """A custom resource of this sync, whose operator may make the object that the Pod lacks."""
        key = denial.source
        if key is None or key.group_kind not in _MADE or self._synced.state.get(key):
            return None
        return next(
            (
                step
                for step in self._operated
                if key.namespace in ("", step.key.namespace) or not step.key.namespace
            ),
            None,
        )

    @cached_property
    def _operated(self) -> list[Step]:
        builtin = {resource.group_kind.group for resource in builtin_catalog(self._plan.reader.state.version)}
        return [
            step
            for step in self._plan.steps
            if step.action not in (Action.LEAVE, Action.PRUNE)
            and step.key.group not in builtin | _INERT_GROUPS
        ]


def _cause(denial: Denial) -> object:
    return denial.by, denial.source, unindexed(denial.path)


RULE = Rule(
    id="pods-refused",
    summary="A workload is accepted, and its new Pods will be refused.",
    default="block; warn where only a surge Pod is refused, or it is so already",
    explanation="""\
The sync succeeds, and the controller then fails to create Pods. Under `Recreate` the old ones are gone by
then. The Pod of each changed workload, and each new claim of a StatefulSet, goes through admission and
validation as its controller sends it: LimitRanges, its ServiceAccount, Pod Security, its PriorityClass and
RuntimeClass, admission policies and quotas. They are judged in the cluster as the sync leaves it, and a hook
that runs before the sync in the cluster as it finds it.

Quotas must hold every rollout of the sync once it is done, with the old Pods gone. A rollout that fits, but
not with its surge, warns. So does a workload whose live template is refused for the same reason, one that
creates no Pod yet, and one that lacks an account or class which an operator of the same sync may still make.

A new DaemonSet counts as one Pod. The ReplicaSets and Jobs that controllers make are not judged.""",
    remedy="Change the Pod template as the finding says, or bring what it needs in the same sync.",
    check=check,
)
