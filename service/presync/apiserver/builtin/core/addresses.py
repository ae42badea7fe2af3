"""A Service's cluster IPs and IP families. See pkg/registry/core/service/storage in Kubernetes.

A Service that is not headless and has no cluster IP is one whose address the server has yet to
allocate, or one from a plain manifest: it has an address, but presync does not know which.
"""

from presync.apiserver.refusals import Refusals, immutable, invalid
from presync.apiserver.write import Write
from presync.model import kinds
from presync.model.objects import GroupKind, Obj, dig, namespace_of
from presync.state.base import Query
from presync.state.reader import optional

_SERVICE_CIDR = GroupKind("networking.k8s.io", "ServiceCIDR")
_BOTH = ["IPv4", "IPv6"]


def is_headless(spec: Obj) -> bool:
    return spec.get("clusterIP") == "None"


def _is_bare(spec: Obj) -> bool:
    """A headless Service with no selector has nothing allocated, so it may name any IP family."""
    return is_headless(spec) and "selector" not in spec


def _family_of(address: str) -> str:
    return "IPv6" if ":" in address else "IPv4"


def keep_cluster_ips(old: Obj, spec: Obj) -> None:
    """An address that the manifest leaves out stays, and `clusterIPs` follows `clusterIP`."""
    if old and "ExternalName" not in (old["type"], spec["type"]):
        spec |= {name: old[name] for name in ("clusterIP", "clusterIPs") if name in old and name not in spec}
    address = spec.get("clusterIP")
    if address == old.get("clusterIP"):
        if address:
            spec.setdefault("clusterIPs", old.get("clusterIPs", [address]))
    elif spec.get("clusterIPs") == old.get("clusterIPs"):
        spec.pop("clusterIPs", None)
        if address:
            spec["clusterIPs"] = [address]


def settle_families(write: Write, old: Obj, spec: Obj) -> Refusals:
    settled = ("type", "ipFamilyPolicy", "clusterIPs", "ipFamilies")
    if old.get("ipFamilyPolicy") == "PreferDualStack" and all(
        spec.get(name) == old.get(name) for name in settled
    ):
        return
    usual = "RequireDualStack" if _is_bare(spec) else "SingleStack"
    policy = spec["ipFamilyPolicy"] = spec.get("ipFamilyPolicy") or old.get("ipFamilyPolicy") or usual
    for name in ("clusterIPs", "ipFamilies"):
        before, after = old.get(name, []), spec.get(name, [])
        if policy == "SingleStack" and len(after) > 1:
            if after != before:
                yield invalid(("spec", name), "a SingleStack Service has only one", after)
                return
            spec[name] = after[:1]
        elif policy != "SingleStack" and 0 < len(after) < len(before):
            detail = "it must be SingleStack for the second IP family to be given up"
            yield invalid(("spec", "ipFamilyPolicy"), detail, policy)
            return
    families = list(spec.get("ipFamilies", ()))
    families += [_family_of(each) for each in spec.get("clusterIPs", [])[len(families) :] if each != "None"]
    if _is_bare(spec):
        families = families or old.get("ipFamilies", _BOTH)[:1]
        if policy != "SingleStack":
            families += [family for family in _BOTH if family not in families]
    else:
        yield from _check_configured(write, old, policy, families)
        known = old.get("ipFamilies", []) if not _is_bare(old) else []
        families = families or known[: 1 if policy == "SingleStack" else 2]
    if families:
        spec["ipFamilies"] = families


def _check_configured(write: Write, old: Obj, policy: str, families: list[str]) -> Refusals:
    """Refuse an IP family that the cluster lacks."""
    needed = set(_BOTH if policy == "RequireDualStack" else families)
    needed -= set() if _is_bare(old) else set(old.get("ipFamilies", ()))
    if not needed:
        return
    configured, certain = _cluster_families(write)
    if needed <= configured:
        return
    missing = " or ".join(sorted(needed - configured))
    # A bare headless Service gets both families unasked, so having them says nothing about the cluster.
    if certain or (_is_bare(old) and needed - configured <= set(old.get("ipFamilies", ()))):
        name, value = ("ipFamilyPolicy", policy) if policy == "RequireDualStack" else ("ipFamilies", families)
        yield invalid(("spec", name), f"the cluster gives Services no {missing} addresses", value)
    else:
        write.unchecked.append(f"presync cannot tell whether the cluster gives Services {missing} addresses")


def _cluster_families(write: Write) -> tuple[set[str], bool]:
    """The families of the cluster's Service addresses, and whether these are known to be all."""
    purpose = optional("the cluster's IP families were inferred from its Services")
    if ranges := write.around.reader.find(Query(_SERVICE_CIDR), purpose):
        return {_family_of(str(cidr)) for each in ranges for cidr in dig(each, "spec", "cidrs") or ()}, True
    services = write.around.reader.find(Query(kinds.SERVICE, namespace_of(write.new)))
    addresses = (str(address) for each in services for address in dig(each, "spec", "clusterIPs") or ())
    return {_family_of(address) for address in addresses if address != "None"} or {"IPv4"}, False


def validate(spec: Obj) -> Refusals:
    addresses, families = spec.get("clusterIPs", []), spec.get("ipFamilies", [])
    if dig(addresses, 0) != spec.get("clusterIP"):
        yield invalid(("spec", "clusterIPs"), "its first address must be the one in clusterIP", addresses)
    elif not is_headless(spec) and any(_family_of(a) != f for a, f in zip(addresses, families, strict=False)):
        yield invalid(("spec", "ipFamilies"), "it does not match the cluster IPs", families)
    if len(addresses) > len({_family_of(each) for each in addresses}) or (
        is_headless(spec) and addresses[1:]
    ):
        yield invalid(("spec", "clusterIPs"), "it may hold None, or one address of each family", addresses)
    if len(set(families)) < len(families) or not set(families) <= set(_BOTH):
        yield invalid(("spec", "ipFamilies"), "it may hold IPv4 and IPv6, each once", families)


def transition(write: Write) -> Refusals:
    old, new = write.old["spec"], write.new["spec"]
    before, after = old.get("clusterIP"), new.get("clusterIP")
    if before is None and after not in (None, "None"):
        write.unchecked.append("its live cluster IP is not known, so a change to it would not be seen")
    elif before != after:
        yield immutable(("spec", "clusterIP"), "a Service's cluster IP is immutable", before, after)
    elif is_headless(old):
        if new["type"] != "ClusterIP":
            detail = f"a headless Service cannot be given the cluster IP that a {new['type']} needs"
            yield immutable(("spec", "type"), detail, old["type"], new["type"])
    else:
        for name in ("clusterIPs", "ipFamilies"):
            for index, pair in enumerate(zip(old.get(name, ()), new.get(name, ()), strict=False)):
                if pair[0] != pair[1]:
                    yield immutable(("spec", name, index), f"spec.{name} is immutable once set", *pair)
                    return
