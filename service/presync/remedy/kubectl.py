"""The commands of remedies. Each names its namespace. Those that two remedies may share can run twice."""

import json
from collections.abc import Iterable
from typing import Any

from presync.model.findings import Command
from presync.model.objects import Key

_PATIENCE = "--timeout=10m"


def kubectl(namespace: str, *arguments: str) -> Command:
    return ("kubectl", *arguments, *(("-n", namespace) if namespace else ()))


def is_custom(key: Key) -> bool:
    return "." in key.group and not key.group.endswith(".k8s.io")


def target(key: Key) -> str:
    kind = f"{key.kind}.{key.group}" if is_custom(key) else key.kind
    return f"{kind.lower()}/{key.name}"


def delete(key: Key, *flags: str) -> Command:
    return kubectl(key.namespace, "delete", target(key), *flags, "--ignore-not-found")


def orphan(key: Key) -> Command:
    return delete(key, "--cascade=orphan")


def label(namespace: str, targets: Iterable[str], edits: dict[str, str | None]) -> Command:
    """None removes a label."""
    words = (f"{key}-" if value is None else f"{key}={value}" for key, value in edits.items())
    return kubectl(namespace, "label", *targets, *words, "--overwrite")


def patch(key: Key, style: str, body: Any) -> Command:
    text = json.dumps(body, separators=(",", ":"))
    return kubectl(key.namespace, "patch", target(key), f"--type={style}", "-p", text)


def wait(key: Key, condition: str) -> Command:
    return kubectl(key.namespace, "wait", target(key), f"--for={condition}", _PATIENCE)
