"""One verdict on one revision of a source, from a check of each consumer whose render it changes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from presync.engines.flux.api import ENGINE, HELM_RELEASE, condition, inventory, is_suspended, text
from presync.engines.flux.consumers import Consumer, ConsumerTree, walk
from presync.engines.flux.deletion import DeletionApplier
from presync.engines.flux.destinations import destination_of
from presync.engines.flux.earlier import compared
from presync.engines.flux.helmrelease.applier import ReleaseApplier
from presync.engines.flux.helmrelease.release import Release
from presync.engines.flux.inputs import Inputs
from presync.engines.flux.kustomization.applier import KustomizationApplier
from presync.engines.flux.kustomization.build import KustomizationBuild
from presync.engines.flux.overlay import FOUNDATIONS, RevisionOverlay
from presync.engines.flux.suspend import pause_for
from presync.engines.flux.unknown import UNKNOWN, NotYetError, has_unknown
from presync.engines.flux.verdicts import ConsumerVerdict
from presync.errors import PresyncError, RenderError, contained
from presync.lazy import cached_property
from presync.manifests.source import Target
from presync.model import secrets
from presync.model.consumers import takes_objects_along
from presync.model.findings import Unchecked
from presync.model.kinds import NAMESPACE
from presync.model.masking.values import credentials_in
from presync.model.objects import Key, Obj, dig, dig_maps, key_of, ref_of
from presync.model.verdict import Decision, Failure, Verdict
from presync.pipeline import Request
from presync.plan.applier import Applier, Pause
from presync.plan.placement import placed
from presync.state.base import State
from presync.state.clusters import Clusters

#: What, beside its objects, decides how a Kustomization's sync goes.
_MANNER = ("force", "prune", "kubeConfig")
_NOTHING = KustomizationBuild((), (), (), ())


@dataclass(frozen=True)
class _Job:
    """A changed consumer that could be rendered."""

    consumer: Consumer
    cluster: str
    namespace: str
    source: KustomizationBuild | Release
    objects: dict[Key, Obj]


class RevisionReview:
    """Checks each consumer that one revision changes.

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
        self._after = after
        self._before = before
        self._context = after.shop
        self._clusters = clusters
        self._check = check
        self._live_revision = live_revision
        self._states = {clusters.local.name: after.shop.reader.unlogged}
        #: One consumer's objects may quote a Secret that another renders.
        self._rendered_secrets: set[str] = set()
        self.tree = walk(after)

    def parts(self) -> list[ConsumerVerdict]:
        changed = [each for each in self.tree.consumers.values() if not self._is_unchanged(each)]
        jobs, parts, pending = [], [], False
        for consumer in changed:
            try:
                with contained(f"the render of {consumer.key}"):
                    jobs.append(self._job(consumer, self._after))
            except PresyncError as error:
                parts.append(ConsumerVerdict(consumer, self._unrendered(consumer, error)))
                pending |= isinstance(error, NotYetError)
        rendered = (obj for job in jobs for obj in job.objects.values())
        for obj in (*self.tree.rendered.values(), *rendered):
            if secrets.is_secret(obj):
                self._rendered_secrets.update(credentials_in(obj))
        for job in jobs:
            certain = not (pending or self._depends_on(job.consumer, {each.key for each in changed}))
            parts.append(_part(job.consumer, partial(self._judge, job, jobs, certain)))
        deleted = (
            Consumer(obj, obj, None, _NOTHING)
            for obj in self.tree.departed.values()
            if takes_objects_along(obj)
        )
        return parts + [_part(consumer, partial(self._deletion, consumer)) for consumer in deleted]

    def _deletion(self, consumer: Consumer) -> Verdict:
        """A consumer that the revision prunes is judged as a sync of nothing."""
        if not inventory(consumer.object):
            return _unchecked(consumer, "it is pruned, and has no inventory of what goes with it", warns=True)
        try:
            cluster = self._cluster_of(consumer, self._after)
        except PresyncError as error:
            return _unchecked(consumer, f"it is pruned, with all that it applied: {error}", warns=True)
        job = _Job(consumer, cluster, consumer.key.namespace, _NOTHING, {})
        return self._check(self._request(job, DeletionApplier(consumer.object)), self._states[cluster])

    @cached_property
    def _earlier(self) -> ConsumerTree:
        try:
            return walk(self._before) if self._before else ConsumerTree()
        except PresyncError:
            return ConsumerTree()

    def _is_unchanged(self, consumer: Consumer) -> bool:
        earlier = self._earlier.consumers.get(consumer.key)
        identity = _identity(consumer)
        return earlier is not None and identity is not None and identity == _identity(earlier)

    def _job(self, consumer: Consumer, inputs: Inputs) -> _Job:
        source = consumer.result
        if isinstance(source, PresyncError):
            raise source
        cluster = self._cluster_of(consumer, inputs)
        state = self._states[cluster]
        if isinstance(source, Release):
            namespace = source.namespace
        else:
            namespace = text(consumer.object, "spec", "targetNamespace") or consumer.key.namespace
        target = Target(namespace, state.version, state.catalog.api_versions(), self._context.config.render)
        target = self._applier(consumer, source, Pause()).begin(state, replace(target, inspect=False))
        objects = [placed(each.object, namespace, state.catalog) for each in source.render(target).manifests]
        if isinstance(source, Release) and dig(source.spec, "install", "createNamespace"):
            objects.append({"apiVersion": "v1", "kind": NAMESPACE.kind, "metadata": {"name": namespace}})
        return _Job(consumer, cluster, namespace, source, {key_of(obj): obj for obj in objects})

    def _cluster_of(self, consumer: Consumer, inputs: Inputs) -> str:
        destination = destination_of(consumer.object, inputs, self._clusters)
        if destination.name not in self._states:
            self._states[destination.name] = destination.read()
        return destination.name

    def _applier(self, consumer: Consumer, source: KustomizationBuild | Release, pause: Pause) -> Applier:
        if isinstance(source, Release):
            return ReleaseApplier(consumer, source, self._context.controllers, pause)
        return KustomizationApplier(consumer, source, self._context.controllers, pause)

    def _request(self, job: _Job, applier: Applier) -> Request:
        return Request(
            job.consumer.key.name,
            job.namespace,
            job.source,
            applier,
            engine=ENGINE,
            cluster=job.cluster,
            honour_ignore=self._context.config.gate.allow_ignore_annotation,
            secrets=(
                *self._context.secrets,
                *(each for each in self._rendered_secrets if UNKNOWN not in each),
            ),
        )

    def _judge(self, job: _Job, jobs: list[_Job], certain: bool) -> Verdict:
        consumer, state = job.consumer, self._overlay(job, jobs, certain)
        pause = pause_for(consumer, self.tree, self._after.source, self._live_revision, self._context.secrets)
        request = self._request(job, self._applier(consumer, job.source, pause))
        earlier = self._earlier.consumers.get(consumer.key)
        verdict = self._check(replace(request, source=compared(job.source, earlier, consumer.live)), state)
        if verdict.decision is Decision.BLOCK and self._renders_as_before(job):
            return _unchecked(consumer, "its inputs changed but not its render, so its faults hold nothing")
        return verdict

    def _renders_as_before(self, job: _Job) -> bool:
        """Only a release can: its inputs are compared first, to spare the render."""
        earlier = self._earlier.consumers.get(job.consumer.key)
        if not (self._before and earlier and isinstance(earlier.result, Release)):
            return False
        try:
            with contained(f"the earlier render of {earlier.key}"):
                previous = self._job(earlier, self._before)
        except PresyncError:
            return False
        return isinstance(job.source, Release) and (
            (previous.objects, previous.cluster, earlier.result.place)
            == (job.objects, job.cluster, job.source.place)
        )

    def _unrendered(self, consumer: Consumer, error: PresyncError) -> Verdict:
        if isinstance(error, NotYetError):
            return _unchecked(consumer, f"not rendered: {error}", warns=error.warns)
        if self._failed_before(consumer, error):
            return _unchecked(consumer, f"not rendered, as before this revision: {error}", warns=True)
        if isinstance(consumer.result, Release) and has_unknown(consumer.result.values):
            reason = f"not rendered with stand-ins for the values that presync cannot read: {error}"
            return _unchecked(consumer, reason, warns=True)
        return Verdict(consumer.key.name, error=Failure.of(error))

    def _failed_before(self, consumer: Consumer, error: PresyncError) -> bool:
        """An old fault holds nothing. If Flux gets past it, though, the fault is presync's own."""
        earlier = self._earlier.consumers.get(consumer.key)
        stopped = condition(consumer.live, "Ready").get("status", "False") == "False" or is_suspended(
            consumer.live
        )
        if not (stopped and isinstance(error, RenderError) and self._before and earlier):
            return False
        try:
            self._job(earlier, self._before)
        except PresyncError as earlier_error:
            return str(earlier_error) == str(error)
        return False

    def _depends_on(self, consumer: Consumer, changed: set[Key]) -> bool:
        """Whether it waits for a consumer that may install an operator, which registers its own CRDs."""
        seen, pending = {consumer.key}, [consumer]
        while pending:
            current = pending.pop()
            keys = {
                current.key._replace(
                    name=text(each, "name"), namespace=text(each, "namespace") or current.key.namespace
                )
                for each in dig_maps(current.object, "spec", "dependsOn")
            }
            keys |= {
                key for key, parent in self.tree.parents.items() if parent == current.key != consumer.key
            }
            pending += [self.tree.consumers[key] for key in keys - seen if key in self.tree.consumers]
            seen |= keys
        return bool((seen - {consumer.key}) & changed)

    def _overlay(self, job: _Job, jobs: list[_Job], certain: bool) -> RevisionOverlay:
        others = [each for each in jobs if each is not job and each.cluster == job.cluster]
        brought = {
            key: obj
            for other in others
            for key, obj in other.objects.items()
            if key.group_kind in FOUNDATIONS and key not in job.objects
        }
        owners = [other.consumer.live for other in others if _prunes(other.consumer)]
        if job.cluster == self._clusters.local.name:
            owners += [obj for obj in self.tree.departed.values() if takes_objects_along(obj)]
        dropped = {key: key_of(owner) for owner in owners if owner for key in inventory(owner)}
        for key in (key for each in (job, *others) for key in each.objects):
            dropped.pop(key, None)
        return RevisionOverlay(self._states[job.cluster], brought, dropped, certain)


def _part(consumer: Consumer, judge: Callable[[], Verdict]) -> ConsumerVerdict:
    """A failure in one consumer's check costs no other consumer's findings."""
    try:
        with contained(f"the check of {consumer.key}"):
            return ConsumerVerdict(consumer, judge())
    except PresyncError as error:
        return ConsumerVerdict(consumer, Verdict(consumer.key.name, error=Failure.of(error)))


def _identity(consumer: Consumer) -> Any:
    if isinstance(consumer.result, Release):
        return consumer.result.identity
    if isinstance(consumer.result, KustomizationBuild):
        manifests = (*consumer.result.manifests, *consumer.result.nameless)
        objects = [(each.object, each.unknown) for each in manifests]
        return objects, [dig(consumer.object, "spec", name) or None for name in _MANNER]
    return None


def _prunes(consumer: Consumer) -> bool:
    pruning = consumer.key.group_kind == HELM_RELEASE or dig(consumer.object, "spec", "prune")
    return bool(pruning) and not is_suspended(consumer.live)


def _unchecked(consumer: Consumer, reason: str, *, warns: bool = False) -> Verdict:
    return Verdict(consumer.key.name, unchecked=(Unchecked(ref_of(consumer.object), reason, warns),))
