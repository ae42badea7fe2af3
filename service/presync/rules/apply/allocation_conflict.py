"""`allocation-conflict`: what only one object in the cluster may have is taken, or cannot be had."""

import ipaddress
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from presync.model import kinds
from presync.model.findings import Change, Finding, Remedy, Severity, Unchecked
from presync.model.objects import GroupKind, Key, Obj, dig, dig_maps
from presync.model.paths import Path, overlaps, spell
from presync.plan.plan import Action, Plan, Step
from presync.plan.view import ClusterView
from presync.remedy.wording import listing
from presync.rules.base import Rule
from presync.state.base import Query
from presync.state.reader import Purpose, optional

_TAKEN = Purpose(cost="it cannot tell whether a node port, cluster IP or default is taken")
_RANGES = optional("it cannot tell whether a cluster IP is within the cluster's range")
_NODE_PORT, _CLUSTER_IP, _DEFAULT = "node port", "cluster IP", "the cluster's default"
_HEALTH_CHECK: Path = ("spec", "healthCheckNodePort")


class _Allocation(NamedTuple):
    sort: str
    value: int | str = ""

    def __str__(self) -> str:
        return f"{self.sort} {self.value}".strip()


def check(plan: Plan) -> Iterator[Finding | Unchecked]:
    for step in plan.of_kind(kinds.SERVICE):
        yield from _wanted_twice(step)
    for kind in (kinds.SERVICE, kinds.PRIORITY_CLASS):
        wanted = [(step, *each) for step in plan.of_kind(kind) for each in _newly_wanted(step)]
        if not wanted:
            continue
        holders, claimed = _holders(plan, kind), dict[_Allocation, Key]()
        for step, allocation, path in wanted:
            holder = holders.get(allocation) or claimed.setdefault(allocation, step.key)
            if holder != step.key:
                yield _taken(plan, step, allocation, path, holder)
            elif allocation.sort == _NODE_PORT:
                yield from _port_out_of_range(plan, step, allocation, path, holders)
            elif allocation.sort == _CLUSTER_IP:
                yield from _address_out_of_range(plan, step, allocation, path)


def _allocations(obj: Obj | None) -> dict[_Allocation, Path]:
    """What the object holds or asks for by name, each with the first field that says so."""
    if dig(obj, "globalDefault") is True:
        return {_Allocation(_DEFAULT): ("globalDefault",)}
    ports = [("spec", "ports", index, "nodePort") for index in range(len(dig_maps(obj, "spec", "ports")))]
    found: dict[_Allocation, Path] = {}
    for path in (*ports, _HEALTH_CHECK):
        if isinstance(port := dig(obj, *path), int) and port:
            found.setdefault(_Allocation(_NODE_PORT, port), path)
    for place in (("spec", "clusterIP"), ("spec", "clusterIPs", 0), ("spec", "clusterIPs", 1)):
        if address := _address(dig(obj, *place)):
            found.setdefault(_Allocation(_CLUSTER_IP, str(address)), place)
    return found


def _address(text: object) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text) if isinstance(text, str) else None
    except ValueError:
        return None


def _newly_wanted(step: Step) -> Iterator[tuple[_Allocation, Path]]:
    """Validation comes first, so an object that it refuses never gets as far as allocation."""
    is_refused = step.create_refusals if step.action is Action.RECREATE else step.refusals
    if step.manifest is None or step.action is Action.LEAVE or step.unread or is_refused:
        return
    held = _allocations(step.live)
    for allocation, path in _allocations(step.predicted).items():
        if allocation not in held and not any(overlaps(path, each.path) for each in step.manifest.unknown):
            yield allocation, path


def _wanted_twice(step: Step) -> Iterator[Finding]:
    """See `initNodePorts`: in a new Service, ports share a node port only if they share their number too."""
    for allocation, _ in _newly_wanted(step):
        ports = dig_maps(step.predicted, "spec", "ports")
        users = [
            (index, port) for index, port in enumerate(ports) if port.get("nodePort") == allocation.value
        ]
        if users and dig(step.predicted, *_HEALTH_CHECK) == allocation.value:
            path = _HEALTH_CHECK
        elif step.action is not Action.UPDATE and len({str(port.get("port")) for _, port in users}) > 1:
            path = ("spec", "ports", users[-1][0], "nodePort")
        else:
            continue
        message = f"the API server will refuse it: it asks for {allocation} twice"
        yield _finding(step, path, message, f"Choose another node port, or leave {spell(path)} out.")


def _holders(plan: Plan, kind: GroupKind) -> dict[_Allocation, Key]:
    """Where the whole cluster cannot be read, the app's own namespaces still show some conflicts."""
    view = ClusterView.before(plan)
    live = view.by_key((kind,), "", _TAKEN)
    if plan.reader.read(Query(kind), _TAKEN).gap:
        for namespace in plan.namespaces((kind,)):
            live |= view.by_key((kind,), namespace, _TAKEN)
    unread = {step.key for step in plan.of_kind(kind) if step.unread}
    return {each: key for key, obj in live.items() if key not in unread for each in _allocations(obj)}


def _finding(
    step: Step, path: Path, message: str, advice: str, severity: Severity = Severity.BLOCK
) -> Finding:
    change = Change(spell(path), dig(step.live, *path), dig(step.predicted, *path))
    return Finding(RULE.id, severity, step.ref, message, spell(path), Remedy(advice), (change,))


def _taken(plan: Plan, step: Step, allocation: _Allocation, path: Path, holder: Key) -> Finding:
    other = plan.by_key.get(holder)
    if other is None or allocation in _allocations(other.predicted):
        advice = (
            f"Choose another {allocation.sort}, or leave {spell(path)} out, so that the server picks one."
        )
        if allocation.sort == _DEFAULT:
            advice = f"Turn globalDefault off on {holder.name} in an earlier sync, or leave it off here."
        verb = "is" if allocation.sort == _DEFAULT else "has"
        return _finding(step, path, f"the API server will refuse it: {holder} {verb} {allocation}", advice)
    advice = f"Take {allocation} from {holder.name} in one sync, and give it to {step.key.name} in the next."
    if other.action is Action.PRUNE and plan.applier.prunes_last:
        message = f"the API server will refuse it: {holder} has {allocation}, and is pruned only afterwards"
        return _finding(step, path, message, advice)
    message = f"the API server will refuse it unless {holder} has given up {allocation} by then"
    return _finding(step, path, message, advice, Severity.WARN)


def _port_out_of_range(
    plan: Plan, step: Step, allocation: _Allocation, path: Path, held: Iterable[_Allocation]
) -> Iterator[Finding | Unchecked]:
    """No API serves the range. A live node port outside the configured one shows that it is another."""
    first, last = map(int, plan.config.state.node_port_range.split("-"))
    ports = [first, last, *(int(each.value) for each in held if each.sort == _NODE_PORT)]
    if min(ports) <= int(allocation.value) <= max(ports):
        return
    if (min(ports), max(ports)) != (first, last):
        reason = f"{allocation} may be outside the cluster's range: set state.nodePortRange"
        yield Unchecked(step.ref, reason, warns=True)
        return
    yield _finding(
        step,
        path,
        f"the API server will refuse it: {allocation} is outside the range {first}-{last}",
        "Choose a port in that range, or none. If the cluster has another range, set state.nodePortRange.",
    )


def _address_out_of_range(
    plan: Plan, step: Step, allocation: _Allocation, path: Path
) -> Iterator[Finding | Unchecked]:
    ranges = ClusterView.after(plan).by_key((kinds.SERVICE_CIDR,), "", _RANGES).values()
    networks = list(_networks(cidr for each in ranges for cidr in dig(each, "spec", "cidrs") or ()))
    address = ipaddress.ip_address(allocation.value)
    if plan.reader.was_forbidden(kinds.SERVICE_CIDR, ""):
        return
    if not (networks and plan.reader.state.complete):
        yield Unchecked(
            step.ref, f"presync sees no ServiceCIDRs, and cannot tell whether {allocation} is in range"
        )
    elif not any(_is_usable(address, network) for network in networks):
        yield _finding(
            step,
            path,
            f"the API server will refuse it: {allocation} is no address of {listing(networks)}",
            f"Choose an address in that range, or leave {spell(path)} out.",
        )


def _networks(cidrs: Iterable[object]) -> Iterator[ipaddress.IPv4Network | ipaddress.IPv6Network]:
    for cidr in cidrs:
        try:
            yield ipaddress.ip_network(str(cidr), strict=False)
        except ValueError:
            continue


def _is_usable(
    address: ipaddress.IPv4Address | ipaddress.IPv6Address,
    network: ipaddress.IPv4Network | ipaddress.IPv6Network,
) -> bool:
    """As `PrefixContainsIP`, which leaves out a network's own address and IPv4's broadcast address."""
    is_broadcast = network.version == 4 and address == network.broadcast_address
    return address in network and address != network.network_address and not is_broadcast


RULE = Rule(
    id="allocation-conflict",
    summary="A node port or cluster IP is taken or out of range, or a second PriorityClass is the default.",
    default="block; warn where this sync frees it, and the order decides",
    explanation="""\
A node port and a cluster IP belong to one Service in the whole cluster, and only one PriorityClass may
have `globalDefault`. The usual cause is a renamed Service that keeps its `nodePort`: Helm and Flux create the
new one before they prune the old.

No API serves the range of node ports, so presync goes by `state.nodePortRange`. If live Services show that
the cluster has another range, a port beyond theirs is unchecked. The range of cluster IPs comes from the
ServiceCIDRs, which Kubernetes has from 1.33 on.""",
    remedy="""\
Choose another value, or leave it to the server. To move one between objects, free it in one sync and claim it
in the next.""",
    check=check,
)
