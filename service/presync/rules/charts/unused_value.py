from collections.abc import Iterator

from presync.manifests.source import UnusedValue
from presync.model.findings import Finding, Remedy, Severity, Unchecked
from presync.plan.plan import Plan
from presync.render.files import some_of
from presync.rules.base import Rule
from presync.rules.charts.shared import in_values, inspection_gaps, planned

ID = "unused-value"

_PATHS_NAMED = 10
_REMEDY = Remedy(
    "Look each value up in the chart's upgrade notes, and set it under its new name in the same change."
)


def check(plan: Plan) -> Iterator[Finding | Unchecked]:
    yield from inspection_gaps(plan, ID)
    unused = plan.render.inspection.unused if plan.render.inspection else ()
    for value in unused:
        for ref in value.objects:
            yield Finding(
                rule=ID,
                severity=Severity.WARN,
                object=planned(plan, ref),
                message=f"the new chart no longer reads {in_values(value.path)}, so this object loses it",
                field=in_values(value.path),
                notes=tuple(_hint(value)),
                remedy=_REMEDY,
                cause="the new chart no longer reads values that are set, and that the previous one read",
            )
    if idle := [in_values(value.path) for value in unused if not value.objects]:
        yield Finding(
            rule=ID,
            severity=Severity.NOTE,
            object=None,
            message=f"the new chart no longer reads {some_of(idle, _PATHS_NAMED)}",
            field=idle[0],
            notes=("No object was seen to lose anything by that.",),
            remedy=Remedy("Remove each from the values, or set it under its new name if it has one."),
        )


def _hint(value: UnusedValue) -> Iterator[str]:
    if value.successor:
        yield f"{in_values(value.path)} may have become {in_values(value.successor)}, which is newly read."


RULE = Rule(
    id=ID,
    summary="The new chart no longer reads a value that is set, and that the previous chart read.",
    default="warn; note where no object loses anything",
    may_block=False,
    explanation="""\
Helm accepts any value that the chart's schema does not forbid. When a release of a chart renames or drops
one, the upgrade succeeds and the app quietly goes back to the chart's default: another database host, one
replica, no persistence.

It needs the previous chart: from Helm's record of the release, as under Flux and `--apply-mode helm`, or
from a chart that is given to `--against`. Both charts' templates are scanned through every branch. A value
counts as read when it reaches the output, a test, `range`, `toYaml`, `tpl` or any other function, through
variables, `with` and included templates. So do a subchart's values under each alias, globals, and a
dependency's `condition`, `tags` and `import-values`. The new chart is then rendered with each remaining
value changed, which clears one that a string in `tpl` or a computed key reads.

The previous chart is rendered with and without the value. It warns on the objects that lose what the value
gave them. Where none does, as when the value is also set under its new name or only repeats the previous
default, it is a note. Only the value's path is shown.

Helm's record lacks the subcharts' templates. There a value counts if the previous subchart had a default for
it and the new one has none, and it warns only if its text leaves an object. It misses a renamed key within a
list or within a map that is read whole, and it says nothing under Argo CD or against a snapshot.""",
    remedy="Set the value under its new name, in the same change that moves to the new chart.",
    check=check,
)
