"""What the real controllers wrote and served at chosen moments, and how to put that into a cluster again."""

import base64
import gzip
import json
import os
import re
from pathlib import Path

import urllib3

from presync.model.objects import dig, name_of, namespace_of
from tests.flux.objects import Space
from tests.support.storage import bind

RECORDED = Path(__file__).parent / "recorded"

_KINDS = (
    *("GitRepository", "OCIRepository", "HelmRepository", "HelmChart", "Kustomization", "HelmRelease"),
    *("Deployment", "DaemonSet", "Service", "ConfigMap", "Secret", "PersistentVolumeClaim"),
    *("ExternalArtifact", "ArtifactGenerator", "ResourceSet"),
)
_KEYS = ("presync-webhook", "sops-keys")
_KEPT = ("name", "namespace", "labels", "annotations", "generation", "managedFields")
_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_HOST = "upstream.test"


class Recording:
    """Saved only with PRESYNC_TEST_FLUX_RECORD=1."""

    def __init__(self, name):
        self.name = name
        self.content = {"moments": {}, "artifacts": {}, "events": [], "answers": [], "crds": []}

    def moment(self, name, *spaces):
        objects = [obj for space in spaces for kind in _KINDS for obj in space.list(kind)]
        objects = [
            obj for obj in objects if name_of(obj) not in _KEYS and "presync-scratch" not in name_of(obj)
        ]
        for obj in objects:
            obj["metadata"] = {key: value for key, value in obj["metadata"].items() if key in _KEPT}
            self._keep_artifact(obj)
        self.content["moments"][name] = objects
        if crd := spaces[0].plane.client.get(f"{_CRDS}/widgets.{spaces[0].name}.test"):
            self.content["crds"] = [
                crd | {"metadata": {key: value for key, value in crd["metadata"].items() if key in _KEPT}}
            ]

    def answer(self, scratch):
        """What source-controller made of a scratch source."""
        self._keep_artifact(scratch)
        self.content["answers"].append({field: scratch[field] for field in ("kind", "spec", "status")})

    def _keep_artifact(self, obj):
        if obj["kind"] != "HelmRepository" and (artifact := dig(obj, "status", "artifact")):
            response = urllib3.request("GET", artifact["url"])
            # Flux may be deleting the release that a HelmChart is for.
            assert response.status == 200 or obj["kind"] == "HelmChart"
            self.content["artifacts"][artifact["digest"]] = base64.b64encode(response.data).decode()
            artifact["url"] = re.sub(r"127\.0\.0\.1:\d+", _HOST, artifact["url"])

    def events(self, deliveries):
        self.content["events"] += [
            {"signature": headers["X-Signature"], "body": body.decode()} for headers, body in deliveries
        ]

    def save(self):
        if os.environ.get("PRESYNC_TEST_FLUX_RECORD") == "1":
            (RECORDED / f"{self.name}.json.gz").write_bytes(
                gzip.compress(json.dumps(self.content).encode(), mtime=0)
            )


def load(name):
    return json.loads(gzip.decompress((RECORDED / f"{name}.json.gz").read_bytes()))


def restore(plane, upstream, name, moment, namespace=None, only=None):
    """Make the cluster as it was at `moment`. A recording of one namespace may go into another."""
    content = load(name)
    text = json.dumps(content["moments"][moment]).replace(_HOST, upstream.host)
    if namespace:
        text = text.replace(namespace_of(content["moments"][moment][0]), namespace)
    objects = [obj for obj in json.loads(text) if only in (None, obj["kind"])]
    for crd in content.get("crds", ()):
        plane.client.request("POST", _CRDS, body=crd)
        managers = {"metadata": {"managedFields": crd["metadata"]["managedFields"]}}
        plane.client.request(
            "PATCH", f"{_CRDS}/{name_of(crd)}", body=managers, content_type="application/merge-patch+json"
        )
        plane.kubectl("wait", f"crd/{name_of(crd)}", "--for=condition=Established")
    for obj in (*objects, *content.get("answers", ())):
        if (artifact := dig(obj, "status", "artifact")) and artifact["digest"] in content["artifacts"]:
            archive = base64.b64decode(content["artifacts"][artifact["digest"]])
            upstream.served[urllib3.util.parse_url(artifact["url"]).path] = archive, "application/gzip"
    for obj in objects:
        _put(Space(plane, namespace_of(obj)), obj)
    return objects


def _put(space, obj):
    kind, name, client = obj["kind"], name_of(obj), space.plane.client
    metadata = {
        key: value for key, value in obj["metadata"].items() if key not in ("generation", "managedFields")
    }
    body = {key: value for key, value in obj.items() if key != "status"} | {"metadata": metadata}
    if kind == "Service":
        body["spec"] = {key: value for key, value in obj["spec"].items() if not key.startswith("clusterIP")}
    if kind == "PersistentVolumeClaim":
        body["spec"] = {key: value for key, value in obj["spec"].items() if key != "volumeName"}
        metadata["annotations"] = {
            key: value for key, value in metadata.get("annotations", {}).items() if not key.startswith("pv.")
        }
    if space.get(kind, name):
        space.delete(kind, name)
    stored = client.request("POST", space.url(kind), body=body)
    space.patch(kind, name, {"metadata": {"managedFields": obj["metadata"]["managedFields"]}})
    if dig(obj, "spec", "volumeName"):
        bind(space.plane, space.name, name)
    if "fluxcd" in obj["apiVersion"] and "status" in obj:
        # The new object has a generation of its own.
        then, now = (f'"observedGeneration": {each["metadata"]["generation"]}' for each in (obj, stored))
        status = json.loads(re.sub(rf"{then}\b", now, json.dumps(obj["status"])))
        space.patch(kind, f"{name}/status", {"status": status})
