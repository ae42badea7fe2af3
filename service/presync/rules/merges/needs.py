"""Who needs a port that a merge loses."""

from collections.abc import Iterator

from presync.model import kinds, workloads
from presync.model.objects import Obj, dig, dig_maps, name_of
from presync.plan.view import ClusterView
from presync.rules.merges.history import History
from presync.rules.merges.losses import Loss, Reason
from presync.rules.merges.places import Item, value_at

_PROBES = ("startupProbe", "readinessProbe", "livenessProbe")


def newly_broken(history: History, found: list[Loss]) -> list[str]:
    """A sentence for each probe or Service that the manifest would serve, and that this sync breaks."""
    lost = [each for each in found if each.reason is Reason.REPEATED_KEY and each.within[-1] == "ports"]
    if not lost:
        return []
    if history.step.key.group_kind == kinds.SERVICE:
        return list(_closed_ports(history, lost))
    sent, live = history.request.manifest, history.live
    probes = _failing_probes(history.predicted) - _failing_probes(sent) - _failing_probes(live)
    return [
        *(
            f"The {probe} of container {name} names the port {port}, so it fails."
            for name, probe, port in sorted(probes)
        ),
        *_unserved_targets(history),
    ]


def _closed_ports(history: History, lost: list[Loss]) -> Iterator[str]:
    for place in (loss.place for loss in lost):
        if isinstance(place[-1], Item) and value_at(history.live, place) is not None:
            yield f"The Service stops serving port {place[-1]}."


def _failing_probes(workload: Obj) -> set[tuple[str, str, str]]:
    """The kubelet looks a probe's port name up in the probe's own container."""
    return {
        (str(container.get("name")), probe, port)
        for container in workloads.containers(workload)
        for probe in _PROBES
        for handler in ("httpGet", "tcpSocket")
        if isinstance(port := dig(container, probe, handler, "port"), str)
        and all(each.get("name") != port for each in dig_maps(container, "ports"))
    }


def _unserved_targets(history: History) -> Iterator[str]:
    plan, namespace = history.plan, history.step.key.namespace
    missing = _named_ports(history.request.manifest) - _named_ports(history.predicted)
    if not missing:
        return
    before = ClusterView.before(plan).by_key((kinds.SERVICE,), namespace)
    for key, service in ClusterView.after(plan).by_key((kinds.SERVICE,), namespace).items():
        already = _targets(before.get(key), history.live) - _named_ports(history.live)
        for port, _ in sorted((_targets(service, history.predicted) & missing) - already):
            yield f"Service {name_of(service)} targets the port {port}, so that traffic reaches no Pod."


def _named_ports(workload: Obj) -> set[tuple[str, str]]:
    ports = (port for container in workloads.containers(workload) for port in dig_maps(container, "ports"))
    return {(str(port["name"]), str(port.get("protocol") or "TCP")) for port in ports if port.get("name")}


def _targets(service: Obj | None, workload: Obj) -> set[tuple[str, str]]:
    """The named ports that a Service looks for in these Pods, by protocol too: see `FindPort`."""
    selector = workloads.selector_of(service) if service else None
    if not (selector and any(map(selector.matches, workloads.pod_labels(workload)))):
        return set()
    return {
        (port["targetPort"], str(port.get("protocol") or "TCP"))
        for port in dig_maps(service, "spec", "ports")
        if isinstance(port.get("targetPort"), str)
    }
