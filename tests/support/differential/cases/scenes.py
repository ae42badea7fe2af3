"""Generates namespaces under admission, and ordinary objects to write into them."""

import time
from dataclasses import dataclass, field

from presync.model.objects import clone, name_of
from presync.model.quantity import Quantity
from tests.support.differential.cases import guards
from tests.support.differential.cases.bases import named, pod_spec, with_pod_spec
from tests.support.differential.cases.guards import OPTIONS, some
from tests.support.differential.cases.writes import MODES, Case, in_parallel, without_nulls
from tests.support.objects import manifest
from tests.support.programs import eventually

_TOPICS = ("policy", "quota", "pod-security", "limit-range", "classes", "policy", "mixed")
_CASES_PER_SCENE = 16
_WORKLOADS = ("Deployment", "Deployment", "StatefulSet", "Job", "DaemonSet", "CronJob")
_OTHERS = ("Service", "PersistentVolumeClaim", "ConfigMap", "Secret")


@dataclass
class _Scene:
    name: str
    #: What the namespace holds before its live objects are made.
    before: list
    #: What comes after, so that a live object may break it.
    guards: list = field(default_factory=list)
    labels: dict = field(default_factory=dict)
    #: Each with the manifest of its live object, or None.
    cases: list = field(default_factory=list)


class Scenes:
    """One dry run must stand for a workload's Pods, so each has one replica and no claim templates."""

    def __init__(self, random, writer, parts):
        self._random, self._writer, self._parts = random, writer, parts
        self._has_policies = writer.catalog.exact(guards.ADMISSION, "ValidatingAdmissionPolicy") is not None

    def play(self, count):
        """The objects of each scene by its name, and this many cases."""
        starts = range(0, count, _CASES_PER_SCENE)
        scenes = [
            self._scene(number, min(_CASES_PER_SCENE, count - start)) for number, start in enumerate(starts)
        ]
        stored = in_parallel(self._set_up, scenes)
        self._settle()
        cases = [case for scene in scenes for case, _ in scene.cases]
        self._writer.dry_run(cases)
        return {scene.name: objects for scene, objects in zip(scenes, stored, strict=True)}, cases

    def _scene(self, number, count):
        random, name, topic = self._random, f"scene-{number}", _TOPICS[number % len(_TOPICS)]
        topics = random.sample(_TOPICS[:5], 3) if topic == "mixed" else [topic]
        scene = _Scene(name, [named(each, name_of(each), name) for each in _furniture()])
        scene.labels["stage"] = random.choice(["prod", "test"])
        if "pod-security" in topics:
            scene.labels |= guards.security_labels(random)
        if "limit-range" in topics or ("quota" in topics and random.random() < 0.4):
            # The server reads several ranges in no fixed order, so there is only one.
            scene.guards.append(named(guards.limit_range(random, "limits"), "limits", name))
        for index in range(random.randint(1, 2)):
            if "quota" in topics:
                scene.guards.append(named(guards.quota(random, "quota"), f"quota-{index}", name))
            if "policy" in topics and self._has_policies:
                scene.guards += guards.policy(random, f"{name}-{index}", name)
        for index in range(count):
            kind = self._kind(topics)
            new, old = (named(self._object(kind, topics), f"s{number}n{index}x", name) for _ in range(2))
            # A quota's use says nothing of which Pods a rollout would replace.
            if random.random() > 0.3 or ("quota" in topics and kind in _WORKLOADS):
                old = None
            elif kind in ("Pod", "Job", "PersistentVolumeClaim") or random.random() < 0.15:
                new = old | {"metadata": random.choice([old, new])["metadata"]}
                if kind == "Pod" and random.random() < 0.5:
                    new = clone(new)
                    new["spec"]["containers"][0]["image"] = "app:2"
            scene.cases.append(
                (Case(topic, random.choice(MODES), new, f"under {', '.join(topics)}", name), old)
            )
        return scene

    def _kind(self, topics):
        kinds = [*["Pod"] * 7, *_WORKLOADS]
        if "quota" in topics or "policy" in topics:
            # How many Pods a DaemonSet has depends on nodes, and a CronJob's Job may itself be refused.
            kinds = [*kinds[:-2], *_OTHERS, *_OTHERS[:2]]
        return self._random.choice(kinds + ["PersistentVolumeClaim"] * 2 * ("limit-range" in topics))

    def _object(self, kind, topics):
        random = self._random
        metadata = (
            {"labels": {"team": random.choice(["a", "a", "b", "B_1"])}} if random.random() < 0.7 else {}
        )
        if kind == "Service":
            ports = [{"name": f"p{each}", "port": each} for each in (80, 443)[: random.randint(1, 2)]]
            spec = {"type": random.choice(["ClusterIP", "NodePort", "LoadBalancer"]), "ports": ports}
            return manifest("v1", kind, "", metadata=metadata, spec=spec)
        if kind == "PersistentVolumeClaim":
            size = {"requests": {"storage": random.choice(["1Gi", "2Gi", "5Gi", "6Gi"])}}
            spec = {"accessModes": ["ReadWriteOnce"], "resources": size} | some(
                random, {"storageClassName": ["fast", ""]}, 0
            )
            return manifest("v1", kind, "", metadata=metadata, spec=spec)
        if kind in _OTHERS:
            return manifest("v1", kind, "", metadata=metadata, data={random.choice(["mode", "MODE"]): "aGk="})
        api_version, spec = "apps/v1", {"selector": {"matchLabels": {"app": "shop"}}, "template": {}}
        if kind == "Job":
            api_version, spec = "batch/v1", {"template": {}}
        elif kind == "CronJob":
            api_version, spec = "batch/v1", {"schedule": "@daily", "jobTemplate": {"spec": {"template": {}}}}
        pod = self._pod_spec(topics)
        if kind in ("Pod", "Job") and random.random() < 0.2:
            pod["activeDeadlineSeconds"] = 60
        return with_pod_spec(
            manifest("v1" if kind == "Pod" else api_version, kind, "", metadata=metadata, spec=spec), pod
        )

    def _pod_spec(self, topics):
        random, parts = self._random, []
        if "pod-security" in topics or "policy" in topics:
            parts += [OPTIONS["restricted"]] * (random.random() < 0.75)
            parts += random.sample(OPTIONS["security"], random.choice([0, 1, 1, 1, 2]))
            parts += random.sample(self._parts, random.random() < 0.3)
            parts.append(
                {"container": {"image": random.choice(["app:1", "app:latest", "registry.example.com/app:1"])}}
            )
        if "classes" in topics:
            parts += random.sample(OPTIONS["classes"], random.randint(1, 2))
        if {"quota", "limit-range", "policy"} & set(topics):
            parts.append({"container": {"resources": self._resources()}})
            for group, more in (
                ("containers", {}),
                ("initContainers", {}),
                ("initContainers", {"restartPolicy": "Always"}),
            ):
                if random.random() < 0.15:
                    container = {
                        "name": f"more-{len(parts)}",
                        "image": "app:1",
                        "resources": self._resources(),
                    }
                    parts.append({group: [container | more]})
            parts += random.sample(OPTIONS["usage"], random.random() < 0.3)
        return without_nulls(pod_spec(parts))

    def _resources(self):
        """No request is above its limit, since that is for validation to refuse."""
        sizes = self._random.choice([(0, 0), (0, 2), (2, 4), (3, 4), (3, 4)])
        requests, limits = (
            some(self._random, OPTIONS["resources"][name], *sizes) for name in ("requests", "limits")
        )
        for name in requests.keys() & limits.keys():
            requests[name] = min(requests[name], limits[name], key=Quantity.parse)
        return {"requests": requests, "limits": limits}

    def _set_up(self, scene):
        """The scene's objects as they are stored. A guard that the server refuses is left out."""
        writer, namespace = self._writer, manifest("v1", "Namespace", scene.name)
        stored = [writer.store(each) for each in (namespace, *scene.before)]
        eventually(lambda: not writer.ask(_plain_pod(scene.name)), "the service account to be seen")
        for case, old in scene.cases:
            case.live = old and writer.store(old, case.mode)
        stored[0] = writer.patch(namespace, {"metadata": {"labels": scene.labels}})
        for guard in scene.guards:
            if (made := writer.store(guard)) and "status" in guard:
                made = writer.patch(guard, {"status": guard["status"]}, "/status")
            stored.append(made)
        return [each for each in stored if each]

    def _settle(self):
        """The plugins read from caches, so wait until they act on a guard that was made last."""
        writer, probe = self._writer, named(manifest("v1", "ConfigMap", ""), "probe", "last")
        writer.store(manifest("v1", "Namespace", "last"))
        if self._has_policies:
            for each in guards.refusing_policy("last"):
                assert writer.store(each)
            eventually(lambda: "failed expression" in (writer.ask(probe) or ""), "the last policy to hold")
        time.sleep(1)


def _furniture():
    yield manifest("v1", "ServiceAccount", "runner")
    strict = {"annotations": {"kubernetes.io/enforce-mountable-secrets": "true"}}
    yield manifest("v1", "ServiceAccount", "strict", metadata=strict, secrets=[{"name": "keys"}])
    yield manifest("v1", "ServiceAccount", "default")
    for name, teams, least in (("rules", "a,b", "1"), ("more-rules", "a", "2")):
        data = {"teams": teams, "least": least, "registry": "registry.example.com/"}
        yield manifest("v1", "ConfigMap", name, metadata={"labels": {"rules": "true"}}, data=data)


def _plain_pod(namespace):
    return named(manifest("v1", "Pod", "", spec=pod_spec([])), "plain", namespace)
