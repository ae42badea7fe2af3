"""Asks a cluster which APIs it serves."""

from collections.abc import Iterable

from presync.errors import StateError
from presync.model.catalog import Catalog, Resource
from presync.model.objects import Obj, dig, dig_maps, name_of
from presync.state.client import Client

ROOTS = ("/api", "/apis")

# Aggregated discovery answers in one request a root. It is `v2beta1` up to Kubernetes 1.29.
_ACCEPT = ",".join(
    f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList"
    for version in ("v2", "v2beta1")
)


def discover(client: Client, root: str) -> Obj:
    document = client.request("GET", root, accept=f"{_ACCEPT},application/json", revalidate=True)
    if document.get("kind") != "APIGroupDiscoveryList":
        raise StateError(
            f"{client.server} has no aggregated discovery: presync needs Kubernetes 1.29 or later"
        )
    return document


def catalog_of(documents: Iterable[Obj]) -> Catalog:
    resources, unsure = [], []
    for group in (group for document in documents for group in dig_maps(document, "items")):
        for version in dig_maps(group, "versions"):
            api_version = f"{name_of(group)}/{version['version']}".removeprefix("/")
            if version.get("freshness") == "Stale":
                unsure.append(api_version)
            resources += [
                Resource(api_version, kind, resource["resource"], resource["scope"] == "Namespaced")
                for resource in dig_maps(version, "resources")
                if (kind := dig(resource, "responseKind", "kind")) and "list" in (resource.get("verbs") or ())
            ]
    return Catalog(resources, unsure)
