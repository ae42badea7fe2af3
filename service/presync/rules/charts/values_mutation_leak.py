from collections.abc import Iterator

from presync.manifests.source import Inspection, Leak
from presync.model.findings import Finding, Remedy, Severity, Unchecked
from presync.model.paths import spell
from presync.plan.plan import Plan
from presync.render.files import some_of
from presync.rules.base import Rule
from presync.rules.charts.shared import fields, gaps, planned

ID = "values-mutation-leak"

_REMEDY = Remedy(
    "Work the value out in a named template that both files include, and write only to a `deepCopy`."
)


def check(plan: Plan) -> Iterator[Finding | Unchecked]:
    yield from gaps(plan, ID)
    inspection = plan.render.inspection or Inspection()
    is_urgent = not plan.render.third_party or any(
        each.is_new and each.changed for each in inspection.mutations
    )
    for leak in inspection.leaks:
        yield Finding(
            rule=ID,
            severity=Severity.WARN if is_urgent and not leak.in_dependency else Severity.NOTE,
            object=leak.object and planned(plan, leak.object),
            message=f"the output of {leak.file} depends on another file's write to .Values",
            field=spell(leak.paths[0]) if leak.paths else "",
            notes=(f"When each file is given the values afresh, {_effect(leak)}.", *_writers(inspection)),
            remedy=_REMEDY,
            location=leak.file,
            cause="the output of several templates depends on another file's write to .Values",
        )


def _effect(leak: Leak) -> str:
    if leak.object is None:
        return "this one fails to render"
    return f"it differs at {fields(leak.paths)}" if leak.paths else "this object comes or goes"


def _writers(inspection: Inspection) -> list[str]:
    proven = [mutation for mutation in inspection.mutations if mutation.changed] or inspection.mutations
    places = [mutation.location for mutation in proven if mutation.location]
    return [f"The values are written at {some_of(places)}."] if places else []


RULE = Rule(
    id=ID,
    summary="One file's output depends on another file's write to `.Values`.",
    default="warn; note when the write is in a dependency, or is an old one in a third party's chart",
    may_block=False,
    explanation="""\
This is the harm that `values-mutation` warns of. The chart is rendered once more, with each file given the
values as they were before any template ran. An object that then comes out otherwise is right only for as
long as the files keep their names and nobody moves the write.

It covers a file that reads what an earlier file wrote, a parent that reads what a subchart wrote, and a
checksum `include` that hashes other text than the ConfigMap ends up with. Fields that differ between any
two renders are left out. It sees only the branches that these values take.""",
    remedy="""\
Move the computation into a named template that returns YAML, include it wherever the result is needed, and
write only to a `deepCopy`.""",
    check=check,
)
