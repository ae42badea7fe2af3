"""`live-value-overwritten`: the sync resets a value that an autoscaler, an operator or a person set."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from presync.model import kinds
from presync.model.apply import Method
from presync.model.findings import Change, Finding, Remedy, Severity
from presync.model.objects import Key, dig
from presync.model.paths import Path, overlaps
from presync.plan.places import REPLICAS, label, path_in, value_at
from presync.plan.plan import Action, Plan
from presync.remedy.wording import listing, named
from presync.rules.base import Rule
from presync.rules.merges import replicas
from presync.rules.merges.changes import changes_at
from presync.rules.merges.drift import Drift, drifts, updates
from presync.rules.merges.history import History
from presync.rules.merges.managers import is_person, title

_IN_A_SELF_HEAL = "This sync is a self-heal, whose purpose is to undo such changes."
_WEBHOOKS = (kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS)


def check(plan: Plan) -> Iterator[Finding]:
    for finding in _findings(plan):
        if plan.applier.is_self_heal:
            yield replace(finding, severity=Severity.NOTE, notes=(*finding.notes, _IN_A_SELF_HEAL))
        else:
            yield finding


def _findings(plan: Plan) -> Iterator[Finding]:
    for history in plan.derived(updates):
        found = plan.derived(drifts).get(history.step.key, [])
        if change := plan.derived(replicas.rescales).get(history.step.key):
            yield _rescaled(history, change)
            found = [drift for drift in found if drift.place != REPLICAS]
        if found:
            yield _overwritten(history, found)


def covers(plan: Plan, key: Key, path: Path) -> bool:
    """Whether this rule reports the change at a path of the predicted object."""
    if path == REPLICAS and key in plan.derived(replicas.rescales):
        return True
    predicted = plan.by_key[key].predicted or {}
    return any(overlaps(path_in(predicted, each.place), path) for each in plan.derived(drifts).get(key, ()))


def _rescaled(history: History, change: replicas.Rescale) -> Finding:
    how = "removes `replicas`, which resets the count" if change.removed else "resets `replicas`"
    notes = []
    if change.synced == 0 and change.autoscaler.group_kind == kinds.AUTOSCALER:
        notes.append("A HorizontalPodAutoscaler does not scale a workload up from 0.")
    elif change.synced < change.live:
        notes.append("Pods are deleted at once, and the others take the load until it has scaled up again.")
    return Finding(
        RULE.id,
        Severity.WARN,
        history.step.ref,
        f"the sync {how} from {change.live} to {change.synced}, while {named(change.autoscaler)} scales it",
        field="spec.replicas",
        remedy=replicas.remedy(history, change),
        changes=(Change("spec.replicas", change.live, change.synced),),
        notes=tuple(notes),
    )


def _overwritten(history: History, found: Sequence[Drift]) -> Finding:
    notes = []
    if any(map(_is_removal, found)):
        notes.append("The last manifest had what the live object lacks, so it was removed since.")
    if changed := [label(each.place) for each in found if _also_changes(history, each)]:
        notes.append(f"This sync also changes {listing(changed)} in the manifest, but not to the live value.")
    is_harmless = all(_comes_back(history, drift) for drift in found)
    if is_harmless:
        notes.append("Its controller sets it again at once.")
    changes = changes_at(history, ((each.place, each.live, each.synced) for each in found))
    return Finding(
        RULE.id,
        Severity.NOTE if is_harmless else Severity.WARN,
        history.step.ref,
        f"the sync will undo what {listing(title(each.manager) for each in found)} did to "
        f"{listing(label(each.place) for each in found)}",
        field=changes[0].field,
        remedy=_remedy(history, found),
        changes=changes,
        notes=tuple(notes),
    )


def _is_removal(drift: Drift) -> bool:
    return drift.live is None


def _also_changes(history: History, drift: Drift) -> bool:
    return bool(history.record) and value_at(history.applied[0], drift.place) != drift.synced


def _comes_back(history: History, drift: Drift) -> bool:
    """Manifests hold these as stand-ins by design: an aggregated role's rules, a webhook's first policy."""
    if drift.manager is None or is_person(drift.manager):
        return False
    kind = history.step.key.group_kind
    if kind == kinds.CLUSTER_ROLE:
        return drift.place == ("rules",) and dig(history.predicted, "aggregationRule") is not None
    return kind in _WEBHOOKS and drift.place[-1] == "failurePolicy"


def _remedy(history: History, found: Sequence[Drift]) -> Remedy:
    if all(each.manager is None or is_person(each.manager) for each in found):
        return Remedy("If the live value is still needed, put it into the manifest before the sync.")
    if history.request.method is Method.REPLACE or history.step.action is Action.RECREATE:
        return Remedy("Apply this object in place of replacing it, and leave the field out of the manifest.")
    advice = (
        "Leave the field out of the manifest, with no empty or null stand-in, or give it the live value. "
        "Under Argo CD, list it in ignoreDifferences and set RespectIgnoreDifferences=true."
    )
    if history.request.method is not Method.SERVER:
        advice += " The first sync without it removes it once more, so its controller must write it again."
    return Remedy(advice)


RULE = Rule(
    id="live-value-overwritten",
    summary="The sync resets a value that an autoscaler, an operator or a person set.",
    default="warn; note in a self-heal",
    explanation="""\
An apply sets every field of the manifest, whatever has become of it since. So a sync that changes only an
image also scales a workload back down, reverts a hotfix, resumes a suspended CronJob, or empties a
`caBundle` or a Secret that a controller had filled.

It fires where the sync changes or removes a live value that is not the one last applied. `managedFields`
says who set the value, and Helm's record or the last-applied annotation says what was applied. It also
fires where the sync puts back a field that someone removed from a built-in kind. Values of an earlier
deployment tool, defaults and what a webhook adds do not count, and nor does what the engine leaves alone,
as Argo CD does under `RespectIgnoreDifferences=true`. `ignoreDifferences` alone does not keep a value.

Beside a HorizontalPodAutoscaler or a KEDA ScaledObject it fires whenever `replicas` goes down, unless the
autoscaler's minimum is lowered or first set with it. That includes the drop to 1 in the sync that first
leaves `replicas` out.

It is a note in Argo CD's self-heal, and for the rules of an aggregated ClusterRole and a webhook's
`failurePolicy`, which their controllers set again. An unforced server-side apply is refused instead,
which `ownership-conflict` reports.

It misses a removed field where there is no record, as under server-side apply without Helm, and a change
made under the engine's own field manager. Plain manifests given to `--against` show no drift.""",
    remedy="""\
Put a hotfix into the manifest. Leave out a field that a controller sets. For `replicas`, the finding says
how to drop the field without a reset to 1.""",
    check=check,
    may_block=False,
)
