"""One verdict's view of a destination."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, NamedTuple

from presync.manifests.source import AppliedChart
from presync.model.catalog import Catalog
from presync.model.objects import GroupKind, Key, Obj
from presync.model.version import KubeVersion

if TYPE_CHECKING:
    from presync.state.client import Client


class Query(NamedTuple):
    """Objects of one kind. An empty `namespace` means all of them, or cluster scope."""

    kind: GroupKind
    namespace: str = ""
    #: Only the object of this name.
    name: str = ""
    #: Only objects with these labels, as `a=b,c=d`. A bare `a` asks that the label exists.
    labels: str = ""
    #: Read in this version, if it is served, and otherwise in the preferred one.
    api_version: str = ""
    #: For a list: nothing but `metadata` is needed, and the answer may hold no more.
    metadata_only: bool = False
    #: For `prefetch` of a list: only these objects will be asked for, each by its name.
    names: frozenset[str] = frozenset()

    @classmethod
    def of(cls, key: Key, api_version: str = "") -> "Query":
        """The query for one object."""
        return cls(key.group_kind, key.namespace, key.name, api_version=api_version)


class State(ABC):
    """Reads are made once and then remembered, so a `State` serves one verdict and is then dropped.

    A kind that is not served has no objects. A read that is not allowed raises `ForbiddenError`,
    and any other failed read `StateError`: neither ever looks like absence. Only `Reader` catches them.
    """

    @property
    @abstractmethod
    def version(self) -> KubeVersion: ...

    @property
    @abstractmethod
    def catalog(self) -> Catalog: ...

    @property
    def complete(self) -> bool:
        """Whether absence is a fact. Saved files may simply leave a CRD or a Namespace out."""
        return True

    @property
    def assumed(self) -> Collection[Key]:
        """Objects that were never in a cluster, but are taken as just applied."""
        return ()

    @property
    def caveat(self) -> str:
        """What every verdict on this state should say about it."""
        return ""

    @property
    def applied_chart(self) -> AppliedChart | None:
        """The chart whose objects a saved state takes as applied."""
        return None

    @property
    def client(self) -> "Client | None":
        """For dry runs, where there is a cluster to ask."""
        return None

    @property
    def dry_run_account(self) -> str:
        """The service account, as `NAMESPACE/NAME`, that dry runs are sent as. Empty for the client's own."""
        return ""

    @abstractmethod
    def find(self, query: Query) -> list[Obj]:
        """The matching objects, each with its `apiVersion` and `kind`."""

    def prefetch(self, queries: Iterable[Query]) -> None:  # noqa: B027
        """Start these reads side by side. Their failures surface when they are asked for."""

    def get(self, key: Key, api_version: str = "") -> Obj | None:
        found = self.find(Query.of(key, api_version))
        return found[0] if found else None

    def openapi(self, api_version: str) -> Obj | None:
        """The cluster's OpenAPI v3 document for one API version, where there is a cluster to ask."""
        return None


class ForwardingState(State):
    """A view that answers as another state does. A subclass overrides what it changes."""

    def __init__(self, state: State) -> None:
        self.inner = state

    @property
    def version(self) -> KubeVersion:
        return self.inner.version

    @property
    def catalog(self) -> Catalog:
        return self.inner.catalog

    @property
    def complete(self) -> bool:
        return self.inner.complete

    @property
    def assumed(self) -> Collection[Key]:
        return self.inner.assumed

    @property
    def caveat(self) -> str:
        return self.inner.caveat

    @property
    def applied_chart(self) -> AppliedChart | None:
        return self.inner.applied_chart

    @property
    def client(self) -> "Client | None":
        return self.inner.client

    @property
    def dry_run_account(self) -> str:
        return self.inner.dry_run_account

    def find(self, query: Query) -> list[Obj]:
        return self.inner.find(query)

    def prefetch(self, queries: Iterable[Query]) -> None:
        self.inner.prefetch(queries)

    def openapi(self, api_version: str) -> Obj | None:
        return self.inner.openapi(api_version)
