"""What an admission plugin is given, and what it answers."""

from collections.abc import Iterable
from typing import ClassVar, Literal, NamedTuple, Protocol

from presync.model.catalog import Catalog, Resource
from presync.model.findings import Unchecked
from presync.model.objects import GroupKind, Key, Obj
from presync.model.paths import Path
from presync.model.users import UserInfo
from presync.model.version import KubeVersion
from presync.state.reader import NEEDED, Purpose

Operation = Literal["CREATE", "UPDATE", "DELETE"]


class Attributes(NamedTuple):
    """One request, as `admission.Attributes` in k8s.io/apiserver."""

    operation: Operation
    resource: Resource
    key: Key
    #: Merged and defaulted. None for a delete.
    object: Obj | None
    #: None for a create.
    old: Obj | None
    #: None where presync cannot know who sends it, as with plain kubectl.
    user: UserInfo | None = None
    #: Paths in `object` that hold a stand-in for a value that presync cannot know.
    unknown: tuple[Path, ...] = ()


class Denial(NamedTuple):
    """One reason for which a plugin refuses a request."""

    #: What refuses, as a sentence's subject: `Pod Security`, `the ResourceQuota compute`.
    by: str
    #: A clause that completes "it is refused because …".
    detail: str
    #: What to do about it, as a sentence.
    advice: str
    path: Path = ()
    #: The object that makes the rule, such as a quota, a policy's binding or a Namespace.
    source: Key | None = None
    #: False where it depends on timing, or on something that may still arrive.
    certain: bool = True
    #: The server only warns, and the write goes through.
    warns_only: bool = False


class AdmissionState(Protocol):
    """The objects that plugins consult: the cluster's, with those that the sync brings or prunes."""

    @property
    def version(self) -> KubeVersion: ...

    @property
    def catalog(self) -> Catalog: ...

    def get(self, key: Key, purpose: Purpose = NEEDED) -> Obj | None: ...

    def find(self, kind: GroupKind, namespace: str, purpose: Purpose = NEEDED) -> list[Obj]: ...

    def lacks(self, key: Key) -> bool:
        """Whether it is a fact that there is no such object, and not merely that none is seen."""
        ...

    def stand_ins(self, key: Key) -> tuple[Path, ...]:
        """The paths at which an object of the sync holds a stand-in for a value that presync cannot know."""
        ...


class Plugin:
    """One admission plugin. It serves one verdict, so it may keep what it works out."""

    #: The only kinds that it looks at. None for all.
    handles: ClassVar[tuple[GroupKind, ...] | None] = None

    def __init__(self, state: AdmissionState) -> None:
        self.state = state

    def mutate(self, request: Attributes) -> Obj | None:
        """The request's object as the plugin leaves it, as `Admit` does."""
        return request.object

    def validate(self, request: Attributes) -> Iterable[Denial | Unchecked]:
        """As `Validate` does, after every plugin has mutated the object."""
        return ()
