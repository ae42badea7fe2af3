"""The consumers that one revision changes, each with its render or with why it has none."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from presync import deadline
from presync.engines.flux.api import DEPLOYERS, EXTERNAL_ARTIFACT, SOURCE_GROUP, inventory, source_of, text
from presync.engines.flux.consumers import Consumer, ConsumerTree, is_input, live_consumers, result_of, walk
from presync.engines.flux.destinations import destination_of
from presync.engines.flux.failures import FluxRenderError
from presync.engines.flux.helmrelease.release import Release
from presync.engines.flux.inputs import Inputs
from presync.engines.flux.interim import may_prune_early
from presync.engines.flux.renders import ConsumerRender, identity_of, render_consumer
from presync.errors import LimitError, PresyncError, contained
from presync.model.findings import Unchecked
from presync.model.flux_sources import dependencies
from presync.model.kinds import CRD
from presync.model.objects import Key, Obj, dig_map, group_of, ref_of
from presync.state.base import Query, State
from presync.state.clusters import Clusters

#: A new chart is mostly a wait for source-controller.
_SIDE_BY_SIDE = 4
_MOST_NESTED_CHARTS = 8


class RevisionChanges:
    """Without `before`, the revision that is in force, every consumer counts as changed."""

    def __init__(self, after: Inputs, before: Inputs | None, clusters: Clusters) -> None:
        self.after = after
        self.before = before
        self._clusters = clusters
        self.local = clusters.local.name
        self.states: dict[str, State] = {self.local: after.shop.reader.unlogged}
        self._live = live_consumers(after.shop.state)
        for _ in range(_MOST_NESTED_CHARTS):
            self.tree = walk(after)
            self.earlier = self._walk_before()
            interims = ((key, self._interim(each)) for key, each in self.tree.consumers.items())
            #: What each consumer applies while it has the new files and its old spec, where that differs.
            self.interim = {key: each for key, each in interims if isinstance(each, ConsumerRender)}
            changed = [
                each
                for key, each in self.tree.consumers.items()
                if key in self.interim or not self._is_unchanged(each)
            ]
            self.renders = self._render_all(changed)
            released = after.released | self._released()
            if released == after.released:
                return
            after.released = released
        raise LimitError(f"charts render each other's consumers more than {_MOST_NESTED_CHARTS} deep")

    def cluster_of(self, consumer: Obj, inputs: Inputs) -> str:
        destination = destination_of(consumer, inputs, self._clusters)
        if destination.name not in self.states:
            self.states.setdefault(destination.name, destination.read())
        return destination.name

    def render(
        self, consumer: Consumer, inputs: Inputs, crds: Iterable[Obj] = ()
    ) -> ConsumerRender | PresyncError:
        try:
            with contained(f"the render of {consumer.key}"):
                if isinstance(consumer.result, PresyncError):
                    return consumer.result
                cluster = self.cluster_of(consumer.object, inputs)
                return render_consumer(consumer, cluster, self.states[cluster], inputs.shop, crds)
        except PresyncError as error:
            return error

    def earlier_render(self, key: Key) -> ConsumerRender | PresyncError | None:
        earlier = self.earlier.consumers.get(key)
        return self.render(earlier, self.before) if earlier and self.before else None

    def unfollowed(self) -> Iterator[Unchecked]:
        """The consumers of an ExternalArtifact that some other controller may make from this source."""
        inputs = self.after
        for obj in self._live.values():
            source = source_of(obj)
            if (
                source.group_kind != EXTERNAL_ARTIFACT
                or source == inputs.source
                or inputs.generator_of(source)
            ):
                continue
            maker = dig_map(inputs.get(source), "spec", "sourceRef")
            namespace = text(maker, "namespace") or source.namespace
            key = Key(
                group_of(text(maker, "apiVersion")), text(maker, "kind"), namespace, text(maker, "name")
            )
            if key.name and self._may_read_the_source(key):
                reason = f"{key} may make its {source} from this source, and presync does not follow that"
                yield Unchecked(ref_of(obj), reason, warns=True)

    def _may_read_the_source(self, maker: Key) -> bool:
        source, reader = self.after.source, self.after.shop.reader
        if (maker.kind, maker.namespace, maker.name) == source[1:] or not reader.may_read(Query.of(maker)):
            return True
        return repr(source.name) in repr(dig_map(reader.get(maker), "spec"))

    def _walk_before(self) -> ConsumerTree:
        try:
            return walk(self.before, self.tree) if self.before else ConsumerTree()
        except PresyncError:
            return ConsumerTree()

    def _is_unchanged(self, consumer: Consumer) -> bool:
        earlier = self.earlier.consumers.get(consumer.key)
        if not (earlier and self.before):
            return False
        if consumer.result is earlier.result:
            return True
        return bool(identity_of(consumer, self.after) == identity_of(earlier, self.before))

    def _interim(self, consumer: Consumer) -> ConsumerRender | PresyncError | None:
        earlier, before, after = self.earlier.consumers.get(consumer.key), self.before, self.after
        if not (earlier and before) or consumer.result is earlier.result:
            return None
        read = self.earlier.steps[consumer.key].reads
        is_same = earlier.object == consumer.object and all(
            before.rendered.get(key) == after.rendered.get(key) for key in read
        )
        if is_same or after.source not in read or not may_prune_early(consumer.live):
            return None
        inputs = replace(before, holder=after.holder)
        mixed = replace(earlier, result=result_of(earlier.object, inputs))
        if identity_of(mixed, inputs) in (identity_of(earlier, before), identity_of(consumer, after)):
            return None
        return self.render(mixed, inputs)

    def _render_all(self, changed: list[Consumer]) -> dict[Key, ConsumerRender | PresyncError]:
        with ThreadPoolExecutor(_SIDE_BY_SIDE) as threads:
            pool = deadline.Executor(threads, _SIDE_BY_SIDE)
            results = list(pool.map(lambda each: self.render(each, self.after), changed))
        renders = {each.key: result for each, result in zip(changed, results, strict=True)}
        crds = [
            manifest.object
            for each in results
            if isinstance(each, ConsumerRender)
            for key, manifest in each.manifests.items()
            if key.group_kind == CRD
        ]
        for each in changed if crds else ():
            # A chart may refuse a cluster without an API that this revision brings. Flux then tries again.
            if isinstance(renders[each.key], FluxRenderError):
                renders[each.key] = self.render(each, self.after, crds)
        return renders

    def _released(self) -> dict[Key, list[Obj]]:
        """The inputs in the render of each changed release, if it has or had one that matters to others."""
        releases = [
            each
            for each in self.renders.values()
            if isinstance(each, ConsumerRender) and isinstance(each.consumer.result, Release)
        ]
        if not releases:
            return {}
        others = (obj for key, obj in self._live.items() if key not in self.tree.consumers)
        named = {each.key for obj in others for each in dependencies(obj)}
        named.update(key for step in self.tree.steps.values() for key in step.reads)
        return {
            each.consumer.key: [obj for key, obj in each.objects.items() if is_input(key)]
            for each in releases
            if any(
                key in named or key.group_kind in DEPLOYERS or key.group == SOURCE_GROUP
                for key in (*each.manifests, *inventory(each.consumer.live))
            )
        }
