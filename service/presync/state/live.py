"""A live cluster, read with get and list rights only."""

import math
import sys
import threading
from collections.abc import Iterable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import NamedTuple
from urllib.parse import quote

from presync import deadline
from presync.config.clusters import ClusterSettings, StateSettings
from presync.errors import DeadlineError, StateError, TimedOutError
from presync.lazy import cached_property
from presync.model.catalog import Catalog, Resource
from presync.model.git_version import parse_git_version
from presync.model.objects import GroupKind, Obj, dig, name_of
from presync.model.version import KubeVersion
from presync.state import discovery
from presync.state.base import Query, State
from presync.state.client import PARALLEL_READS, ApiError, Client
from presync.state.waiters import Waiters

_GONE = 410
_LIST_ATTEMPTS = 3
#: Threads start only when none is idle, so this merely has to exceed what all checks at once can use.
_MOST_THREADS = 4096
#: Helm keeps each revision of every release as a Secret or ConfigMap with this label.
_RECORDS, _NO_RECORDS = "owner=helm", "owner!=helm"
_ONLY_METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"


class Cluster:
    """A long-lived connection. It keeps no objects: each `read` starts afresh."""

    def __init__(
        self, cluster: ClusterSettings, settings: StateSettings, *, among_others: bool = False
    ) -> None:
        """With `among_others`, the checks that wait for it hold slots that other clusters' checks need."""
        self.name = cluster.name
        self.waiters = Waiters(settings.timeout_seconds / 4 if among_others else math.inf)
        self.dry_run_account = settings.dry_run_account
        self._cluster = cluster
        self._settings = settings
        self._threads = ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="read")
        self._client: Client | None = None
        self._catalog: tuple[list[Obj], Catalog] = [], Catalog(())
        self._lock = threading.Lock()

    @property
    def client(self) -> Client:
        if self._client:
            return self._client
        with deadline.holding(self._lock):
            if self._client is None:
                cluster = self._cluster
                self._client = Client.connect(
                    cluster.kubeconfig, cluster.context, self._settings.timeout_seconds
                )
            return self._client

    def catalog_of(self, documents: list[Obj]) -> Catalog:
        """The catalog of these discovery documents, which are seldom new."""
        known = self._catalog
        if known[0] != documents:
            known = self._catalog = documents, discovery.catalog_of(documents)
        return known[1]

    def read(self) -> "LiveState":
        """Never fails: an unreachable cluster shows at the first question."""
        return LiveState(self, deadline.Executor(self._threads, PARALLEL_READS), self._settings.page_size)


class _Read(NamedTuple):
    resource: Resource
    namespace: str
    name: str = ""
    labels: str = ""
    metadata_only: bool = False
    #: Stop listing once there are more objects than this.
    most: int = sys.maxsize


class LiveState(State):
    """One verdict's reads of a live cluster, each made once and in parallel."""

    def __init__(self, cluster: Cluster, pool: Executor, page_size: int) -> None:
        self._cluster = cluster
        self._pool = pool
        self._page_size = page_size
        self._reads: dict[_Read, Future[list[Obj]]] = {}
        self._by_name: dict[_Read, dict[str, Obj]] = {}
        #: The same, by the kind, namespace and API version of the gets that each list has answered.
        self._answering: dict[tuple[GroupKind, str, str], dict[str, Obj]] = {}
        #: For a whole list that is not read, the shorter one that holds the app's objects.
        self._samples: dict[_Read, _Read] = {}
        self._timeout: TimedOutError | None = None
        self._lock = threading.Lock()

    @property
    def client(self) -> Client:
        return self._cluster.client

    @property
    def dry_run_account(self) -> str:
        return self._cluster.dry_run_account

    @property
    def version(self) -> KubeVersion:
        return self._discovered[0]

    @property
    def catalog(self) -> Catalog:
        return self._discovered[1]

    @cached_property
    def _discovered(self) -> tuple[KubeVersion, Catalog]:
        roots = [self._pool.submit(discovery.discover, self.client, root) for root in discovery.ROOTS]
        about = self._pool.submit(self.client.request, "GET", "/version")
        self._cluster.waiters.wait([about, *roots], self.client.server)
        version = parse_git_version(str(about.result().get("gitVersion")))
        return version, self._cluster.catalog_of([root.result() for root in roots])

    def prefetch(self, queries: Iterable[Query]) -> None:
        for query in queries:
            if (read := self._resolve(query)) and query.names:
                self._sample(read, query.names)
            elif read:
                self._start(read)

    def find(self, query: Query) -> list[Obj]:
        scope = query.kind, query.namespace, query.api_version
        if query.name and (found := self._answering.get(scope, {}).get(query.name)):
            return [found]
        read = self._resolve(query)
        if read is None:
            self.catalog.require_discovered(query.kind)
            return []
        listing = _Read(read.resource, read.namespace)
        listing = listing if listing in self._reads else self._samples.get(listing, listing)
        # Where the list is refused or fails, a get may still be answered.
        if read.name and listing in self._reads and not self._finished(listing).exception():
            self._answering[scope] = self._names(listing)
            if found := self._answering[scope].get(read.name):
                return [found]
            if self._rules_out(listing, read.name):
                return []
        return self._finished(read).result()

    def openapi(self, api_version: str) -> Obj | None:
        return self.client.get(f"/openapi/v3/{'apis' if '/' in api_version else 'api'}/{quote(api_version)}")

    def _resolve(self, query: Query) -> _Read | None:
        resource = self.catalog.exact(query.api_version, query.kind.kind) or self.catalog.preferred(
            query.kind
        )
        if resource is None or not (_addressable(query.namespace) and _addressable(query.name)):
            return None
        if query.name and resource.namespaced and not query.namespace:
            return None
        read = _Read(resource, query.namespace if resource.namespaced else "", query.name, query.labels)
        return read._replace(metadata_only=True) if query.metadata_only and read not in self._reads else read

    def _sample(self, listing: _Read, names: frozenset[str]) -> None:
        """List without Helm's records. If other apps' objects still outnumber these, get the rest by name."""
        if listing in self._reads or listing in self._samples:
            return
        sample = self._samples[listing] = listing._replace(labels=_NO_RECORDS, most=2 * len(names))

        def fetch() -> list[Obj]:
            objects = self._fetch(sample)
            if len(objects) > sample.most:
                unseen = names.difference(map(name_of, objects))
                self.prefetch(Query(listing.resource.group_kind, listing.namespace, name) for name in unseen)
            return objects

        with self._lock:
            self._reads[sample] = self._pool.submit(fetch)

    def _rules_out(self, listing: _Read, name: str) -> bool:
        """Whether an object that this list lacks does not exist."""
        if not listing.labels:
            return True
        if len(self._names(listing)) > listing.most:
            return False
        records = _Read(listing.resource, listing.namespace, labels=_RECORDS, metadata_only=True)
        return not self._finished(records).exception() and name not in self._names(records)

    def _start(self, read: _Read) -> Future[list[Obj]]:
        with self._lock:
            if read not in self._reads:
                self._reads[read] = self._pool.submit(self._fetch, read)
            return self._reads[read]

    def _finished(self, read: _Read) -> Future[list[Obj]]:
        """Several verdicts may share this state. A read that another's deadline cut short starts again."""
        future = deadline.wait(self._start(read))
        if isinstance(future.exception(), DeadlineError):
            deadline.check()
            with self._lock:
                if self._reads[read] is future:
                    self._reads[read] = self._pool.submit(self._fetch, read)
            future = deadline.wait(self._reads[read])
        return future

    def _names(self, listing: _Read) -> dict[str, Obj]:
        if listing not in self._by_name:
            self._by_name[listing] = {name_of(obj): obj for obj in self._reads[listing].result()}
        return self._by_name[listing]

    def _fetch(self, read: _Read) -> list[Obj]:
        """Once one read has timed out, no other starts: the verdict would wait as long for each in turn."""
        if self._timeout:
            raise TimedOutError(self._timeout.message)
        try:
            return self._get(read) if read.name else self._list(read)
        except DeadlineError:
            raise
        except TimedOutError as error:
            self._timeout = error
            raise

    def _get(self, read: _Read) -> list[Obj]:
        found = self.client.get(read.resource.url(quote(read.namespace), quote(read.name)))
        return [found] if found else []

    def _list(self, read: _Read) -> list[Obj]:
        for _ in range(_LIST_ATTEMPTS):
            try:
                return self._pages(read)
            except ApiError as error:
                # The page token expired. Start over: pages of two different lists could miss an object.
                if error.status != _GONE:
                    raise
        raise StateError(
            f"the list of {read.resource.plural} expired {_LIST_ATTEMPTS} times before its last page"
        )

    def _pages(self, read: _Read) -> list[Obj]:
        resource, objects = read.resource, []
        limit = min(self._page_size, read.most + 1)
        query = {"limit": str(limit)} | ({"labelSelector": read.labels} if read.labels else {})
        accept = _ONLY_METADATA if read.metadata_only else "application/json"
        while True:
            page = self.client.request("GET", resource.url(quote(read.namespace)), query=query, accept=accept)
            if "items" not in page:
                raise StateError(f"{self.client.server} answered a list of {resource.plural} with no items")
            for item in page["items"] or ():
                item["apiVersion"], item["kind"] = resource.api_version, resource.kind
                objects.append(item)
            if not (token := dig(page, "metadata", "continue")) or len(objects) > read.most:
                return objects
            query["continue"] = token


def _addressable(segment: str) -> bool:
    """No object has a name that would change the meaning of its URL."""
    return segment not in (".", "..") and "/" not in segment and "%" not in segment
