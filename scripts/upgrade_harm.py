"""What an upgrade did to a namespace, as the cluster shows it. No rule of presync is used."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import yaml

from presync.model.objects import Obj, dig, labels_of, name_of
from tests.support.kubelet import is_ready


@dataclass
class Observation:
    workloads: list[Obj]
    pods: list[Obj]
    claims: list[Obj]
    secrets: list[Obj]
    config_maps: list[Obj]
    services: list[Obj]
    endpoint_slices: list[Obj]
    events: list[Obj]


def harm_done(before: Observation, after: Observation, render: Callable[[], str]) -> list[str]:
    """Each entry is "kind of harm: evidence". `render` renders the new release afresh."""
    return [
        *_stuck_rollouts(before, after),
        *_claims_left(before, after),
        *_rotated_secrets(before, after, render),
        *_emptied_services(before, after),
    ]


def is_rolled_out(workload: Obj) -> bool:
    status = workload["status"]
    if workload["kind"] == "daemonsets":
        wanted = status["desiredNumberScheduled"]
        counts = ("currentNumberScheduled", "numberReady", "updatedNumberScheduled")
    else:
        wanted, counts = workload["spec"]["replicas"], ("replicas", "readyReplicas", "updatedReplicas")
    on_delete = dig(workload, "spec", "updateStrategy", "type") == "OnDelete"
    return status.get("observedGeneration") == workload["metadata"]["generation"] and all(
        status.get(count, 0) == wanted for count in counts[: 2 if on_delete else 3]
    )


def stuck_workloads(observed: Observation) -> set[str]:
    return {name_of(workload) for workload in observed.workloads if not is_rolled_out(workload)}


def absent_references(pod: Obj, secrets: list[Obj], config_maps: list[Obj]) -> list[str]:
    """The Secrets, ConfigMaps and keys for which a kubelet would keep this Pod waiting."""
    held = {
        kind: {name_of(obj): {*obj.get("data", ()), *obj.get("binaryData", ())} for obj in objects}
        for kind, objects in (("secret", secrets), ("configMap", config_maps))
    }
    # The controller that publishes it is off in the test control plane.
    held["configMap"]["kube-root-ca.crt"] = {"ca.crt"}
    spec = pod["spec"]
    containers = [*spec["containers"], *spec.get("initContainers", ())]
    volumes = spec.get("volumes", [])
    sources = [
        *volumes,
        *(source for volume in volumes for source in dig(volume, "projected", "sources") or ()),
        *(source for container in containers for source in container.get("envFrom", ())),
        *(each.get("valueFrom", {}) for container in containers for each in container.get("env", ())),
    ]
    absent = []
    for kind, objects in held.items():
        references = (source.get(kind + suffix) for source in sources for suffix in ("", "Ref", "KeyRef"))
        for reference in filter(None, references):
            name = reference.get("name") or reference.get("secretName")
            keys = {each["key"] for each in (reference, *reference.get("items", ())) if "key" in each}
            if not reference.get("optional") and (name not in objects or keys - objects[name]):
                absent.append(" ".join((kind, str(name), *sorted(keys))))
    return absent


def why_stuck(observed: Observation, name: str) -> str:
    pending = [
        pod for pod in observed.pods if name_of(pod).startswith(name) and pod["status"]["phase"] == "Pending"
    ]
    reasons = {
        each for pod in pending for each in absent_references(pod, observed.secrets, observed.config_maps)
    }
    reasons |= {
        event["message"]
        for event in observed.events
        if event["reason"] in ("FailedCreate", "FailedScheduling", "FailedAttachVolume")
        and event["involvedObject"]["name"].startswith(name)
    }
    return f"{'pods pending' if pending else 'pods refused'}: {name}, {'; '.join(sorted(reasons))}"


def _stuck_rollouts(before: Observation, after: Observation) -> Iterator[str]:
    for name in sorted(stuck_workloads(after) - stuck_workloads(before)):
        yield why_stuck(after, name)


def _mounted_claims(observed: Observation) -> set[str]:
    volumes = (volume for pod in observed.pods for volume in pod["spec"].get("volumes", ()))
    return {dig(volume, "persistentVolumeClaim", "claimName") for volume in volumes} - {None}


def _claims_left(before: Observation, after: Observation) -> Iterator[str]:
    kept = {
        claim["metadata"]["uid"] for claim in after.claims if "deletionTimestamp" not in claim["metadata"]
    }
    unmounted = _mounted_claims(before) - _mounted_claims(after)
    for claim in before.claims:
        if claim["metadata"]["uid"] not in kept:
            yield f"claim lost: {name_of(claim)}"
        elif name_of(claim) in unmounted:
            yield f"claim abandoned: {name_of(claim)}"


def _secret_values(secrets: list[Obj]) -> dict[tuple[str, str], str]:
    return {
        (name_of(secret), key): value
        for secret in secrets
        for field in ("data", "stringData")
        for key, value in (secret.get(field) or {}).items()
    }


def _rendered_secret_values(text: str) -> dict[tuple[str, str], str]:
    documents = yaml.load_all(text, yaml.CBaseLoader)
    return _secret_values([obj for obj in documents if obj and obj.get("kind") == "Secret"])


def _rotated_secrets(before: Observation, after: Observation, render: Callable[[], str]) -> Iterator[str]:
    """A key lost its value to a generated one, which is one that differs between two renders."""
    old, new = _secret_values(before.secrets), _secret_values(after.secrets)
    lost = {key for (_, key), value in old.items() if value not in new.values()}
    replaced = [place for place, value in new.items() if place[1] in lost and value not in old.values()]
    if replaced:
        first, second = _rendered_secret_values(render()), _rendered_secret_values(render())
        for place in replaced:
            if first.get(place) != second.get(place):
                yield f"secret rotated: {'/'.join(place)}"


def _served_ports(observed: Observation, service: Obj) -> set[int]:
    served = {
        port["name"]
        for each in observed.endpoint_slices
        if labels_of(each).get("kubernetes.io/service-name") == name_of(service)
        and any(endpoint["conditions"].get("ready") for endpoint in each["endpoints"] or ())
        for port in each["ports"] or ()
    }
    return {port["port"] for port in service["spec"].get("ports", ()) if port.get("name", "") in served}


def _selects_any(service: Obj, pods: list[Obj]) -> bool:
    selector = service["spec"].get("selector")
    return bool(selector) and any(
        is_ready(pod) and selector.items() <= labels_of(pod).items() for pod in pods
    )


def _emptied_services(before: Observation, after: Observation) -> Iterator[str]:
    earlier = {name_of(service): service for service in before.services}
    for service in after.services:
        if not (old := earlier.get(name_of(service))):
            continue
        declared = {port["port"] for port in service["spec"].get("ports", ())}
        if ports := (_served_ports(before, old) & declared) - _served_ports(after, service):
            yield f"no endpoints: {name_of(service)}, port {min(ports)}"
        elif _selects_any(old, before.pods) and not _selects_any(service, before.pods):
            yield f"no endpoints until the new Pods are Ready: {name_of(service)}"
