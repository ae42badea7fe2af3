"""The objects that the Flux tests are made of, and short ways to read them back."""

import contextlib

import yaml

from presync.model.objects import dig, name_of
from presync.state.client import ApiError
from tests.support.objects import manifest, workload
from tests.support.programs import EXAMPLES, ROOT

RELEASE_1, RELEASE_2 = (EXAMPLES / "selector-change" / f"release-{number}" for number in (1, 2))
REQUESTED = "reconcile.fluxcd.io/requestedAt"
HMAC_KEY = "key of the webhook\n"

API_VERSIONS = {
    **dict.fromkeys(
        ("GitRepository", "OCIRepository", "Bucket", "HelmRepository", "HelmChart", "ExternalArtifact"),
        "source.toolkit.fluxcd.io/v1",
    ),
    "ArtifactGenerator": "source.extensions.fluxcd.io/v1beta1",
    "ResourceSet": "fluxcd.controlplane.io/v1",
    "Kustomization": "kustomize.toolkit.fluxcd.io/v1",
    "HelmRelease": "helm.toolkit.fluxcd.io/v2",
    **dict.fromkeys(("Provider", "Alert"), "notification.toolkit.fluxcd.io/v1beta3"),
    **dict.fromkeys(("Deployment", "DaemonSet"), "apps/v1"),
    **dict.fromkeys(
        ("ConfigMap", "Secret", "Service", "Event", "PersistentVolumeClaim", "ServiceAccount"), "v1"
    ),
}

_SOURCES = ["gitrepositories", "ocirepositories", "helmcharts", "helmrepositories"]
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


def revision_of(source):
    return dig(source, "status", "artifact", "revision") or ""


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

    def list(self, kind, labels=""):
        items = self.plane.client.request("GET", self.url(kind), query={"labelSelector": labels})["items"]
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

    def is_settled(self):
        """Whether Flux has the source's revision, and every consumer is Ready with its source's artifact."""
        source = self.get("GitRepository", "shop")
        if not (self.is_ready("GitRepository", "shop") and revision_of(source).endswith(self.pin or "")):
            return False
        for obj in (
            each for kind in ("Kustomization", "ResourceSet", "HelmRelease") for each in self.list(kind)
        ):
            if dig(obj, "spec", "suspend"):
                continue
            if not self.is_ready(obj["kind"], name_of(obj)) or dig(obj, "metadata", "deletionTimestamp"):
                return False
            if reference := dig(obj, "spec", "sourceRef"):
                if dig(obj, "status", "lastAppliedRevision") != revision_of(
                    self.get(reference["kind"], reference["name"])
                ):
                    return False
            elif chart := dig(obj, "status", "helmChart"):
                chart = self.get("HelmChart", chart.partition("/")[2])
                is_stale = dig(chart, "spec", "sourceRef", "name") == "shop" and dig(
                    chart, "status", "observedSourceArtifactRevision"
                ) != revision_of(source)
                if is_stale or dig(obj, "status", "lastAttemptedRevision") != revision_of(chart):
                    return False
        return True

    def wake(self, kind):
        """Have each object of a kind reconcile, and again whenever an artifact or `root` has changed."""
        digests = [dig(each, "status", "artifact", "digest") for each in self.list("GitRepository")]
        token = str([*digests, self.get("Kustomization", "root", "status", "lastAppliedRevision")])
        for obj in self.list(kind):
            if dig(obj, "metadata", "annotations", REQUESTED) != token:
                with contextlib.suppress(ApiError):
                    self.annotate({REQUESTED: token}, kind, name_of(obj))

    def events(self, kind, reason):
        """presync's messages about objects of one kind, selected as `flux events` selects them."""
        found = self.plane.client.request(
            "GET", self.url("Event"), query={"fieldSelector": f"involvedObject.kind={kind},reason={reason}"}
        )
        return [event["message"] for event in found["items"]]
