"""Masks a whole verdict as data, so that no field, present or future, can be left out."""

import dataclasses
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from presync.model.apply import Refusal
from presync.model.findings import Change, Finding
from presync.model.masking.masker import Masker
from presync.model.secrets import HIDDEN
from presync.model.verdict import Verdict

#: What the caller gave or presync counted. Tokens, gates and the history find a verdict by these.
_NOT_QUOTED = frozenset({"app", "revision", "engine", "cluster", "namespace", "id", "created_at", "actions"})
#: A value too short to search for is still hidden where it is the whole of a changed field.
_SHORTEST_WHOLE = 4
_WITHHELD = (
    "Its commands are left out, since they would hold a Secret's value: make the change by hand. "
    "A manifest can take the value from its Secret with secretKeyRef."
)


def masked_verdict(verdict: Verdict, values: Iterable[str], names: Iterable[str] = ()) -> Verdict:
    """`verdict` with none of these values in it, and none of a Secret's own fields.

    One of `names` is hidden only where it is the whole of a changed field.
    """
    values = set(values)
    masker = Masker(values)
    whole = {value for value in (*values, *names) if len(value) >= _SHORTEST_WHOLE} - {"true", "false"}
    findings = tuple(_prepared(each, masker, whole) for each in verdict.findings)
    plan = tuple(
        replace(entry, changes=tuple(_change(each, masker, whole, False) for each in entry.changes))
        if whole
        else entry
        for entry in verdict.plan
    )
    verdict = replace(verdict, findings=findings, plan=plan)
    quoted = (field.name for field in dataclasses.fields(verdict) if field.name not in _NOT_QUOTED)
    masked = replace(verdict, **{name: masker.mask(getattr(verdict, name)) for name in quoted})
    # A rule's id and an action are presync's own words, by which waivers, metrics and programs know them.
    return replace(
        masked,
        findings=tuple(
            replace(new, rule=old.rule) for old, new in zip(findings, masked.findings, strict=True)
        ),
        plan=tuple(
            new if new.action == old.action else replace(new, action=old.action)
            for old, new in zip(plan, masked.plan, strict=True)
        ),
    )


def without_values(refusals: Iterable[Refusal]) -> tuple[Refusal, ...]:
    """A Secret's refusals, with old and new values only for the fields that cannot hold its data."""

    def is_public(refusal: Refusal) -> bool:
        return refusal.path in (("type",), ("immutable",)) or refusal.path[:2] == ("metadata", "labels")

    return tuple(each if is_public(each) else replace(each, old=None, new=None) for each in refusals)


def leaves(data: Any) -> Iterator[Any]:
    """The strings and numbers in JSON data."""
    if isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from leaves(item)
    elif isinstance(data, str | int | float) and not isinstance(data, bool):
        yield data


def _prepared(finding: Finding, masker: Masker, whole: set[str]) -> Finding:
    """The finding without what masking alone would leave to be read, or would turn into a wrong command."""
    refs = (finding.object, *(each.object for each in finding.objects))
    of_secret = any(ref is not None and ref[:2] == ("v1", "Secret") for ref in refs)
    changes = tuple(_change(each, masker, whole, of_secret) for each in finding.changes)
    remedy = finding.remedy
    if remedy and masker.finds((remedy.commands, remedy.after)):
        remedy = replace(remedy, summary=f"{remedy.summary} {_WITHHELD}", commands=(), after=())
    return replace(finding, changes=changes, remedy=remedy)


def _change(change: Change, masker: Masker, whole: set[str], of_secret: bool) -> Change:
    """What a Secret's value replaces, or is replaced by, is taken for another version of that value."""
    sides = (change.old, change.new)
    if of_secret and re.match(r"(data|stringData)\b", change.field):
        return Change(change.field, *(None if side is None else HIDDEN for side in sides))
    old, new = (set(leaves(side)) for side in sides)
    secret = {leaf for leaf in old | new if str(leaf) in whole or masker.finds(leaf)}
    hidden = {leaf for leaf in secret if str(leaf) in whole}
    for one, other in ((old, new), (new, old)):
        if secret & (one - other):
            hidden |= other - one - secret
    return Change(change.field, *(_hiding(side, hidden) for side in sides)) if hidden else change


def _hiding(data: Any, hidden: set[Any]) -> Any:
    if isinstance(data, dict):
        return {key: _hiding(item, hidden) for key, item in data.items()}
    if isinstance(data, list):
        return [_hiding(item, hidden) for item in data]
    return HIDDEN if not isinstance(data, bool) and data in hidden else data
