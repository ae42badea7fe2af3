"""Sends manifests as client-side and server-side apply do, and notes the server's answer."""

import json
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from urllib.parse import quote

from presync.errors import StateError
from presync.model.objects import LAST_APPLIED, dig, name_of, namespace_of
from presync.state.client import ApiError
from tests.support.differential import clients
from tests.support.differential.cases.bases import merged, template_of

MANAGER = "gitops"
MODES = ("client", "server")
_MERGE_PATCH = "application/merge-patch+json"
_REVISION_LABELS = {
    "Deployment": "pod-template-hash",
    "StatefulSet": "controller-revision-hash",
    "DaemonSet": "controller-revision-hash",
}


@dataclass
class Case:
    topic: str
    #: `client` or `server`.
    mode: str
    manifest: dict
    #: What makes it differ from a plain, valid object.
    change: str
    #: The objects around it, beyond those that all cases share.
    scene: str = ""
    live: dict | None = None
    #: The server's refusal.
    complaint: str | None = None
    #: The server's refusal of an accepted workload's Pod.
    pod_complaint: str | None = None
    #: The update leaves the Pod template as it is, so it makes no new Pod.
    keeps_template: bool = False


def in_parallel(function, items):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(function, items))


class Writer:
    def __init__(self, plane, catalog):
        self._plane, self._client, self.catalog = plane, plane.client, catalog

    def url(self, obj, *, one=True):
        resource = self.catalog.exact(obj["apiVersion"], obj["kind"])
        return resource.url(namespace_of(obj), quote(name_of(obj), safe="") if one else "")

    def store(self, obj, mode="server"):
        """The object as it is stored, or None if it is refused."""
        return self._send(obj, mode, dry_run=False)[0]

    def patch(self, obj, patch, subresource=""):
        url = self.url(obj) + subresource
        return self._client.request("PATCH", url, body=patch, content_type=_MERGE_PATCH)

    def ask(self, obj, mode="server"):
        """The server's refusal of a dry run, or None."""
        return self._send(obj, mode, dry_run=True)[1]

    def dry_run(self, cases):
        """Fill in each case's answer. Only kubectl can say what a client-side update sends."""
        by_name = defaultdict(list)
        for case in filter(_needs_kubectl, cases):
            by_name[name_of(case.manifest)].append(case)
        # kubectl's answers are told apart by name, so one call takes one case of each object.
        calls = defaultdict(list)
        for number, group in enumerate(by_name.values()):
            for index, case in enumerate(group):
                calls[index, number // 300, _needs_openapi(case)].append(case)
        in_parallel(self._by_kubectl, calls.values())
        in_parallel(self._directly, [each for each in cases if not _needs_kubectl(each)])

    def really(self, case):
        """Write the case and remove its object. A dry run does not check what a Service is allocated."""
        if _needs_kubectl(case):
            self._by_kubectl([case], dry_run=False)
        else:
            self._directly(case, dry_run=False)
        if case.live or case.complaint is None:
            self._client.request("DELETE", self.url(case.manifest))
            if self._client.get(self.url(case.manifest)):
                self.patch(case.manifest, {"metadata": {"finalizers": None}})

    def _by_kubectl(self, cases, dry_run=True):
        options = {"dry_run": dry_run, "strict": _needs_openapi(cases[0])}
        refused = clients.kubectl(self._plane, "client", [each.manifest for each in cases], **options)
        workloads = {}
        for case in cases:
            said = refused.get(name_of(case.manifest))
            if said == "" and len(cases) > 1:
                self._by_kubectl([case], dry_run)
            elif said is not None:
                case.complaint = said.rpartition('"STDIN": ')[2].strip() or "kubectl cannot read it"
            elif template_of(case.live):
                workloads[name_of(case.manifest)] = case
        if manifests := [each.manifest for each in workloads.values()]:
            for answer in clients.dry_run_results(self._plane, "client", manifests):
                self._try_pod(workloads[name_of(answer)], answer)

    def _directly(self, case, dry_run=True):
        answer, case.complaint = self._send(case.manifest, case.mode, dry_run=dry_run)
        self._try_pod(case, answer)

    def _try_pod(self, case, answer):
        if template_of(answer):
            case.keeps_template = template_of(answer) == template_of(case.live)
            case.pod_complaint = self.ask(_pod_of(answer), "client")

    def _send(self, obj, mode, *, dry_run):
        query = {"fieldValidation": "Strict"} | ({"dryRun": "All"} if dry_run else {})
        try:
            if mode == "server":
                query |= {"fieldManager": MANAGER, "force": "true"}
                options = {"body": obj, "content_type": "application/apply-patch+yaml"}
                return self._client.request("PATCH", self.url(obj), query=query, **options), None
            query |= {"fieldManager": "kubectl-client-side-apply"}
            return self._client.request(
                "POST", self.url(obj, one=False), query=query, body=_created(obj)
            ), None
        except ApiError as error:
            return None, error.body.get("message") or error.message
        except StateError:
            # Some invalid objects make the server's validation panic, which drops the connection.
            if "Observed a panic" not in (self._plane.directory / "kube-apiserver.log").read_text():
                raise
            return None, "the server's handler panicked"


def _needs_kubectl(case):
    return case.mode == "client" and case.live is not None


def _needs_openapi(case):
    """kubectl has no compiled-in type for a CRD, so without OpenAPI it sends another sort of patch.

    An autoscaler of v1 may be given the fields of v2, which kubectl refuses only when it validates.
    """
    obj = case.manifest
    return obj["kind"] == "CustomResourceDefinition" or obj["apiVersion"] == "autoscaling/v1"


def _created(obj):
    """What `kubectl apply` posts: the manifest with its record of it, and without nulls."""
    annotations = obj["metadata"].get("annotations") or {}
    if isinstance(annotations, dict):
        own = {key: "" if value is None else value for key, value in annotations.items()}
        obj = merged(obj, {"metadata": {"annotations": own}})
        record = json.dumps(obj, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        obj = merged(obj, {"metadata": {"annotations": {LAST_APPLIED: record + "\n"}}})
    return without_nulls(obj)


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


def _pod_of(workload):
    """A Pod as the workload's controller would make it."""
    template, spec, name = template_of(workload), workload["spec"], f"{name_of(workload)[:50]}-0"
    kept = ("labels", "annotations", "finalizers")
    metadata = {key: value for key, value in template.get("metadata", {}).items() if key in kept}
    pod = template["spec"]
    if revision := _REVISION_LABELS.get(workload["kind"]):
        metadata = merged(metadata, {"labels": {revision: "5d4f7b"}})
    if workload["kind"] == "StatefulSet":
        # The controller keeps them by name, so a repeated template makes one volume.
        claims = {dig(each, "metadata", "name") or "": None for each in spec.get("volumeClaimTemplates", ())}
        volumes = [
            {"name": each, "persistentVolumeClaim": {"claimName": f"{each}-{name}"}} for each in claims
        ]
        volumes += [each for each in pod.get("volumes", ()) if each["name"] not in claims]
        pod = pod | {"volumes": volumes, "hostname": name, "subdomain": spec.get("serviceName", "")}
    metadata |= {"name": name, "namespace": namespace_of(workload)}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod}
