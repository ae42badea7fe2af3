"""`invalid-object`: what would be refused even in an empty cluster."""

from collections.abc import Iterator, Sequence

from presync.apiserver.prerequisites import namespace_key
from presync.model.apply import Cause, Recreate, Refusal
from presync.model.findings import Finding, Remedy, Severity
from presync.model.objects import LAST_APPLIED, Ref
from presync.model.paths import Path
from presync.plan.plan import Action, Plan, Step
from presync.rules.apply.half_way import half_way_notes
from presync.rules.apply.refusals import changes_of, field_of, further_reasons, objections, refused_for
from presync.rules.base import Rule

#: A Secret holds 1 MiB, and Helm puts the gzipped release there in base64.
LARGEST_RELEASE = 1024 * 1024 * 3 // 4

_FORBIDDEN = 403
_PREREQUISITES = (("apiVersion",), ("metadata", "namespace"))
_ADVICE: dict[Path, str] = {
    ("apiVersion",): "Use a version that the cluster serves, or install the CRD before or in this sync.",
    ("kind",): "Spell the kind as the API does.",
    ("metadata", "namespace"): "Add the Namespace to the app, or have the engine create it.",
    ("metadata", "annotations", LAST_APPLIED): "Apply it server-side, which keeps no copy in an annotation.",
    ("spec", "selector"): "Make it a valid selector that matches the labels of its own Pod template.",
}


def check(plan: Plan) -> Iterator[Finding]:
    yield from objections(plan, RULE.id)
    yield from (_finding(plan, step, refusals) for step, refusals in _invalid(plan))
    size = plan.render.release_size
    if plan.applier.stores_release and size and size > LARGEST_RELEASE:
        yield _release_too_large(plan, size)


def _invalid(plan: Plan) -> Iterator[tuple[Step, Sequence[Refusal]]]:
    yield from refused_for(plan, Cause.INVALID)
    for step in plan.steps:
        is_routine = (
            step.action is Action.RECREATE and step.treatment and step.treatment.recreate is Recreate.ROUTINE
        )
        if is_routine and step.create_refusals:
            yield step, step.create_refusals


def _finding(plan: Plan, step: Step, refusals: Sequence[Refusal]) -> Finding:
    field, notes = field_of(refusals), further_reasons(refusals)
    is_shared = len(refusals) == 1 and refusals[0].path in _PREREQUISITES
    notes += half_way_notes(plan, step)
    return Finding(
        RULE.id,
        Severity.BLOCK,
        step.ref,
        f"the API server will refuse this object: {refusals[0].detail}",
        field=field,
        remedy=Remedy(_once_deleted(plan, step, refusals[0]) or _advice(refusals[0], field)),
        changes=changes_of(refusals),
        notes=tuple(notes),
        cause=f"the API server will refuse these objects: {refusals[0].detail}" if is_shared else "",
    )


def _once_deleted(plan: Plan, step: Step, refusal: Refusal) -> str:
    """The advice for a create in a namespace that is being deleted."""
    if refusal.path != ("metadata", "namespace") or refusal.status != _FORBIDDEN:
        return ""
    own = plan.by_key.get(namespace_key(step.key.namespace))
    then = "sync again, which creates it anew" if own and own.manifest else "create it anew, and sync again"
    return (
        f"Wait until the namespace is gone, then {then}. "
        f"If it stays, `kubectl describe namespace {step.key.namespace}` shows what holds it."
    )


def _advice(refusal: Refusal, field: str) -> str:
    if isinstance(refusal.new, bool | int | float) and "string" in refusal.detail:
        return f"Quote the value of {field}, so that YAML reads it as a string."
    return _ADVICE.get(refusal.path, f"Correct {field or 'it'} in the source.")


def _release_too_large(plan: Plan, size: int) -> Finding:
    return Finding(
        RULE.id,
        Severity.BLOCK,
        Ref("v1", "Secret", plan.namespace),
        f"Helm cannot store this release: it is {size:,} bytes gzipped, and the limit is {LARGEST_RELEASE:,}",
        field="data",
        remedy=Remedy(
            "List the chart's unused files in .helmignore, or move its CRDs to a release of their own."
        ),
    )


RULE = Rule(
    id="invalid-object",
    summary="An object or a release that is refused whatever is in the cluster.",
    default="block",
    explanation="""\
It finds what the API server's validation refuses, in built-in kinds, CRDs and custom resources. It also finds
an API that is not served, a namespace that does not exist, an object too large for the last-applied
annotation, and a release too large for Helm's Secret. CRDs and namespaces that the same sync brings count as
there, and a namespace that something in the sync may still make only warns.

Objects that lack the same API or namespace share one finding.

With Flux it also finds a Kustomization or HelmRelease that the controller cannot render, and a CRD that stops
serving a version which another one applies.""",
    remedy="Correct the source. A large object needs server-side apply, and a large release a smaller chart.",
    check=check,
)
