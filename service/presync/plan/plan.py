"""The plan: what the engine will do to each object, and what each object will then be."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, TypeVar

from presync.apiserver.dry_run import DryRunAnswers
from presync.config.root import Config
from presync.errors import PresyncError, explained
from presync.lazy import cached_property
from presync.manifests.source import Manifest, Render
from presync.model.apply import ApplyRequest, Refusal, Role
from presync.model.catalog import Catalog
from presync.model.findings import Unchecked
from presync.model.kinds import WORKLOADS
from presync.model.objects import GroupKind, Key, Obj, Ref, ref_of
from presync.model.values import value_class
from presync.model.workloads import differs_only_in_images
from presync.plan.applier import Applier
from presync.plan.view import ClusterView
from presync.state.reader import Reader

T = TypeVar("T")


class Action(StrEnum):
    """What the sync does to one object. The values are the keys of a verdict's `actions`."""

    CREATE = "create"
    UPDATE = "update"
    RECREATE = "recreate"
    PRUNE = "prune"
    #: Unchanged, skipped by the engine, or tracked but neither rendered nor pruned.
    LEAVE = "leave"


@value_class
class Step:
    """One object of the app: its manifest, its live state, and what the sync makes of it."""

    key: Key
    action: Action
    #: None for an object that is no longer rendered.
    manifest: Manifest | None
    treatment: ApplyRequest | None
    live: Obj | None
    #: The object after the sync, taking a refused change as made: that is where its remedy leads.
    #: None when pruned, or skipped and absent. A Helm test counts as created.
    predicted: Obj | None
    #: Why the create or update is refused. Under `RECREATE`, the refusals that set off the delete.
    refusals: tuple[Refusal, ...] = ()
    #: Under `RECREATE`, why the create that follows the delete is refused.
    create_refusals: tuple[Refusal, ...] = ()
    #: Fields that a forced server-side apply takes from other managers.
    takeovers: tuple[Refusal, ...] = ()
    #: The live object could not be read, so `live` is None although it may exist.
    unread: bool = False
    #: Under `LEAVE`, the engine sends the unchanged object all the same, so admission judges it.
    resent: bool = False

    @property
    def role(self) -> Role:
        return self.treatment.role if self.treatment else Role.RESOURCE

    @property
    def ref(self) -> Ref:
        obj = self.manifest.object if self.manifest else self.live
        assert obj is not None
        return ref_of(obj)


@dataclass
class Plan:
    """The predicted sync of one app: a step for each object, and access to the rest of the cluster.

    Rules take a plan and never change it.
    """

    app: str
    namespace: str
    steps: tuple[Step, ...]
    render: Render
    applier: Applier
    #: Reads of the destination. One that is forbidden or fails comes back empty and goes under `unchecked`.
    reader: Reader
    #: The APIs served once this sync's CRDs are in.
    catalog: Catalog
    config: Config
    #: What the prediction itself could not cover.
    unchecked: tuple[Unchecked, ...] = ()
    _derived: dict[Any, Any] = field(default_factory=dict, repr=False)
    #: Why some objects could not be predicted. Without a block, they make the decision `error`.
    failures: tuple[PresyncError, ...] = field(default=(), kw_only=True)
    #: What admission said to the dry runs, if any were sent.
    dry_runs: DryRunAnswers = field(default_factory=DryRunAnswers, kw_only=True)
    #: What `attempt` had to give up.
    lost: list[Unchecked] = field(default_factory=list, kw_only=True)

    @cached_property
    def by_key(self) -> dict[Key, Step]:
        return {step.key: step for step in self.steps}

    @cached_property
    def image_bumps(self) -> set[Key]:
        """The workloads in which nothing changes but images. Several rules need not look at them."""
        updates = (step for step in self.of_kind(*WORKLOADS) if step.action is Action.UPDATE)
        return {step.key for step in updates if differs_only_in_images(step.live or {}, step.predicted or {})}

    @cached_property
    def _by_kind(self) -> dict[GroupKind, list[Step]]:
        steps = defaultdict(list)
        for step in self.steps:
            steps[step.key.group_kind].append(step)
        return steps

    def of_kind(self, *kinds: GroupKind) -> list[Step]:
        return [step for kind in kinds for step in self._by_kind.get(kind, ())]

    def namespaces(self, kinds: Iterable[GroupKind]) -> list[str]:
        """The namespaces in which the app has objects of these kinds."""
        return sorted({step.key.namespace for step in self.of_kind(*kinds)})

    def before(self, kind: GroupKind, namespace: str) -> list[Obj]:
        """Every app's live objects of one kind. An empty `namespace` means all of them, or cluster scope."""
        return ClusterView.before(self).all((kind,), namespace)

    def after(self, kind: GroupKind, namespace: str) -> list[Obj]:
        """The same after the sync: predicted objects in, pruned ones out."""
        return ClusterView.after(self).all((kind,), namespace)

    def manifest_of(self, ref: Ref) -> Manifest | None:
        step = self.by_key.get(ref.key)
        return step.manifest if step else None

    def object_after(self, key: Key) -> Obj | None:
        return ClusterView.after(self).get(key)

    def attempt(self, work: str, make: Callable[[], T], otherwise: T) -> T:
        """`make()`, for a part of a finding that the finding can do without, such as its remedy."""
        try:
            return make()
        except Exception as error:
            self.lost.append(Unchecked(None, str(explained(error, work)), warns=True))
            return otherwise

    def derived(self, build: "Callable[[Plan], T]") -> T:
        """`build(plan)`, worked out once for all the rules that share it."""
        if build not in self._derived:
            self._derived[build] = build(self)
        result: T = self._derived[build]
        return result
