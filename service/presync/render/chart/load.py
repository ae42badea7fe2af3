"""Reads a chart, as https://github.com/helm/helm/tree/v4.2.0/pkg/chart/v2/loader does."""

import codecs
import os
from collections import defaultdict
from itertools import islice
from pathlib import Path

from presync.errors import LimitError, RenderError
from presync.manifests.documents import in_file, load_mapping
from presync.model.objects import dig_maps
from presync.render.archive import read_archive
from presync.render.chart.ignore import HelmIgnore
from presync.render.chart.model import Chart
from presync.render.files import Quota, SourceTree, printable

_MAX_NESTING = 16
_MAX_SCOPES = 1000


def load_chart(tree: SourceTree, path: Path) -> Chart:
    if path.is_dir():
        return _bounded(_chart(_directory_files(tree, path), tree.quota, "", 0))
    return load_packaged(tree.read(path), tree.quota, tree.name(path))


def load_packaged(archive: bytes, quota: Quota, name: str) -> Chart:
    return _bounded(_chart(_archive_files(archive, quota, name), quota, "", 0))


def load_files(files: dict[str, bytes], quota: Quota) -> Chart:
    return _bounded(_chart(files, quota, "", 0))


def _directory_files(tree: SourceTree, directory: Path) -> dict[str, bytes]:
    ignore_file = directory / ".helmignore"
    rules = HelmIgnore(tree.read(ignore_file) if ignore_file.exists() else b"")
    start = len(os.path.join(directory, "")) if directory.parts else 0

    def skip(path: Path) -> bool:
        return path.name == ".git" or rules.ignores(str(path)[start:], is_directory=path.is_dir())

    return {str(path)[start:]: tree.read(path) for path in tree.walk(directory, skip)}


def _archive_files(archive: bytes, quota: Quota, name: str) -> dict[str, bytes]:
    """The files, less the directory that wraps them."""
    with in_file(name):
        files = read_archive(archive, quota)
        return {path.partition("/")[2]: data for path, data in files.items() if "/" in path}


def _chart(files: dict[str, bytes], quota: Quota, prefix: str, depth: int) -> Chart:
    if depth > _MAX_NESTING:
        raise LimitError(f"charts nest more than {_MAX_NESTING} deep", file=prefix)
    if "Chart.yaml" not in files:
        raise RenderError("is missing", file=f"{prefix}Chart.yaml")
    own: dict[str, bytes] = {}
    nested: dict[str, dict[str, bytes]] = defaultdict(dict)
    for name, data in files.items():
        _require_plain(name, prefix)
        entry, _, rest = name.removeprefix("charts/").partition("/")
        if not name.startswith("charts/") or name.endswith(".prov"):
            own[name] = data.removeprefix(codecs.BOM_UTF8)
        elif entry.startswith(("_", ".")):
            continue
        elif entry.endswith(".tgz") and not rest:
            nested[entry] = _archive_files(data, quota, prefix + name)
        else:
            nested[entry][rest or entry] = data
    subcharts = [_chart(each, quota, f"{prefix}charts/{entry}/", depth + 1) for entry, each in nested.items()]
    metadata = load_mapping(own["Chart.yaml"], f"{prefix}Chart.yaml", quota.settings)
    legacy = load_mapping(own.get("requirements.yaml", b""), f"{prefix}requirements.yaml", quota.settings)
    requirements = dig_maps(metadata | legacy, "dependencies")
    return Chart(str(metadata.get("name", "")), metadata, tuple(requirements), own, tuple(subcharts))


def _require_plain(name: str, prefix: str) -> None:
    """Helm tidies the names in an archive, and could make a vetted file's name from an odd one."""
    if "\\" in name or not {"", ".", ".."}.isdisjoint(name.split("/")):
        raise RenderError("has a name that Helm would read as another", file=printable(prefix + name))


def _bounded(chart: Chart) -> Chart:
    """Aliases multiply at each level of nesting."""
    if any(islice(chart.scopes(), _MAX_SCOPES, None)):
        raise LimitError(f"the chart has more than {_MAX_SCOPES} subcharts, counting aliases")
    return chart
