"""`ownership-conflict`: another app, release or field manager owns it."""

from collections.abc import Iterator

from presync.model.apply import Cause, Recreate, Refusal
from presync.model.findings import Finding, Remedy, Severity
from presync.model.owners import HELM_RELEASE_NAME, HELM_RELEASE_NAMESPACE, Owner, owners_of
from presync.plan.plan import Plan, Step
from presync.remedy import kubectl
from presync.remedy.refused import rollout
from presync.rules.apply.refusals import changes_of, field_of, further_reasons, objections, refused_for
from presync.rules.base import Rule
from presync.rules.merges import live_value_overwritten
from presync.rules.selectors.apps import Apps

_ONE_OWNER = (
    "Render it in one app only. To move it here, first have the other app let go of it without pruning."
)


def check(plan: Plan) -> Iterator[Finding]:
    yield from objections(plan, RULE.id)
    refused = set()
    for step, refusals in refused_for(plan, Cause.CONFLICT):
        refused.add(step.key)
        yield _refused(plan, step, refusals)
    for step in plan.steps:
        if step.key in refused:
            continue
        if rival := _rival(plan, step):
            yield _object_taken(rival, step)
        elif not step.refusals and (takeovers := _takeovers(plan, step)):
            yield _fields_taken(step, takeovers)


def _refused(plan: Plan, step: Step, refusals: list[Refusal]) -> Finding:
    remedy = Remedy(
        "Drop the field from the manifest, set it to the live value, or force conflicts to take it."
    )
    return Finding(
        RULE.id,
        Severity.BLOCK,
        step.ref,
        f"the sync will be refused: {refusals[0].detail}",
        field=field_of(refusals),
        remedy=remedy if refusals[0].path else _adoption(plan, step),
        changes=changes_of(refusals),
        notes=tuple(further_reasons(refusals)),
    )


def _adoption(plan: Plan, step: Step) -> Remedy:
    """Commands only for an object that no app claims: taking one from its owner is for people to decide."""
    owner, key = plan.applier.owner, step.key
    is_unclaimed = all(mark == owner for mark in owners_of(step.live or {}))
    if not (owner and plan.applier.stores_release and is_unclaimed):
        return Remedy(_ONE_OWNER)
    namespace, _, release = owner.name.partition("/")
    marks = (f"{HELM_RELEASE_NAME}={release}", f"{HELM_RELEASE_NAMESPACE}={namespace}")
    commands = (
        kubectl.kubectl(key.namespace, "annotate", kubectl.target(key), *marks, "--overwrite"),
        kubectl.label(key.namespace, [kubectl.target(key)], {"app.kubernetes.io/managed-by": "Helm"}),
    )
    return Remedy(
        "If it belongs to this release, mark it so, and Helm adopts it. Otherwise give it another name.",
        rollout(key, step.live or {}, step.predicted or {}),
        commands,
    )


def _rival(plan: Plan, step: Step) -> Owner | None:
    treatment = step.treatment
    if not (step.live and treatment) or treatment.skip or treatment.recreate is Recreate.ROUTINE:
        return None
    if step.key in plan.applier.others.inherited:
        return None
    rival = plan.derived(Apps).rival(step.live)
    return rival if rival and step.manifest and rival not in owners_of(step.manifest.object) else None


def _object_taken(rival: Owner, step: Step) -> Finding:
    return Finding(
        RULE.id,
        Severity.WARN,
        step.ref,
        f"it belongs to {rival}, and this sync will take it over",
        remedy=Remedy(_ONE_OWNER),
        notes=("If both apps render it they will undo each other's changes, and either may prune it.",),
        cause=f"they belong to {rival}, and this sync will take them over",
    )


def _takeovers(plan: Plan, step: Step) -> list[Refusal]:
    return [each for each in step.takeovers if not live_value_overwritten.covers(plan, step.key, each.path)]


def _fields_taken(step: Step, takeovers: list[Refusal]) -> Finding:
    return Finding(
        RULE.id,
        Severity.WARN,
        step.ref,
        f"the sync will overwrite another manager's value: {takeovers[0].detail}",
        field=field_of(takeovers),
        remedy=Remedy("If a controller or a person is meant to set this field, drop it from the manifest."),
        changes=changes_of(takeovers),
        notes=tuple(further_reasons(takeovers)),
    )


RULE = Rule(
    id="ownership-conflict",
    summary="Another app, release or field manager owns it.",
    default="block where the engine refuses; otherwise warn",
    explanation="""\
It blocks where the sync will fail: Helm meets an object that is not the release's, an unforced server-side
apply meets another manager's field, or the engine has a reason of its own, such as a release that is pending.

It warns where the sync will take over: a live object that carries another Argo CD app's, Helm release's or
Flux Kustomization's mark, or a field to which another deployment tool gave a different value. A value that a
controller or a person set falls under `live-value-overwritten`. Objects of one other app share one finding.
With plain kubectl, a mark counts as this app's if its name contains the app's, or if it is on most of the
app's objects, and on three at least.""",
    remedy="Give each object one app and each field one manager. The finding says how Helm adopts an object.",
    check=check,
)
