from collections.abc import Iterator
from dataclasses import replace

from presync.manifests.source import Inspection, Mutation
from presync.model.findings import Finding, Remedy, Severity, Unchecked
from presync.plan.plan import Plan
from presync.render.files import some_of
from presync.rules.base import Rule
from presync.rules.charts.shared import gaps, in_values, is_first_install, object_from

ID = "values-mutation"

_PATHS_NAMED = 10
_SHARED = ", which all templates share"
_THIRD_PARTY = "This is in a chart from another source: ask its maintainers to write to a `deepCopy`."


def check(plan: Plan) -> Iterator[Finding | Unchecked]:
    yield from gaps(plan, ID)
    noted = []
    for mutation in plan.render.inspection.mutations if plan.render.inspection else ():
        if _warns(plan, mutation):
            yield _finding(plan, mutation, Severity.WARN)
        else:
            noted.append(mutation)
    if noted:
        yield _note(plan, noted)


def _warns(plan: Plan, mutation: Mutation) -> bool:
    if mutation.in_dependency:
        return False
    if mutation.is_new:
        return True
    return not plan.render.third_party and (is_first_install(plan) or _leaks(plan, mutation))


def _leaks(plan: Plan, mutation: Mutation) -> bool:
    """A write that a later file undoes shows no change, and may be the one that leaks all the same."""
    inspection = plan.render.inspection or Inspection()
    is_suspect = bool(mutation.changed) or not any(each.changed for each in inspection.mutations)
    return is_suspect and any(not leak.in_dependency for leak in inspection.leaks)


def _finding(plan: Plan, mutation: Mutation, severity: Severity) -> Finding:
    written = (*mutation.destination, mutation.key) if mutation.key else mutation.destination
    path = mutation.changed[0] if len(mutation.changed) == 1 else written
    writer = f"`{mutation.function}`" if mutation.function else "a template"
    place = f" at {mutation.location}" if mutation.location else ""
    return Finding(
        rule=ID,
        severity=severity,
        object=object_from(plan, mutation.location.rpartition(":")[0]),
        message=f"{writer}{place} writes to {in_values(path)}{_SHARED}",
        field=in_values(path),
        notes=tuple(_notes(mutation)),
        remedy=Remedy(_THIRD_PARTY if plan.render.third_party else _advice(mutation)),
        location=mutation.location,
    )


def _note(plan: Plan, mutations: list[Mutation]) -> Finding:
    """The one note for the chart, which leads with a write that the team can mend and that has an effect."""
    mutations = sorted(mutations, key=lambda each: (each.in_dependency, not each.changed))
    first = _finding(plan, mutations[0], Severity.NOTE)
    if len(mutations) == 1:
        return first
    places = some_of([each.location or "text that `tpl` runs" for each in mutations[1:]], _PATHS_NAMED)
    return replace(
        first,
        message=f"the chart writes to .Values{_SHARED}, in {len(mutations)} places",
        notes=(f"One is where {first.message.removesuffix(_SHARED)}.", f"The others are {places}."),
    )


def _notes(mutation: Mutation) -> Iterator[str]:
    if mutation.changed:
        changed = some_of([in_values(path) for path in mutation.changed], _PATHS_NAMED)
        yield f"Between the first template and the last, this changed: {changed}."
    else:
        yield "No change was seen with these values, but others may take this branch or fill that map."
    if mutation.through_copy:
        yield "The destination is a copy, but maps inside it are still those of the values."
    if not mutation.function:
        yield "The call is in text that `tpl` runs, or is reached in a way that the scan cannot follow."


def _advice(mutation: Mutation) -> str:
    if mutation.in_dependency:
        return "This is in a dependency: ask its maintainers to write to a `deepCopy`."
    if not mutation.function:
        return "Write to a `deepCopy` of the value, or give `tpl` a copy: `tpl $text (deepCopy .)`."
    if mutation.through_copy:
        return "Wrap each part of `.Values` in `deepCopy` before it is merged or put into the destination."
    top, rest = mutation.destination[:1], mutation.destination[1:]
    if not all(str(part).isidentifier() for part in mutation.destination):
        return f"Give `{mutation.function}` a `deepCopy` of the value, and read the result from that copy."
    copy = "$copy" + in_values(rest).removeprefix(".Values")
    return (
        f"Work on a copy: `$copy := deepCopy {in_values(top)}`, then `{mutation.function} {copy} …`, "
        "and read from `$copy` afterwards."
    )


RULE = Rule(
    id=ID,
    summary="A template writes to `.Values`.",
    default="warn where the write is new or leaks; else one note for the chart",
    may_block=False,
    explanation="""\
All the templates of a render share one tree of values, and maps are passed by reference. `set`, `unset`
and the `merge` functions write into their first argument, so a call on a part of `.Values` changes what
later files see. Helm runs deeper files first and then goes in reverse order of name, so renaming a file
can change the output, and a checksum `include` runs the write a second time.

A scan follows each destination back through variables, `with`, `range`, `index`, `default`, shallow copies
and `include`, in every branch, and names the file and line. A second render then prints the values before
the first template and after the last, which gives the exact paths that changed and also catches a write
in a string that `tpl` runs.

A write warns on the first install of a chart in the app's own source, when it leaks there, and when this
change brings it. To know that, presync needs the previous chart: from Helm's record of the release, as under
Flux, or from a chart that is given to `--against`. A write that has only moved is not new. All other
writes, and any in a dependency, make one note for the chart.

A write to a fresh `dict` or a `deepCopy` raises nothing. `merge (dict) .Values.a .Values.b` writes into
`.Values.a` only if both have a map under one key, so it is reported only when the render shows a change.""",
    remedy="""\
Write to a copy. The output stays the same:

```text
{{- $config := deepCopy .Values.configData }}
{{- $_ := set $config.storage.cache "blobdescriptor" "disabled" }}
{{- toYaml $config | nindent 4 }}
```

`deepCopy` fails on a missing value, so write `deepCopy (.Values.extra | default dict)` for an optional one.
If another file relies on the write, `values-mutation-leak` names it.""",
    check=check,
)
