"""One consumer's finished render, and whether a revision changes it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from presync.engines.flux.api import HELM_RELEASE, KUSTOMIZATION, source_of, text
from presync.engines.flux.appliers import applier_of
from presync.engines.flux.consumers import Consumer, reads
from presync.engines.flux.helmrelease.charts import ChartFinder
from presync.engines.flux.helmrelease.release import Release
from presync.engines.flux.inputs import Inputs, RenderContext
from presync.engines.flux.kustomization.build import KustomizationBuild
from presync.errors import PresyncError, contained
from presync.manifests.source import Manifest, Render, Target
from presync.model.kinds import CRD
from presync.model.objects import Key, Obj, dig, group_kind_of, key_of
from presync.plan.applier import Applier
from presync.plan.placement import placed
from presync.state.base import State
from presync.state.reader import Reader

#: What, beside its objects, decides how a Kustomization's sync goes.
MANNER = ("force", "prune", "kubeConfig", "serviceAccountName")
AS_BEFORE = "its inputs changed but not its render, so its faults hold nothing"


@dataclass(frozen=True, eq=False)
class ConsumerRender:
    """A consumer that could be rendered, for its destination."""

    consumer: Consumer
    cluster: str
    namespace: str
    result: Render
    #: Each manifest, in its namespace.
    manifests: dict[Key, Manifest]
    #: It has read what it needs, and serves no verdict.
    applier: Applier

    @property
    def objects(self) -> dict[Key, Obj]:
        return {key: manifest.object for key, manifest in self.manifests.items()}


def render_consumer(
    consumer: Consumer, cluster: str, state: State, context: RenderContext, crds: Iterable[Obj] = ()
) -> ConsumerRender:
    """A chart is also told of the APIs that `crds` define."""
    applier, source = applier_of(consumer, context.controllers), consumer.result
    assert not isinstance(source, PresyncError)
    namespace = text(consumer.object, "spec", "targetNamespace") or consumer.key.namespace
    apis = state.catalog.with_crds(crds).api_versions()
    result = source.render(
        applier.begin(Reader(state).state, Target(namespace, state.version, apis, context.config.render))
    )
    catalog = state.catalog.with_crds(
        each.object for each in result.manifests if group_kind_of(each.object) == CRD
    )
    manifests = (replace(each, object=placed(each.object, namespace, catalog)) for each in result.manifests)
    return ConsumerRender(
        consumer, cluster, namespace, result, {key_of(each.object): each for each in manifests}, applier
    )


def identity_of(consumer: Consumer, inputs: Inputs) -> Any:
    """Equal in two revisions when Flux has nothing new to do for it. It needs no chart to be rendered."""
    result = consumer.result
    if isinstance(result, Release):
        return result.identity
    if isinstance(result, KustomizationBuild):
        return (
            result.manifests,
            result.nameless,
            [dig(consumer.object, "spec", name) or None for name in MANNER],
        )
    read = [_content(inputs.rendered.get(key)) for key in reads(consumer.object, inputs)]
    return _content(consumer.object), str(result), read, _files(consumer, inputs)


def _content(obj: Obj | None) -> list[object]:
    return [(obj or {}).get(field) for field in ("spec", "data")]


def _files(consumer: Consumer, inputs: Inputs) -> object:
    try:
        with contained(f"the search for the files of {consumer.key}"):
            if consumer.key.group_kind == KUSTOMIZATION:
                return inputs.build_files(source_of(consumer.object), consumer.object).digest
            is_release = consumer.key.group_kind == HELM_RELEASE
            return ChartFinder(consumer.object, inputs).identity() if is_release else None
    except PresyncError:
        # With no files to compare, any new revision of its source may be a change to them.
        return inputs.source in reads(consumer.object, inputs) and dig(inputs.holder, "status", "artifact")
