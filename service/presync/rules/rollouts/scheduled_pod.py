"""What a Pod asks of a node, as the scheduler reads it."""

import math
from typing import NamedTuple

from presync.apiserver.admission.resources import Amounts, added, amounts, pod_total
from presync.lazy import cached_property
from presync.model.objects import Obj, dig, dig_map, dig_maps, labels_of, namespace_of, strings
from presync.model.selectors import Labels, Requirement, Selector, string_labels

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_ANY_ADDRESS = "0.0.0.0"
_NAMESPACE_LABEL = "kubernetes.io/metadata.name"


class HostPort(NamedTuple):
    """A port of the node that a Pod binds."""

    port: int
    protocol: str
    address: str

    def clashes(self, other: "HostPort") -> bool:
        """As `HostPortInfo.CheckConflict`."""
        addresses = {self.address, other.address}
        return self[:2] == other[:2] and (len(addresses) == 1 or _ANY_ADDRESS in addresses)


class AffinityTerm(NamedTuple):
    """One required term of a Pod's affinity or anti-affinity to other Pods."""

    topology_key: str
    selector: Selector
    namespaces: tuple[str, ...]
    namespace_selector: Selector | None

    def selects(self, pod: "ScheduledPod") -> bool:
        """A `namespaceSelector` that goes by more than a namespace's name is taken to select none."""
        chosen = self.namespace_selector
        is_near = pod.namespace in self.namespaces or (
            chosen is not None
            and all(each.key == _NAMESPACE_LABEL for each in chosen.requirements)
            and chosen.matches({_NAMESPACE_LABEL: pod.namespace})
        )
        return is_near and self.selector.matches(pod.labels)


class ScheduledPod:
    """A live Pod, or one that a controller will create. Each part is worked out when first asked for."""

    def __init__(self, pod: Obj) -> None:
        self.object = pod
        self.spec = dig_map(pod, "spec")
        self.namespace = namespace_of(pod)
        self.node = str(self.spec.get("nodeName") or "")

    @cached_property
    def labels(self) -> Labels:
        return string_labels(labels_of(self.object))

    @cached_property
    def amounts(self) -> Amounts:
        """As `PodRequests`, with the overhead. A limit stands in for a request that is left out."""
        groups = {
            group: [_with_requests(each) for each in dig_maps(self.spec, group)]
            for group in ("containers", "initContainers")
        }
        return added(pod_total({"spec": self.spec | groups}, "requests"), amounts(self.spec, "overhead"))

    @cached_property
    def requests(self) -> dict[str, int]:
        """With one of the node's `pods`."""
        return {name: each for name, each in scheduler_units(self.amounts).items() if each > 0} | {"pods": 1}

    @cached_property
    def host_ports(self) -> list[HostPort]:
        """As `GetHostPorts`. On the host's network, every container port is one."""
        sidecars = [each for each in dig_maps(self.spec, "initContainers") if each.get("restartPolicy")]
        found = []
        for container in (*sidecars, *dig_maps(self.spec, "containers")):
            for port in dig_maps(container, "ports"):
                number = port.get("hostPort") or (self.spec.get("hostNetwork") and port.get("containerPort"))
                if number and isinstance(number, int):
                    protocol, address = port.get("protocol") or "TCP", port.get("hostIP") or _ANY_ADDRESS
                    found.append(HostPort(number, str(protocol), str(address)))
        return found

    @cached_property
    def affinity(self) -> list[AffinityTerm]:
        return self._terms("podAffinity")

    @cached_property
    def anti_affinity(self) -> list[AffinityTerm]:
        return self._terms("podAntiAffinity")

    @cached_property
    def spread(self) -> list[Obj]:
        constraints = dig_maps(self.spec, "topologySpreadConstraints")
        return [each for each in constraints if each.get("whenUnsatisfiable") == "DoNotSchedule"]

    @cached_property
    def priority(self) -> str:
        """Equal for Pods that may preempt the same others."""
        return repr([self.spec.get(field) for field in ("priority", "priorityClassName", "preemptionPolicy")])

    def preempts(self, other: "ScheduledPod") -> bool:
        """A Pod whose PriorityClass is not in sight may preempt any other."""
        if self.spec.get("preemptionPolicy") == "Never":
            return False
        own, theirs = self.spec.get("priority"), other.spec.get("priority")
        if not isinstance(own, int):
            name = self.spec.get("priorityClassName")
            return bool(name) and name != other.spec.get("priorityClassName")
        return own > (theirs if isinstance(theirs, int) else 0)

    def selector_of(self, term: Obj) -> Selector | None:
        """A term's `labelSelector`, with the Pod's values for `matchLabelKeys` and `mismatchLabelKeys`."""
        if (selector := Selector.parse(term.get("labelSelector"))) is None:
            return None
        own = (
            Requirement(key, operator, (self.labels[key],))
            for field, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn"))
            for key in strings(term.get(field))
            if key in self.labels
        )
        return Selector(selector.requirements.union(own))

    def _terms(self, field: str) -> list[AffinityTerm]:
        terms = []
        for term in dig_maps(self.spec, "affinity", field, REQUIRED):
            if (selector := self.selector_of(term)) is not None:
                chosen = Selector.parse(term.get("namespaceSelector"))
                named = strings(term.get("namespaces")) or (() if chosen else (self.namespace,))
                terms.append(AffinityTerm(str(term.get("topologyKey")), selector, named, chosen))
        return terms


def scheduler_units(quantities: Amounts) -> dict[str, int]:
    """CPU in thousandths and all else in whole units, rounded up."""
    return {
        name: math.ceil(each.amount * (1000 if name == "cpu" else 1)) for name, each in quantities.items()
    }


def claim_names(pod_spec: Obj) -> list[str]:
    names = (dig(each, "persistentVolumeClaim", "claimName") for each in dig_maps(pod_spec, "volumes"))
    return [name for name in names if name and isinstance(name, str)]


def _with_requests(container: Obj) -> Obj:
    requests = dig_map(container, "resources", "limits") | dig_map(container, "resources", "requests")
    return container | {"resources": {"requests": requests}}
