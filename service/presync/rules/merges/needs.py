"""Who needs a port that a merge loses, or a key that it leaves behind."""

from collections.abc import Iterator

from presync.model import kinds, workloads
from presync.model.objects import Key, Obj, dig_maps, name_of
from presync.model.probes import failing_probes
from presync.plan.places import Item, Place, value_at
from presync.plan.view import ClusterView
from presync.rules.merges.history import History
from presync.rules.merges.losses import Loss, Reason
from presync.rules.references.needs import needs_of
from presync.state.reader import Purpose

_USERS = Purpose(cost="it cannot tell whether their Pods need a key that a manifest drops")


def newly_broken(history: History, found: list[Loss]) -> list[str]:
    """A sentence for each probe or Service that the manifest would serve, and that this sync breaks."""
    lost = [each for each in found if each.reason is Reason.REPEATED_KEY and each.within[-1] == "ports"]
    if not lost:
        return []
    if history.step.key.group_kind == kinds.SERVICE:
        return list(_closed_ports(history, lost))
    sent, live = history.request.manifest, history.live
    probes = failing_probes(history.predicted) - failing_probes(sent) - failing_probes(live)
    return [*(f"The {probe}, so it fails." for probe in sorted(probes)), *_unserved_targets(history)]


def _closed_ports(history: History, lost: list[Loss]) -> Iterator[str]:
    for place in (loss.place for loss in lost):
        if isinstance(place[-1], Item) and value_at(history.live, place) is not None:
            yield f"The Service stops serving port {place[-1]}."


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


def users_of(history: History, places: list[Place]) -> list[Key]:
    """The workloads that still ask for one of these entries of a ConfigMap or Secret after the sync."""
    source = history.step.key
    entries = {(source, place[-1]) for place in places if place[0] in ("data", "binaryData")}
    if not entries or source.group_kind not in (kinds.CONFIG_MAP, kinds.SECRET):
        return []
    after = ClusterView.after(history.plan).by_key(kinds.WORKLOADS, source.namespace, _USERS)
    return [
        key
        for key, obj in after.items()
        if not workloads.controller_of(obj) and any(need.target in entries for need in needs_of(obj))
    ]
