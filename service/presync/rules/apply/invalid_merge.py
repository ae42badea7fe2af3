"""`invalid-merge`: two valid objects whose merge is invalid."""

from collections.abc import Iterator
from functools import partial

from presync.model.apply import Cause
from presync.model.findings import Finding, Remedy, Severity
from presync.plan.plan import Plan, Step
from presync.remedy.merge import merge_remedy
from presync.remedy.refused import Refused
from presync.rules.apply.half_way import half_way_notes
from presync.rules.apply.refusals import changes_of, field_of, further_reasons, refused_for
from presync.rules.base import Rule


def check(plan: Plan) -> Iterator[Finding]:
    for step, refusals in refused_for(plan, Cause.MERGE):
        yield Finding(
            RULE.id,
            Severity.BLOCK,
            step.ref,
            f"the manifest is valid, but not once merged into the live object: {refusals[0].detail}",
            field=field_of(refusals),
            remedy=plan.attempt("a remedy", partial(_remedy, plan, step), None),
            changes=changes_of(refusals),
            notes=(*further_reasons(refusals), *half_way_notes(plan, step)),
        )


def _remedy(plan: Plan, step: Step) -> Remedy:
    if any(refusal.cause is not Cause.MERGE for refusal in step.refusals):
        return Remedy("Deal with this object's other finding first. Creating it anew settles this one too.")
    return merge_remedy(Refused(plan, step))


RULE = Rule(
    id="invalid-merge",
    summary="Two valid objects whose merge is invalid.",
    default="block",
    explanation="""\
An apply removes only the fields that it set itself. Defaults, and fields that someone else added, stay, and
may contradict the new manifest: a defaulted `rollingUpdate` beside `type: Recreate`, two probe handlers, two
volume sources, `value` beside `valueFrom`, `minAvailable` beside `maxUnavailable`.

Client-side and server-side apply differ here, so check with the mode that the engine uses.""",
    remedy="""\
Patch the leftover out of the live object, then sync. The finding gives the smallest patch after which presync
predicts that the sync passes.""",
    check=check,
)
