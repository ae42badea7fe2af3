"""`budget-overlap`: disruption budgets that stop evictions, or pool workloads."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

from presync.model import kinds
from presync.model.findings import Finding, Remedy, Severity
from presync.model.objects import Key, Obj, dig, ref_of
from presync.model.selectors import Selector
from presync.model.workloads import selector_of
from presync.remedy.wording import listing, named
from presync.rules.base import Rule
from presync.rules.selectors.advice import narrowing
from presync.rules.selectors.namespace_change import NamespaceChange, in_each_namespace
from presync.rules.selectors.workload_index import Workload, WorkloadIndex

#: These have no scale, from which a budget could work out how many Pods to expect.
_UNSCALED = (kinds.DAEMON_SET, kinds.JOB, kinds.CRON_JOB)
_ALREADY = "This fault is already in the cluster."

Pods = Callable[[Selector | None], list[tuple[Workload, int]]]


def find(hood: NamespaceChange) -> Iterator[Finding]:
    budgets = hood.after.of_kind(kinds.BUDGET)
    doubled = list(_doubled(hood)) if len(budgets) > 1 else []
    yield from doubled
    explained = {finding.object for finding in doubled}
    for key, budget in budgets.items():
        covered = hood.select(selector_of(budget))
        if not (hood.concerns(key) or any(hood.concerns(each.key) for each in covered)):
            continue
        finding = _uncountable(hood, key, covered)
        if finding is None and ref_of(budget) not in explained:
            finding = _pooled(budget, covered)
        if finding:
            yield finding


def _shared(index: WorkloadIndex, pods: Pods) -> Mapping[tuple[Key, ...], list[Workload]]:
    """Each set of budgets that meet on one Pod, with the workloads of those Pods."""
    budgets_of = defaultdict(list)
    for key, budget in sorted(index.of_kind(kinds.BUDGET).items()):
        for pod in pods(selector_of(budget)):
            budgets_of[pod].append(key)
    shared = defaultdict(list)
    for (workload, _), keys in budgets_of.items():
        if len(keys) > 1:
            shared[tuple(keys)].append(workload)
    return shared


def _doubled(change: NamespaceChange) -> Iterator[Finding]:
    shared = _shared(change.after, change.pods)
    earlier = (
        [each for stuck in _shared(change.before, change.before.pods).values() for each in stuck]
        if shared
        else []
    )
    for keys, stuck in shared.items():
        if not (any(map(change.concerns, keys)) or any(change.concerns(each.key) for each in stuck)):
            continue
        new = change.newcomers([each for each in stuck if not each.is_transient], earlier)
        blamed = max(
            keys,
            key=lambda key: (change.renders(key), key not in change.live, len(change.after.selected_by(key))),
        )
        others = listing(key.name for key in keys if key != blamed)
        notes = ["The API server refuses to evict a Pod that has two budgets, so a node drain never ends."]
        yield Finding(
            RULE.id,
            Severity.NOTE if all(each.is_test for each in stuck) else _severity(change, new),
            ref_of(change.after.objects[blamed]),
            f"it covers the Pods of {listing(named(each.name) for each in stuck)}, and so does {others}",
            field="spec.selector",
            remedy=Remedy(
                "Keep one budget for each Pod: narrow a selector, or delete or prune the spare budget."
            ),
            notes=(*notes, _ALREADY) if earlier and not new else tuple(notes),
        )


def _uncountable(change: NamespaceChange, key: Key, covered: list[Workload]) -> Finding | None:
    budget = change.after.objects[key]
    unscaled = [each for each in covered if each.kind in _UNSCALED]
    if not (unscaled and (field := _field_needing_scale(budget))):
        return None
    earlier = change.before.selected_by(key) if _field_needing_scale(change.live.get(key)) else []
    was_stuck = any(each.kind == kinds.DAEMON_SET for each in earlier)
    breaks = not was_stuck and any(not each.is_transient for each in unscaled)
    notes = [
        "The budget reports SyncFailed and allows 0 disruptions, so every eviction of its Pods is refused."
    ]
    if was_stuck:
        notes.append(_ALREADY)
    elif not breaks:
        notes.append("That lasts while a Job has Pods.")
    scaled = [each for each in covered if each not in unscaled and not each.is_transient]
    fix = f", or {narrowing(scaled[0], unscaled)}" if scaled else ""
    return Finding(
        RULE.id,
        Severity.NOTE
        if all(each.is_test for each in unscaled)
        else _severity(change, covered if breaks else []),
        ref_of(budget),
        f"{field} needs a replica count, which {listing(named(each.key) for each in unscaled)} cannot give",
        field=f"spec.{field}",
        remedy=Remedy(f"Use minAvailable with a whole number{fix}."),
        notes=tuple(notes),
    )


def _field_needing_scale(budget: Obj | None) -> str:
    if dig(budget, "spec", "maxUnavailable") is not None:
        return "maxUnavailable"
    return "minAvailable" if isinstance(dig(budget, "spec", "minAvailable"), str) else ""


def _severity(change: NamespaceChange, newly_stuck: list[Workload]) -> Severity:
    return Severity.BLOCK if any(change.app_of(each) for each in newly_stuck) else Severity.WARN


def _pooled(budget: Obj, covered: list[Workload]) -> Finding | None:
    families = {each.family: each for each in reversed(covered) if not each.is_transient}
    if len(families) < 2:
        return None
    first, *others = reversed(families.values())
    return Finding(
        RULE.id,
        Severity.WARN,
        ref_of(budget),
        f"it pools the Pods of {listing(named(each.name) for each in (first, *others))}",
        field="spec.selector",
        remedy=Remedy(
            f"Give each workload a budget of its own. For {first.name.name}, {narrowing(first, others)}."
        ),
        notes=("Pods of one workload count for another, so a drain may evict every Pod of one at once.",),
    )


RULE = Rule(
    id="budget-overlap",
    summary="Disruption budgets that stop evictions, or pool workloads.",
    default="block; warn for pooling",
    explanation="""\
Two faults make every eviction fail, so that no node can be drained or upgraded:

- Two budgets cover one Pod.
- A budget with `maxUnavailable` or a percentage covers a DaemonSet's Pods, which have no replica count.

Either blocks the sync that brings it about. It is a warning if it is already in the cluster, if it lasts
only while a Job runs, or if nothing says whose Pods they are. For a Helm test it is a note.

One budget over several workloads is a warning: it counts their Pods together, and so protects none.""",
    remedy="Give each workload one budget that selects only its Pods. A DaemonSet's needs a whole number.",
    check=in_each_namespace(find),
)
