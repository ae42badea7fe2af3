"""Turns Kustomize's complaint into an error at the file and line that the author must edit."""

import contextlib
import os
import re
from pathlib import Path

import yaml

from presync.errors import RenderError
from presync.manifests.documents import load_documents, yaml_fault
from presync.manifests.yaml.stream import decode
from presync.model.masking.messages import redact
from presync.model.objects import name_of
from presync.render.files import SourceTree
from presync.render.layout import kustomization_file
from presync.render.references import References

_ENTERED = re.compile(r"(?:recursed accumulation of|couldn't make target for) path '([^']+)'")
_NAMED = re.compile(r"in File: ([^\s']+)|resources from '([^']+)'|\[path: \"([^\"]+)\"\]")
_MISSING = re.compile(r"lstat (/[^\s:]+): no such file")
_UNKNOWN_FIELD = re.compile(r'invalid Kustomization: json: unknown field "([^"]+)"')
_UNREADABLE = re.compile(r"MalformedYAMLError|unable to parse SM or JSON patch")
#: Kustomize finds this only as it writes an object out, so it names neither the file nor its line.
_REPEATED = re.compile(r'mapping key "([^"]+)" already defined')
_INCOMPLETE = re.compile(r"missing (?:kind|metadata\.name) in object")
_OF_ITS_CONTENT = re.compile(f"{_UNREADABLE.pattern}|{_INCOMPLETE.pattern}|already registered id")
#: Kustomize counts from the start of a document, and often names the line at which a mapping opens.
_ITS_OWN_LINE = re.compile(r"(?<=yaml: )line \d+: ")


def failure(
    errors: str, directory: Path, tree: SourceTree, references: References, *, edited: bool
) -> RenderError:
    """With `edited`, the kustomization in `directory` no longer has the lines that its author wrote."""
    complaint = errors.partition("Error: ")[2] or "it gave no reason"
    message = _ITS_OWN_LINE.sub("", complaint).replace(f"{directory}/", "").replace(str(directory), ".")
    if tree.root.parent != tree.root:
        message = message.replace(str(tree.root), tree.name(tree.root))
    top = kustomization_file(directory)
    error = RenderError(
        f"kustomize failed: {redact(message, references.secret_values())}", file=top.name if top else None
    )
    # What a remote base holds is outside the tree.
    with contextlib.suppress(RenderError):
        if repeated := _REPEATED.search(complaint):
            for path in filter(Path.is_file, references.files):
                text = decode(tree.read(path))
                # Only presync's own reader limits the depth.
                if not yaml_fault(text, "", tree.settings) and (line := _line_of_repeat(text, repeated[1])):
                    return RenderError(
                        f"kustomize failed: the key {repeated[1]} is repeated",
                        file=tree.name(path),
                        line=line,
                    )
        *_, entered, innermost = [str(directory), *_ENTERED.split(complaint)]
        inner = tree.confine(Path(entered))
        named = [name for names in _NAMED.findall(innermost) for name in names if name]
        file = Path(os.path.normpath(inner / named[-1])) if named else None
        if file and _OF_ITS_CONTENT.search(innermost):
            return _in_named_file(error.message, innermost, file, tree)
        if kustomization := kustomization_file(inner):
            text = "" if edited and inner == directory else decode(tree.read(kustomization))
            line = _line_of_entry(text, innermost, inner, file)
            return RenderError(error.message, file=tree.name(kustomization), line=line)
    return error


def _in_named_file(message: str, complaint: str, file: Path, tree: SourceTree) -> RenderError:
    name, data = tree.name(file), tree.read(file)
    if _UNREADABLE.search(complaint) and (fault := yaml_fault(data, name, tree.settings)):
        return RenderError(f"kustomize failed: {fault.message}", file=name, line=fault.line)
    line = None
    if _INCOMPLETE.search(complaint):
        try:
            nameless = (each for each in load_documents(data, "", tree.settings) if not name_of(each.object))
            line = next((int(each.location.rpartition(":")[2]) for each in nameless), None)
        except RenderError as fault:
            line = fault.line
    return RenderError(message, file=name, line=line)


def _line_of_entry(kustomization: str, complaint: str, directory: Path, file: Path | None) -> int | None:
    """The line with an unknown field, with a path that leads nowhere, or with the `file` that was refused."""
    field, missing = _UNKNOWN_FIELD.search(complaint), _MISSING.search(complaint)
    for number, line in enumerate(kustomization.split("\n"), 1):
        entry = line.partition(" #")[0].strip().removeprefix("- ")
        if field and entry.startswith(f"{field[1]}:"):
            return number
        # Kustomize names the first part of a path that is missing.
        path = Path(os.path.normpath(directory / re.split(r": |=", entry)[-1].strip("\"' ")))
        if path.is_relative_to(missing[1]) if missing else path == file:
            return number
    return None


def _line_of_repeat(text: str, key: str) -> int | None:
    """The line at which a mapping has `key` for the second time."""
    with contextlib.suppress(yaml.YAMLError):
        pending, seen = list(yaml.compose_all(text, yaml.CSafeLoader)), set()
        while pending:
            node = pending.pop()
            if id(node) in seen or not isinstance(node, yaml.CollectionNode):
                continue
            seen.add(id(node))
            pairs = (
                node.value if isinstance(node, yaml.MappingNode) else [(None, each) for each in node.value]
            )
            if repeats := [name for name, _ in pairs if name and name.value == key][1:]:
                return int(repeats[0].start_mark.line) + 1
            pending += (value for _, value in pairs)
    return None
