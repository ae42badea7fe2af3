"""One verdict on one revision of a source, from a check of each consumer whose render it changes."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from presync.engines.flux.api import ENGINE, condition, inventory, is_suspended, source_of
from presync.engines.flux.appliers import applier_of
from presync.engines.flux.changes import RevisionChanges
from presync.engines.flux.consumers import Consumer
from presync.engines.flux.decryption import unproven_keys
from presync.engines.flux.deletion import DeletionApplier
from presync.engines.flux.earlier import compared
from presync.engines.flux.failures import FailingApplier, FluxRenderError
from presync.engines.flux.helmrelease.release import Release
from presync.engines.flux.inputs import Inputs
from presync.engines.flux.kustomization.build import KustomizationBuild
from presync.engines.flux.renders import AS_BEFORE, ConsumerRender
from presync.engines.flux.siblings import ConsumerSync, Siblings
from presync.engines.flux.suspend import pause_for
from presync.engines.flux.unknown import UNKNOWN, NotYetError
from presync.engines.flux.verdicts import ConsumerVerdict
from presync.engines.overlay import Overlay, PendingChanges, PendingSync, Rendered
from presync.errors import PresyncError, RenderError, contained
from presync.manifests.source import Render
from presync.model import secrets
from presync.model.consumers import takes_objects_along
from presync.model.findings import Unchecked
from presync.model.masking.values import credentials_in
from presync.model.objects import Key, ref_of
from presync.model.verdict import Decision, Failure, Verdict
from presync.pipeline import Request
from presync.plan.applier import Applier
from presync.state.base import State
from presync.state.clusters import Clusters
from presync.state.reader import Reader

_NOTHING = KustomizationBuild((), (), (), ())


@dataclass(frozen=True, eq=False)
class _Job:
    """The sync of a changed consumer, or the deletion of one that the revision prunes."""

    consumer: Consumer
    cluster: str
    namespace: str
    render: Render
    sync: ConsumerSync
    pending: PendingSync


class RevisionReview:
    """Checks each consumer that one revision changes, with the others' changes in place.

    Without `before`, the revision that is in force, every consumer counts as changed.
    """

    def __init__(
        self,
        after: Inputs,
        before: Inputs | None,
        clusters: Clusters,
        check: Callable[[Request, State], Verdict],
        live_revision: str,
    ) -> None:
        self._context = after.shop
        self._check = check
        self._live_revision = live_revision
        self._siblings: dict[str, Siblings] = {}
        self._pending: dict[str, PendingChanges] = {}
        self._secrets: tuple[str, ...] = ()
        self.changes = RevisionChanges(after, before, clusters)
        self.tree = self.changes.tree

    def parts(self) -> list[ConsumerVerdict]:
        self._secrets = self._secret_values()
        jobs, parts, unrendered = [], [], []
        for key, each in self.changes.renders.items():
            consumer = self.tree.consumers[key]
            if isinstance(each, ConsumerRender):
                jobs.append(self._sync(each))
            else:
                parts.append(_part(consumer, partial(self._unrendered, consumer, each)))
                unrendered.append(ConsumerSync(key, consumer.object, consumer.live, None, frozenset()))
        for obj in self.tree.departed.values():
            consumer = Consumer(obj, obj, None, _NOTHING)
            try:
                jobs.append(self._deletion(consumer))
            except PresyncError as error:
                reason = f"it is pruned, with all that it applied: {error}"
                parts += [
                    ConsumerVerdict(consumer, _unchecked(consumer, reason, warns=True))
                ] * takes_objects_along(obj)
        self._relate(jobs, unrendered)
        judged = (job for job in jobs if job.sync.object or job.pending.dropped)
        return parts + [_part(job.consumer, partial(self._judge, job)) for job in judged]

    def _secret_values(self) -> tuple[str, ...]:
        """One consumer's objects may quote a Secret that another renders."""
        renders = (each for each in self.changes.renders.values() if isinstance(each, ConsumerRender))
        objects = (*self.tree.rendered.values(), *(obj for each in renders for obj in each.objects.values()))
        found = {value for obj in objects if secrets.is_secret(obj) for value in credentials_in(obj)}
        return (*self._context.secrets, *(each for each in found if UNKNOWN not in each))

    def _sync(self, rendered: ConsumerRender) -> _Job:
        consumer, state = rendered.consumer, Reader(self.changes.states[rendered.cluster]).state
        render = compared(rendered.result, consumer, self.changes.earlier.consumers.get(consumer.key))
        applied = frozenset(rendered.applier.tracked(state, ()))
        as_before = {
            id(old.object)
            for old, new in zip(rendered.result.manifests, render.manifests, strict=True)
            if new.changed is False
        }
        pending = PendingSync(
            rendered.applier,
            {key: each for key, each in rendered.manifests.items() if id(each.object) not in as_before},
            rendered.manifests.keys(),
            frozenset() if is_suspended(consumer.live) else applied.difference(rendered.manifests),
        )
        sync = ConsumerSync(consumer.key, consumer.object, consumer.live, rendered.objects, applied)
        return _Job(consumer, rendered.cluster, rendered.namespace, render, sync, pending)

    def _deletion(self, consumer: Consumer) -> _Job:
        """A release has no inventory before Flux 2.8. Its parent's check then finds its objects."""
        cluster = self.changes.cluster_of(consumer.object, self.changes.after)
        applied = frozenset(inventory(consumer.object))
        deleted = applied if takes_objects_along(consumer.object) else frozenset()
        pending = PendingSync(DeletionApplier(consumer.object), {}, frozenset(), deleted)
        sync = ConsumerSync(consumer.key, None, consumer.object, {}, applied)
        return _Job(consumer, cluster, consumer.key.namespace, Render(()), sync, pending)

    def _relate(self, jobs: list[_Job], unrendered: list[ConsumerSync]) -> None:
        by_cluster = defaultdict(list)
        for job in jobs:
            by_cluster[job.cluster].append(job)
        parents = {key: each.parent for key, each in self.tree.consumers.items()}
        for cluster, own in by_cluster.items():
            state, syncs = self.changes.states[cluster], [*(job.sync for job in own), *unrendered]
            siblings = self._siblings[cluster] = Siblings(syncs, parents, self._context.state, state)
            for job in own:
                job.pending.applier.others = replace(
                    siblings.seen_from(job.sync),
                    judged_apart=siblings.deleted,
                    dropped_early=self._dropped_early(job),
                )
            self._pending[cluster] = PendingChanges(state, [job.pending for job in own])

    def _dropped_early(self, job: _Job) -> frozenset[Key]:
        interim = self.changes.interim.get(job.consumer.key)
        return job.sync.applied.difference(interim.manifests) if interim and job.sync.object else frozenset()

    def _overlay(self, job: _Job) -> Overlay:
        awaits = any(isinstance(each, NotYetError) for each in self.changes.renders.values())
        certain = not job.sync.object or self._siblings[job.cluster].is_certain(job.sync, awaits)
        return Overlay(self._pending[job.cluster], job.pending, certain=certain)

    def _judge(self, job: _Job) -> Verdict:
        consumer, applier = job.consumer, job.pending.applier
        if job.sync.object:
            source, context = self.changes.after.source, self._context
            pause = pause_for(consumer, self.tree, source, self._live_revision, context.secrets)
            applier = applier_of(consumer, context.controllers, pause)
            applier.others = job.pending.applier.others
        render = replace(job.render, unchecked=(*job.render.unchecked, *self._unproven_keys(consumer)))
        request = self._request(consumer, job.cluster, job.namespace, render, applier)
        verdict = self._check(request, self._overlay(job))
        is_blocked = verdict.decision is Decision.BLOCK
        if is_blocked and not applier.others.dropped_early and self._renders_as_before(job):
            return _unchecked(consumer, AS_BEFORE)
        return verdict

    def _request(
        self, consumer: Consumer, cluster: str, namespace: str, render: Render, applier: Applier
    ) -> Request:
        return Request(
            consumer.key.name,
            namespace,
            Rendered(render),
            applier,
            engine=ENGINE,
            cluster=cluster,
            honour_ignore=self._context.config.gate.allow_ignore_annotation,
            secrets=self._secrets,
        )

    def _unproven_keys(self, consumer: Consumer) -> Iterator[Unchecked]:
        before, earlier = self.changes.before, self.changes.earlier.consumers.get(consumer.key)
        if before and isinstance(consumer.result, KustomizationBuild) and consumer.result.sops_keys:
            was_built = earlier and isinstance(earlier.result, KustomizationBuild)
            source = source_of(earlier.object) if earlier and was_built else before.source
            yield from unproven_keys(consumer.result.sops_keys, before.content(source, consumer.object).tree)

    def _renders_as_before(self, job: _Job) -> bool:
        """Only a release can: its inputs are compared first, to spare the render."""
        release = job.consumer.result
        previous = self.changes.earlier_render(job.consumer.key) if isinstance(release, Release) else None
        if not (isinstance(previous, ConsumerRender) and isinstance(release, Release)):
            return False
        place = previous.consumer.result.place if isinstance(previous.consumer.result, Release) else None
        return (previous.objects, previous.cluster, place) == (job.sync.rendered, job.cluster, release.place)

    def _unrendered(self, consumer: Consumer, error: PresyncError) -> Verdict:
        if isinstance(error, NotYetError):
            return _unchecked(consumer, f"not rendered: {error}", warns=error.warns)
        if self._failed_before(consumer, error):
            return _unchecked(consumer, f"not rendered, as before this revision: {error}", warns=True)
        if not isinstance(error, FluxRenderError):
            return Verdict(consumer.key.name, error=Failure.of(error))
        local, applier = self.changes.local, FailingApplier(consumer.object, error)
        return self._check(
            self._request(consumer, local, "", Render(()), applier), self.changes.states[local]
        )

    def _failed_before(self, consumer: Consumer, error: PresyncError) -> bool:
        """An old fault holds nothing. If Flux gets past it, though, the fault is presync's own."""
        ready = condition(consumer.live, "Ready").get("status", "False")
        is_stopped = ready == "False" or is_suspended(consumer.live)
        is_fluxs = isinstance(error, FluxRenderError)
        return is_stopped and is_fluxs and _is_same(self.changes.earlier_render(consumer.key), error)


def _part(consumer: Consumer, judge: Callable[[], Verdict]) -> ConsumerVerdict:
    """A failure in one consumer's check costs no other consumer's findings."""
    try:
        with contained(f"the check of {consumer.key}"):
            return ConsumerVerdict(consumer, judge())
    except PresyncError as error:
        return ConsumerVerdict(consumer, Verdict(consumer.key.name, error=Failure.of(error)))


def _unchecked(consumer: Consumer, reason: str, *, warns: bool = False) -> Verdict:
    return Verdict(consumer.key.name, unchecked=(Unchecked(ref_of(consumer.object), reason, warns),))


def _is_same(earlier: object, error: PresyncError) -> bool:
    return isinstance(earlier, RenderError) and str(earlier) == str(error)
