"""Every consumer that one revision reaches, each by the spec that the revision gives it."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from presync import deadline
from presync.engines.flux import resource_set
from presync.engines.flux.api import (
    CONSUMERS,
    DEPLOYERS,
    EXTERNAL_ARTIFACT,
    HELM_CHART,
    HELM_RELEASE,
    HELM_REPOSITORY,
    INPUT_PROVIDER,
    KUSTOMIZATION,
    PIN_FIELDS,
    RESOURCE_SET,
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
from presync.engines.flux.siblings import waits_for_its_spec
from presync.engines.flux.unknown import has_unknown
from presync.errors import PresyncError, RenderError, contained
from presync.lazy import cached_property
from presync.model.consumers import applied_by, prunes_at_all, takes_objects_along
from presync.model.flux_sources import ARTIFACT_GENERATOR, dependencies
from presync.model.kinds import CONFIG_MAP, SECRET
from presync.model.objects import Key, Obj, dig, key_of, namespace_of
from presync.state.base import Query, State
from presync.state.reader import Purpose, Reader, optional

_MAX_ROUNDS = 12
_MAX_CONSUMERS = 5000
_INPUTS = frozenset({*DEPLOYERS, ARTIFACT_GENERATOR, INPUT_PROVIDER, CONFIG_MAP, SECRET})
_RESOURCE_SETS = Purpose(cost="what they have applied was not compared with the revision")
_PRUNED = optional("one that the revision drops was taken to stay")


@dataclass(frozen=True)
class Consumer:
    """A Kustomization, HelmRelease or ResourceSet, with the spec that the revision gives it."""

    object: Obj
    live: Obj | None
    #: The consumer in this tree that renders it.
    parent: Key | None
    #: What it applies, or why presync cannot tell.
    result: KustomizationBuild | Release | PresyncError

    @cached_property
    def key(self) -> Key:
        return key_of(self.object)

    @property
    def is_remote(self) -> bool:
        return bool(dig(self.object, "spec", "kubeConfig"))

    @property
    def prunes(self) -> bool:
        """A child may sync the revision before its parent has handed down `prune: false`."""
        live = self.live
        if prunes_at_all(self.object) or not (live and applied_by(live, KUSTOMIZATION)):
            return prunes_at_all(self.object)
        is_same_path = text(live, "spec", "path") == text(self.object, "spec", "path")
        return prunes_at_all(live) and is_same_path and not waits_for_its_spec(live)


@dataclass
class ConsumerTree:
    """The consumers that one revision reaches, and the inputs that they render for each other."""

    consumers: dict[Key, Consumer] = field(default_factory=dict)
    #: Live consumers that the revision prunes.
    departed: dict[Key, Obj] = field(default_factory=dict)
    #: The consumers, sources, ConfigMaps and Secrets in the render, and the Kustomization that has each.
    rendered: dict[Key, Obj] = field(default_factory=dict)
    parents: dict[Key, Key] = field(default_factory=dict)
    #: The consumers, sources, ConfigMaps and Secrets that the revision prunes.
    removed: set[Key] = field(default_factory=set)
    #: What each consumer's result was made from, and what came of it.
    steps: dict[Key, "_Step"] = field(default_factory=dict)


class _Step(NamedTuple):
    """One consumer's part in a walk. It serves again for as long as what it read is the same."""

    object: Obj
    inputs: Inputs
    reads: list[Key]
    #: What the revision made of each of these: its manifest, and whether it is pruned.
    found: list[tuple[Obj | None, bool]]
    result: KustomizationBuild | Release | PresyncError
    outputs: list[tuple[Key, Obj]]


def live_consumers(state: State) -> dict[Key, Obj]:
    state.prefetch(Query(kind) for kind in DEPLOYERS)
    found = [obj for kind in CONSUMERS for obj in state.find(Query(kind))]
    found += Reader(state).find(Query(RESOURCE_SET), _RESOURCE_SETS)
    return {key_of(obj): obj for obj in found}


def uses(consumer: Obj, source: Key, state: State) -> bool:
    """Whether `consumer` takes its files from `source`, directly or through a HelmChart."""
    named = source_of(consumer)
    if source.group_kind == HELM_CHART and text(consumer, "status", "helmChart"):
        return text(consumer, "status", "helmChart") == f"{source.namespace}/{source.name}"
    chart = state.get(named) if named.group_kind == HELM_CHART and named != source else None
    return source == (source_of(chart) if chart else named)


def walk(inputs: Inputs, beside: ConsumerTree | None = None) -> ConsumerTree:
    """Render until nothing changes: one consumer's output can be another's spec, variables or values.

    `beside` is the tree of another revision. Its live consumers are rendered even if this one does not reach
    them, and its results serve wherever their inputs are the same.
    """
    state = inputs.shop.state
    sources = [Query(kind) for kind in (*PIN_FIELDS, HELM_REPOSITORY)]
    state.prefetch(sources)
    live = live_consumers(state)
    listed = (obj for query in filter(inputs.shop.reader.may_read, sources) for obj in state.find(query))
    inputs.shop.live_objects.update(live | {key_of(obj): obj for obj in listed})
    inputs.rendered, inputs.removed = {}, set()
    wanted, tree = (
        beside.consumers if beside else {},
        ConsumerTree(steps=dict(beside.steps) if beside else {}),
    )
    roots = [key for key, obj in live.items() if key in wanted or uses(obj, inputs.source, state)]
    # Parents first, so that a child is rendered only by the spec that the revision gives it.
    roots.sort(key=lambda key: applied_by(live[key], KUSTOMIZATION) not in (None, key))
    for _ in range(_MAX_ROUNDS):
        earlier = tree
        inputs.rendered, inputs.removed = dict(earlier.rendered), earlier.removed
        reached = {inputs.source, *earlier.rendered, *earlier.removed}
        readers = (
            key
            for key, obj in live.items()
            if key not in tree.consumers and not reached.isdisjoint(reads(obj, inputs))
        )
        tree = ConsumerTree(steps=earlier.steps)
        _round(tree, chain(roots, readers), live, earlier, inputs)
        if (tree.rendered, tree.removed) == (earlier.rendered, earlier.removed):
            return tree
    raise RenderError(f"the Kustomizations keep changing each other's inputs after {_MAX_ROUNDS} rounds")


def _round(
    tree: ConsumerTree, roots: Iterable[Key], live: dict[Key, Obj], earlier: ConsumerTree, inputs: Inputs
) -> None:
    for root in roots:
        pending = deque([root])
        while pending:
            deadline.tick()
            key = pending.popleft()
            if key in tree.consumers or key in earlier.departed:
                continue
            if len(tree.consumers) == _MAX_CONSUMERS:
                raise RenderError(f"the revision reaches more than {_MAX_CONSUMERS:,} consumers")
            obj = inputs.rendered.get(key) or live[key]
            parent = tree.parents.get(key) or earlier.parents.get(key)
            step = tree.steps[key] = _step(obj, tree.steps.get(key), inputs)
            tree.consumers[key] = Consumer(obj, live.get(key), parent, step.result)
            released = inputs.released.get(key, ()) if not dig(obj, "spec", "kubeConfig") else ()
            for name, output in (*step.outputs, *((key_of(each), each) for each in released)):
                tree.rendered[name] = inputs.rendered[name] = output
                tree.parents[name] = key
                if name.group_kind in DEPLOYERS:
                    pending.append(name)
    _prune(tree, live, inputs)


def _step(obj: Obj, earlier: _Step | None, inputs: Inputs) -> _Step:
    if earlier and earlier.object != obj:
        earlier = None
    # Only a generator or an input provider can come to matter with no change to what was read before.
    is_open = obj["kind"] == RESOURCE_SET.kind or (
        earlier and EXTERNAL_ARTIFACT.kind in (key.kind for key in earlier.reads)
    )
    read = earlier.reads if earlier and not is_open else reads(obj, inputs)
    found = [(inputs.rendered.get(key), key in inputs.removed) for key in read]
    if earlier and (earlier.reads, earlier.found) == (read, found):
        if earlier.inputs is inputs or inputs.source not in read or _has_same_files(obj, earlier, inputs):
            return earlier._replace(inputs=inputs)
    elif earlier:
        return _step(obj, None, inputs)
    result = result_of(obj, inputs)
    return _Step(obj, inputs, read, found, result, list(_outputs(obj, result, inputs)))


def _has_same_files(obj: Obj, step: _Step, inputs: Inputs) -> bool:
    if not isinstance(step.result, KustomizationBuild):
        return False
    try:
        with contained(f"the search for the files of {key_of(obj)}"):
            return step.result.files_digest == inputs.build_files(source_of(obj), obj).digest
    except PresyncError:
        return False


def result_of(obj: Obj, inputs: Inputs) -> KustomizationBuild | Release | PresyncError:
    try:
        with contained(f"the render of {key_of(obj)}"):
            if obj["kind"] == RESOURCE_SET.kind:
                return resource_set.build(obj, inputs.shop)
            return Release(obj, inputs) if obj["kind"] == HELM_RELEASE.kind else build.build(obj, inputs)
    except PresyncError as error:
        return error


def reads(consumer: Obj, inputs: Inputs) -> list[Key]:
    """The sources, generators, ConfigMaps, Secrets and input providers that decide its render."""
    if dig(consumer, "spec", "inputsFrom"):
        return [key for key in inputs.rendered if key[:3] == (*INPUT_PROVIDER, namespace_of(consumer))]
    named = (each.key for each in dependencies(consumer) if each.key.group_kind not in DEPLOYERS)
    return [one for key in named for one in (inputs.upstream(key) if key.group else [key])]


def is_input(key: Key) -> bool:
    """Whether another consumer may be this object, or may read it."""
    return (key.group == SOURCE_GROUP or key[:2] in _INPUTS) and bool(key.namespace and key.name)


def _outputs(consumer: Obj, result: object, inputs: Inputs) -> Iterator[tuple[Key, Obj]]:
    """What other consumers may read. What goes to another cluster is for another Flux."""
    if not isinstance(result, KustomizationBuild) or dig(consumer, "spec", "kubeConfig"):
        return
    for manifest in result.manifests:
        obj, key = manifest.object, key_of(manifest.object)
        if not is_input(key) or (manifest.unknown and not key.group and not has_unknown(obj)):
            continue
        if not (is_skipped(obj, inputs.live(key)) if key.group else _is_kept(obj, inputs)):
            yield key, obj


def _is_kept(obj: Obj, inputs: Inputs) -> bool:
    """Whether the live object stays as it is. It is read only if the manifest has a marker."""
    if not is_skipped(obj, obj):
        return False
    live = inputs.shop.reader.read(Query.of(key_of(obj)))
    return bool(live.gap) or is_skipped(obj, live.first)


def _prune(tree: ConsumerTree, live: dict[Key, Obj], inputs: Inputs) -> None:
    """Fills in what the revision prunes and renders nowhere, and what goes with that."""
    kept, pruning = set(tree.rendered), []
    for each in tree.consumers.values():
        is_built = isinstance(each.result, KustomizationBuild)
        if isinstance(each.result, KustomizationBuild):
            kept |= each.result.keys
        if (is_built or each.key in inputs.released) and each.live and each.prunes and not each.is_remote:
            pruning.append(each.live)
    while pruning:
        owner = pruning.pop()
        for key in inventory(owner):
            if key in kept or key in tree.removed or not is_input(key):
                continue
            obj = (
                live.get(key)
                if key.group_kind in DEPLOYERS
                else inputs.shop.reader.read(Query.of(key), _PRUNED).first
            )
            if obj and is_prunable(obj, key_of(owner)):
                tree.removed.add(key)
            if key in tree.removed and key in live:
                tree.departed[key] = live[key]
                if takes_objects_along(live[key]) and not dig(obj, "spec", "kubeConfig"):
                    pruning.append(live[key])
