"""A consumer of the repository: its render, and how Flux applies and deletes it."""

import json
import re
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from presync.engines.apps import App
from presync.engines.flux import resource_set
from presync.engines.flux.api import (
    BUCKET,
    DEPLOYERS,
    ENGINE,
    EXTERNAL_ARTIFACT,
    HELM_REPOSITORY,
    OCI_REPOSITORY,
    source_of,
    text,
)
from presync.engines.flux.appliers import applier_of, status_after
from presync.engines.flux.consumers import Consumer, reads
from presync.engines.flux.decryption import unproven_keys
from presync.engines.flux.deletion import DeletionApplier
from presync.engines.flux.helmrelease.release import Release
from presync.engines.flux.kustomization import build
from presync.engines.flux.kustomization.build import KustomizationBuild
from presync.engines.flux.kustomization.variables import variables_of
from presync.engines.flux.renders import MANNER
from presync.engines.flux.repository.artifacts import filters_of, git_revision, ignore_patterns
from presync.engines.flux.repository.charts import RepositoryChart
from presync.engines.flux.repository.inputs import RepositoryInputs
from presync.engines.flux.trees import build_inputs, path_of
from presync.engines.flux.unknown import NotYetError
from presync.errors import PresyncError, contained
from presync.lazy import cached_property
from presync.manifests.source import Render, Target
from presync.model.consumers import takes_objects_along
from presync.model.findings import Unchecked
from presync.model.flux_sources import dependencies
from presync.model.objects import Key, Obj, dig, dig_map, ref_of
from presync.plan.applier import Applier
from presync.remedy.wording import listing
from presync.render.revisions.revision import Revision
from presync.state.base import State

#: The fields of a spec that say when Flux acts, and nothing about what it applies.
_TIMING = ("interval", "retryInterval", "timeout", "wait", "healthChecks", "healthCheckExprs")
#: Kustomizations, ArtifactGenerators and ResourceSets, which lead on to files that nothing else names.
_RENDERS_KUSTOMIZATIONS = re.compile(
    r"""apiVersion["']?: *["']?(kustomize\.toolkit|source\.extensions)\.fluxcd\.io/"""
    r"""|kind["']?: *["']?ResourceSet\b"""
)
RENDERS_CONSUMERS = re.compile(r"(kustomize|helm)\.toolkit\.fluxcd\.io/v")
_MANNER = (*MANNER, "releaseName", "targetNamespace", "storageNamespace")


@dataclass(eq=False)
class ConsumerApp(App):
    """What the kinds of consumer share."""

    inputs: RepositoryInputs

    @property
    def engine(self) -> str:
        return ENGINE

    @property
    def spec(self) -> Obj:
        return dig_map(self.object, "spec")

    @cached_property
    def source(self) -> Key:
        return source_of(self.object)

    @property
    def name(self) -> str:
        return f"{self.id.key.kind.lower()}/{self.id.key.namespace}/{self.id.key.name}"

    @property
    def policy_name(self) -> str:
        return self.id.key.name

    @property
    def cluster(self) -> str:
        reference = dig_map(self.spec, "kubeConfig", "secretRef") or dig_map(
            self.spec, "kubeConfig", "configMapRef"
        )
        return f"{self.id.key.namespace}/{text(reference, 'name')}" if reference else self.installation

    @property
    def is_local(self) -> bool:
        return not self.spec.get("kubeConfig")

    @property
    def namespace(self) -> str:
        return text(self.spec, "targetNamespace") or self.id.key.namespace

    @property
    def manner(self) -> Sequence[Any]:
        return [self.spec.get(name) or None for name in _MANNER]

    @cached_property
    def text(self) -> str:
        return "\n".join((json.dumps(self.object), *map(self.inputs.revision.tree.text, self.files)))

    @property
    def secrets(self) -> Iterable[str]:
        return self.inputs.shop.secrets

    @property
    def gaps(self) -> list[str]:
        source = self.source
        is_made = source.group_kind in (BUCKET, EXTERNAL_ARTIFACT)
        is_made = is_made and not (self.inputs.is_composed(source) or self.inputs.is_own(source))
        return [f"its source, {source}, may be made from this repository"] * is_made

    def doubts(self, keys: Iterable[Key]) -> Iterable[str]:
        """For any but an entry point, `broken-dependency` judges this in its parent's check."""
        needed = (each.key for each in dependencies(self.object) if each.key.group and self.parent is None)
        return [
            f"it waits for {key}, which presync does not see"
            for key in needed
            if key != self.inputs.source and not self.inputs.get(key)
        ]

    def applier(self, live: Obj | None, home: State) -> Applier:
        applier = applier_of(self._consumer(live), self.inputs.shop.controllers)
        # The account's roles may be anywhere.
        applier.impersonates &= home.complete
        return applier

    @abstractmethod
    def _consumer(self, live: Obj | None) -> Consumer: ...

    def with_files_of(self, later: "ConsumerApp") -> "ConsumerApp":
        """This spec and these values, with the files of another revision."""
        return replace(self, inputs=replace(self.inputs, revision=later.inputs.revision))

    def deletion(self, live: Obj) -> Applier | None:
        return DeletionApplier(live) if takes_objects_along(live) else None

    def status(self, keys: Iterable[Key]) -> Obj:
        return status_after(keys, None)

    @cached_property
    def _content(self) -> Obj:
        return {name: value for name, value in self.spec.items() if name not in _TIMING}


@dataclass(eq=False)
class KustomizationApp(ConsumerApp):
    """It is built only once something asks what it renders."""

    result: KustomizationBuild | PresyncError | None = field(default=None, init=False)
    #: Its identity when it was built.
    built_from: Sequence[Any] = field(default=(), init=False)

    @property
    def files(self) -> frozenset[str]:
        if self.inputs.is_composed(self.source):
            return self.inputs.origins(self.source, self.object, lambda tree: build_inputs(tree, self.object))
        return self._own_files if self.inputs.is_own(self.source) else frozenset()

    @cached_property
    def _own_files(self) -> frozenset[str]:
        return frozenset(build_inputs(self.inputs.revision.tree, self.object))

    @property
    def own_text(self) -> str:
        """Its patches, and its files here even if its source is another. Only a composed one is looked up."""
        source = self.source
        is_composed = source.group_kind == EXTERNAL_ARTIFACT or dig(
            self.inputs.rendered.get(source), "spec", "include"
        )
        return self._text_of(self.files) if is_composed else self._plain_text

    @cached_property
    def _plain_text(self) -> str:
        return self._text_of(self._own_files)

    def _text_of(self, names: Iterable[str]) -> str:
        texts = map(self.inputs.revision.tree.text, names)
        return "\n".join((str(self.spec.get("patches") or ""), *texts))

    @property
    def may_render_apps(self) -> bool:
        return self.parent is None or bool(_RENDERS_KUSTOMIZATIONS.search(self.own_text))

    @property
    def branches(self) -> frozenset[str]:
        source = self.inputs.get(key := self.source)
        return frozenset(
            [git_revision(self.inputs.followed(source))] if source and self.inputs.is_own(key) else []
        )

    @property
    def directory(self) -> str:
        return path_of(self.spec, "path")

    @property
    def identity(self) -> Sequence[Any]:
        try:
            variables = variables_of(self.object, self.inputs)
            given: Any = (variables.values, variables.unread, variables.absent)
        except PresyncError as error:
            given = str(error)
        source, files = self.source, self.files
        upstream = self.inputs.upstream(source)
        selection = [] if upstream == [self.inputs.source] else list(map(self.inputs.selection, upstream))
        tree = self.inputs.revision.tree
        # An entry point renders its own source, and would drop that again under a filter that hides it.
        filters = files and (ignore_patterns(tree), self.parent and filters_of(self.inputs.get(source)))
        return self._content, given, selection, files, tree.stamp(files), filters

    def doubts(self, keys: Iterable[Key]) -> Iterable[str]:
        is_own_root = self.parent is None and self.source == self.inputs.source and self.files
        is_hidden = is_own_root and not self.inputs.has_directory(self.source, self.directory)
        return [*super().doubts(keys), *[f"{self.source} leaves out its path"] * bool(is_hidden)]

    def build(self) -> None:
        try:
            with contained(f"the render of {self.id.key}"):
                self.result = self._built()
        except PresyncError as error:
            self.result = error

    def _built(self) -> KustomizationBuild:
        return build.build(self.object, self.inputs)

    def render(self, target: Target) -> Render:
        built = self._build()
        unproven = unproven_keys(built.sops_keys, self.inputs.base) if self.files else ()
        return Render(built.manifests, (*built.unchecked, *unproven))

    def _build(self) -> KustomizationBuild:
        if self.result is None:
            self.build()
        if isinstance(self.result, PresyncError):
            raise self.result
        assert self.result
        return self.result

    def _consumer(self, live: Obj | None) -> Consumer:
        return Consumer(self.object, live, None, self._build())


@dataclass(eq=False)
class ResourceSetApp(KustomizationApp):
    """Its own spec is all that it reads."""

    @property
    def files(self) -> frozenset[str]:
        return frozenset()

    @property
    def own_text(self) -> str:
        return json.dumps(self.spec)

    @property
    def may_render_apps(self) -> bool:
        return True

    @property
    def gaps(self) -> list[str]:
        return [str(self.result)] * isinstance(self.result, NotYetError)

    @property
    def identity(self) -> Sequence[Any]:
        return self.spec, [dig(self.inputs.rendered[key], "spec") for key in reads(self.object, self.inputs)]

    def _built(self) -> KustomizationBuild:
        return resource_set.build(self.object, self.inputs.shop)


@dataclass(eq=False)
class ReleaseApp(ConsumerApp):
    """Its chart is fetched only for a render."""

    #: The base revision, if it has this release with the same `spec.chart`.
    earlier: Revision | None = field(default=None, init=False)
    #: What it renders, if that may be other consumers, and its identity when it was rendered for them.
    result: Render | PresyncError | None = field(default=None, init=False)
    built_from: Sequence[Any] = field(default=(), init=False)

    @property
    def may_render_apps(self) -> bool:
        """By its values, the name of Flux's own chart for that, and its chart's files if they are here."""
        chart = text(self.spec, "chart", "spec", "chart") or self.source.name
        if chart.endswith("flux2-sync") or RENDERS_CONSUMERS.search(str(self.spec.get("values"))):
            return True
        is_packaged = self.source.group_kind in (HELM_REPOSITORY, OCI_REPOSITORY)
        return not is_packaged and any(
            RENDERS_CONSUMERS.search(self.inputs.revision.tree.text(name)) for name in self.files
        )

    def build(self) -> None:
        state, settings = self.inputs.shop.state, self.inputs.shop.config.render
        try:
            with contained(f"the render of {self.id.key}"):
                apis = state.catalog.api_versions()
                self.result = self.render(
                    Target(self.namespace, state.version, apis, settings, inspect=False)
                )
        except PresyncError as error:
            self.result = error

    def unfollowed(self, keys: Iterable[Key]) -> list[Unchecked]:
        consumers = [key for key in keys if key.group_kind in DEPLOYERS] if self.result is None else []
        reason = f"its chart changes {listing(consumers)}, and presync did not render what that applies"
        return [Unchecked(ref_of(self.object), reason, warns=True)] if consumers else []

    @cached_property
    def _resolved(self) -> tuple[Release | PresyncError, RepositoryChart | None]:
        """The chart is known even where the values are not, so that a change to it is still seen."""
        chart = None
        try:
            with contained(f"the render of {self.id.key}"):
                chart = RepositoryChart(self.object, self.inputs, self.earlier)
                return Release(self.object, self.inputs, chart), chart
        except PresyncError as error:
            return error, chart

    def forget(self) -> None:
        """Its sources and values are looked up again."""
        self.__dict__.pop("_resolved", None)

    @property
    def release(self) -> Release:
        if isinstance(release := self._resolved[0], PresyncError):
            raise release
        return release

    @property
    def files(self) -> frozenset[str]:
        return chart.files if (chart := self._resolved[1]) else frozenset()

    @property
    def directory(self) -> str:
        return path_of(self.spec, "chart", "spec", "chart") if self.files else ""

    @property
    def is_chart(self) -> bool:
        return True

    @property
    def identity(self) -> Sequence[Any]:
        release, chart = self._resolved
        if isinstance(release, Release):
            return release.identity
        read = [dig(self.inputs.rendered.get(key), "data") for key in reads(self.object, self.inputs)]
        return self._content, str(release), read, chart and chart.identity()

    def render(self, target: Target) -> Render:
        return self.release.render(target)

    def status(self, keys: Iterable[Key]) -> Obj:
        return status_after(keys, self.release)

    def _consumer(self, live: Obj | None) -> Consumer:
        return Consumer(self.object, live, None, self.release)
