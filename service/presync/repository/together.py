"""What the verdicts of several apps say about each other: deleted apps, and objects that move."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from presync.model.applications import APPLICATION_SET
from presync.model.findings import Finding, Remedy, Severity, Unchecked
from presync.model.objects import Key, ref_of
from presync.model.verdict import Verdict
from presync.render.files import some_of
from presync.repository.changes import AppChange, parents

_PRUNE, _OWNERSHIP = "destructive-prune", "ownership-conflict"
_KEEP = Remedy(
    "Put the app back, or first release it so that its deletion keeps its objects: with no resources "
    "finalizer, or with deletionPolicy: Orphan. If the data is meant to go, back it up and waive this."
)


def with_deletions(verdicts: Mapping[AppChange, Verdict]) -> dict[AppChange, Verdict]:
    """Leaves out the apps that nothing deletes after all, and gives each loss of data one finding."""
    result = dict(verdicts)
    by_id = {change.app.id: change for change in verdicts}
    for change in sorted(
        (each for each in verdicts if each.after is None), key=lambda each: len(list(parents(each, by_id)))
    ):
        key, parent = change.app.id.key, by_id.get(change.app.parent) if change.app.parent else None
        verdict = _reworded(result[change], _PRUNE, lambda each: replace(each, remedy=_KEEP))
        if change.app.parent is None or change.app.parent == change.app.id:
            result[change] = _doubted(
                verdict, "No app applies its manifest, so it goes only if somebody deletes it."
            )
        elif parent not in result or key not in _pruned(result[parent]):
            del result[change]
        elif any(_is_settled(verdicts[each], below) for each, below in parents(change, by_id)):
            result[change] = _reworded(verdict, _PRUNE, lambda _: None)
        else:
            result[change] = verdict
    followed = {change.app.id.key for change in verdicts if change.app.id.key.group_kind == APPLICATION_SET}

    def unless_followed(finding: Finding) -> Finding | None:
        """An ApplicationSet's own verdict says exactly which Applications it drops."""
        return None if finding.field == "spec.generators" and _keys(finding) <= followed else finding

    return {change: _reworded(verdict, _PRUNE, unless_followed) for change, verdict in result.items()}


def with_moves(verdicts: Mapping[AppChange, Verdict]) -> dict[AppChange, Verdict]:
    """A move is safe if the old app lets go without pruning. Otherwise the two syncs race."""
    result = dict(verdicts)
    takers = {
        (each.app.cluster, key): each for each in verdicts for key, old, _ in each.differing() if old is None
    }
    for giver, verdict in verdicts.items():
        moved = {key: taker for key in giver.dropped if (taker := takers.get((giver.app.cluster, key)))}
        pruned = _pruned(verdict)
        for taker in dict.fromkeys(moved.values()):
            keys = {key for key, each in moved.items() if each is taker}
            note = (
                f"This change moves it from {giver.app.name} to {taker.app.name}, and the former may "
                "prune it first. Move it in two commits, of which the first keeps it from being pruned."
            )

            def told(
                finding: Finding, keys: set[Key] = keys, note: str = note, pruned: set[Key] = pruned
            ) -> Finding | None:
                if not _keys(finding) <= keys or not finding.object:
                    return finding
                if _keys(finding) & pruned:
                    return replace(finding, notes=(note,))
                return finding if finding.severity is Severity.BLOCK else None

            result[giver] = _reworded(result[giver], _PRUNE, told)
            result[taker] = _reworded(result[taker], _OWNERSHIP, told)
        stored = {
            key for key in giver.dropped - moved.keys() - pruned if giver.after and giver.is_stored(key)
        }
        if stored and not verdict.error:
            reason = (
                f"no longer rendered, and not pruned by its sync policy: {some_of(sorted(map(str, stored)))}"
            )
            entry = Unchecked(ref_of(giver.app.object), reason)
            result[giver] = replace(result[giver], unchecked=(*result[giver].unchecked, entry))
    return result


def _is_settled(verdict: Verdict, child: Key) -> bool:
    findings = (each for each in verdict.findings if each.rule == _PRUNE and child in _keys(each))
    return any(each.severity is Severity.BLOCK or each.waived for each in findings)


def _doubted(verdict: Verdict, note: str) -> Verdict:
    findings = (
        replace(
            each,
            severity=max(each.severity, Severity.WARN, key=lambda one: one.rank),
            notes=(*each.notes, note),
        )
        for each in verdict.findings
    )
    return replace(verdict, findings=tuple(findings), unchecked=(*verdict.unchecked, Unchecked(None, note)))


def _pruned(verdict: Verdict) -> set[Key]:
    return {entry.object.key for entry in verdict.plan if entry.action == "prune"}


def _keys(finding: Finding) -> set[Key]:
    return {ref.key for ref in (finding.object, *(each.object for each in finding.objects)) if ref}


def _reworded(verdict: Verdict, rule: str, reword: Callable[[Finding], Finding | None]) -> Verdict:
    findings = (reword(each) if each.rule == rule else each for each in verdict.findings)
    return replace(verdict, findings=tuple(filter(None, findings)))
