"""`reloader-coverage-lost` and `reloader-reruns-job`: what Reloader will really do."""

from collections.abc import Iterator

from presync.apiserver.prerequisites import namespace_key
from presync.model import kinds
from presync.model.findings import Finding, Remedy, Severity
from presync.model.objects import (
    LAST_APPLIED,
    Key,
    Obj,
    annotations_of,
    dig,
    group_kind_of,
    key_of,
    labels_of,
    ref_of,
)
from presync.model.paths import spell
from presync.model.workloads import controller_of, pod_template
from presync.plan.plan import Action, Plan, Step
from presync.plan.view import ClusterView
from presync.rules.base import Rule
from presync.rules.reloads.annotations import annotated_workloads, hinted, is_hint
from presync.rules.reloads.changes import edits
from presync.rules.reloads.decision import ReloadTarget, reloads
from presync.rules.reloads.discovery import Doubt, installed
from presync.rules.reloads.instance import JOBS, SERVERS, Reloader, reloaders_in
from presync.rules.reloads.names import WATCHED, AnnotationType, is_plain, items
from presync.rules.reloads.sources import PRODUCERS, Sources, product_of
from presync.rules.reloads.wording import listed, objects


def _coverage_lost(plan: Plan) -> Iterator[Finding]:
    disturbed = set(_disturbed(plan))
    if not disturbed:
        return
    found, before, after = installed(plan), ClusterView.before(plan), ClusterView.after(plan)
    doubt = None if found.before else found.doubt
    then, now = ((Reloader(),), found.after or (Reloader(),)) if doubt else (found.before, found.after)
    for namespace in sorted({key.namespace or key.name for key in disturbed}) if then else ():
        live = {key_of(obj): ReloadTarget(obj) for obj in before.all(SERVERS, namespace)}
        for new in (each for each in map(ReloadTarget, after.all(SERVERS, namespace)) if each.key in live):
            old, wholly = live[new.key], not disturbed.isdisjoint({new.key, namespace_key(namespace)})
            at_stake = (key for key in new.uses if wholly or key in disturbed)
            lost = [
                key
                for key in at_stake
                if reloads(then, old, key, before) and not reloads(now, new, key, after)
            ]
            if lost:
                yield _lost(old, new, lost, then, doubt)


def _disturbed(plan: Plan) -> Iterator[Key]:
    """The workloads, watched objects and whole namespaces for which Reloader's decision may change."""
    for step in plan.of_kind(*SERVERS, *WATCHED, *PRODUCERS, kinds.NAMESPACE):
        if step.live is None or step.action is Action.LEAVE:
            continue
        if step.key.group_kind == kinds.DEPLOYMENT and any(reloaders_in(step.live, ClusterView.before(plan))):
            yield from map(namespace_key, plan.namespaces(SERVERS))
        elif (
            step.predicted and step.key not in plan.image_bumps and _retagged(step, step.live, step.predicted)
        ):
            product = product_of(step.live)
            yield product.key if product else step.key


def _retagged(step: Step, live: Obj, predicted: Obj) -> bool:
    """Whether a label or annotation is dropped, or one that may matter to Reloader is changed."""
    for old, new in zip(_tags(live), _tags(predicted), strict=True):
        for key in old.keys() | new.keys() if old != new else ():
            changed = key != LAST_APPLIED and old.get(key) != new.get(key)
            if changed and (key not in new or is_hint(key) or step.key.group_kind == kinds.NAMESPACE):
                return True
    return False


def _tags(obj: Obj) -> tuple[Obj, ...]:
    if group_kind_of(obj) in SERVERS:
        return annotations_of(obj), annotations_of(pod_template(obj))
    product = product_of(obj)
    holder = {"metadata": product.metadata} if product else obj
    return annotations_of(holder), labels_of(holder)


def _lost(
    old: ReloadTarget,
    new: ReloadTarget,
    lost: list[Key],
    reloaders: tuple[Reloader, ...],
    doubt: Doubt | None,
) -> Finding:
    had = [each for reloader in reloaders for each in old.triggers(reloader.names)]
    gone = [each for each in had if dig(new.object, *each.path) != each.value]
    notes = [f"This sync removes or changes {listed(sorted({each.key for each in gone}))}."] if gone else []
    return Finding(
        COVERAGE_LOST.id,
        Severity.NOTE if doubt else Severity.WARN,
        ref_of(new.object),
        f"Reloader will no longer restart this workload when {objects(lost)} changes",
        spell(gone[0].path) if gone else "",
        Remedy("Keep the annotations that asked for it. A chart's custom map may replace its default whole."),
        notes=(*notes, *([f"This takes it that Reloader runs: {doubt.value}."] if doubt else [])),
    )


def _reruns_job(plan: Plan) -> Iterator[Finding]:
    jobs = {
        workload.key: workload for workload, _ in annotated_workloads(plan) if workload.key.group_kind in JOBS
    }
    exposed: dict[Key, list[Key]] = {}
    for namespace in sorted({key.namespace for key in edits(plan)}):
        for job in map(ReloadTarget, ClusterView.before(plan).all(JOBS, namespace)):
            if controller_of(job.object) and not hinted(job.object):
                continue
            if changed := _changed_under(plan, job):
                exposed[job.key] = changed
                yield _rerun(job, Severity.WARN, changed)
    after = ClusterView.after(plan)
    for job in (job for key, job in jobs.items() if key not in exposed):
        reloaders = installed(plan).after
        watched = [key for key in _candidates(plan, job, reloaders) if reloads(reloaders, job, key, after)]
        if watched:
            yield _rerun(job, Severity.NOTE, watched)


def _changed_under(plan: Plan, job: ReloadTarget) -> list[Key]:
    """The objects that this sync changes, and for which Reloader then runs the live job."""
    # Only an annotation can tie it to an object that it does not use.
    keys = edits(plan).keys() if hinted(job.object) else edits(plan).keys() & job.uses
    near = (edits(plan)[key] for key in sorted(keys) if key.namespace == job.key.namespace)
    changed = [edit for edit in near if edit.entries]
    return [
        edit.key
        for edit in changed
        if reloads(
            [each for each in installed(plan).before if each.sees_recreation or not edit.recreated],
            job,
            edit.key,
            ClusterView.after(plan),
        )
    ]


def _candidates(plan: Plan, job: ReloadTarget, reloaders: tuple[Reloader, ...]) -> list[Key]:
    keys, namespace = list(job.noticed), job.key.namespace
    for trigger in (each for reloader in reloaders for each in job.triggers(reloader.names)):
        if trigger.purpose is AnnotationType.RELOAD:
            names = items(trigger.value)
            if not all(map(is_plain, names)):
                names = plan.derived(Sources).names(trigger.kind, namespace, ClusterView.after(plan))
            keys += (Key(*trigger.kind, namespace, name) for name in names)
    return list(dict.fromkeys(keys))


def _rerun(job: ReloadTarget, severity: Severity, sources: list[Key]) -> Finding:
    names = objects(sources)
    action = (
        "start a Job from this CronJob at once, even if it is suspended or already running"
        if job.key.group_kind == kinds.CRON_JOB
        else "delete this Job and run it again, even if it has finished"
    )
    cause = f"this sync changes {names}, so" if severity is Severity.WARN else f"whenever {names} changes,"
    remedy = (
        "Each run reads fresh values anyway. Take its Reloader annotations off in an earlier sync, "
        "or run Reloader with --ignored-workload-types=jobs,cronjobs."
    )
    return Finding(
        RERUNS_JOB.id, severity, ref_of(job.object), f"{cause} Reloader will {action}", remedy=Remedy(remedy)
    )


COVERAGE_LOST = Rule(
    id="reloader-coverage-lost",
    summary="Reloader restarts a workload for some object today, and will not after this sync.",
    default="warn; note where presync cannot tell whether Reloader runs",
    may_block=False,
    explanation="""\
Nothing fails when this happens. The next rotated password or changed setting simply does not arrive.

presync works out Reloader's decision before and after the sync for each object that a workload still uses.
The cause may be on the workload, on the object, on its ExternalSecret, or in Reloader's own flags. Workloads
of other apps count, in the namespaces that this app touches.""",
    remedy="Restore the annotation. If the loss is meant, the finding goes away once this sync is done.",
    check=_coverage_lost,
)

RERUNS_JOB = Rule(
    id="reloader-reruns-job",
    summary="Reloader will run a Job or CronJob again when config changes.",
    default="warn when this sync makes such a change; otherwise note",
    may_block=False,
    explanation="""\
Jobs are not exempt from Reloader. It deletes a Job and creates it again, finished or not. For a CronJob it
creates a Job at once, with no regard for `suspend` or `concurrencyPolicy`. A migration or a backup then
runs when nobody asked for it.""",
    remedy="Keep Reloader's annotations off jobs, or run it with `--ignored-workload-types=jobs,cronjobs`.",
    check=_reruns_job,
)
