"""The changes after which a gated source would fetch no later commit, or would gate nothing."""

from collections.abc import Iterator

from presync.apiserver.authorization import Authorizer, Right
from presync.model import kinds, workloads
from presync.model.consumers import HELM_RELEASE, KUSTOMIZATION, is_suspended, text
from presync.model.findings import Finding, Remedy, Severity
from presync.model.flux_sources import (
    ARTIFACT_GENERATOR,
    GIT_REPOSITORY,
    HELM_CHART,
    MODE,
    MODES,
    PIN_FIELDS,
    PINNED_AT,
    candidate_of,
    has_placeholder,
    is_gated,
    mismatch,
    pin_of,
    sources_read_by,
)
from presync.model.objects import Key, Obj, annotations_of, group_kind_of, key_of, labels_of, namespace_of
from presync.model.users import UserInfo
from presync.plan.admission_state import PlannedState
from presync.plan.plan import Action, Plan, Step
from presync.plan.view import ClusterView
from presync.remedy.wording import listing
from presync.rules.apply.cascade.members import served
from presync.state.reader import optional

_SOURCES = optional("it cannot tell whether a gated source depends on what the sync changes")
_RBAC = (kinds.ROLE, kinds.CLUSTER_ROLE, kinds.ROLE_BINDING, kinds.CLUSTER_ROLE_BINDING)
_READERS = (KUSTOMIZATION, HELM_RELEASE, HELM_CHART, ARTIFACT_GENERATOR, GIT_REPOSITORY)
_WAY_OUT = f"To stop gating, remove {MODE} and any placeholder tag from the source in one commit"


def frozen_sources(plan: Plan, rule: str) -> Iterator[Finding]:
    for step, message, advice in (*_of_sources(plan), *_of_presync(plan), *_of_readers(plan)):
        yield Finding(rule, Severity.BLOCK, step.ref, message, remedy=Remedy(advice))


def _of_sources(plan: Plan) -> Iterator[tuple[Step, str, str]]:
    changed = {step.key: step for step in plan.of_kind(*PIN_FIELDS) if step.action is not Action.LEAVE}
    for step in plan.of_kind(*PIN_FIELDS):
        if step.manifest and is_gated(step.manifest.object) and pin_of(step.manifest.object):
            message = "its manifest sets the pin, which must be left to presync"
            yield step, message, f"Remove spec.ref.{PIN_FIELDS[step.key.group_kind]} from the manifest."
    before, after = ClusterView.before(plan), ClusterView.after(plan)
    for kind, namespace in sorted({(key.group_kind, key.namespace) for key in changed}):
        old, new = (view.by_key([kind], namespace, _SOURCES) for view in (before, after))
        for key, source in new.items():
            culprit = changed.get(key) or changed.get(candidate_of(source))
            was = old.get(key)
            fault = _fault(source, new.get(candidate_of(source)), plan)
            if culprit and fault and not (was and fault == _fault(was, old.get(candidate_of(was)), plan)):
                yield culprit, f"{key} would fetch no later commit, not even the revert: {fault[0]}", fault[1]


def _fault(source: Obj, candidate: Obj | None, plan: Plan) -> tuple[str, str] | None:
    """Why a source's pin can never move, and what to do about it."""
    mode = annotations_of(source).get(MODE, "report")
    if mode not in MODES and pin_of(source):
        return f"{MODE} is {mode!r}, so presync would leave its pin where it is", "Make it gate or report."
    if not is_gated(source):
        stranded = "it is not gated, and has the placeholder tag", f"{_WAY_OUT}."
        return stranded if has_placeholder(source) else None
    if candidate is None:
        is_known = plan.reader.state.complete or candidate_of(source) in plan.by_key
        missing = f"it is gated, and its candidate {candidate_of(source).name} is not there"
        return (missing, f"Keep the candidate. {_WAY_OUT}.") if is_known else None
    for each in (source, candidate):
        if is_suspended(each):
            return f"{key_of(each).name} is suspended", "Suspend it in the cluster, and not in the source."
    if different := mismatch(source, candidate):
        return different, "Change both sources in the same commit."
    ours, theirs = (text(each, "spec", "ref", "branch") for each in (source, candidate))
    if group_kind_of(source) == GIT_REPOSITORY and ours and theirs and ours != theirs:
        other = f"it looks for its pin in the branch {ours}, and its candidate follows {theirs}"
        return other, "Change both sources in the same commit."
    return None


def _of_presync(plan: Plan) -> Iterator[tuple[Step, str, str]]:
    """Only presync moves and removes its pin, so it must outlive the gate, and so must its right to."""
    for step in plan.of_kind(kinds.DEPLOYMENT):
        if not step.live or labels_of(step.live).get("app.kubernetes.io/name") != "presync":
            continue
        if step.predicted is None or workloads.replicas(step.predicted) == 0:
            is_stopped = workloads.replicas(step.live) and step.key not in plan.applier.others.moves
            if is_stopped and (pinned := _in_presyncs_care(plan)):
                message = f"the sync stops presync, and nothing would then move the pin of {listing(pinned)}"
                yield step, message, f"{_WAY_OUT}, and remove presync in a later one."
        elif any(each.action is not Action.LEAVE for each in plan.of_kind(*_RBAC)):
            now, later = _movable(plan, step.live, synced=False), _movable(plan, step.predicted, synced=True)
            if lost := [key for key in now if key not in later]:
                message = f"the sync takes away presync's right to move the pin of {listing(lost)}"
                yield step, message, f"{_WAY_OUT}, and take it out of flux.gatedSources in a later one."


def _in_presyncs_care(plan: Plan) -> list[Key]:
    """A source that leaves the gate with this revision still has presync's pin."""
    sources = ClusterView.before(plan).by_key(served(plan, list(PIN_FIELDS)), "", _SOURCES)
    return [
        key
        for key, each in sources.items()
        if is_gated(each) or (pin_of(each) and PINNED_AT in annotations_of(each))
    ]


def _movable(plan: Plan, deployment: Obj, *, synced: bool) -> list[Key]:
    account = str(workloads.pod_spec(deployment).get("serviceAccountName") or "default")
    user = UserInfo.service_account(namespace_of(deployment), account)
    rights = Authorizer(PlannedState(plan, synced=synced), user)
    return [
        key
        for key in _in_presyncs_care(plan)
        if (resource := plan.catalog.preferred(key.group_kind))
        and rights.allows(Right("patch", key.group, resource.plural, key.name), key.namespace)
    ]


def _of_readers(plan: Plan) -> Iterator[tuple[Step, str, str]]:
    """A candidate has each commit before presync has judged it."""
    new = [
        (step, key)
        for step in plan.of_kind(*_READERS)
        for key in (sources_read_by(step.predicted) if step.predicted else ())
        if key.group_kind in PIN_FIELDS and not (step.live and key in sources_read_by(step.live))
    ]
    gated = {
        candidate_of(source): key.name
        for kind, namespace in sorted({(key.group_kind, key.namespace) for _, key in new})
        for key, source in ClusterView.after(plan).by_key(served(plan, [kind]), namespace, _SOURCES).items()
        if is_gated(source)
    }
    for step, key in new:
        if live := gated.get(key):
            message = f"it would read {key}, the candidate of {live}, and so get every commit unjudged"
            yield step, message, f"Point it at {live}."
