"""`reloader-misplaced`, `reloader-shadowed` and `reloader-eso-dropped`."""

from collections import defaultdict
from collections.abc import Iterator

from presync.model import kinds
from presync.model.findings import Finding, Remedy, Severity
from presync.model.objects import GroupKind, Key, dig_map, group_kind_of, key_of, namespace_of, ref_of
from presync.model.paths import spell
from presync.plan.plan import Plan
from presync.plan.view import ClusterView
from presync.rules.base import Rule
from presync.rules.reloads.annotations import Annotation, Place, annotated_workloads, reloader_annotations
from presync.rules.reloads.decision import OWN_ANNOTATIONS, ReloadTarget, Trigger, asks
from presync.rules.reloads.instance import SERVERS
from presync.rules.reloads.names import MARKS, TRIGGERS, WATCHED, AnnotationType, Names, items
from presync.rules.reloads.sources import EXTERNAL_SECRET, PRODUCERS, Sources, product_of

_ONLY_ON = {AnnotationType.PAUSE: kinds.DEPLOYMENT, AnnotationType.STRATEGY: kinds.ROLLOUT}


def _misplaced(plan: Plan) -> Iterator[Finding]:
    for seen in reloader_annotations(plan):
        if seen.meaning is None or seen.meaning.purpose is AnnotationType.RECORD:
            continue
        purpose = seen.meaning.purpose
        if _is_read(seen, purpose) or _is_passed_on(seen, purpose):
            continue
        where = "as a label" if seen.is_label else _where(seen)
        message = f"{seen.key} does nothing {where}"
        remedy = f"Reloader reads it from the annotations of {_home(purpose)}."
        if purpose is AnnotationType.AUTO and _reloads_anyway(plan, seen):
            yield seen.finding(MISPLACED.id, message, f"Remove it. {remedy}", Severity.NOTE)
        else:
            yield seen.finding(MISPLACED.id, message, f"Move it. {remedy}")


def _is_read(seen: Annotation, purpose: AnnotationType) -> bool:
    if seen.is_label:
        selectors = (
            reloader.selector(flag)
            for reloader in seen.reloaders
            for flag in ("namespace-selector", "resource-label-selector")
        )
        return any(
            each.key == seen.key for selector in selectors if selector for each in selector.requirements
        )
    if purpose in MARKS:
        return seen.place is Place.SOURCE
    if purpose in TRIGGERS:
        return seen.place in (Place.WORKLOAD, Place.POD_TEMPLATE)
    kind = group_kind_of(seen.object)
    return seen.place is Place.WORKLOAD and _ONLY_ON.get(purpose, kind) == kind


def _is_passed_on(seen: Annotation, purpose: AnnotationType) -> bool:
    """Whether the object's controller may copy it to where it is read, or another finding covers it."""
    if seen.place is not Place.ELSEWHERE or seen.is_label:
        return False
    kind = group_kind_of(seen.object)
    if product := product_of(seen.object):
        repeated = seen.key in dig_map(product.metadata, "annotations")
        return repeated or (kind == EXTERNAL_SECRET and purpose in MARKS)
    return _is_custom(kind) and kind not in PRODUCERS


def _is_custom(kind: GroupKind) -> bool:
    return "." in kind.group and not kind.group.endswith(".k8s.io")


def _where(seen: Annotation) -> str:
    if seen.place is Place.POD_TEMPLATE:
        return "on a Pod template"
    if seen.place is Place.JOB_TEMPLATE:
        return "for the CronJob on its Job template"
    if seen.place is Place.SOURCE and product_of(seen.object):
        return "on the Secret that this produces"
    return f"on this {seen.object['kind']}"


def _home(purpose: AnnotationType) -> str:
    if purpose in MARKS:
        return "the ConfigMap or Secret"
    if purpose in _ONLY_ON:
        return f"a {_ONLY_ON[purpose].kind} itself"
    return "the workload or its Pod template" if purpose in TRIGGERS else "the workload itself"


def _consumers(plan: Plan) -> dict[Key, list[ReloadTarget]]:
    consumers = defaultdict(list)
    for namespace in plan.namespaces(WATCHED + PRODUCERS):
        for workload in map(ReloadTarget, ClusterView.after(plan).all(SERVERS, namespace)):
            for key in workload.uses:
                consumers[key].append(workload)
    return consumers


def _triggered(plan: Plan) -> set[Key]:
    return {
        workload.key
        for workload, reloaders in annotated_workloads(plan)
        if any(workload.triggers(reloader.names) for reloader in reloaders)
    }


def _reloads_anyway(plan: Plan, seen: Annotation) -> bool:
    """Whether what a stray `auto` was meant to bring about is asked for elsewhere."""
    product = product_of(seen.object)
    key = product.key if product else key_of(seen.object)
    if key.group_kind in WATCHED:
        source = plan.derived(Sources).get(key, ClusterView.after(plan)) or {}
        return all(
            any(asks(reloader, workload, key, source) for reloader in seen.reloaders)
            for workload in plan.derived(_consumers).get(key, ())
        )
    triggered = plan.derived(_triggered)
    if key.group_kind in kinds.WORKLOADS:
        return key in triggered
    return any(each.namespace == namespace_of(seen.object) for each in triggered)


def _shadowed(plan: Plan) -> Iterator[Finding]:
    for workload, reloaders in annotated_workloads(plan):
        hidden = {each.path: each for reloader in reloaders for each in _hidden(workload, reloader.names)}
        for trigger in hidden.values():
            yield Finding(
                SHADOWED.id,
                Severity.WARN,
                ref_of(workload.object),
                f"{trigger.key} on the Pod template is not read for a {trigger.kind.kind}, "
                "because the workload has Reloader annotations of its own",
                spell(trigger.path),
                Remedy("Keep all of them in one place: on the workload, or on its Pod template."),
            )


def _hidden(workload: ReloadTarget, names: Names) -> Iterator[Trigger]:
    if not any(key in names.meanings for key in dig_map(workload.object, *workload.pod_annotations)):
        return
    used = {key.group_kind for key in workload.noticed}
    for kind in reversed(WATCHED):
        if workload.read_from(names, kind) != OWN_ANNOTATIONS:
            continue
        read = list(workload.triggers_at(OWN_ANNOTATIONS, names, kind))
        for trigger in workload.triggers_at(workload.pod_annotations, names, kind):
            matters = trigger.typed or kind in used or not used
            if matters and not any(_includes(each, trigger) for each in read):
                yield trigger


def _includes(read: Trigger, hidden: Trigger) -> bool:
    if hidden.purpose is AnnotationType.RELOAD:
        return read.purpose is AnnotationType.RELOAD and set(items(hidden.value)) <= set(items(read.value))
    return read.purpose in (AnnotationType.AUTO, hidden.purpose)


def _dropped(plan: Plan) -> Iterator[Finding]:
    for seen in reloader_annotations(plan):
        product = product_of(seen.object) if group_kind_of(seen.object) == EXTERNAL_SECRET else None
        if not product or seen.place is not Place.ELSEWHERE or seen.is_label:
            continue
        lacking = seen.key not in dig_map(product.metadata, "annotations")
        if lacking and seen.meaning and seen.meaning.purpose in MARKS:
            yield seen.finding(
                DROPPED.id,
                f"{product.key} will not have {seen.key}: with a template, it inherits no annotations",
                f"Move it to {spell((*product.path, 'annotations'))}.",
            )


MISPLACED = Rule(
    id="reloader-misplaced",
    summary="A Reloader annotation where Reloader does not read it.",
    default="warn; note for a stray `auto` whose workloads reload anyway",
    may_block=False,
    explanation="""\
`auto`, `search` and `reload` are read from a workload or its Pod template, and the `exclude` keys from the
workload alone. `match` and `ignore` are read from the ConfigMap or Secret. None is read as a label. So a
chart that puts one map of annotations on every object, with `match` in place of `auto`, reloads nothing.

An ExternalSecret, a SealedSecret or a Certificate is judged by the Secret it produces. Other custom
resources are left alone, since their controllers may pass annotations on.""",
    remedy="Move the annotation to the object that the finding names.",
    check=_misplaced,
)

SHADOWED = Rule(
    id="reloader-shadowed",
    summary="A trigger on the Pod template that the workload's own annotations hide.",
    default="warn",
    may_block=False,
    explanation="""\
Reloader reads the Pod template only if the workload itself has none of `auto`, `search`, and the typed
`auto` and `reload` keys for the changed kind. Their values do not matter: `auto: "false"` hides it too.
A hidden trigger that only repeats what the workload asks for raises nothing.""",
    remedy="Keep all of a workload's Reloader annotations in one place.",
    check=_shadowed,
)

DROPPED = Rule(
    id="reloader-eso-dropped",
    summary="`match` or `ignore` on an ExternalSecret that will not reach its Secret.",
    default="warn",
    may_block=False,
    explanation="""\
A Secret inherits its ExternalSecret's annotations only while there is no `spec.target.template`. Adding
any template takes them off the Secret, and Reloader stops matching or ignoring it.""",
    remedy="Put the annotation in `spec.target.template.metadata.annotations`.",
    check=_dropped,
)
