"""Follows everything that a kustomization refers to, before Kustomize does.

Kustomize has no way to confine a build to a directory or to some hosts, so each reference is judged here.
The fields are those of https://github.com/kubernetes-sigs/kustomize/blob/api/v0.21.1/api/types/kustomization.go
and of the built-in plugins, whose configs name files under the same keys.
"""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from presync.errors import RenderError
from presync.manifests.documents import in_file, load_mapping, load_values
from presync.manifests.yaml.stream import decode
from presync.model.masking.messages import scalars_in
from presync.render.chart.load import load_chart
from presync.render.chart.schemas import refers_outside
from presync.render.files import SourceTree
from presync.render.hosts import require_allowed
from presync.render.layout import kustomization_file

_REMOTE = re.compile(
    r"git::|https?:|[a-z][a-z0-9+.-]*://|[a-z][a-z0-9-]*@.*[:/]|github\.com[/:]", re.IGNORECASE
)
# Kustomize reads plugin configs with another YAML library, which differs on merges and on `...`.
_AMBIGUOUS = re.compile(r"<<\s*:|\?\s*<<|[!:]merge\b|^\.\.\.|[\r\x85\u2028\u2029]", re.MULTILINE)
_INLINE = re.compile(r"[\n{]|:\s")
_BASES = ("resources", "bases", "components")
_PLUGINS = ("generators", "transformers", "validators")
_FILES = ("crds", "configurations", "path", "paths", "targetfilepath", "env", "envs", "patchesstrategicmerge")
_NESTED = ("patches", "patchesjson6902", "replacements", "openapi", "configmapgenerator", "secretgenerator")
#: All that a kustomization may say if it gathers plugin configs. Anything more could rewrite their paths.
_GATHERING = frozenset(
    ("apiversion", "kind", "metadata", "resources", "bases", "namespace", "nameprefix", "namesuffix")
)

_MAX_NESTING = 100


class References:
    def __init__(self, tree: SourceTree, *, enable_helm: bool) -> None:
        self.inflates_charts = False
        self._tree = tree
        self._enable_helm = enable_helm
        self._vetted: set[tuple[Path, Path | None]] = set()
        self.files: list[Path] = []
        self._configs: list[Any] = []

    def vet(self, directory: Path, *, plugins_of: Path | None = None, depth: int = 0) -> None:
        """Refuse a kustomization that reaches too far. With `plugins_of`, it gathers that one's plugins."""
        file = kustomization_file(directory)
        if file is None or (directory, plugins_of) in self._vetted:
            return
        self._vetted.add((directory, plugins_of))
        with in_file(name := self._tree.name(file)):
            if depth > _MAX_NESTING:
                raise RenderError(f"kustomizations nest more than {_MAX_NESTING} deep")
            kustomization = load_mapping(self._tree.read(file), name, self._tree.settings)
            if plugins_of and not {key.casefold() for key in kustomization} <= _GATHERING:
                raise RenderError("a kustomization that gathers plugin configs may not also edit them")
            for reference in _strings(kustomization, *_BASES):
                self._entry(directory, reference, plugins_of, depth)
            for reference in _strings(kustomization, *_PLUGINS):
                self._entry(directory, reference, directory, depth)
            self._config(directory, kustomization)
            self._charts(directory, kustomization)

    def secret_values(self) -> Iterator[str]:
        """What an error of Kustomize must not quote."""
        documents = list(self._configs)
        for path in self.files:
            with contextlib.suppress(RenderError):
                data = self._tree.read(path)
                if path.suffix not in (".yaml", ".yml", ".json"):
                    yield from _assigned(data.decode(errors="replace").splitlines())
                else:
                    documents += load_values(data, "", self._tree.settings)
        for document in documents:
            yield from _secrets_in(document)

    def locate(self, reference: str) -> str:
        """The source's name for a file that Kustomize names relative to some kustomization."""
        names = (self._tree.name(path) for path in self.files)
        return next((name for name in names if f"/{name}".endswith(f"/{reference}")), reference)

    def _entry(self, directory: Path, reference: str, plugins_of: Path | None, depth: int) -> None:
        if plugins_of and _INLINE.search(reference):
            self._plugins(plugins_of, reference)
        if plugins_of and _REMOTE.match(reference):
            raise RenderError("a remote plugin config cannot be vetted: vendor it")
        path = self._follow(directory, reference)
        if path and os.path.isdir(path):
            self.vet(path, plugins_of=plugins_of, depth=depth + 1)
        elif path and plugins_of and os.path.exists(path):
            with in_file(self._tree.name(path)):
                self._plugins(plugins_of, decode(self._tree.read(path)))

    def _plugins(self, directory: Path, text: str) -> None:
        if _AMBIGUOUS.search(text):
            raise RenderError("a plugin config with YAML merges or `...` cannot be vetted")
        for config in load_values(text, "", self._tree.settings):
            self._plugin(directory, config)

    def _plugin(self, directory: Path, config: Any) -> None:
        if "HelmChartInflationGenerator" in _strings(config, "kind"):
            raise RenderError("HelmChartInflationGenerator is not supported: use `helmCharts`")
        self._config(directory, config)
        for item in _values(config, "items"):
            self._plugin(directory, item)

    def _config(self, directory: Path, config: Any) -> None:
        self._configs.append(config)
        for reference in _strings(config, *_FILES):
            self._follow(directory, reference)
        for source in _strings(config, "files"):
            self._follow(directory, source.partition("=")[2] or source)
        for nested in _values(config, *_NESTED):
            if isinstance(nested, str):
                self._follow(directory, nested)
            else:
                self._config(directory, nested)

    def _charts(self, directory: Path, kustomization: Any) -> None:
        if not self._enable_helm:
            return
        if any(_values(kustomization, "helmchartinflationgenerator")):
            raise RenderError("`helmChartInflationGenerator` is not supported: use `helmCharts`")
        options = list(_values(kustomization, "helmglobals"))
        if any(home for each in options for home in _strings(each, "confighome")):
            raise RenderError("`helmGlobals.configHome` is not allowed: it could load Helm plugins")
        homes = [home for each in options for home in _strings(each, "charthome") if home] or ["charts"]
        for chart in _values(kustomization, "helmcharts"):
            self.inflates_charts = True
            for reference in _strings(chart, "valuesfile", "additionalvaluesfiles"):
                self._follow(directory, reference)
            for home in homes:
                self._chart(directory / home, chart)

    def _chart(self, home: Path, chart: Any) -> None:
        for field in _strings(chart, "name", "version", "releasename", "namespace"):
            if field.startswith(("-", "/")) or ".." in field:
                raise RenderError("a name in `helmCharts` could pass for a flag or a path")
        for repository in filter(None, _strings(chart, "repo")):
            require_allowed(repository, self._tree.settings)
        self._tree.confine(home)
        for name in _strings(chart, "name"):
            versioned = [home / f"{name}-{version}" / name for version in _strings(chart, "version")]
            for path in filter(Path.is_dir, [home / name, *versioned]):
                if refers_outside(load_chart(self._tree, path)):
                    raise RenderError(f"the values schema of the chart {name} refers to another location")

    def _follow(self, directory: Path, reference: str) -> Path | None:
        """Where a reference leads, or None for an allowed host. Kustomize reports what is missing."""
        if _REMOTE.match(reference):
            require_allowed(reference, self._tree.settings)
            return None
        try:
            # Kustomize drops `..` before it follows links, and the system does so after: both must stay in.
            self._tree.confine(directory / reference)
            path = self._tree.confine(Path(os.path.normpath(directory / reference)))
        except RenderError:
            shown = reference if reference.isprintable() else "a reference"
            raise RenderError(f"{shown} leads outside the source") from None
        self.files.append(path)
        return path


def _values(mapping: Any, *keys: str) -> Iterator[Any]:
    """The values under these keys, with lists opened. Kustomize ignores the case of a key."""
    if isinstance(mapping, dict):
        for key, value in mapping.items():
            if key.casefold() in keys:
                yield from value if isinstance(value, list) else [value]


def _strings(mapping: Any, *keys: str) -> Iterator[str]:
    return (value for value in _values(mapping, *keys) if isinstance(value, str))


def _assigned(lines: list[str]) -> Iterator[str]:
    return (line.partition("=")[2].strip("\"'") or line for line in lines)


def _secrets_in(document: Any) -> Iterator[str]:
    yield from _assigned(list(_strings(document, "literals")))
    for data in _values(document, "data", "stringdata", "valuesinline"):
        yield from scalars_in(data)
    for nested in _values(document, "items", "helmcharts"):
        yield from _secrets_in(nested)
    # An inline patch is quoted whole, and may patch a Secret.
    yield from (text for text in _strings(document, "patch", "patchesstrategicmerge") if "\n" in text)
