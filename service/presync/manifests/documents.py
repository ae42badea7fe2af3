"""From the bytes of a file to Kubernetes objects."""

import contextlib
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from presync.config.render import RenderSettings
from presync.errors import RenderError
from presync.manifests.source import Manifest
from presync.manifests.yaml import events
from presync.manifests.yaml.budget import Budget
from presync.manifests.yaml.stream import Document, YamlReader, decode, split
from presync.model.objects import Obj

_KIND = re.compile(r"^kind:(?!\S)", re.MULTILINE)
_HELM_COMMENT = re.compile(r"# Source: [^\s/]+/(?:charts/[^\s/]+/)*templates/")


def load_documents(data: bytes | str, name: str, settings: RenderSettings) -> list[Manifest]:
    """The objects in a file, with lists flattened. There may be none."""
    with in_file(name):
        return [
            manifest for each in YamlReader(settings).documents(data) for manifest in manifests_in(each, name)
        ]


def load_values(data: bytes | str, name: str, settings: RenderSettings) -> list[Any]:
    """The documents in a file that are not empty, whatever their shape."""
    with in_file(name):
        return [document.value for document in YamlReader(settings).documents(data)]


def yaml_fault(data: bytes | str, name: str, settings: RenderSettings) -> RenderError | None:
    """Why a file is not valid YAML, with the line in the file. Go's parsers often name another line."""
    try:
        load_values(data, name, settings)
    except RenderError as error:
        return error
    return None


def load_mapping(data: bytes | str, name: str, settings: RenderSettings) -> Obj:
    """The first document of a file such as Chart.yaml or a kustomization. An empty file is an empty map."""
    with in_file(name):
        value = events.parse(decode(data), Budget(settings))
        if not isinstance(value, dict | None):
            raise RenderError("expected a mapping at the top level")
        return value or {}


def refuse_appended(data: bytes | str, name: str) -> None:
    """Exports that were appended with no `---` between them read as one document, of which the last wins."""
    with in_file(name):
        text = decode(data)
        for chunk in () if text.lstrip().startswith("{") else split(text):
            if second := next(islice(_KIND.finditer(chunk.text), 1, None), None):
                raise RenderError(
                    "`kind` is given twice, as when one export is appended to another. "
                    "Put a line with `---` between them, or name each file by itself",
                    line=chunk.line + chunk.text.count("\n", 0, second.start()),
                )


def came_from_chart(data: bytes | str) -> bool:
    """Whether this is plainly what `helm template` printed."""
    return bool(_HELM_COMMENT.search(decode(data)))


def manifests_in(document: Document, name: str) -> list[Manifest]:
    try:
        return [Manifest(obj, f"{name}:{document.line}") for obj in objects_in(document.value)]
    except RenderError as error:
        error.line = document.line
        raise


def objects_in(value: Any) -> list[Obj]:
    """One object, or the items of a list. Like kubectl, this takes any document with `items` for a list."""
    obj = _identified(value)
    if "items" not in obj:
        return [obj]
    if not isinstance(obj["items"], list | None):
        raise RenderError("`items` must be a list")
    lent = {"apiVersion": obj["apiVersion"], "kind": obj["kind"].removesuffix("List")}
    items = [_identified(item | lent if _is_anonymous(item) else item) for item in obj["items"] or ()]
    if any(isinstance(item.get("items"), list) for item in items):
        raise RenderError("a list of objects may not hold another list")
    return items


@contextlib.contextmanager
def in_file(name: str) -> Iterator[None]:
    """Name the file in an error that has none."""
    try:
        yield
    except RenderError as error:
        error.file = error.file or name
        raise


def _is_anonymous(item: Any) -> bool:
    return isinstance(item, dict) and not item.get("kind") and not item.get("apiVersion")


def _identified(value: Any) -> Obj:
    if not isinstance(value, dict):
        shape = "a list" if isinstance(value, list) else "a single value"
        raise RenderError(f"not a Kubernetes object: expected a mapping, found {shape}")
    for field in ("kind", "apiVersion"):
        if not value.get(field) or not isinstance(value[field], str):
            raise RenderError(f"not a Kubernetes object: `{field}` is missing or is not a string")
    return value
