"""What the verdicts of several apps say about each other: deleted apps, and objects that move."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from presync.model.findings import Finding, Remedy, Severity, Unchecked
from presync.model.objects import Key, ref_of
from presync.model.verdict import Verdict
from presync.render.files import some_of
from presync.repository.changes import AppChange, parents

_PRUNE, _OWNERSHIP = "destructive-prune", "ownership-conflict"
_KEEP = {
    "argocd": "remove its resources finalizer, or set preserveResourcesOnDeletion in its ApplicationSet",
    "flux": "release it with deletionPolicy: Orphan, or suspend it",
}


def with_deletions(verdicts: Mapping[AppChange, Verdict]) -> dict[AppChange, Verdict]:
    """Leaves out the apps that nothing deletes after all. One that is deleted reports its own losses."""
    result = dict(verdicts)
    # An app that both moves and changes has two verdicts, and its deletion is what prunes its children.
    by_id = {change.app.id: change for change in sorted(verdicts, key=lambda each: each.after is None)}
    syncs = {change.app.id: change for change in verdicts if change.after}
    removed = [change for change in verdicts if change.after is None]
    for change in sorted(removed, key=lambda each: len(list(parents(each, by_id)))):
        verdict = _with_way_to_keep(verdicts[change], change)
        above = (each.get(change.app.parent or change.app.id) for each in (by_id, syncs))
        if change.app.parent is None:
            note = "No app applies its manifest, so it goes only if somebody deletes it."
            result[change] = _doubted(verdict, note)
        elif not any(each in result and change.app.id.key in _pruned(result[each]) for each in above if each):
            del result[change]
        elif any(_is_waived(verdicts[each], below) for each, below in parents(change, by_id)):
            result[change] = _reworded(verdict, _PRUNE, lambda _: None)
        else:
            result[change] = verdict
    judged = {change.app.id.key for change, verdict in result.items() if not verdict.error}

    def unless_judged(finding: Finding) -> Finding | None:
        """A parent's doubt about an app gives way to that app's own verdict, which sees its objects."""
        is_doubt = finding.severity is Severity.WARN or finding.field == "spec.generators"
        return None if is_doubt and _keys(finding) <= judged else finding

    return {change: _reworded(verdict, _PRUNE, unless_judged) for change, verdict in result.items()}


def _with_way_to_keep(verdict: Verdict, change: AppChange) -> Verdict:
    remedy = Remedy(
        f"Put the app back or, to keep its objects, first {_KEEP[verdict.engine]}. "
        "If the data is meant to go, back it up and waive this finding."
    )
    return _reworded(
        verdict,
        _PRUNE,
        lambda each: each if _keys(each) & change.others.moves.keys() else replace(each, remedy=remedy),
    )


def with_moves(verdicts: Mapping[AppChange, Verdict]) -> dict[AppChange, Verdict]:
    """A move is safe if the old app lets go without pruning. Otherwise the two syncs race."""
    result = dict(verdicts)
    takers = {
        (each.app.cluster, key): each for each in verdicts for key, old, _ in each.differing() if old is None
    }
    for giver, verdict in verdicts.items():
        moved = {key: taker for key in giver.dropped if (taker := takers.get((giver.app.cluster, key)))}
        pruned = _pruned(verdict)
        # Flux's model has judged its own moves.
        for taker in dict.fromkeys(moved[key] for key in moved.keys() - giver.others.moves.keys()):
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
        stored = giver.leftovers - moved.keys() - pruned
        if stored and not verdict.error:
            reason = (
                f"no longer rendered, and not pruned by its sync policy: {some_of(sorted(map(str, stored)))}"
            )
            entry = Unchecked(ref_of(giver.app.object), reason)
            result[giver] = replace(result[giver], unchecked=(*result[giver].unchecked, entry))
    return result


def _is_waived(verdict: Verdict, child: Key) -> bool:
    return any(each.rule == _PRUNE and each.waived and child in _keys(each) for each in verdict.findings)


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
