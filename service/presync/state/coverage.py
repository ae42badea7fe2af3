"""A snapshot's header: which cluster it shows, and how much of it."""

from dataclasses import dataclass

from presync.errors import ConfigError, StateError
from presync.model.catalog import Catalog, Resource
from presync.model.git_version import parse_git_version, vendor_suffix
from presync.model.objects import Obj
from presync.model.version import KubeVersion
from presync.state.base import Query

API_VERSION = "presync/v1"
KIND = "Snapshot"


@dataclass(frozen=True)
class Coverage:
    version: KubeVersion
    catalog: Catalog
    #: Empty means all of them.
    namespaces: tuple[str, ...]
    #: Pairs of a kind, as `Kind.group`, and the namespace in which it could not be read.
    unread: frozenset[tuple[str, str]]

    def gap(self, query: Query) -> str:
        """Why the snapshot cannot answer `query`. Empty if it can."""
        if {(str(query.kind), query.namespace), (str(query.kind), "")} & self.unread:
            return "the snapshot's account could not read this kind"
        resource = self.catalog.preferred(query.kind)
        if resource and resource.namespaced and self.namespaces and query.namespace not in self.namespaces:
            return f"the snapshot covers only {', '.join(self.namespaces)}"
        return ""

    def merged(self, other: "Coverage") -> "Coverage":
        both = (*self.namespaces, *other.namespaces) if self.namespaces and other.namespaces else ()
        return Coverage(other.version, other.catalog, tuple(dict.fromkeys(both)), self.unread | other.unread)

    def to_object(self) -> Obj:
        return {
            "apiVersion": API_VERSION,
            "kind": KIND,
            "metadata": {"name": "snapshot"},
            "kubernetes": f"{self.version}{vendor_suffix(self.version)}",
            "namespaces": list(self.namespaces),
            "unread": [{"kind": kind, "namespace": namespace} for kind, namespace in sorted(self.unread)],
            "unsure": sorted(self.catalog.unsure),
            "resources": [
                f"{api_version} {kind} {plural} {'Namespaced' if namespaced else 'Cluster'}"
                for api_version, kind, plural, namespaced in self.catalog
            ],
        }

    @classmethod
    def from_object(cls, header: Obj) -> "Coverage":
        if header["apiVersion"] != API_VERSION:
            raise StateError(f"the snapshot is in format {header['apiVersion']}, which needs a newer presync")
        try:
            resources = [
                Resource(api_version, kind, plural, scope == "Namespaced")
                for api_version, kind, plural, scope in map(str.split, header["resources"])
            ]
            return cls(
                parse_git_version(header["kubernetes"]),
                Catalog(resources, header["unsure"]),
                tuple(header["namespaces"]),
                frozenset((entry["kind"], entry["namespace"]) for entry in header["unread"]),
            )
        except (ConfigError, KeyError, TypeError, ValueError):
            raise StateError("the snapshot's header is damaged: take the snapshot again") from None


def is_header(obj: Obj) -> bool:
    return obj["kind"] == KIND and str(obj["apiVersion"]).startswith("presync/")
