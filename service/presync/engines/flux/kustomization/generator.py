"""The kustomization file that kustomize-controller builds: the directory's own or a generated one, edited.

Follows https://github.com/fluxcd/pkg/blob/main/kustomize/kustomize_generator.go.
"""

import contextlib
import json
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from presync.config.render import RenderSettings
from presync.engines.flux.api import text
from presync.errors import RenderError
from presync.manifests.documents import load_mapping
from presync.model.objects import Obj, dig_maps
from presync.render.files import SourceTree, os_errors
from presync.render.kustomize import kustomization_file

#: The fields of a Kustomization's spec that reach kustomize.
BUILD_FIELDS = (
    "path",
    "targetNamespace",
    "namePrefix",
    "nameSuffix",
    "buildMetadata",
    "patches",
    "components",
    "ignoreMissingComponents",
    "images",
)

HEADER = {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"}

_REPLACED = {
    "targetNamespace": "namespace",
    "namePrefix": "namePrefix",
    "nameSuffix": "nameSuffix",
    "buildMetadata": "buildMetadata",
}
_ONLY_STRINGS = {"namespace", "namePrefix", "nameSuffix", "commonLabels", "commonAnnotations", "images"}
_KEYS = {
    key.lower(): key
    for key in (
        *_ONLY_STRINGS,
        *("apiVersion", "kind", "metadata", "openapi", "buildMetadata", "sortOptions", "configurations"),
        *("resources", "bases", "components", "crds", "labels", "imageTags", "replicas", "replacements"),
        *("patches", "patchesStrategicMerge", "patchesJson6902", "vars", "transformers", "validators"),
        *("configMapGenerator", "secretGenerator", "generatorOptions", "generators"),
        *("helmGlobals", "helmCharts", "helmChartInflationGenerator"),
    )
}
_NOT_LOCAL = re.compile(r"/|file:///|git::|gh:|ssh://|https?://|git@|github\.com[:/]", re.IGNORECASE)


def inside(root: Path, path: str) -> Path:
    """`path` under `root`. As in Flux, a `..` too many stops at the root."""
    if "\0" in path:
        raise RenderError("a path holds a NUL character")
    return root / posixpath.normpath(f"/{path}").lstrip("/")


@contextlib.contextmanager
def prepared(root: Path, spec: Obj, settings: RenderSettings) -> Iterator[Path]:
    """The directory to build. Its file is put back afterwards, since other consumers share the tree."""
    path = text(spec, "path")
    directory = inside(root, path)
    with os_errors(path):
        if not directory.is_dir():
            raise RenderError(f"kustomization path not found: {path}")
    tree = SourceTree(root, root, settings)
    file = kustomization_file(directory)
    original = tree.read(file) if file else None
    if file and original is not None:
        content = _own(load_mapping(original, tree.name(file), settings))
    else:
        file, content = directory / "kustomization.yaml", _generated(directory)
    file.write_text(json.dumps(HEADER | _edited(content, spec, directory), ensure_ascii=False), "utf-8")
    try:
        yield directory
    finally:
        if original is None:
            file.unlink()
        else:
            file.write_bytes(original)


def _own(written: Obj) -> Obj:
    """Flux reads the file more leniently than kustomize: it drops unknown keys, and takes `2` for `"2"`."""
    content = {_KEYS[key.lower()]: value for key, value in written.items() if key.lower() in _KEYS}
    for key in _ONLY_STRINGS & content.keys():
        content[key] = _stringified(content[key])
    # Flux gives a file without resources this setting, so that kustomize does not call it empty.
    return content if content.get("resources") else content | {"buildMetadata": ["originAnnotations"]}


def _stringified(value: object) -> object:
    if isinstance(value, dict):
        return {key: _stringified(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_stringified, value))
    return json.dumps(value) if isinstance(value, int | float) else value


def _generated(directory: Path) -> Obj:
    resources = [f"./{path.relative_to(directory)}" for path in _resources(directory)]
    return {"resources": resources} if resources else {"namespace": "_placeholder"}


def _resources(directory: Path) -> Iterator[Path]:
    for path in sorted(directory.iterdir()):
        if not path.is_dir():
            if path.name.endswith((".yaml", ".yml")):
                yield path
        elif kustomization_file(path):
            yield path
        else:
            yield from _resources(path)


def _edited(content: Obj, spec: Obj, directory: Path) -> Obj:
    edited = content | {name: spec[field] for field, name in _REPLACED.items() if spec.get(field)}
    for name, added in (("patches", dig_maps(spec, "patches")), ("components", _components(spec, directory))):
        if added:
            edited[name] = [*_listed(content, name), *added]
    if overrides := dig_maps(spec, "images"):
        edited["images"] = _images(dig_maps(content, "images"), overrides)
    return edited


def _listed(content: Obj, name: str) -> list[object]:
    found = content.get(name) or []
    if not isinstance(found, list):
        raise RenderError(f"`{name}` must be a list")
    return found


def _components(spec: Obj, directory: Path) -> list[str]:
    components = list(map(str, _listed(spec, "components")))
    for component in components:
        if _NOT_LOCAL.match(component):
            raise RenderError(f"component path {component!r} must be local and relative")
    if spec.get("ignoreMissingComponents"):
        return [component for component in components if (directory / component).exists()]
    return components


def _images(own: list[Obj], overrides: list[Obj]) -> list[Obj]:
    images = [dict(image) for image in own]
    for override in overrides:
        image = next((each for each in images if each.get("name") == override.get("name")), None)
        if image is None:
            images.append(dict(override))
            continue
        if override.get("newName"):
            image["newName"] = override["newName"]
        if override.get("newTag") or override.get("digest"):
            image |= {name: override.get(name, "") for name in ("newTag", "digest")}
    return images
