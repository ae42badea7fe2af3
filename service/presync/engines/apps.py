"""An app as one revision of a repository defines it, whichever engine syncs it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from presync.errors import PresyncError
from presync.lazy import cached_property
from presync.manifests.source import Render, Target
from presync.model.objects import Key, Obj, key_of
from presync.model.verdict import Verdict
from presync.plan.applier import Applier
from presync.state.base import State


class AppId(NamedTuple):
    """The same for an app in both revisions."""

    #: Which of the repository's installations of the engine has it.
    installation: str
    key: Key


@dataclass(eq=False)
class App(ABC):
    """An Application, an ApplicationSet, a Kustomization or a HelmRelease."""

    object: Obj
    installation: str
    #: The app that renders this one's object. None for an entry point.
    parent: AppId | None

    @cached_property
    def id(self) -> AppId:
        return AppId(self.installation, key_of(self.object))

    @property
    @abstractmethod
    def engine(self) -> str: ...

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    def policy_name(self) -> str:
        """Its name in the config's severities and waivers, as at its engine's gate."""
        return self.name

    @property
    @abstractmethod
    def cluster(self) -> str:
        """Its destination, by the name that the repository has for it."""

    @property
    @abstractmethod
    def is_local(self) -> bool:
        """Whether its destination is the cluster in which its engine runs."""

    @property
    @abstractmethod
    def namespace(self) -> str: ...

    @property
    @abstractmethod
    def files(self) -> frozenset[str]:
        """The files of this repository that its render can read."""

    @property
    @abstractmethod
    def identity(self) -> Sequence[Any]:
        """Equal in two revisions only if the render and the manner of the sync are."""

    @property
    @abstractmethod
    def manner(self) -> Sequence[Any]:
        """What, beside its objects, decides how its sync goes."""

    @property
    @abstractmethod
    def text(self) -> str:
        """Its object and its files, to search for the names of what it may render."""

    @property
    def is_chart(self) -> bool:
        """Whether it may render what `text` does not name."""
        return False

    @property
    def may_render_apps(self) -> bool:
        return False

    @property
    def gaps(self) -> list[str]:
        """Why it may read files that are not among `files`, a sentence each."""
        return []

    @property
    def branches(self) -> frozenset[str]:
        """The branches that its sources follow, and that the working tree stands for."""
        return frozenset()

    @property
    def directory(self) -> str:
        """What the file names in its render's messages are relative to."""
        return ""

    @property
    def secrets(self) -> Iterable[str]:
        """The values from Secrets that went into its render."""
        return ()

    @abstractmethod
    def render(self, target: Target) -> Render: ...

    @abstractmethod
    def applier(self, live: Obj | None, home: State) -> Applier:
        """A new one. `live` is its own object in `home`, the cluster of its engine."""

    @abstractmethod
    def deletion(self, live: Obj) -> Applier | None:
        """How its objects go when its own object is deleted. None if they stay."""

    @abstractmethod
    def status(self, keys: Iterable[Key]) -> Obj:
        """The status of its own object, once it has applied these."""

    def doubts(self, keys: Iterable[Key]) -> Iterable[str]:
        """Why its engine will probably not sync these objects at all, a clause each."""
        return ()

    def completed(self, verdict: Verdict) -> Verdict:
        """Its verdict, with what only its engine can add."""
        return verdict


class Apps(Protocol):
    """The apps of one installation of an engine, in the base revision and in the working tree."""

    @property
    def base(self) -> dict[AppId, App]: ...

    @property
    def head(self) -> dict[AppId, App]: ...

    @property
    def failures(self) -> Mapping[AppId | str, PresyncError]:
        """The working tree's apps and entry points that may render apps, and cannot be rendered."""

    @property
    def entry_files(self) -> Set[str]:
        """The files that its entry points are read from."""

    def reveal(self, is_wanted: Callable[[App], bool]) -> None:
        """Find the apps that such apps render, where that was put off because nothing in them changed."""


def descendants(apps: dict[AppId, App], parent: AppId) -> Iterator[AppId]:
    seen, pending = {parent}, [parent]
    while pending:
        current = pending.pop()
        children = [each.id for each in apps.values() if each.parent == current and each.id not in seen]
        seen.update(children)
        pending += children
        yield from children
