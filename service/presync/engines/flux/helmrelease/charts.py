"""The chart that helm-controller will be given for a HelmRelease."""

from pathlib import Path
from typing import NamedTuple

from presync.engines.flux.api import (
    EXTERNAL_ARTIFACT,
    HELM_CHART,
    HELM_REPOSITORY,
    OCI_REPOSITORY,
    SOURCE_GROUP,
    Artifact,
    is_observed,
    source_of,
    text,
)
from presync.engines.flux.failures import FluxRenderError
from presync.engines.flux.inputs import Arrival, Files, Inputs
from presync.engines.flux.kustomization.generator import inside
from presync.engines.flux.trees import path_of
from presync.engines.flux.unknown import NotYetError
from presync.engines.flux.versions import is_exact
from presync.manifests.documents import load_mapping
from presync.model.findings import Unchecked
from presync.model.objects import Key, Obj, dig, dig_map, dig_maps, name_of, namespace_of, ref_of
from presync.render.archive import unpack
from presync.render.files import SourceTree, os_errors
from presync.render.revisions.inputs import documents_in
from presync.render.revisions.tree import joined

_DEFAULTS = {"version": "*", "reconcileStrategy": "ChartVersion"}
_CONTENT = ("chart", "version", "reconcileStrategy", "valuesFiles", "ignoreMissingValuesFiles")


class ChartArtifact(NamedTuple):
    directory: Path
    root: Path
    #: Chart.yaml, with the version as Flux rewrites it.
    metadata: Obj
    arrivals: tuple[Arrival, ...] = ()

    def built(self, *parts: str) -> "ChartArtifact":
        """With these parts, if any, as the version's build metadata."""
        if not (build := ".".join(filter(None, parts))):
            return self
        version = str(self.metadata.get("version")).removeprefix("v").partition("+")[0]
        return self._replace(metadata=self.metadata | {"version": f"{version}+{build}"})


class ChartFinder:
    """Says which chart a release asks for without fetching it, and fetches it only when asked."""

    #: Whether the name of a chart's `root` tells what is in it, so that its renders can be kept.
    names_by_content = True

    def __init__(self, release: Obj, inputs: Inputs) -> None:
        self._release = release
        self._inputs = inputs
        self._context = inputs.shop
        self._named = source_of(release)
        #: The HelmChart between the release and its source, if there is one.
        self._key: Key | None = None
        self._spec: Obj = {}
        self._source = self._named
        if not dig(release, "spec", "chartRef"):
            self._key = Key(*HELM_CHART, self._named.namespace, f"{namespace_of(release)}-{name_of(release)}")
            self._spec = dig_map(release, "spec", "chart", "spec")
        elif self._named.group_kind == HELM_CHART and self._named != inputs.source:
            self._key, self._spec = self._named, dig_map(inputs.get(self._named), "spec")
            if not self._spec:
                raise NotYetError(
                    f"its chart is {self._named}, which {inputs.absence(self._named)}", warns=True
                )
            reference = dig_map(self._spec, "sourceRef")
            self._source = Key(
                SOURCE_GROUP, text(reference, "kind"), self._named.namespace, text(reference, "name")
            )

    def identity(self) -> object:
        """Equal for two revisions exactly when helm-controller sees the same chart in both."""
        if self.is_third_party:
            sources = [each for each in self._inputs.upstream(self._source) if each.group == SOURCE_GROUP]
            return _content(self._spec), self._source, list(map(self._inputs.selection, sources))
        if self._key is None and self._source == self._inputs.source:
            return Artifact.of(self._inputs.holder)
        artifact, tree, _ = self._inputs.content(self._source, self._release)
        path = path_of(self._spec, "chart")
        metadata = dig_map(documents_in(tree.text(joined(path, "Chart.yaml")), tree.settings), 0)
        if not (self._key and metadata):
            return _content(self._spec), tree.digest(tree.files(path))
        # New files under an old version are never packaged, so the version stands for them.
        build = _short(artifact) if self._spec.get("reconcileStrategy") == "Revision" else ""
        return _content(self._spec), metadata.get("name"), metadata.get("version"), build

    @property
    def is_third_party(self) -> bool:
        """Whether the chart comes from another source than the one that is being judged."""
        return self._inputs.source not in self._inputs.upstream(self._source)

    def ungated(self) -> list[Unchecked]:
        if self._source.group_kind != HELM_REPOSITORY:
            return self._inputs.ungated(self._source, self._release)
        version = text(self._spec, "version") or "*"
        reason = f"its chart version {version!r} is a range: a new release in it is not gated"
        return [] if is_exact(version) else [Unchecked(ref_of(self._release), reason, standing=True)]

    def fetch(self) -> ChartArtifact:
        if self._key is None:
            return self._referenced()
        if self._source.group_kind == HELM_REPOSITORY:
            repository = self._inputs.established(self._source)
            return self._current() or self._through_scratch(repository).built(self._generation())
        files = self._inputs.files(self._source, self._release, path_of(self._spec, "chart"))
        chart = self._in_repository(files)
        current = self._current()
        if current and current.metadata.get("version") == chart.metadata.get("version"):
            return current._replace(arrivals=files.arrivals)
        if self._needs_packaging(chart):
            chart = self._packaged(files)._replace(metadata=chart.metadata)
        return chart._replace(arrivals=files.arrivals + self._rebuilt(chart))

    def _referenced(self) -> ChartArtifact:
        files = self._inputs.files(self._source, self._release)
        chart = self._unpacked(files.root)._replace(arrivals=files.arrivals)
        tracked = (
            self._source.group_kind in (OCI_REPOSITORY, EXTERNAL_ARTIFACT) and ":" in files.artifact.revision
        )
        return (
            chart.built(_short(files.artifact))
            if tracked and self._context.controllers.digest_tracking
            else chart
        )

    def _live(self) -> Obj | None:
        return self._inputs.live(self._key) if self._key else None

    def _is_current(self, live: Obj) -> bool:
        return source_of(live) == self._source and _content(dig_map(live, "spec")) == _content(self._spec)

    def _current(self) -> ChartArtifact | None:
        """The live HelmChart's artifact, if this revision leaves that HelmChart as it is."""
        live = self._live()
        artifact = Artifact.of(live)
        if not (live and artifact and self._is_current(live) and is_observed(live)):
            return None
        if self._source != self._inputs.source and self._inputs.is_readdressed(self._source):
            return None
        return self._unpacked(self._context.artifacts.unpacked(artifact))

    def _generation(self) -> str:
        """With values files, source-controller puts the HelmChart's generation in the version."""
        if not self._spec.get("valuesFiles"):
            return ""
        live = self._live()
        return str((dig(live, "metadata", "generation") or 0) + (0 if live and self._is_current(live) else 1))

    def _in_repository(self, files: Files) -> ChartArtifact:
        path = inside(files.root, text(self._spec, "chart"))
        if not (path.is_file() or (path / "Chart.yaml").exists()):
            raise FluxRenderError(f"{self._source} has no chart at {path_of(self._spec, 'chart')}")
        with os_errors(text(self._spec, "chart")):
            if path.is_file():
                destination = path.with_name(f"{path.name}.unpacked")
                if not destination.exists():
                    unpack(path.read_bytes(), destination, self._context.config.render)
                chart = self._unpacked(destination)
            else:
                chart = self._chart(path, files.root)
        by_revision = self._spec.get("reconcileStrategy") == "Revision"
        return chart.built(_short(files.artifact) if by_revision else "", self._generation())

    def _needs_packaging(self, chart: ChartArtifact) -> bool:
        remote = any(
            (repository := text(dependency, "repository")) and not repository.startswith("file://")
            for dependency in dig_maps(chart.metadata, "dependencies")
        )
        return bool(self._spec.get("valuesFiles")) or (remote and self._context.state.client is not None)

    def _packaged(self, files: Files) -> ChartArtifact:
        if self._inputs.reselected(self._source) or self._inputs.is_composed(self._source):
            raise NotYetError(f"its chart can be packaged only once {self._source} has moved", warns=True)
        own = self._source == self._inputs.source
        holder = self._inputs.holder if own else self._inputs.established(self._source)
        return self._through_scratch(holder, files.artifact.revision)

    def _through_scratch(self, source: Obj, built_from: str = "") -> ChartArtifact:
        self._inputs.require_access(self._release)
        spec = {name: self._spec[name] for name in (*_CONTENT, "verify") if self._spec.get(name)}
        spec["sourceRef"] = {"kind": source["kind"], "name": name_of(source)}
        artifact, archive = self._context.scratch.fetch(HELM_CHART, spec, source, built_from)
        chart = self._unpacked(self._context.artifacts.unpacked(artifact, archive))
        return chart._replace(arrivals=self._rebuilt(chart.built(self._generation())))

    def _rebuilt(self, chart: ChartArtifact) -> tuple[Arrival, ...]:
        """A suspended release does not update its own HelmChart, so that can only follow its source."""
        live = self._live()
        if not (self._key and live and (self._key == self._named or self._is_current(live))):
            return ()
        return (Arrival(self._key, ".status.artifact.revision", str(chart.metadata.get("version"))),)

    def _unpacked(self, root: Path) -> ChartArtifact:
        found = sorted(root.glob("*/Chart.yaml"))
        if not found:
            raise FluxRenderError(f"the artifact of {self._source} is not a packaged chart")
        return self._chart(found[0].parent, root)

    def _chart(self, directory: Path, root: Path) -> ChartArtifact:
        settings = self._context.config.render
        tree, file = SourceTree(root, root, settings), directory / "Chart.yaml"
        return ChartArtifact(directory, root, load_mapping(tree.read(file), tree.name(file), settings))


def _content(spec: Obj) -> Obj:
    return _DEFAULTS | {name: spec[name] for name in _CONTENT if spec.get(name)}


def _short(artifact: Artifact) -> str:
    return artifact.revision.rpartition(":")[2][:12]
