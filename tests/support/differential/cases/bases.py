"""The valid objects that cases start from, as `valid/` holds them."""

from pathlib import Path

import yaml

from presync.model.objects import clone, dig

_VALID = Path(__file__).with_name("valid")
_PLAIN_POD = {"containers": [{"name": "app", "image": "app:1"}]}


def load(path):
    return yaml.load(path.read_text(), yaml.CSafeLoader)


CUSTOM_SCHEMAS = load(_VALID / "custom-schemas.yaml")
CUSTOM_GROUP = "cases.example.com"


def merged(first, second):
    if isinstance(first, dict) and isinstance(second, dict):
        return first | {key: merged(first.get(key), value) for key, value in second.items()}
    return first + second if isinstance(first, list) and isinstance(second, list) else second


def pod_spec(parts):
    spec = _PLAIN_POD
    for part in parts:
        spec = merged(spec, part)
    spec = clone(spec)
    spec["containers"][0] |= spec.pop("container", {})
    return spec


def template_of(obj):
    """A workload's Pod template, or None."""
    return dig(obj, "spec", "template") or dig(obj, "spec", "jobTemplate", "spec", "template")


def with_pod_spec(obj, spec):
    obj = clone(obj)
    if obj["kind"] == "Pod":
        return obj | {"spec": spec}
    holder = dig(obj, "spec", "jobTemplate", "spec") or obj.get("spec", {})
    if "template" in holder:
        finite = {"restartPolicy": "Never"} if obj["apiVersion"] == "batch/v1" else {}
        holder["template"] = {"metadata": {"labels": {"app": "shop"}}, "spec": spec | finite}
    return obj


def named(obj, name, namespace):
    if obj["kind"] == "CustomResourceDefinition":
        obj = merged(obj, {"spec": {"group": f"{name}.example.com"}})
        name = f"{obj['spec']['names']['plural']}.{name}.example.com"
    return merged(obj, {"metadata": {"name": name} | ({"namespace": namespace} if namespace else {})})


class Bases:
    def __init__(self, minor, catalog):
        files = ("workloads", "network", "settings", "storage", "extensions")
        objects = [each for name in files for each in load(_VALID / f"{name}.yaml")]
        self._objects = [each for each in objects if catalog.exact(each["apiVersion"], each["kind"])]
        self._weights = [each.pop("weight", 1) for each in self._objects]
        self.parts = [each for each in load(_VALID / "pod-parts.yaml") if each.pop("since", 0) <= minor]

    def draw(self, random):
        obj = random.choices(self._objects, self._weights)[0]
        return with_pod_spec(obj, pod_spec(random.sample(self.parts, random.choice((1, 1, 2)))))

    def __iter__(self):
        """Each object once, and each part once in a Pod."""
        yield from (with_pod_spec(each, pod_spec([])) for each in self._objects)
        yield from ({"apiVersion": "v1", "kind": "Pod", "spec": pod_spec([each])} for each in self.parts)
