"""A Kustomization or HelmRelease of the repository: its render, and how Flux applies and deletes it."""

import json
import re
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from presync.engines.apps import App
from presync.engines.flux.api import BUCKET, ENGINE, EXTERNAL_ARTIFACT, KUSTOMIZE_GROUP, source_of, text
from presync.engines.flux.consumers import Consumer
from presync.engines.flux.deletion import DeletionApplier
from presync.engines.flux.helmrelease.applier import ReleaseApplier
from presync.engines.flux.helmrelease.release import Release
from presync.engines.flux.kustomization import build
from presync.engines.flux.kustomization.applier import KustomizationApplier
from presync.engines.flux.kustomization.build import KustomizationBuild
from presync.engines.flux.kustomization.variables import variables_of
from presync.engines.flux.repository.artifacts import build_inputs, git_revision, path_of
from presync.engines.flux.repository.charts import RepositoryChart
from presync.engines.flux.repository.inputs import RepositoryInputs
from presync.errors import PresyncError, contained
from presync.lazy import cached_property
from presync.manifests.source import Render, Target
from presync.model.consumers import takes_objects_along
from presync.model.objects import Key, Obj, dig, dig_map, dig_maps
from presync.plan.applier import Applier, Pause
from presync.render.revisions.revision import Revision
from presync.state.base import State

#: The fields of a spec that say when Flux acts, and nothing about what it applies.
_TIMING = ("interval", "retryInterval", "timeout", "wait", "healthChecks", "healthCheckExprs")
_RENDERS_KUSTOMIZATIONS = re.compile(rf"""apiVersion["']?: *["']?{re.escape(KUSTOMIZE_GROUP)}/""")
_MANNER = ("force", "prune", "kubeConfig", "releaseName", "targetNamespace", "storageNamespace")


@dataclass(eq=False)
class ConsumerApp(App):
    """What the two kinds of consumer share."""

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
        return [f"its source, {source}, may be made from this repository"] * is_made

    def doubts(self, keys: Iterable[Key]) -> Iterable[str]:
        own, source = self.id.key, self.source
        needed = [
            own._replace(name=text(each, "name"), namespace=text(each, "namespace") or own.namespace)
            for each in dig_maps(self.spec, "dependsOn")
        ]
        needed += [source] * (source != self.inputs.source)
        return [
            f"it waits for {key}, which presync does not see" for key in needed if not self.inputs.get(key)
        ]

    def applier(self, live: Obj | None, home: State) -> Applier:
        applier = self._applier(live)
        # The account's roles may be anywhere.
        applier.impersonates &= home.complete
        return applier

    @abstractmethod
    def _applier(self, live: Obj | None) -> Applier: ...

    def deletion(self, live: Obj) -> Applier | None:
        return DeletionApplier(live) if takes_objects_along(live) else None

    def status(self, keys: Iterable[Key]) -> Obj:
        entries = [
            {"id": f"{key.namespace}_{key.name.replace(':', '__')}_{key.group}_{key.kind}"} for key in keys
        ]
        return {"inventory": {"entries": entries}, "conditions": [{"type": "Ready", "status": "True"}]}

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
        return self._own_files if self.inputs.is_own(self.source) else frozenset()

    @cached_property
    def _own_files(self) -> frozenset[str]:
        return frozenset(build_inputs(self.inputs.revision.tree, self.object))

    @cached_property
    def own_text(self) -> str:
        """Its patches, and the files at its path here even if its source is another. It looks nothing up."""
        texts = map(self.inputs.revision.tree.text, self._own_files)
        return "\n".join((str(self.spec.get("patches") or ""), *texts))

    @property
    def may_render_apps(self) -> bool:
        return self.parent is None or bool(_RENDERS_KUSTOMIZATIONS.search(self.own_text))

    @property
    def branches(self) -> frozenset[str]:
        source = self.inputs.get(key := self.source)
        return frozenset([git_revision(source)] if source and self.inputs.is_own(key) else [])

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
        selection = self.inputs.selection(source) if source != self.inputs.source else {}
        return self._content, given, selection, files, self.inputs.revision.tree.stamp(files)

    def build(self) -> None:
        try:
            with contained(f"the render of {self.id.key}"):
                self.result = build.build(self.object, self.inputs)
        except PresyncError as error:
            self.result = error

    def render(self, target: Target) -> Render:
        return self._build().render(target)

    def _build(self) -> KustomizationBuild:
        if self.result is None:
            self.build()
        if isinstance(self.result, PresyncError):
            raise self.result
        assert self.result
        return self.result

    def _applier(self, live: Obj | None) -> Applier:
        consumer = Consumer(self.object, live, None, self._build())
        return KustomizationApplier(consumer, self._build(), self.inputs.shop.controllers, Pause())


@dataclass(eq=False)
class ReleaseApp(ConsumerApp):
    """Its chart is fetched only for a render."""

    #: The base revision, if it has this release with the same `spec.chart`.
    earlier: Revision | None = field(default=None, init=False)

    @cached_property
    def _resolved(self) -> tuple[Release, RepositoryChart] | PresyncError:
        try:
            with contained(f"the render of {self.id.key}"):
                chart = RepositoryChart(self.object, self.inputs, self.earlier)
                return Release(self.object, self.inputs, chart), chart
        except PresyncError as error:
            return error

    def forget(self) -> None:
        """Its sources and values are looked up again."""
        self.__dict__.pop("_resolved", None)

    @property
    def release(self) -> Release:
        if isinstance(self._resolved, PresyncError):
            raise self._resolved
        return self._resolved[0]

    @property
    def files(self) -> frozenset[str]:
        return frozenset() if isinstance(self._resolved, PresyncError) else self._resolved[1].files

    @property
    def directory(self) -> str:
        return path_of(self.spec, "chart", "spec", "chart") if self.files else ""

    @property
    def is_chart(self) -> bool:
        return True

    @property
    def identity(self) -> Sequence[Any]:
        if isinstance(self._resolved, PresyncError):
            return self._content, str(self._resolved), self.inputs.selection(self.source)
        return (*self.release.identity, self.spec.get("dependsOn"))

    def render(self, target: Target) -> Render:
        return self.release.render(target)

    def status(self, keys: Iterable[Key]) -> Obj:
        release = self.release
        latest = {
            "name": release.name,
            "namespace": release.namespace,
            "chartName": dig(release.chart.metadata, "name"),
        }
        return super().status(keys) | {"history": [latest], "storageNamespace": release.storage_namespace}

    def _applier(self, live: Obj | None) -> Applier:
        consumer = Consumer(self.object, live, None, self.release)
        return ReleaseApplier(consumer, self.release, self.inputs.shop.controllers, Pause())
