"""The chart of a HelmRelease, taken from the repository or pulled by presync."""

import json
from dataclasses import replace
from functools import reduce
from pathlib import Path

from presync.engines.flux.api import HELM_REPOSITORY, OCI_REPOSITORY, text
from presync.engines.flux.failures import fetch_failure
from presync.engines.flux.helmrelease.charts import ChartArtifact, ChartFinder
from presync.engines.flux.helmrelease.values import merged
from presync.engines.flux.kustomization.generator import inside
from presync.engines.flux.repository.inputs import RepositoryInputs
from presync.engines.flux.trees import path_of
from presync.errors import RenderError
from presync.lazy import cached_property
from presync.manifests.documents import load_mapping
from presync.model.findings import Unchecked
from presync.model.objects import Obj, dig, dig_map, ref_of, strings
from presync.render.files import SourceTree
from presync.render.revisions.inputs import chart_inputs, documents_in
from presync.render.revisions.revision import Revision
from presync.render.revisions.tree import Tree, joined
from presync.render.revisions.workspace import fetch_dependencies, unpacked_chart


class RepositoryChart(ChartFinder):
    """`earlier` is the base revision, if the same release takes the same chart from this repository there."""

    names_by_content = False

    def __init__(self, release: Obj, inputs: RepositoryInputs, earlier: Revision | None = None) -> None:
        super().__init__(release, inputs)
        self._repository = inputs
        self._earlier = earlier
        self.path = path_of(self._spec, "chart")

    @property
    def is_third_party(self) -> bool:
        if self._is_composed:
            return not self.files
        return self._key is None or not self._repository.is_own(self._source)

    @property
    def _is_composed(self) -> bool:
        return self._repository.is_composed(self._source)

    @cached_property
    def files(self) -> frozenset[str]:
        if self._is_composed:
            return self._repository.origins(self._source, self._release, self._inputs_in)
        return frozenset(() if self.is_third_party else self._inputs_in(self._repository.revision.tree))

    def identity(self) -> object:
        revision = self._repository.revision
        stamp = revision.tree.stamp(self.files)
        return (
            self._spec,
            self._source,
            list(map(self._repository.selection, self._repository.upstream(self._source))),
            self.files,
            stamp,
        )

    def ungated(self) -> list[Unchecked]:
        if not self._is_never_packaged:
            return []
        reason = "its chart's files change but not its version, so Flux keeps the old ones. Raise the version"
        return [Unchecked(ref_of(self._release), reason, warns=True)]

    def fetch(self) -> ChartArtifact:
        if self._is_composed and self._key is None:
            return self._referenced()
        if self._source.group_kind not in (HELM_REPOSITORY, OCI_REPOSITORY):
            return self._from_git()
        source, revision = self._repository.established(self._source), self._repository.revision
        ref = dig_map(source, "spec", "ref")
        if self._source.group_kind == HELM_REPOSITORY:
            name, version = text(self._spec, "chart"), str(self._spec.get("version") or "*")
        else:
            name, version = "", text(ref, "digest") or text(ref, "semver") or str(ref.get("tag") or "latest")
        is_plain = bool(dig(source, "spec", "insecure"))
        try:
            pulled = revision.chart(
                text(source, "spec", "url"), name, version.replace("_", "+"), plain_http=is_plain
            )
        except RenderError as error:
            raise fetch_failure(error.message) from None
        root = revision.new_directory()
        directory = unpacked_chart(revision, pulled.archive, root)
        chart = self._with_values_files(self._chart(directory, root), directory)
        is_tracked = not name and self._context.controllers.digest_tracking
        return chart.built(pulled.digest.rpartition(":")[2][:12] if is_tracked else "")

    def _inputs_in(self, tree: Tree) -> set[str]:
        values = (tree.files(joined("", f"/{each}")) for each in strings(self._spec.get("valuesFiles")))
        return chart_inputs(tree, self.path).union(*values)

    @cached_property
    def _is_never_packaged(self) -> bool:
        """Under the strategy ChartVersion, source-controller takes new files only with a new version."""
        tree = self._repository.revision.tree
        is_by_revision = self._spec.get("reconcileStrategy") == "Revision"
        if not self._earlier or self.is_third_party or self._is_composed or is_by_revision:
            return False
        old, new = (
            dig(documents_in(each.text(joined(self.path, "Chart.yaml")), each.settings), 0, "version")
            for each in (self._earlier.tree, tree)
        )
        return old == new is not None and bool(tree.stamp(self.files | self._inputs_in(self._earlier.tree)))

    def _from_git(self) -> ChartArtifact:
        inputs = self._repository
        if self._earlier and self._is_never_packaged:
            inputs = replace(inputs, revision=self._earlier)
        if self._is_composed:
            files = inputs.files(self._source, self._release)
        else:
            tree = inputs.tree(self._source)
            files = inputs.chart_files(self._source, tree, self._inputs_in(tree))
        chart = self._in_repository(files)
        fetch_dependencies(inputs.revision, chart.directory, files.root)
        return self._with_values_files(chart, files.root)

    def _with_values_files(self, chart: ChartArtifact, top: Path) -> ChartArtifact:
        """As `OverwriteChartDefaultValues`: merged in order, they take the place of values.yaml."""
        paths = [inside(top, each) for each in strings(self._spec.get("valuesFiles"))]
        if self._spec.get("ignoreMissingValuesFiles"):
            paths = [path for path in paths if path.exists()]
        if paths:
            tree = SourceTree(chart.root, top, self._context.config.render)
            values = reduce(
                merged, (load_mapping(tree.read(each), tree.name(each), tree.settings) for each in paths)
            )
            (chart.directory / "values.yaml").unlink(missing_ok=True)
            (chart.directory / "values.yaml").write_bytes(json.dumps(values, ensure_ascii=False).encode())
        return chart
