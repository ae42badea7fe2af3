"""Saved state: objects from a cluster as they are, and any others as if they had just been applied."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from presync.errors import NotSavedError, StateError
from presync.manifests.source import AppliedChart
from presync.model.catalog import Catalog, defined_kind
from presync.model.kinds import CRD
from presync.model.objects import GroupKind, Key, Obj, dig, key_of, labels_of
from presync.model.version import DEFAULT_VERSION, KubeVersion
from presync.state.base import Query, State
from presync.state.client import Client
from presync.state.coverage import Coverage


class SavedState(State):
    """Never changes once made, so one serves any number of verdicts. Of two equal keys the last wins."""

    def __init__(
        self,
        objects: Iterable[Obj],
        catalog: Catalog,
        version: KubeVersion = DEFAULT_VERSION,
        *,
        assumed: Iterable[Key] = (),
        coverage: Coverage | None = None,
        applied_chart: AppliedChart | None = None,
    ) -> None:
        self._applied_chart = applied_chart
        self._version = version
        self._catalog = catalog
        self._assumed = dict.fromkeys(assumed)
        self._coverage = coverage
        self._objects: dict[GroupKind, dict[str, dict[str, Obj]]] = defaultdict(lambda: defaultdict(dict))
        for obj in objects:
            key = key_of(obj)
            self._objects[key.group_kind][key.namespace][key.name] = obj
        self._lists: dict[tuple[GroupKind, str], list[Obj]] = {}
        self._empty = not self._objects
        # With no conversion webhook, a custom resource's versions differ in nothing but their name.
        self._convertible = {
            defined_kind(crd)
            for crd in self._objects[CRD][""].values()
            if dig(crd, "spec", "conversion", "strategy") != "Webhook"
        }

    @property
    def version(self) -> KubeVersion:
        return self._version

    @property
    def catalog(self) -> Catalog:
        return self._catalog

    @property
    def complete(self) -> bool:
        return self._coverage is not None

    @property
    def assumed(self) -> Collection[Key]:
        return self._assumed

    @property
    def caveat(self) -> str:
        return "the saved state is empty, so this was checked as a first install" if self._empty else ""

    @property
    def applied_chart(self) -> AppliedChart | None:
        return self._applied_chart

    def find(self, query: Query) -> list[Obj]:
        found = self._matching(query)
        if self._coverage and not (query.name and found) and (gap := self._coverage.gap(query)):
            raise NotSavedError(gap)
        if not found:
            self.catalog.require_discovered(query.kind)
        if query.kind in self._convertible and self.catalog.exact(query.api_version, query.kind.kind):
            return [obj | {"apiVersion": query.api_version} for obj in found]
        return found

    def _matching(self, query: Query) -> list[Obj]:
        namespaces = self._objects.get(query.kind, {})
        if query.name:
            named = namespaces.get(query.namespace, {}).get(query.name)
            return [named] if named else []
        if not namespaces or (query.namespace and query.namespace not in namespaces):
            return []
        # Rules ask for the same list once for each object.
        if (scope := (query.kind, query.namespace)) not in self._lists:
            groups = [namespaces[query.namespace]] if query.namespace else namespaces.values()
            self._lists[scope] = [obj for group in groups for obj in group.values()]
        listed = self._lists[scope]
        return [obj for obj in listed if has_labels(obj, query.labels)] if query.labels else listed


def has_labels(obj: Obj, wanted: str) -> bool:
    labels = labels_of(obj)
    terms = (term.partition("=") for term in wanted.split(",") if term)
    return all(labels.get(key) == value if equals else key in labels for key, equals, value in terms)


class SavedDestination:
    name = "saved"

    def __init__(self, state: SavedState) -> None:
        self._state = state

    @property
    def client(self) -> Client:
        raise StateError("presync runs on saved state (--against), so there is no cluster to ask")

    def read(self) -> SavedState:
        return self._state
