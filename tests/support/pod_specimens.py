"""Valid workloads that use most fields of a pod spec, and ways to break them one field at a time."""

from pathlib import Path

import yaml

from presync.model.paths import replaced

_SPECIMENS = Path(__file__).with_suffix(".yaml")
_APP = {"name": "app", "image": "a"}
_TEXTS = (
    "",
    "a",
    "A",
    "1",
    "a b",
    "a_b",
    "a.b",
    "a-",
    "/a",
    "../a",
    "..a",
    "a/b",
    "a=b",
    ".",
    "x" * 64,
    "x" * 254,
)
_NUMBERS = (-1, 0, 1, 2, 101, 256, 512, 65536, 100_001, 2**31 - 1)
_API_VERSIONS = {
    "Job": "batch/v1",
    "CronJob": "batch/v1",
    "Pod": "v1",
    "PodTemplate": "v1",
    "ReplicationController": "v1",
}


def merged(base, more):
    if not (isinstance(base, dict) and isinstance(more, dict)):
        return more
    return base | {name: merged(base.get(name), value) for name, value in more.items()}


def workload(kind, template=None, **body):
    """The least valid object of a kind, with `template` merged into its Pod and `body` into the whole."""
    spec = {"containers": [_APP]} | ({"restartPolicy": "Never"} if kind.endswith("Job") else {})
    pod = merged({"metadata": {"labels": {"app": "a"}}, "spec": spec}, template or {})
    own = {
        "Pod": pod,
        "PodTemplate": {"template": pod},
        "ReplicationController": {"spec": {"template": pod}},
        "Job": {"spec": {"template": pod}},
        "CronJob": {"spec": {"schedule": "@daily", "jobTemplate": {"spec": {"template": pod}}}},
    }.get(kind, {"spec": {"selector": {"matchLabels": {"app": "a"}}, "template": pod}})
    head = {"apiVersion": _API_VERSIONS.get(kind, "apps/v1"), "kind": kind, "metadata": {"name": "a"}}
    return merged(merged(head, own), body)


def templates(minor):
    """Parts of a pod template, each with the path of what is special in it."""
    parts = yaml.safe_load(_SPECIMENS.read_text())
    for volume in parts["volumes"]:
        if minor >= 31 or "image" not in volume:
            yield (
                {"spec": {"volumes": [{"name": "v"} | volume], "serviceAccountName": "a"}},
                ("spec", "volumes", 0),
            )
    for container in parts["containers"]:
        yield {"spec": {"containers": [_APP | container]}}, ("spec", "containers", 0)
    later = [spec for first, specs in parts["since"].items() if first <= minor for spec in specs]
    for spec in parts["specs"] + later:
        yield {"spec": spec}, ("spec",)
    for annotations in parts["annotations"]:
        yield {"metadata": {"annotations": annotations}}, ("metadata",)


def workloads():
    return [
        workload(each.pop("kind"), **each) for each in yaml.safe_load(_SPECIMENS.read_text())["workloads"]
    ]


def breakages(value, path=()):
    """Each path under `value`, with each value that may well be wrong there. None removes a field."""
    if isinstance(value, dict):
        others = [{}]
        for name, item in value.items():
            yield from breakages(item, (*path, name))
    elif isinstance(value, list):
        others = [[], value + value[:1]]
        for index, item in enumerate(value):
            yield from breakages(item, (*path, index))
    elif isinstance(value, bool):
        others = [not value]
    else:
        others = _TEXTS if isinstance(value, str) else _NUMBERS
    if path and isinstance(path[-1], str):
        yield path, None
    yield from ((path, other) for other in others if path and other != value)


def broken_templates(minor):
    """Pairs of a valid part of a pod template and the same with one field changed."""
    for template, root in templates(minor):
        yield template, template
        for path, value in breakages(template):
            if path[: len(root)] == root and path != root:
                yield template, replaced(template, path, value)


def broken_workloads():
    for obj in workloads():
        yield obj, obj
        for path, value in breakages(obj):
            if len(path) > 1 and path != ("metadata", "name"):
                yield obj, replaced(obj, path, value)
