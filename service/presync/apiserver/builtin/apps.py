"""Deployments, DaemonSets and the other kinds that keep Pods running."""

from dataclasses import replace

from presync.apiserver.builtin import checks, metadata
from presync.apiserver.builtin.core import pod_spec
from presync.apiserver.refusals import Refusals, invalid
from presync.apiserver.write import KindRules, Write, frozen
from presync.model import kinds
from presync.model.objects import Obj, dig, dig_map
from presync.model.paths import Path
from presync.model.selectors import Selector

TEMPLATE = ("spec", "template")
POD_SPEC = (*TEMPLATE, "spec")

_GENERATION = ("metadata", "annotations", "deprecated.daemonset.template.generation")


def selects_template(spec: Obj, selector: Selector | None) -> Refusals:
    if selector is None:
        yield invalid(("spec", "selector"), "it is required")
    elif not selector.matches(labels := dig_map(spec, "template", "metadata", "labels")):
        unmet = ", ".join(map(str, selector.unmet(labels)))
        detail = f"the selector does not match the template's labels, which lack {unmet}"
        yield invalid(("spec", "selector"), detail, spec["selector"])


def keeps_pods_running(write: Write) -> Refusals:
    """What all these kinds ask of their selector and their template, beyond a valid pod spec."""
    spec, old = write.new["spec"], write.old.get("spec", {})
    labels = ("template", "metadata", "labels")
    if not old or spec.get("selector") != old.get("selector") or dig(spec, *labels) != dig(old, *labels):
        is_plain = write.new["kind"] == "ReplicationController"
        selector = (Selector.of_labels if is_plain else Selector.parse)(spec.get("selector"))
        if selector and not selector.requirements:
            yield invalid(("spec", "selector"), "it may not be empty", {})
        yield from selects_template(spec, selector)
    pod = dig(write.new, *POD_SPEC)
    if pod is None:
        yield invalid(TEMPLATE, "it is required")
        return
    if pod["restartPolicy"] != "Always":
        yield invalid((*POD_SPEC, "restartPolicy"), "it must be Always", pod["restartPolicy"])
    yield from checks.forbidden(pod, POD_SPEC, "activeDeadlineSeconds", "for Pods that are to keep running")


def _validate(write: Write) -> Refusals:
    yield from keeps_pods_running(write)
    if "template" in write.new["spec"]:
        yield from pod_spec.validate(write, TEMPLATE)


def skips_validation(write: Write, path: Path) -> bool:
    """Whether the server takes this struct on trust, or `stateful_sets` decides that it does."""
    if write.new["kind"] == "StatefulSet":
        if path[:2] == ("spec", "volumeClaimTemplates"):
            is_spec = path[3:4] == ("spec",)
            return bool(write.old) or write.version < (1, 34) or not is_spec
        if path[:3] == POD_SPEC:
            return True
    return metadata.is_tolerated_selector(write, path)


def _prepare_daemon_set(write: Write) -> None:
    """The server keeps a count in an annotation. That it goes up with the template is of no account."""
    write.put(_GENERATION, dig(write.old, *_GENERATION) or (None if write.old else "1"))


def _validate_revision(write: Write) -> Refusals:
    data = write.new.get("data")
    if not write.old:
        yield from metadata.check_name(write.new, checks.SUBDOMAIN)
        if data is None or (write.version >= (1, 32) and not isinstance(data, dict)):
            yield invalid(("data",), "a mapping is required", data)


def _deployment_spec(spec: Obj, path: Path) -> Refusals:
    if spec["progressDeadlineSeconds"] <= spec.get("minReadySeconds", 0):
        where = (*path, "progressDeadlineSeconds")
        yield invalid(where, "it must be greater than minReadySeconds", spec["progressDeadlineSeconds"])


def _stateful_strategy(strategy: Obj, path: Path) -> Refusals:
    if strategy["type"] != "RollingUpdate":
        yield from checks.forbidden(strategy, path, "rollingUpdate", f"when the type is {strategy['type']}")


def _deployment_strategy(strategy: Obj, path: Path) -> Refusals:
    yield from _stateful_strategy(strategy, path)
    if strategy["type"] == "RollingUpdate":
        yield from _makes_progress(strategy["rollingUpdate"], (*path, "rollingUpdate"), surge_capped=False)


def _daemon_strategy(strategy: Obj, path: Path) -> Refusals:
    if strategy["type"] != "RollingUpdate":
        return
    limits, path = strategy["rollingUpdate"], (*path, "rollingUpdate")
    yield from _makes_progress(limits, path, surge_capped=True)
    if checks.amount(limits["maxSurge"]) and checks.amount(limits["maxUnavailable"]):
        yield invalid((*path, "maxSurge"), "it must be 0 unless maxUnavailable is", limits["maxSurge"])


def _makes_progress(limits: Obj, path: Path, *, surge_capped: bool) -> Refusals:
    yield from checks.count_or_percentage(limits, path, "maxUnavailable")
    yield from checks.count_or_percentage(limits, path, "maxSurge", capped=surge_capped)
    if checks.amount(limits["maxUnavailable"]) == checks.amount(limits["maxSurge"]) == 0:
        yield invalid(
            (*path, "maxUnavailable"), "it may not be 0 when maxSurge is 0", limits["maxUnavailable"]
        )


_FIXED_SELECTOR = KindRules(validate=_validate, transition=frozen("spec.selector"))
_ROLLOUT = ("replicas", "minReadySeconds", "revisionHistoryLimit")

RULES = {
    kinds.DEPLOYMENT: _FIXED_SELECTOR,
    kinds.REPLICA_SET: _FIXED_SELECTOR,
    kinds.DAEMON_SET: replace(_FIXED_SELECTOR, prepare=_prepare_daemon_set),
    kinds.REPLICATION_CONTROLLER: KindRules(validate=_validate),
    kinds.CONTROLLER_REVISION: KindRules(validate=_validate_revision, transition=frozen("data")),
}

ENUMS = {"apps.v1.DeploymentStrategy": ("type",), "apps.v1.DaemonSetUpdateStrategy": ("type",)}
NOT_NEGATIVE = {
    "core.v1.ReplicationControllerSpec": _ROLLOUT,
    "apps.v1.DeploymentSpec": _ROLLOUT,
    "apps.v1.ReplicaSetSpec": _ROLLOUT,
    "apps.v1.DaemonSetSpec": _ROLLOUT,
    "apps.v1.ControllerRevision": ("revision",),
}
CHECKS: dict[str, checks.Check] = {
    "apps.v1.DeploymentSpec": _deployment_spec,
    "apps.v1.DeploymentStrategy": _deployment_strategy,
    "apps.v1.StatefulSetUpdateStrategy": _stateful_strategy,
    "apps.v1.DaemonSetUpdateStrategy": _daemon_strategy,
}
