"""How an engine applies an app. Each engine model has its own `Applier`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field

from presync.manifests.source import Manifest, Target
from presync.model.apply import ApplyRequest
from presync.model.findings import Command, Unchecked
from presync.model.objects import Key, Obj, Ref
from presync.model.owners import Owner
from presync.model.users import UserInfo
from presync.state.base import State


@dataclass(frozen=True, slots=True)
class Pause:
    """Commands that stop the engine from undoing a remedy, and those that start it again."""

    commands: tuple[Command, ...] = ()
    after: tuple[Command, ...] = ()


@dataclass(frozen=True, slots=True)
class Objection:
    """A reason of the engine's own for which it will not sync, such as a release that is pending."""

    object: Ref
    message: str
    advice: str
    #: The rule that reports it: this one, `invalid-object` or `admission-denied`.
    rule: str = "ownership-conflict"
    #: `file` or `file:line` in the source, where the object's own manifest is not the place.
    location: str = ""


@dataclass(frozen=True, slots=True)
class Move:
    """An object that one app stops rendering, and that `taker` renders in the same revision."""

    taker: Key
    #: The commits by which it moves without being deleted.
    steps: str


@dataclass(frozen=True, slots=True)
class OtherApps:
    """What the rest of a revision means for one app, where its engine model has rendered that too."""

    #: Its objects that another app takes over, perhaps only once this one has pruned them.
    moves: Mapping[Key, Move] = field(default_factory=dict)
    #: Its objects that another app is sure to take over first, so that this one does not prune them.
    spared: Set[Key] = frozenset()
    #: The objects that it takes over from an app which lets go of them.
    inherited: Set[Key] = frozenset()
    #: The apps whose deletion gets a plan of its own.
    judged_apart: Set[Key] = frozenset()
    #: The changed apps that were not rendered. None where presync does not see the cluster and the revision.
    unrendered: Set[Key] | None = None
    #: What any changed app of the revision stops rendering.
    dropped: Set[Key] = field(default=frozenset(), kw_only=True)
    #: Its objects that it may prune for a moment, if it gets the new files before its new spec.
    dropped_early: Set[Key] = field(default=frozenset(), kw_only=True)
    #: What this sync does that other apps will fail on.
    objections: tuple[Objection, ...] = ()


class Applier(ABC):
    """An engine's way of applying one app. It serves one verdict.

    `begin` is called first, so an applier may keep what it reads there.
    """

    #: Whose mark the applied objects carry. None when they carry none, as with plain kubectl.
    owner: Owner | None = None
    #: Whether the engine creates the destination namespace when it is missing. None if nobody said.
    creates_namespace: bool | None = False
    #: Whether Helm stores this sync in a release Secret.
    stores_release: bool = False
    #: Where Helm stores it.
    storage_namespace: str = ""
    #: How many revisions of the release it holds already. None if presync cannot see them.
    stored_revisions: int | None = None
    #: Whether the engine is known to prune only after it has applied everything else.
    prunes_last: bool = False
    #: Whether a refused object leaves the others applied. An engine that dry-runs first sets this False.
    applies_partly: bool = True
    #: Whom the API server takes the engine for. None where presync cannot know, as with plain kubectl.
    user: UserInfo | None = None
    #: Whether `user` is an account that the engine impersonates for this app, whose rights are checked.
    impersonates: bool = False
    #: Whether the engine started this sync only to put back what has drifted from an unchanged source.
    is_self_heal: bool = False
    others: OtherApps = OtherApps()

    def begin(self, state: State, target: Target) -> Target:
        """Read what the engine would read first, and say how that changes the render.

        Here and in `tracked`, what `Reader(state)` cannot read goes into the verdict.
        """
        return target

    @abstractmethod
    def treat(self, manifest: Manifest, live: Obj | None) -> ApplyRequest:
        """How this manifest, already in its namespace, will be sent."""

    def tracked(self, state: State, rendered: Sequence[Obj]) -> Iterable[Key]:
        """The objects that this app has applied before, whether or not they are still rendered."""
        return ()

    def prunes(self, live: Obj) -> bool:
        """Whether the sync deletes this tracked object, which is no longer rendered."""
        return False

    def asks_before_pruning(self, live: Obj) -> bool:
        """Whether the engine deletes this object only once a person has confirmed that."""
        return False

    def refuses_to_adopt(self, manifest: Manifest, live: Obj) -> str:
        """Why the engine will not touch an existing object that is not this app's. Empty if it will."""
        return ""

    def own_objects(self) -> Iterable[Manifest]:
        """What the engine creates before the app's objects. A Namespace is created only if it is missing."""
        return ()

    def objections(self) -> Iterable[Objection]:
        return ()

    def unchecked(self) -> Iterable[Unchecked]:
        """What the engine will do that presync could not follow. Asked after every `treat`."""
        return ()

    def pause(self) -> Pause:
        """The pipeline puts these around every remedy that has commands."""
        return Pause()

    def recreate_advice(self) -> str:
        """How to have this engine delete and recreate one object, as a clause. Empty if it cannot."""
        return ""


class NoSync(Applier):
    """The applier of a plan with no manifests, such as an audit's."""

    def treat(self, manifest: Manifest, live: Obj | None) -> ApplyRequest:
        raise AssertionError("nothing is rendered")
