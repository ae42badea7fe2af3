"""`pods-refused`: a workload that the server accepts, and whose new Pods it will refuse."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from presync.apiserver.admission.policy_bindings import POLICY_KINDS
from presync.model import kinds
from presync.model.findings import Finding, Severity, Unchecked
from presync.model.objects import Obj, name_of
from presync.model.workloads import is_over, ordinals
from presync.plan.plan import Action, Plan, Step
from presync.plan.pods import POD_MAKERS, claims_of
from presync.plan.replacement import Replacement, wanted_pods
from presync.rules.admission.autoscaled import AutoscalerMinimums
from presync.rules.admission.controllers import Creation
from presync.rules.admission.findings import (
    Denied,
    fails_validation,
    findings,
    has_unknown_amounts,
    rests_on,
    unknown_paths,
)
from presync.rules.admission.phases import ControllersByPhase, runs_first
from presync.rules.admission.pod_severity import weighed
from presync.rules.admission.replica_set_quota import replica_sets_over_quota
from presync.rules.admission.rollout_quota import Demand, RolloutQuota
from presync.rules.admission.running_pods import RunningPods
from presync.rules.admission.write_quota import quotas_of
from presync.rules.admission.writes import is_invalid
from presync.rules.base import Rule

_PODS, _CLAIMS = "its new Pods", "the claims of its new Pods"
#: A change to one of these may refuse the next Pod of a workload that stays as it is.
_RULING = (kinds.NAMESPACE, kinds.LIMIT_RANGE, kinds.QUOTA, kinds.RUNTIME_CLASS, *POLICY_KINDS)
#: So may the loss of one of these.
_NEEDED = (kinds.SERVICE_ACCOUNT, kinds.PRIORITY_CLASS)


def check(plan: Plan) -> Iterator[Finding | Unchecked]:
    steps = [step for step in plan.of_kind(*POD_MAKERS) if not (step.unread or is_invalid(step))]
    review = _Review(plan)
    if any(step.action is not Action.LEAVE for step in (*steps, *plan.of_kind(kinds.AUTOSCALER))):
        steps = list(map(AutoscalerMinimums(plan).raised, steps))
    changed = [step for step in steps if step.action is not Action.LEAVE]
    for step in changed if any(step.predicted for step in changed) else ():
        review.add_changed(step)
    for step in steps if _changes_admission(plan) else ():
        if step.action is Action.LEAVE and step.live and _runs_pods(step.live):
            review.add_unchanged(step, step.live)
    for namespace, demands in review.demands.items():
        review.denied += RolloutQuota(plan, namespace).denied(demands)
        review.denied += replica_sets_over_quota(plan, namespace, (each.step for each in demands))
    yield from review.unchecked
    yield from findings(RULE.id, review.denied)


def _changes_admission(plan: Plan) -> bool:
    return any(step.action is not Action.LEAVE for step in plan.of_kind(*_RULING)) or any(
        step.action is Action.PRUNE for step in plan.of_kind(*_NEEDED)
    )


class _Review:
    """Judges each workload's Pod, and gathers what the changed ones ask of the quotas."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._phases = plan.derived(ControllersByPhase)
        self.denied: list[Denied] = []
        self.unchecked: list[Unchecked] = []
        self.demands: dict[str, list[Demand]] = defaultdict(list)
        #: The names of each namespace's claims after the sync.
        self._claims: dict[str, set[str]] = {}

    def add_unchanged(self, step: Step, workload: Obj) -> None:
        if pod := self._phases.synced.pod(workload):
            self._report(step, Replacement(), _PODS, pod._replace(unchecked=[]))

    def add_changed(self, step: Step) -> None:
        plan, phases = self._plan, self._phases
        change = plan.derived(RunningPods).replacement(step)
        pod, claims, refused = None, [], False
        if step.predicted and (change.created or change.deferred or _runs_pods(step.predicted)):
            controllers = phases.before_resources if runs_first(plan, step) else phases.synced
            pod = controllers.pod(
                step.predicted, unknown_paths(step), None if step.action is Action.RECREATE else step.live
            )
            claims = self._new_claims(step, step.predicted)
            passing = controllers.ephemeral_claims(step.predicted, step.live, unknown_paths(step))
            creations = [*([(_PODS, pod)] if pod else []), *((_CLAIMS, each) for each in (*claims, *passing))]
            refused = any(self._report(step, change, what, creation) for what, creation in creations)
        if not refused and plan.derived(quotas_of).limits(step.key.namespace):
            old = phases.present.pod(step.live) if step.live else None
            known = pod.object if pod and not has_unknown_amounts(step) else None
            objects = [each.object for each in claims if known]
            self.demands[step.key.namespace].append(Demand(step, change, known, old and old.object, objects))

    def _new_claims(self, step: Step, workload: Obj) -> list[Creation]:
        """The claims of a StatefulSet's new ordinals. Those of an earlier scale-down may still be there."""
        if step.key.group_kind != kinds.STATEFUL_SET:
            return []
        had = {name for names in _claim_names(step.live or {}) for name in names}
        wanted, synced = _claim_names(workload), self._phases.synced
        if all(map(had.issuperset, wanted)):
            return []
        if step.key.namespace not in self._claims:
            found = synced.state.find(kinds.CLAIM, step.key.namespace)
            self._claims[step.key.namespace] = set(map(name_of, found))
        had |= {name for names in wanted for name in names} & self._claims[step.key.namespace]
        if self._plan.reader.was_forbidden(kinds.CLAIM, step.key.namespace):
            return []
        creations = list(synced.claims(workload, ordinals(workload)[-1], unknown_paths(step)))
        return [
            each for names in wanted for each, name in zip(creations, names, strict=True) if name not in had
        ]

    def _report(self, step: Step, change: Replacement, what: str, creation: Creation) -> bool:
        """Whether it is refused."""
        self.unchecked += (replace(each, object=step.ref) for each in creation.unchecked)
        denials = [each for each in creation.refusals if not rests_on(each, unknown_paths(step))]
        for denial in denials:
            if denied := weighed(self._plan, Denied(step, denial, Severity.BLOCK, what), change):
                # Claim templates are immutable, so one that is invalid has never had a Pod to lose.
                is_mild = "volumeClaimTemplates" in denial.path and fails_validation(denial)
                self.denied.append(denied._replace(severity=Severity.WARN) if is_mild else denied)
        return any(denial.certain for denial in denials)


def _runs_pods(workload: Obj) -> bool:
    return wanted_pods(workload) > 0 and not is_over(workload)


def _claim_names(stateful_set: Obj) -> list[list[str]]:
    return [list(map(name_of, claims_of(stateful_set, ordinal))) for ordinal in ordinals(stateful_set)]


RULE = Rule(
    id="pods-refused",
    summary="A workload is accepted, and its new Pods will be refused.",
    default="block; warn where only a surge Pod is refused, or it is so already",
    explanation="""\
The sync succeeds, and the controller then fails to create Pods. Under `Recreate` the old ones are gone by
then. The Pod of each changed workload, and each new claim that its Pods get, goes through admission and
validation as its controller sends it: LimitRanges, its ServiceAccount, Pod Security, its PriorityClass and
RuntimeClass, admission policies and quotas. They are judged in the cluster as the sync leaves it, and a hook
that runs before the sync in the cluster as it finds it.

Quotas must hold every rollout of the sync once it is done, with the old Pods gone and each workload at its
autoscaler's `minReplicas` or more. These only warn:

- a rollout that fits at its end, but not on the way there, or whose new ReplicaSet a quota refuses;
- a workload whose live template is refused for the same reason, unless the sync stops all its running Pods;
- one that creates no Pod yet, or lacks an account or class which an operator of the same sync may still make;
- a new StatefulSet with an invalid claim template, or a name of 53 characters, which needs a short hash;
- a Deployment that goes back to a template whose Pods still run, as from a stuck rollout;
- an unchanged workload of the app, if the sync makes the server refuse its next Pod.

A new DaemonSet counts as one Pod. A new ReplicaSet is judged only by quotas, and a CronJob's Jobs
not at all.""",
    remedy="Change the Pod template as the finding says, or bring what it needs in the same sync.",
    check=check,
)
