"""`reloader-search-unmatched`, `reloader-target-missing` and `reloader-inactive`: dead triggers."""

from collections.abc import Iterator

from presync.model.findings import Finding, Remedy, Severity, Unchecked
from presync.model.kinds import SECRET
from presync.model.objects import GroupKind, Key, annotations_of, dig, ref_of
from presync.model.paths import spell
from presync.plan.plan import Action, Plan
from presync.plan.view import ClusterView
from presync.rules.base import Rule
from presync.rules.reloads.annotations import annotated_workloads
from presync.rules.reloads.decision import ReloadTarget, Trigger, obstacle
from presync.rules.reloads.discovery import Doubt, Installed, installed
from presync.rules.reloads.instance import JOBS, Reloader
from presync.rules.reloads.names import PROVIDER_CLASS, AnnotationType, is_plain, is_valid, items, names_match
from presync.rules.reloads.sources import Sources
from presync.rules.reloads.wording import listed
from presync.state.base import Query


def _triggered(plan: Plan) -> list[tuple[ReloadTarget, tuple[Reloader, ...], list[Trigger]]]:
    found = []
    for workload, reloaders in annotated_workloads(plan):
        triggers = {
            (each.kind, each.path): each for one in reloaders for each in workload.triggers(one.names)
        }
        if triggers:
            found.append((workload, reloaders, list(triggers.values())))
    return found


def _finding(
    rule: Rule,
    severity: Severity,
    workload: ReloadTarget,
    trigger: Trigger,
    message: str,
    remedy: str,
    *notes: str,
) -> Finding:
    ref = ref_of(workload.object)
    return Finding(rule.id, severity, ref, message, spell(trigger.path), Remedy(remedy), notes=notes)


def _search_unmatched(plan: Plan) -> Iterator[Finding | Unchecked]:
    for workload, reloaders, triggers in plan.derived(_triggered):
        if any(each.purpose is not AnnotationType.SEARCH for each in triggers):
            continue
        if any(reloader.reloads_all for reloader in reloaders):
            continue
        if _is_settled(plan, workload, triggers):
            continue
        sources = plan.derived(Sources)
        used = {key: sources.get(key, ClusterView.after(plan)) for key in workload.noticed}
        marks = [reloader.names.key(AnnotationType.MATCH) for reloader in reloaders]
        if any(annotations_of(obj or {}).get(mark) == "true" for obj in used.values() for mark in marks):
            continue
        unseen = [str(key) for key, obj in used.items() if obj is None and _may_exist(plan, key)]
        if unseen:
            reason = f"it reloads only if {listed(unseen)}, which presync could not read, has {marks[0]}"
            yield Unchecked(ref_of(workload.object), reason)
            continue
        message = f"{triggers[0].key} never fires: nothing that this workload uses has {marks[0]}"
        remedy = f'Put {marks[0]}: "true" on the ConfigMaps and Secrets that should restart it, or use auto.'
        yield _finding(SEARCH_UNMATCHED, Severity.WARN, workload, triggers[0], message, remedy)


def _is_settled(plan: Plan, workload: ReloadTarget, triggers: list[Trigger]) -> bool:
    """Whether these triggers rest on an unreadable Secret, and this sync changes nothing about them."""
    live = plan.by_key[workload.key].live if workload.key in plan.by_key else None
    if live is None or any(dig(live, *trigger.path) != trigger.value for trigger in triggers):
        return False
    changed = (
        key for key in workload.uses if key in plan.by_key and plan.by_key[key].action is not Action.LEAVE
    )
    if ReloadTarget(live).uses.keys() != workload.uses.keys() or any(changed):
        return False
    return any(key.group_kind == SECRET and not plan.reader.may_read(Query.of(key)) for key in workload.uses)


def _may_exist(plan: Plan, key: Key) -> bool:
    """Whether an object that was not found may be there all the same."""
    return plan.reader.was_forbidden(key.group_kind, key.namespace) or not plan.reader.state.complete


def _target_missing(plan: Plan) -> Iterator[Finding | Unchecked]:
    for workload, _, triggers in plan.derived(_triggered):
        for trigger in (each for each in triggers if each.purpose is AnnotationType.RELOAD):
            kind = trigger.kind
            if kind == SECRET and _is_settled(plan, workload, [trigger]):
                continue
            patterns = filter(is_valid, dict.fromkeys(items(trigger.value)))
            missing = [repr(item[:60]) for item in patterns if not _has_target(plan, workload, kind, item)]
            if not missing:
                continue
            if plan.reader.was_forbidden(kind, workload.key.namespace):
                reason = (
                    f"presync may not read {kind.kind}s, so it cannot tell if {listed(missing)} names one"
                )
                yield Unchecked(ref_of(workload.object), reason)
                continue
            used = sorted(key.name for key in workload.uses if key.group_kind == kind)
            yield _finding(
                TARGET_MISSING,
                Severity.WARN,
                workload,
                trigger,
                f"{listed(missing)} in {trigger.key} matches no {kind.kind} in {workload.key.namespace}",
                "Name the object as it is rendered, with any prefix or suffix.",
                *([f"It uses the {kind.kind} {listed(used)}."] if used else []),
            )


def _has_target(plan: Plan, workload: ReloadTarget, kind: GroupKind, pattern: str) -> bool:
    sources, after, namespace = plan.derived(Sources), ClusterView.after(plan), workload.key.namespace
    if is_plain(pattern):
        found = sources.get(Key(*kind, namespace, pattern), after) is not None
    else:
        found = any(names_match(pattern, name) for name in sources.names(kind, namespace, after))
    # What the Pods need in order to start is there, even where presync cannot see it.
    return found or any(
        key.group_kind == kind and names_match(pattern, key.name) and _may_exist(plan, key)
        for key in workload.uses
    )


def _inactive(plan: Plan) -> Iterator[Finding]:
    triggered = plan.derived(_triggered)
    if triggered and not installed(plan).after:
        workload, _, triggers = triggered[0]
        others = [str(other.key) for other, _, _ in triggered[1:]]
        yield _not_installed(installed(plan), workload, triggers[0], others)
        return
    for workload, _, triggers in triggered:
        if finding := _not_watched(plan, workload, triggers):
            yield finding


def _not_installed(found: Installed, workload: ReloadTarget, trigger: Trigger, others: list[str]) -> Finding:
    notes = [f"The same goes for {listed(others)}."] if others else []
    if found.doubt is None:
        message = f"{trigger.key} does nothing: no Reloader runs in the cluster"
        remedy = "Install Reloader, or put a checksum of the config in an annotation of the Pod template."
        return _finding(INACTIVE, Severity.WARN, workload, trigger, message, remedy, *notes)
    remedy = (
        "If Reloader is installed, add its Deployment to the saved state."
        if found.doubt is Doubt.SAVED
        else "Let presync list Deployments in Reloader's namespace, and name that in reloader.namespaces."
    )
    message = f"{trigger.key} works only if Reloader runs, and {found.doubt.value}"
    return _finding(INACTIVE, Severity.NOTE, workload, trigger, message, remedy, *notes)


def _not_watched(plan: Plan, workload: ReloadTarget, triggers: list[Trigger]) -> Finding | None:
    used = {key.group_kind for key in workload.noticed}
    wanted = [
        each
        for each in triggers
        if each.typed or (each.kind in used if used else each.kind != PROVIDER_CLASS)
    ]
    dead = [(each, reasons) for each in wanted if (reasons := _obstacles(plan, workload, each))]
    partly = len(dead) < len(wanted) and not any(each.typed for each, _ in dead)
    if not dead or (partly and not used):
        return None
    trigger, reasons = max(dead, key=lambda pair: pair[0].typed)
    harmless = partly or workload.key.group_kind in JOBS or installed(plan).doubt
    scope = f" for a {trigger.kind.kind}" if len(dead) < len(wanted) else ""
    return _finding(
        INACTIVE,
        Severity.NOTE if harmless else Severity.WARN,
        workload,
        trigger,
        f"{trigger.key} does nothing{scope}: {'; '.join(reasons)}",
        "Change Reloader's flags, or put a checksum of the config in an annotation of the Pod template.",
    )


def _obstacles(plan: Plan, workload: ReloadTarget, trigger: Trigger) -> list[str]:
    """A reason for each instance, or none at all if one of them serves this trigger."""
    after, reasons = ClusterView.after(plan), []
    for reloader in installed(plan).after:
        used = [key for key in workload.noticed if key.group_kind == trigger.kind]
        selective = used and reloader.selector("resource-label-selector")
        sources = [plan.derived(Sources).get(key, after) for key in used] if selective else [None]
        clauses = [obstacle(reloader, workload, trigger.kind, source, after) for source in sources]
        if all(clauses):
            reasons.append(f"{reloader} {clauses[0]}")
        elif trigger.key in reloader.names.meanings:
            return []
        else:
            reasons.append(f"{reloader} has renamed it")
    return reasons


SEARCH_UNMATCHED = Rule(
    id="reloader-search-unmatched",
    summary="`search` is a workload's only trigger, and nothing that it uses has `match`.",
    default="warn",
    may_block=False,
    explanation="""\
`search` restarts a workload only for the ConfigMaps and Secrets that it uses and that carry `match`. Rendered
and live objects count, and so do the Secrets that controllers will produce. Where one of them cannot be
read, the workload is listed as unchecked.""",
    remedy='Put `reloader.stakater.com/match: "true"` on the objects, or use `auto` on the workload.',
    check=_search_unmatched,
)

TARGET_MISSING = Rule(
    id="reloader-target-missing",
    summary="A `reload` annotation names an object that does not exist.",
    default="warn",
    may_block=False,
    explanation="""\
Each item must match the whole name of a rendered, live or produced object of the annotation's kind, in the
workload's namespace. The usual cause is a release prefix or a generated suffix that the annotation lacks.""",
    remedy="Use the rendered name, or a regular expression such as `settings-.*`.",
    check=_target_missing,
)

INACTIVE = Rule(
    id="reloader-inactive",
    summary="A workload asks for reloads, and no Reloader serves it.",
    default="warn; note where presync cannot tell, for Jobs, and where only some kinds go unwatched",
    may_block=False,
    explanation="""\
No Reloader runs once this sync is done, or each one's flags leave out the namespace, the workload's kind
or the objects, or replace restarts with a webhook.

presync looks for Reloader only when the app has such annotations or leaves Pods running on changed config.
It knows a Deployment by the image `stakater/reloader`, or by the chart's `RELOADER_DEPLOYMENT_NAME`
variable. It first tries those beside the app and those labelled `app.kubernetes.io/name=reloader`, and
reads all Deployments only if these do not serve the app. `reloader.namespaces` in the config limits the
search to the namespaces named.""",
    remedy="Install Reloader or widen its flags, or restart by a checksum annotation instead.",
    check=_inactive,
)
