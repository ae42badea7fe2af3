"""`config-change-no-restart`."""

from collections.abc import Iterator
from typing import NamedTuple

from presync.model import kinds
from presync.model.findings import Disruption, Finding, Remedy, Severity, Unchecked
from presync.model.objects import Key, Obj, annotations_of, dig, group_kind_of, key_of, ref_of
from presync.model.paths import spell
from presync.model.workloads import pod_template, replicas
from presync.plan.plan import Action, Plan
from presync.plan.view import ClusterView
from presync.rules.base import Rule
from presync.rules.reloads.changes import Edit, edits, is_masked
from presync.rules.reloads.decision import ReloadTarget, asks, obstacle
from presync.rules.reloads.discovery import Doubt, installed
from presync.rules.reloads.instance import SERVERS, Reloader
from presync.rules.reloads.names import DOMAIN
from presync.rules.reloads.sources import Sources
from presync.rules.reloads.uses import Use, Way
from presync.rules.reloads.wording import listed, objects


class _Stale(NamedTuple):
    """A change that a workload's running Pods consume."""

    edit: Edit
    #: The use that is slowest to see it.
    use: Use
    entries: frozenset[str]


def _check(plan: Plan) -> Iterator[Finding | Unchecked]:
    for namespace in sorted({key.namespace for key in edits(plan)}):
        for workload in _left_running(plan, namespace):
            consumed = (
                _consumed(edits(plan)[key], uses) for key, uses in workload.uses.items() if key in edits(plan)
            )
            stale = [each for each in consumed if each and not _reloaded(plan, workload, each.edit)]
            unsure = [
                each for each in stale if not each.entries or _may_be_reloaded(plan, workload, each.edit)
            ]
            yield from (_unchecked(workload, each) for each in unsure)
            if certain := [each for each in stale if each not in unsure]:
                yield _finding(plan, workload, certain)


def _left_running(plan: Plan, namespace: str) -> Iterator[ReloadTarget]:
    """The live workloads, of any app, whose Pods this sync does not replace."""
    live = ClusterView.before(plan).all(SERVERS, namespace)
    # A Rollout runs the template of the Deployment that it refers to, which itself is scaled to zero.
    lent = {str(dig(obj, "spec", "workloadRef", "name")) for obj in live if replicas(obj)}
    for obj in live:
        key = key_of(obj)
        step = plan.by_key.get(key)
        after = step.predicted if step else obj
        if after is None or (step and step.action is Action.RECREATE):
            continue
        if not (replicas(obj) and replicas(after)) and not (key.kind == "Deployment" and key.name in lent):
            continue
        rolls = step and (pod_template(obj) != pod_template(after) or is_masked(step, ("spec", "template")))
        if not rolls or _frozen(after):
            yield ReloadTarget(obj)


def _frozen(obj: Obj) -> str:
    """The setting that keeps a changed Pod template from replacing any Pod."""
    if dig(obj, "spec", "updateStrategy", "type") == "OnDelete":
        return "its update strategy is OnDelete"
    # Reloader lifts a pause of its own.
    if dig(obj, "spec", "paused") is True and f"deployment.{DOMAIN}/paused-at" not in annotations_of(obj):
        return "it is paused"
    partition = dig(obj, "spec", "updateStrategy", "rollingUpdate", "partition")
    if isinstance(partition, int) and partition >= replicas(obj) > 0:
        return "its update partition holds back every Pod"
    return ""


def _after(plan: Plan, workload: ReloadTarget) -> Obj:
    step = plan.by_key.get(workload.key)
    return step.predicted if step and step.predicted else workload.object


def _consumed(edit: Edit, uses: list[Use]) -> _Stale | None:
    def taken(use: Use) -> frozenset[str]:
        return edit.entries if use.entries is None else edit.entries & use.entries

    affected = [use for use in uses if taken(use)] or (uses if edit.open_ended else [])
    if not affected:
        return None
    # An init container's copy matters only where no running container sees the file change.
    order = (Way.ENVIRONMENT, Way.SUB_PATH, Way.VOLUME, Way.INIT)
    use = min(affected, key=lambda use: order.index(use.way))
    return _Stale(edit, use, frozenset().union(*(taken(each) for each in affected if each.way is use.way)))


def _objection(plan: Plan, reloader: Reloader, workload: ReloadTarget, edit: Edit) -> str:
    """Why it does not reload, as a clause. It sees the object's new metadata and the workload's old."""
    source = plan.derived(Sources).get(edit.key, ClusterView.after(plan)) or {}
    if clause := obstacle(reloader, workload, edit.key.group_kind, source, ClusterView.before(plan)):
        return clause
    if not asks(reloader, workload, edit.key, source):
        if asks(reloader, ReloadTarget(_after(plan, workload)), edit.key, source):
            return "may see the change before the annotation that this sync adds"
        return "is not asked to by the annotations"
    if edit.recreated and not reloader.sees_recreation:
        return "runs without --reload-on-create=true, and this sync recreates the object"
    return ""


def _reloaded(plan: Plan, workload: ReloadTarget, edit: Edit) -> bool:
    return not _frozen(_after(plan, workload)) and any(
        not _objection(plan, reloader, workload, edit) for reloader in installed(plan).before
    )


def _may_be_reloaded(plan: Plan, workload: ReloadTarget, edit: Edit) -> bool:
    return (
        not _frozen(_after(plan, workload))
        and installed(plan).doubt is Doubt.FORBIDDEN
        and not _objection(plan, Reloader(), workload, edit)
    )


def _unchecked(workload: ReloadTarget, stale: _Stale) -> Unchecked:
    reason = (
        f"it restarts for the change to {stale.edit.key} only if Reloader runs, and {Doubt.FORBIDDEN.value}"
        if stale.entries
        else f"{stale.edit.key} will be fetched differently, and nothing restarts it if the values change"
    )
    return Unchecked(ref_of(workload.object), reason)


def _finding(plan: Plan, workload: ReloadTarget, stale: list[_Stale]) -> Finding:
    stale = sorted(stale, key=lambda each: each.use.way is Way.VOLUME)
    first = stale[0]
    changed = objects([each.edit.key for each in stale])
    refreshes = first.use.way is Way.VOLUME
    outcome = "the program must reread its files" if refreshes else "its Pods keep the old values"
    return Finding(
        RULE.id,
        Severity.NOTE if refreshes else Severity.WARN,
        ref_of(workload.object),
        f"this sync changes {changed} and nothing restarts this workload, so {outcome}",
        field=spell(first.use.path),
        notes=(
            *(
                f"It takes {listed(sorted(each.entries))} from {each.edit.key} {each.use.way.value}."
                for each in stale
            ),
            *_why_not(plan, workload, first.edit),
        ),
        remedy=_remedy(workload.key, _after(plan, workload)),
    )


def _why_not(plan: Plan, workload: ReloadTarget, edit: Edit) -> Iterator[str]:
    if frozen := _frozen(_after(plan, workload)):
        yield f"Neither a changed Pod template nor Reloader replaces its Pods, because {frozen}."
        return
    found = installed(plan)
    for reloader in found.before:
        yield f"{reloader} does not restart it: it {_objection(plan, reloader, workload, edit)}."
    if not found.before and not _objection(plan, Reloader(), workload, edit):
        absence = found.doubt.value if found.doubt else "no Reloader runs in the cluster"
        yield f"Its Reloader annotations do nothing: {absence}."
    elif found.doubt is Doubt.FORBIDDEN:
        yield f"A Reloader with --auto-reload-all would restart it, but {found.doubt.value}."


def _remedy(key: Key, after: Obj) -> Remedy:
    if frozen := _frozen(after):
        return Remedy(f"After the sync, delete its Pods one at a time: {frozen}.", Disruption.ROLLING_RESTART)
    stops = dig(after, "spec", "strategy", "type") == "Recreate"
    disruption = Disruption.DOWNTIME if stops else Disruption.ROLLING_RESTART
    lasting = (
        "To have it happen by itself, put a checksum of the config in an annotation of the Pod template."
    )
    if group_kind_of(after) == kinds.ROLLOUT:
        return Remedy(f"After the sync, restart it by setting spec.restartAt. {lasting}", disruption)
    restart = (
        "kubectl",
        "rollout",
        "restart",
        f"{key.kind.lower()}/{key.name}",
        f"--namespace={key.namespace}",
    )
    return Remedy(f"Restart it after the sync. {lasting}", disruption, after=(restart,))


RULE = Rule(
    id="config-change-no-restart",
    summary="A ConfigMap or Secret changes, and the Pods that read it keep running.",
    default="warn; note where the Pods mount the whole volume",
    may_block=False,
    explanation="""\
The sync is green and the old values stay in use, until some unrelated restart brings in the new ones.

It fires when the sync changes an entry that a running Deployment, StatefulSet, DaemonSet or Rollout
consumes, in this app or another, and neither a changed Pod template nor the installed Reloader replaces
the Pods. `OnDelete`, a pause and a full partition defeat both. Environment variables, `subPath` mounts
and init containers never see a change. A whole volume is refreshed on disk, which is enough for a
program that rereads it.

An ExternalSecret counts as changing the entries whose template or remote reference changes. Values that
presync cannot read, or that differ between two renders, count as unchanged. Jobs read fresh values at
each run, and are left out.""",
    remedy="""\
Restart the workload after the sync. For a lasting fix, put a checksum of the config in an annotation of
the Pod template, generate the object's name from its content, or have Reloader watch it.""",
    check=_check,
)
