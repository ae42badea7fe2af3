"""Brings in the dependencies that a chart names and does not hold, as `helm dependency build` would."""

import re
from dataclasses import replace
from pathlib import Path

from presync.config.render import RenderSettings
from presync.errors import RenderError
from presync.manifests.documents import in_file, load_mapping
from presync.model.masking.messages import redact
from presync.model.objects import Obj, dig_maps
from presync.render.chart.load import load_chart, load_packaged
from presync.render.chart.model import Chart
from presync.render.files import SourceTree
from presync.render.hosts import require_allowed
from presync.render.sandbox import Sandbox

_LOCAL = "file://"
_CHART_NAME = re.compile(r"[\w][\w.-]*")


def with_dependencies(
    chart: Chart, directory: Path, tree: SourceTree, box: Sandbox, *, roaming: bool
) -> Chart:
    """With `roaming`, a `file://` dependency may be any chart on the disk, and not only one in `tree`."""
    missing = missing_dependencies(chart)
    with in_file("requirements.yaml" if "requirements.yaml" in chart.files else "Chart.yaml"):
        for name, requirement in missing.items():
            _require_reachable(name, _repository(requirement), tree)
        found = [
            _local(directory / repository.removeprefix(_LOCAL), tree, roaming)
            if (repository := _repository(requirement)).startswith(_LOCAL)
            else _pulled(name, repository, locked_version(chart, requirement, tree.settings), tree, box)
            for name, requirement in missing.items()
        ]
    return replace(chart, subcharts=(*chart.subcharts, *found))


def missing_dependencies(chart: Chart) -> dict[str, Obj]:
    """The requirements that are not in `charts/`, by name."""
    present = {subchart.name for subchart in chart.subcharts}
    return {
        str(each.get("name")): each for each in chart.requirements if str(each.get("name")) not in present
    }


def _repository(requirement: Obj) -> str:
    return str(requirement.get("repository") or "")


def _require_reachable(name: str, repository: str, tree: SourceTree) -> None:
    if repository.startswith(_LOCAL):
        return
    if "://" not in repository or not _CHART_NAME.fullmatch(name):
        raise RenderError(f"the dependency {name} is not in charts/: run `helm dependency build`")
    try:
        require_allowed(repository, tree.settings)
    except RenderError as error:
        raise RenderError(f"the dependency {name} is not in charts/, and {error.message}") from None


def _local(path: Path, tree: SourceTree, roaming: bool) -> Chart:
    if roaming and (path / "Chart.yaml").is_file():
        tree = SourceTree(path, path, tree.settings)
    if not (tree.confine(path) / "Chart.yaml").is_file():
        raise RenderError(f"the dependency at {tree.name(path)} is not a chart")
    return load_chart(tree, path)


def locked_version(chart: Chart, requirement: Obj, settings: RenderSettings) -> str:
    name = "Chart.lock" if "Chart.lock" in chart.files else "requirements.lock"
    locked = dig_maps(load_mapping(chart.files.get(name, b""), name, settings), "dependencies")
    entry = next((each for each in locked if each.get("name") == requirement.get("name")), requirement)
    return str(entry.get("version") or "")


def _pulled(name: str, repository: str, version: str, tree: SourceTree, box: Sandbox) -> Chart:
    destination = box.directory / f"dependency-{name}"
    destination.mkdir()
    is_oci = repository.startswith("oci://")
    chart = [f"{repository.rstrip('/')}/{name}"] if is_oci else [f"--repo={repository}", name]
    outcome = box.run(
        tree.settings.helm, ["pull", f"--version={version}", f"--destination={destination}", *chart]
    )
    archives = list(destination.iterdir())
    if outcome.status != 0 or len(archives) != 1:
        credentials = re.findall(r"//([^/@]+)@", repository)
        reason = redact(outcome.errors.rpartition("Error: ")[2], credentials)
        raise RenderError(f"the dependency {name} could not be pulled: {reason}")
    tree.quota.foresee(archives[0].stat().st_size)
    return load_packaged(archives[0].read_bytes(), tree.quota, f"charts/{name}")
