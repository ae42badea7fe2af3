"""The app that the benchmarks check: a Deployment, Service, ConfigMap and ServiceAccount per component."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import yaml

from presync.state.client import Client

OBJECTS_PER_COMPONENT = 4


def component(name: str, tag: str) -> list[dict[str, Any]]:
    def labels() -> dict[str, str]:
        return {"app.kubernetes.io/name": name, "app.kubernetes.io/instance": "shop"}

    def named(api_version: str, kind: str, **fields: Any) -> dict[str, Any]:
        return {
            "apiVersion": api_version,
            "kind": kind,
            "metadata": {"name": name, "labels": labels()},
            **fields,
        }

    container = {
        "name": "main",
        "image": f"{name}:{tag}",
        "ports": [{"name": "http", "containerPort": 8080}],
        "envFrom": [{"configMapRef": {"name": name}}],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
        "readinessProbe": {"httpGet": {"path": "/healthz", "port": "http"}},
    }
    template = {
        "metadata": {"labels": labels()},
        "spec": {"serviceAccountName": name, "containers": [container]},
    }
    ports = [{"name": "http", "port": 80, "targetPort": "http"}]
    return [
        named("v1", "ServiceAccount"),
        named("v1", "ConfigMap", data={"LOG_LEVEL": "info", "PEER": f"http://{name}"}),
        named("v1", "Service", spec={"selector": labels(), "ports": ports}),
        named(
            "apps/v1",
            "Deployment",
            spec={"replicas": 1, "selector": {"matchLabels": labels()}, "template": template},
        ),
    ]


def app(size: int, tag: str) -> list[dict[str, Any]]:
    return [obj for index in range(size // OBJECTS_PER_COMPONENT) for obj in component(f"part-{index}", tag)]


def as_yaml(size: int, tag: str) -> str:
    return yaml.dump_all(app(size, tag), Dumper=yaml.CSafeDumper, sort_keys=False)


def install(client: Client, namespace: str, size: int, manager: str) -> None:
    def apply(obj: dict[str, Any]) -> None:
        root = "apis" if "/" in obj["apiVersion"] else "api"
        kind, name = obj["kind"].lower(), obj["metadata"]["name"]
        path = f"/{root}/{obj['apiVersion']}/namespaces/{namespace}/{kind}s/{name}"
        client.request(
            "PATCH",
            path,
            query={"fieldManager": manager},
            body=obj,
            content_type="application/apply-patch+yaml",
        )

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(apply, app(size, "0")))
