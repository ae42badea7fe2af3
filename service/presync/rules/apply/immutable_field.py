"""`immutable-field`: a transition that the API server refuses."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from presync.model.apply import Cause, Refusal
from presync.model.findings import Finding, Remedy, Severity
from presync.plan.plan import Plan, Step
from presync.remedy.immutable import immutable_remedy
from presync.remedy.refused import Refused
from presync.remedy.wording import listing
from presync.rules.apply.half_way import half_way_notes
from presync.rules.apply.refusals import changes_of, field_of, further_reasons, refused_for
from presync.rules.base import Rule
from presync.rules.selectors.advice import VOLATILE_LABELS


def check(plan: Plan) -> Iterator[Finding]:
    for step, refusals in refused_for(plan, Cause.IMMUTABLE):
        yield Finding(
            RULE.id,
            Severity.BLOCK,
            step.ref,
            f"the API server will refuse this update: {refusals[0].detail}",
            field=field_of(refusals),
            remedy=plan.attempt("a remedy", partial(_remedy, plan, step, refusals), None),
            changes=changes_of(refusals),
            notes=(*further_reasons(refusals), *half_way_notes(plan, step)),
        )


def _remedy(plan: Plan, step: Step, refusals: list[Refusal]) -> Remedy:
    remedy = immutable_remedy(Refused(plan, step))
    if all(each.path and each.path[-1] in VOLATILE_LABELS and each.old and each.new for each in refusals):
        pins = listing(f"{each.path[-1]}={each.old}" for each in refusals)
        pin = f"Pin {pins} there, or this comes back with every release. To change or remove it:"
        return replace(remedy, summary=f"{pin} {remedy.summary}")
    return remedy


RULE = Rule(
    id="immutable-field",
    summary="A transition that the API server refuses, named by its smallest changed path.",
    default="block",
    explanation="""\
Some fields are fixed once an object exists: a workload's selector, a StatefulSet's claim templates, a Job's
template, a binding's `roleRef`, a sealed ConfigMap's data, whatever a CRD's transition rules guard. The sync
fails on that object, and most engines have by then applied the others.

The rule compares the live object with the manifest as it will be merged and defaulted, so a default that is
written out, or an equal quantity, is no change. There is one finding for each object, with every refused
value under `changes`. A note says what else breaks if the sync runs half way.""",
    remedy="""\
Follow the finding's remedy, which is worked out from the cluster's objects and states its disruption. For a
workload it keeps the Pods running: relabel them if need be, `kubectl delete --cascade=orphan`, then sync.""",
    check=check,
)
