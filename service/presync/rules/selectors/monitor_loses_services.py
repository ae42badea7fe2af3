"""`monitor-loses-services`: the engine overwrites a label by which a ServiceMonitor finds its Services."""

from collections.abc import Iterator

from presync.model import kinds
from presync.model.findings import Change, Finding, Remedy, Severity
from presync.model.objects import GroupKind, Obj, dig, labels_of
from presync.model.paths import spell
from presync.model.selectors import LabelIndex, Selector, string_labels
from presync.plan.plan import Plan, Step
from presync.remedy.wording import listing, named
from presync.rules.base import Rule

_SERVICE_MONITOR = GroupKind("monitoring.coreos.com", "ServiceMonitor")


def check(plan: Plan) -> Iterator[Finding]:
    services = [step for step in plan.of_kind(kinds.SERVICE) if _written(step) != _sent(step)]
    if not services:
        return
    as_written = LabelIndex((_written(step), step) for step in plan.of_kind(kinds.SERVICE))
    for monitor in plan.of_kind(_SERVICE_MONITOR):
        if monitor.manifest is None or not (
            selector := Selector.parse(dig(monitor.predicted, "spec", "selector"))
        ):
            continue
        meant = [step for step in as_written.select(selector) if step.manifest and _watches(monitor, step)]
        if meant and not any(selector.matches(_sent(step)) for step in meant):
            yield _finding(monitor, selector, meant)


def _written(step: Step) -> dict[str, str]:
    return _labels(step.manifest.object if step.manifest else {})


def _sent(step: Step) -> dict[str, str]:
    return _labels(step.treatment.manifest if step.treatment else {})


def _labels(obj: Obj) -> dict[str, str]:
    return string_labels(labels_of(obj))


def _watches(monitor: Step, service: Step) -> bool:
    names = dig(monitor.predicted, "spec", "namespaceSelector", "matchNames")
    namespaces = names if isinstance(names, list) and names else [monitor.key.namespace]
    return (
        bool(dig(monitor.predicted, "spec", "namespaceSelector", "any"))
        or service.key.namespace in namespaces
    )


def _finding(monitor: Step, selector: Selector, meant: list[Step]) -> Finding:
    written, sent = _written(meant[0]), _sent(meant[0])
    key = selector.unmet(sent)[0].key
    return Finding(
        RULE.id,
        Severity.WARN,
        monitor.ref,
        f"it selects nothing once the sync overwrites {key} on {listing(named(s.key) for s in meant)}",
        field="spec.selector",
        remedy=Remedy(
            "Make the release name equal the app's name, or have the engine track by annotation or by a "
            "label of its own (in Argo CD, application.resourceTrackingMethod or instanceLabelKey)."
        ),
        changes=(Change(spell(("metadata", "labels", key)), written.get(key), sent.get(key)),),
        notes=("Prometheus then has no target for it, and no error says so.",),
    )


RULE = Rule(
    id="monitor-loses-services",
    summary="A ServiceMonitor selects its Services by a label that the engine overwrites.",
    default="warn",
    may_block=False,
    explanation="""\
When Argo CD tracks by label, it sets `app.kubernetes.io/instance` on each object to the app's name, and
leaves selectors as they were rendered. If the Helm release has another name, a ServiceMonitor that selects
by that label matches its Services in the render, and none in the cluster.

The rule compares the app's own ServiceMonitors with its own Services.""",
    remedy="Give the release the app's name, or track by annotation or by another label.",
    check=check,
)
