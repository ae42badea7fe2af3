"""The changes after which a gated source would fetch no later commit, not even their revert."""

from collections.abc import Iterator

from presync.model import kinds, workloads
from presync.model.consumers import is_suspended, text
from presync.model.findings import Finding, Remedy, Severity
from presync.model.flux_sources import (
    GIT_REPOSITORY,
    MODE,
    PIN_FIELDS,
    candidate_of,
    has_placeholder,
    is_gated,
    mismatch,
    pin_of,
)
from presync.model.objects import Obj, group_kind_of, key_of, labels_of
from presync.plan.plan import Action, Plan, Step
from presync.plan.view import ClusterView
from presync.remedy.wording import listing
from presync.rules.apply.cascade.members import served
from presync.state.reader import optional

_SOURCES = optional("it cannot tell whether a gated source depends on what the sync changes")
_WAY_OUT = f"To stop gating, remove {MODE} and any placeholder tag from the source in one commit"


def frozen_sources(plan: Plan, rule: str) -> Iterator[Finding]:
    for step, message, advice in (*_of_sources(plan), *_of_presync(plan)):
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
    """Only presync removes its pin, so it must outlive the gate."""
    for step in plan.of_kind(kinds.DEPLOYMENT):
        if labels_of(step.live or {}).get("app.kubernetes.io/name") != "presync":
            continue
        stops = step.predicted is None or workloads.replicas(step.predicted) == 0
        if stops and workloads.replicas(step.live or {}) and step.key not in plan.applier.others.moves:
            sources = ClusterView.before(plan).by_key(served(plan, list(PIN_FIELDS)), "", _SOURCES)
            if gated := [key for key, each in sources.items() if is_gated(each)]:
                message = f"the sync stops presync, and nothing would then move the pin of {listing(gated)}"
                yield step, message, f"{_WAY_OUT}, and remove presync in a later one."
