"""Every consumer that one revision reaches, each by the spec that the revision gives it."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from presync.engines.flux.api import (
    CONSUMERS,
    HELM_CHART,
    HELM_RELEASE,
    KUSTOMIZATION,
    SOURCE_GROUP,
    inventory,
    is_prunable,
    is_skipped,
    source_of,
    text,
)
from presync.engines.flux.helmrelease.release import Release
from presync.engines.flux.inputs import Inputs
from presync.engines.flux.kustomization import build
from presync.engines.flux.kustomization.build import KustomizationBuild
from presync.errors import PresyncError, RenderError, contained
from presync.model.consumers import takes_objects_along
from presync.model.kinds import CONFIG_MAP, SECRET
from presync.model.objects import Key, Obj, dig, dig_maps, key_of, name_of, namespace_of
from presync.state.base import Query, State
from presync.state.reader import Answer

_MAX_ROUNDS = 12
_MAX_CONSUMERS = 5000


@dataclass(frozen=True)
class Consumer:
    """A Kustomization or HelmRelease, with the spec that the revision gives it."""

    object: Obj
    live: Obj | None
    #: The Kustomization in this tree that renders it.
    parent: Key | None
    #: What it applies, or why presync cannot tell.
    result: KustomizationBuild | Release | PresyncError

    @property
    def key(self) -> Key:
        return key_of(self.object)

    @property
    def is_remote(self) -> bool:
        return bool(dig(self.object, "spec", "kubeConfig"))


@dataclass
class ConsumerTree:
    """The consumers that one revision reaches, and the inputs that they render for each other."""

    consumers: dict[Key, Consumer] = field(default_factory=dict)
    #: Live consumers that the revision prunes.
    departed: dict[Key, Obj] = field(default_factory=dict)
    #: The consumers, sources, ConfigMaps and Secrets in the render, and the Kustomization that has each.
    rendered: dict[Key, Obj] = field(default_factory=dict)
    parents: dict[Key, Key] = field(default_factory=dict)


def live_consumers(state: State) -> dict[Key, Obj]:
    queries = [Query(kind) for kind in CONSUMERS]
    state.prefetch(queries)
    return {key_of(obj): obj for query in queries for obj in state.find(query)}


def uses(consumer: Obj, source: Key, state: State) -> bool:
    """Whether `consumer` takes its files from `source`, directly or through a HelmChart."""
    named = source_of(consumer)
    if source.group_kind == HELM_CHART and text(consumer, "status", "helmChart"):
        return text(consumer, "status", "helmChart") == f"{source.namespace}/{source.name}"
    chart = state.get(named) if named.group_kind == HELM_CHART and named != source else None
    return source == (source_of(chart) if chart else named)


def walk(inputs: Inputs) -> ConsumerTree:
    """Render until nothing changes: one consumer's output can be another's spec, variables or values."""
    live = live_consumers(inputs.shop.state)
    roots = [key for key, obj in live.items() if uses(obj, inputs.source, inputs.shop.state)]
    tree = ConsumerTree()
    for _ in range(_MAX_ROUNDS):
        earlier = tree
        readers = [key for key, obj in live.items() if not earlier.rendered.keys().isdisjoint(_reads(obj))]
        tree = _round([*roots, *readers], live, earlier, inputs)
        if (tree.rendered, tree.departed) == (earlier.rendered, earlier.departed):
            return tree
    raise RenderError(f"the Kustomizations keep changing each other's inputs after {_MAX_ROUNDS} rounds")


def _round(roots: list[Key], live: dict[Key, Obj], earlier: ConsumerTree, inputs: Inputs) -> ConsumerTree:
    tree = ConsumerTree()
    inputs.rendered = dict(earlier.rendered)
    pending = deque(roots)
    while pending:
        key = pending.popleft()
        if key in tree.consumers or key in earlier.departed:
            continue
        if len(tree.consumers) == _MAX_CONSUMERS:
            raise RenderError(f"the revision reaches more than {_MAX_CONSUMERS:,} consumers")
        obj = inputs.rendered.get(key) or live[key]
        parent = tree.parents.get(key) or earlier.parents.get(key)
        consumer = tree.consumers[key] = Consumer(obj, live.get(key), parent, _result(obj, inputs))
        for output in _outputs(consumer, inputs):
            name = key_of(output)
            tree.rendered[name] = inputs.rendered[name] = output
            tree.parents[name] = key
            if name.group_kind in CONSUMERS:
                pending.append(name)
    tree.departed = _departed(tree, live)
    return tree


def _result(obj: Obj, inputs: Inputs) -> KustomizationBuild | Release | PresyncError:
    try:
        with contained(f"the render of {key_of(obj)}"):
            return Release(obj, inputs) if obj["kind"] == HELM_RELEASE.kind else build.build(obj, inputs)
    except PresyncError as error:
        return error


def _reads(consumer: Obj) -> Iterator[Key]:
    yield source_of(consumer)
    for path in (("valuesFrom",), ("postBuild", "substituteFrom")):
        for reference in dig_maps(consumer, "spec", *path):
            yield Key("", text(reference, "kind"), namespace_of(consumer), text(reference, "name"))


def _outputs(consumer: Consumer, inputs: Inputs) -> Iterator[Obj]:
    """What other consumers may read. What goes to another cluster is for another Flux."""
    if not isinstance(consumer.result, KustomizationBuild) or consumer.is_remote:
        return
    for manifest in consumer.result.manifests:
        obj, key = manifest.object, key_of(manifest.object)
        if key.group_kind in CONSUMERS or key.group == SOURCE_GROUP:
            if key.namespace and key.name and not is_skipped(obj, inputs.live(key)):
                yield obj
        elif key.group_kind in (CONFIG_MAP, SECRET) and not _is_kept(obj, inputs):
            yield obj


def _is_kept(obj: Obj, inputs: Inputs) -> bool:
    """Whether the live object stays as it is. It is read only if the manifest has a marker."""
    if not is_skipped(obj, obj):
        return False
    live = inputs.shop.reader.read(Query.of(key_of(obj))) if name_of(obj) else Answer([])
    return bool(live.gap) or is_skipped(obj, live.first)


def _departed(tree: ConsumerTree, live: dict[Key, Obj]) -> dict[Key, Obj]:
    builds = [each for each in tree.consumers.values() if isinstance(each.result, KustomizationBuild)]
    kept = {
        key_of(manifest.object)
        for each in builds
        if isinstance(each.result, KustomizationBuild)
        for manifest in each.result.manifests
    }
    pruning = [each.live for each in builds if each.live and dig(each.object, "spec", "prune")]
    departed: dict[Key, Obj] = {}
    while pruning:
        owner = pruning.pop()
        for key in inventory(owner):
            if (
                key in live
                and key not in kept
                and key not in departed
                and is_prunable(live[key], key_of(owner))
            ):
                departed[key] = live[key]
                if key.group_kind == KUSTOMIZATION and takes_objects_along(live[key]):
                    pruning.append(live[key])
    return departed
