"""The objects that the Flux tests are made of, and short ways to read them back."""

import yaml

from presync.model.objects import dig, name_of
from tests.support.objects import manifest, workload
from tests.support.programs import EXAMPLES, ROOT

RELEASE_1, RELEASE_2 = (EXAMPLES / "selector-change" / f"release-{number}" for number in (1, 2))
HMAC_KEY = "key of the webhook\n"

API_VERSIONS = {
    **dict.fromkeys(
        ("GitRepository", "OCIRepository", "Bucket", "HelmRepository", "HelmChart"),
        "source.toolkit.fluxcd.io/v1",
    ),
    "Kustomization": "kustomize.toolkit.fluxcd.io/v1",
    "HelmRelease": "helm.toolkit.fluxcd.io/v2",
    **dict.fromkeys(("Provider", "Alert"), "notification.toolkit.fluxcd.io/v1beta3"),
    **dict.fromkeys(("Deployment", "DaemonSet"), "apps/v1"),
    **dict.fromkeys(("ConfigMap", "Secret", "Service", "Event", "PersistentVolumeClaim"), "v1"),
}

_SOURCES = ["gitrepositories", "ocirepositories", "helmcharts"]
#: What docs/flux.md says that the door needs.
RIGHTS = [
    {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]},
    {"apiGroups": [""], "resources": ["events"], "verbs": ["create", "patch"]},
    {"apiGroups": ["source.toolkit.fluxcd.io"], "resources": _SOURCES, "verbs": ["create", "delete"]},
    {
        "apiGroups": ["source.toolkit.fluxcd.io"],
        "resources": _SOURCES[:2],
        "resourceNames": ["shop"],
        "verbs": ["patch"],
    },
]


def plural(kind):
    return kind.lower().replace("repository", "repositorie") + "s"


def make(kind, name, namespace=None, *, annotations=None, labels=None, **fields):
    metadata = {"namespace": namespace, "annotations": annotations, "labels": labels}
    metadata = {key: value for key, value in metadata.items() if value}
    return manifest(API_VERSIONS[kind], kind, name, metadata=metadata, **fields)


def kustomization(name, namespace=None, *, source="GitRepository", **spec):
    defaults = {
        "interval": "5s",
        "path": f"./{name}",
        "prune": True,
        "sourceRef": {"kind": source, "name": "shop"},
    }
    return make("Kustomization", name, namespace, spec=defaults | spec)


def helm_release(version, namespace=None, *, name="shop", **spec):
    chart = {"chart": "shop", "version": version, "sourceRef": {"kind": "HelmRepository", "name": "charts"}}
    return make("HelmRelease", name, namespace, spec={"interval": "5s", "chart": {"spec": chart}} | spec)


def scaled_deployment(
    name, selector, namespace=None, *, labels=None, image="shop:1.0", replicas=1, **metadata
):
    """It states its replicas. The selector is a copy, so that its YAML has no alias."""
    spec = workload(name, dict(selector), labels or selector, image=image, replicas=replicas)["spec"]
    return make("Deployment", name, namespace, spec=spec, **metadata)


def shipped(name, namespace, **replacements):
    """A file of config/flux, moved to `namespace`, with these fields of each spec replaced."""
    objects = list(yaml.safe_load_all((ROOT / "config" / "flux" / name).read_text()))
    for obj in objects:
        obj["metadata"]["namespace"] = namespace
        obj["spec"] |= replacements
    return objects


class Space:
    """One namespace of a control plane."""

    def __init__(self, plane, name):
        self.plane = plane
        self.name = name

    def url(self, kind, name=""):
        root = "api" if API_VERSIONS[kind] == "v1" else "apis"
        return f"/{root}/{API_VERSIONS[kind]}/namespaces/{self.name}/{plural(kind)}/{name}".rstrip("/")

    def get(self, kind, name, *path):
        return dig(self.plane.client.get(self.url(kind, name)), *path)

    def list(self, kind):
        items = self.plane.client.get(self.url(kind))["items"]
        return [{"apiVersion": API_VERSIONS[kind], "kind": kind} | item for item in items]

    def apply(self, *objects, manager="test"):
        for obj in objects:
            self.plane.client.request(
                "PATCH",
                self.url(obj["kind"], name_of(obj)),
                query={"fieldManager": manager, "force": "true"},
                body=obj,
                content_type="application/apply-patch+yaml",
            )

    def patch(self, kind, name, body, manager="test"):
        return self.plane.client.request(
            "PATCH",
            self.url(kind, name),
            query={"fieldManager": manager},
            body=body,
            content_type="application/merge-patch+json",
        )

    def delete(self, kind, name):
        self.plane.client.request("DELETE", self.url(kind, name))

    def annotate(self, annotations, kind="GitRepository", name="shop"):
        self.patch(kind, name, {"metadata": {"annotations": annotations}}, manager="presync-operator")

    @property
    def pin(self):
        return self.get("GitRepository", "shop", "spec", "ref", "commit")

    def is_ready(self, kind, name):
        obj = self.get(kind, name)
        return any(
            (each["type"], each["status"], each.get("observedGeneration"))
            == ("Ready", "True", obj["metadata"]["generation"])
            for each in dig(obj, "status", "conditions") or ()
        )

    def events(self, kind, reason):
        """presync's messages about objects of one kind, selected as `flux events` selects them."""
        found = self.plane.client.request(
            "GET", self.url("Event"), query={"fieldSelector": f"involvedObject.kind={kind},reason={reason}"}
        )
        return [event["message"] for event in found["items"]]
