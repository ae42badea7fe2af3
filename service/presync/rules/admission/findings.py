"""From the denials of several objects to findings, which name the cause where objects may share it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from presync.apiserver.admission.plugin import Denial
from presync.model.findings import Finding, Remedy, Severity
from presync.model.paths import Path, overlaps, spell
from presync.plan.plan import Step

_MOST_NOTES = 10
#: What is refused, in a headline about several objects.
_SEVERAL = {
    "this object": "these objects",
    "this update": "these objects",
    "to delete this object": "to delete these objects",
    "its new Pods": "their new Pods",
    "the claims of its new Pods": "the claims of their new Pods",
}
_AMOUNTS = frozenset({"resources", "replicas", "type", "storageClassName", "priorityClassName"})


class Denied(NamedTuple):
    """One denial, as it bears on one object of the app."""

    step: Step
    #: Its path is one in the step's object.
    denial: Denial
    severity: Severity
    #: What is refused, as the object of "will refuse".
    what: str
    #: Why it has this severity, or what follows from it.
    note: str = ""


def unknown_paths(step: Step) -> tuple[Path, ...]:
    return tuple(each.path for each in step.manifest.unknown) if step.manifest else ()


def has_unknown_amounts(step: Step) -> bool:
    """Whether what the object asks of a quota rests on a stand-in."""
    return any(not _AMOUNTS.isdisjoint(path) or path in ((), ("spec",)) for path in unknown_paths(step))


def rests_on(denial: Denial, unknown: Sequence[Path]) -> bool:
    """Whether the denial is about a stand-in for a value that presync cannot know."""
    return any(overlaps(path, denial.path) if denial.path else not path for path in unknown)


def fails_validation(denial: Denial) -> bool:
    """Whether the request is at fault in itself, whatever else the cluster holds."""
    return denial.by == "the API server" and denial.source is None


def findings(
    rule: str, denied: Iterable[Denied], more_notes: Callable[[Denied], list[str]] | None = None
) -> Iterator[Finding]:
    by_object: dict[object, list[Denied]] = {}
    for each in sorted(denied, key=lambda each: each.severity.rank):
        by_object.setdefault(each.step.key, []).append(each)
    for first, *further in by_object.values():
        message, namespace = _sentence(first), first.step.key.namespace
        also = dict.fromkeys(f"Also, {text}." for each in further if (text := _sentence(each)) != message)
        # A manifest that fails validation is a cause of its own, however like another's its fault is.
        is_shared = namespace and not also and not fails_validation(first.denial)
        yield Finding(
            rule,
            first.severity,
            first.step.ref,
            message,
            field=spell(first.denial.path),
            remedy=Remedy(first.denial.advice),
            notes=(
                *filter(None, [first.note]),
                *list(also)[:_MOST_NOTES],
                *(more_notes(first) if more_notes else ()),
            ),
            cause=f"in {namespace}, {_sentence(first._replace(what=_SEVERAL.get(first.what, first.what)))}"
            if is_shared
            else "",
        )


def _sentence(denied: Denied) -> str:
    denial = denied.denial
    verb = "will warn about" if denial.warns_only else "will refuse" if denial.certain else "may refuse"
    return f"{denial.by} {verb} {denied.what}: {denial.detail}"
