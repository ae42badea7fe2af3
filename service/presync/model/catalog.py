"""Which APIs a cluster serves."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from presync.errors import OutOfReachError
from presync.model.objects import GroupKind, Obj, dig, dig_maps, group_of


class Resource(NamedTuple):
    """One kind as one API version serves it."""

    api_version: str
    kind: str
    plural: str
    namespaced: bool

    @property
    def group_kind(self) -> GroupKind:
        return GroupKind(group_of(self.api_version), self.kind)

    def url(self, namespace: str = "", name: str = "") -> str:
        """The REST path. The caller quotes `namespace` and `name`."""
        root = "apis" if "/" in self.api_version else "api"
        scope = f"/namespaces/{namespace}" if namespace and self.namespaced else ""
        return f"/{root}/{self.api_version}{scope}/{self.plural}" + (f"/{name}" if name else "")


class Catalog:
    """Served resources, each kind's preferred version first.

    `unsure` holds the API versions whose discovery failed, as when an aggregated server is down.
    """

    def __init__(self, resources: Iterable[Resource], unsure: Iterable[str] = ()) -> None:
        self._exact = {(resource.api_version, resource.kind): resource for resource in resources}
        self._preferred = {resource.group_kind: resource for resource in reversed(self._exact.values())}
        self.unsure = frozenset(unsure)

    def __iter__(self) -> Iterator[Resource]:
        return iter(self._exact.values())

    def exact(self, api_version: str, kind: str) -> Resource | None:
        return self._exact.get((api_version, kind))

    def preferred(self, kind: GroupKind) -> Resource | None:
        return self._preferred.get(kind)

    def require_discovered(self, kind: GroupKind) -> None:
        """A kind that is not listed has no objects, unless the server of its group is down."""
        down = sorted(version for version in self.unsure if group_of(version) == kind.group)
        if down and kind not in self._preferred:
            raise OutOfReachError(f"the server of {down[0]} does not answer discovery")

    def api_versions(self) -> tuple[str, ...]:
        """Both forms that charts ask about: `apps/v1` and `apps/v1/Deployment`."""
        names = {name for version, kind in self._exact for name in (version, f"{version}/{kind}")}
        return tuple(sorted(names))

    def with_crds(self, crds: Iterable[Obj]) -> "Catalog":
        """The catalog once these CRDs are applied: their versions replace those served now."""
        brought = {defined_kind(crd): list(_served_by(crd)) for crd in crds}
        if not brought:
            return self
        kept = [resource for resource in self if resource.group_kind not in brought]
        return Catalog([*kept, *(resource for each in brought.values() for resource in each)], self.unsure)


def defined_kind(crd: Obj) -> GroupKind:
    return GroupKind(str(dig(crd, "spec", "group")), str(dig(crd, "spec", "names", "kind")))


def _served_by(crd: Obj) -> Iterator[Resource]:
    group, kind = defined_kind(crd)
    plural, namespaced = str(dig(crd, "spec", "names", "plural")), dig(crd, "spec", "scope") != "Cluster"
    for version in sorted(dig_maps(crd, "spec", "versions"), key=lambda version: not version.get("storage")):
        if version.get("served"):
            yield Resource(f"{group}/{version.get('name')}", kind, plural, namespaced)
