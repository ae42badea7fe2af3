"""The files that a kustomization or a chart can read. A render gets a copy of only these."""

import contextlib
import functools
import posixpath
import re
from collections.abc import Iterator
from typing import Any

from presync.config.render import RenderSettings
from presync.errors import RenderError
from presync.manifests.documents import load_values
from presync.render.layout import KUSTOMIZATION_NAMES
from presync.render.revisions.tree import Tree, joined

_PLUGINS = ("generators", "transformers", "validators")
_LOCAL_DEPENDENCY = re.compile(r"""file://([^\s"',}]+)""")
_LONGEST_PATH = 4096


def kustomization_in(tree: Tree, directory: str) -> str | None:
    names = (joined(tree.real(directory), name) for name in KUSTOMIZATION_NAMES)
    return next((name for name in names if name in tree), None)


def has_chart(tree: Tree, directory: str) -> bool:
    return joined(tree.real(directory), "Chart.yaml") in tree


@functools.lru_cache(maxsize=4096)
def documents_in(text: str, settings: RenderSettings) -> list[Any]:
    """None at all if the text is no YAML: the render that reads it says why. Both revisions share them."""
    with contextlib.suppress(RenderError):
        return load_values(text, "", settings)
    return []


def kustomize_inputs(tree: Tree, path: str) -> set[str]:
    """Any string in a kustomization that is the path of something counts, so no field can be missed."""
    found: set[str] = set()
    seen: set[tuple[str, str | None]] = set()

    def follow(path: str, plugins_of: str | None) -> None:
        real = tree.real(path, found)
        if (real, plugins_of) in seen:
            return
        seen.add((real, plugins_of))
        if real in tree:
            found.add(real)
            for each in _paths(tree, real) if plugins_of is not None else ():
                follow(joined(plugins_of or "", each), None)
        elif file := kustomization_in(tree, real):
            found.update(tree.files(file))
            content = next(iter(documents_in(tree.text(file), tree.settings)), None)
            for field, value in content.items() if isinstance(content, dict) else ():
                for each in _strings(value):
                    follow(joined(real, each), real if field.lower() in _PLUGINS else plugins_of)
                if field.lower() == "helmcharts":
                    follow(joined(real, "charts"), None)
        else:
            found.update(tree.files(real))

    follow(path, None)
    return found


def chart_inputs(tree: Tree, path: str) -> set[str]:
    """A chart's files, and those of the dependencies that it takes from elsewhere in the repository."""
    found: set[str] = set()
    pending = [path]
    while pending:
        new = tree.files(pending.pop()) - found
        found |= new
        for name in new:
            if posixpath.basename(name) in ("Chart.yaml", "requirements.yaml"):
                dependencies = _LOCAL_DEPENDENCY.findall(tree.text(name))
                pending += (joined(posixpath.dirname(name), each) for each in dependencies)
    return found


def _paths(tree: Tree, name: str) -> Iterator[str]:
    return _strings(documents_in(tree.text(name), tree.settings))


def _strings(value: Any) -> Iterator[str]:
    """Each string that could be a relative path, also after the `key=` of a generator's file."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    elif isinstance(value, str) and "\n" in value:
        # An inline plugin config.
        yield from re.findall(r"[\w./-]+\.(?:ya?ml|json|env|properties)\b", value)
    elif isinstance(value, str) and len(value) < _LONGEST_PATH:
        yield from (each for each in {value, value.partition("=")[2]} if each and not each.startswith("/"))
