"""`lossy-merge`: the stored object will lack what the manifest says, or keep what the manifest dropped."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from presync.model.findings import Finding, Remedy, Severity
from presync.plan.places import Place, label, value_at
from presync.plan.plan import Plan
from presync.remedy.refused import rollout
from presync.remedy.wording import listing, named
from presync.rules.base import Rule
from presync.rules.merges.changes import changes_at
from presync.rules.merges.history import History, histories
from presync.rules.merges.leftovers import Leftover, leftovers
from presync.rules.merges.losses import Loss, Reason, is_brought, losses
from presync.rules.merges.needs import newly_broken, users_of
from presync.rules.merges.repairs import repair

_WHY = {
    Reason.REPEATED_KEY: "a patch pairs the list's items by one key, which two of them share or shared",
    Reason.TWO_WAY: "Helm sends only what differs between two manifests of a custom resource",
    Reason.DROPPED: "the server drops a field that the kind does not have, or that is switched off",
}
_REPLACE = (
    "Have this one sync replace the object, as `helm upgrade --force`, `kubectl replace` and Argo CD's "
    "`Replace=true` do. That also drops what others have added to it."
)
_DROPPED = "Correct the field's name or indentation. If it is new, upgrade the CRD or the cluster first."


def check(plan: Plan) -> Iterator[Finding]:
    for history in plan.derived(histories):
        found = losses(history)
        for reason in Reason if found else ():
            if alike := [loss for loss in found if loss.reason is reason]:
                yield _lost(history, reason, alike)
        if left := list(leftovers(history)):
            yield _left(history, left)


def _lost(history: History, reason: Reason, found: list[Loss]) -> Finding:
    places = list(dict.fromkeys(loss.place for loss in found))
    broken = newly_broken(history, found)
    notes = list(broken)
    severity = Severity.BLOCK if broken else Severity.WARN
    if not broken and _is_old_news(history, reason, places):
        severity = Severity.NOTE
        notes.append("That is so already.")
    if reason is Reason.DROPPED:
        remedy: Remedy | None = Remedy(_DROPPED)
    elif broken:
        remedy = Remedy(_REPLACE, rollout(history.step.key, history.live, history.wanted))
    else:
        patched = [loss.within or loss.place for loss in found]
        make = partial(repair, history, patched, early=reason is Reason.TWO_WAY)
        remedy = history.plan.attempt("a remedy", make, None)
    finding = _finding(history, places, f"will not have {_listed(places)} as the manifest says", _WHY[reason])
    return replace(finding, severity=severity, remedy=remedy, notes=tuple(notes))


def _is_old_news(history: History, reason: Reason, places: list[Place]) -> bool:
    """Whether the sync neither takes these values away nor was meant to bring them."""
    return reason is Reason.REPEATED_KEY and not any(
        is_brought(history, place) or value_at(history.live, place) != value_at(history.predicted, place)
        for place in places
    )


def _left(history: History, left: list[Leftover]) -> Finding:
    places = [each.place for each in left]
    # The alias is patched along with its field, and is no news to the reader.
    shown = [place for place in places if place[-1] != "serviceAccount"] or places
    first, *others = dict.fromkeys(each.reason for each in left)
    finding = _finding(history, shown, f"will keep {_listed(shown)}, which the manifest no longer has", first)
    notes = tuple(f"Some of it stays because {reason}." for reason in others)
    if users := listing(map(named, users_of(history, places))):
        advice = f"Put it back into the manifest, or first stop {users} from asking for it."
        return replace(finding, remedy=Remedy(advice), notes=(*notes, f"Without it, {users} cannot start."))
    remedy = history.plan.attempt("a remedy", partial(repair, history, places, early=True), None)
    return replace(finding, remedy=remedy, notes=notes)


def _listed(places: list[Place]) -> str:
    return listing(map(label, places))


def _finding(history: History, places: list[Place], outcome: str, reason: str) -> Finding:
    values = ((place, value_at(history.live, place), value_at(history.predicted, place)) for place in places)
    changes = changes_at(history, values)
    return Finding(
        RULE.id,
        Severity.WARN,
        history.step.ref,
        f"the stored object {outcome}, because {reason}",
        field=changes[0].field,
        changes=tuple(change for change in changes if change.old != change.new),
    )


RULE = Rule(
    id="lossy-merge",
    summary="The stored object will lack what the manifest says, or keep what the manifest dropped.",
    default="block where a probe or a Service needs a port that is lost; otherwise warn",
    explanation="""\
The sync succeeds, and the object is still not what the manifest says. This rule compares the two.

A value is lost in three ways:

- kubectl and Helm pair list items by one key. Where two items share it, as with port 53 for TCP and UDP
  or a variable that is set twice, to drop one deletes both, and an edit lands on the wrong one.
- Helm's client-side patch of a custom resource holds only what differs between two manifests. It does not
  restore what a person or a failed upgrade changed, and sets nothing in an object that it adopts.
- Helm's and Argo CD's client-side applies let the server drop a field that the kind or its CRD does not
  have. Under any apply it drops one whose feature is switched off. This counts in the sync that brings
  the field.

A value stays behind where a failed Helm upgrade had applied it, where the last-applied annotation is
missing, where an engine first takes over from another tool, and where another field manager owns it too,
as after a move to server-side apply. A dropped `serviceAccountName` stays through its alias
`serviceAccount`, and a key that is dropped from a Secret's `stringData` stays in `data`.

It blocks where the sync makes a startup or readiness probe or a Service name a container port that is lost,
or takes a port from a Service. A loss that is already live, and that this sync was not meant to mend, is a
note.

Defaults, injected sidecars and what controllers or people added are not leftovers, and nor are `replicas`
and `caBundle`. It sees what a failed upgrade left while Helm keeps that revision, and other leftovers
only in the sync that drops them, and only with `managedFields`.""",
    remedy="""\
Patch the object to agree with the manifest, as the finding shows, or have one sync replace it. Give each
variable one entry. Server-side apply tells ports apart by their protocol too.""",
    check=check,
)
