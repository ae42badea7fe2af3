"""The cluster that a consumer applies to."""

from presync.engines.flux.api import text
from presync.engines.flux.inputs import Inputs
from presync.engines.flux.unknown import UNKNOWN, NotYetError
from presync.errors import StateError
from presync.manifests.documents import load_mapping
from presync.model.objects import Key, Obj, dig_map, dig_maps, namespace_of
from presync.state.clusters import Clusters, Destination


def destination_of(consumer: Obj, inputs: Inputs, clusters: Clusters) -> Destination:
    """Flux's credentials only say which cluster is meant. presync reads it with its own."""
    reference = dig_map(consumer, "spec", "kubeConfig")
    if not reference:
        return clusters.local
    kind, field = ("Secret", "secretRef") if reference.get("secretRef") else ("ConfigMap", "configMapRef")
    key = Key("", kind, namespace_of(consumer), text(reference, field, "name"))
    alias = f"{key.namespace}/{key.name}"
    if any(cluster.name == alias for cluster in inputs.shop.config.clusters):
        return clusters.resolve(name=alias)
    entries = inputs.entries(key)
    if entries.readable and entries.data is None:
        raise NotYetError(f"its cluster's {key} does not exist yet", warns=True)
    data = entries.data or {}
    if kind == "ConfigMap":
        server = data.get("address", "")
    else:
        kubeconfig = data.get(text(reference, field, "key") or "value") or data.get("value.yaml", "")
        if UNKNOWN in kubeconfig and entries.readable:
            raise NotYetError(f"its cluster's {key} is encrypted, and has not been applied yet", warns=True)
        server = _server(load_mapping(kubeconfig, str(key), inputs.shop.config.render))
    if not server:
        raise StateError(f"presync cannot tell which cluster {key} is for: configure one named {alias!r}")
    return clusters.resolve(server=server)


def _server(kubeconfig: Obj) -> str:
    def named(section: str, name: object) -> Obj:
        return next((each for each in dig_maps(kubeconfig, section) if each.get("name") == name), {})

    cluster = text(named("contexts", kubeconfig.get("current-context")), "context", "cluster")
    return text(named("clusters", cluster), "cluster", "server")
