"""presync's own chart, as Helm renders and installs it."""

import contextlib
import json
import subprocess

import yaml

from tests.support.programs import ROOT, eventually, helm

CHART = ROOT / "charts" / "presync"

#: Every switch on, but for those that need the Prometheus Operator's CRDs.
EVERYTHING = {
    "database": "postgresql",
    "replicas": 2,
    "rbac": {"readSecrets": True, "extraReads": [{"apiGroups": ["db.test"], "resources": ["databases"]}]},
    "argocd": {"enabled": True, "ca": "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"},
    "flux": {"enabled": True},
    "clusters": [{"name": "staging", "server": "https://staging.test", "secretName": "staging"}],
    "ingress": {"enabled": True, "host": "presync.test", "tlsSecretName": "tls"},
    "dashboard": {"enabled": True},
}


def run_helm(*arguments, values=None, major=4):
    argv = [helm(major), *map(str, arguments), "--values=-"]
    return subprocess.run(argv, input=json.dumps(values or {}), capture_output=True, text=True, timeout=300)


def render(values=None, *, release="presync", major=4, kubernetes="1.29.0", apis=()):
    """The objects, by `(kind, name)`."""
    flags = (
        "--namespace=presync",
        f"--kube-version={kubernetes}",
        *(f"--api-versions={each}" for each in apis),
    )
    done = run_helm("template", release, CHART, *flags, values=values, major=major)
    assert done.returncode == 0, done.stderr
    objects = filter(None, yaml.load_all(done.stdout, yaml.CSafeLoader))
    return {(obj["kind"], obj["metadata"]["name"]): obj for obj in objects}


class Release:
    def __init__(self, plane, namespace):
        self.plane, self.namespace = plane, namespace

    def upgrade(self, values=None):
        done = run_helm("upgrade", "--install", "presync", CHART, *self.flags, values=values)
        assert done.returncode == 0, done.stderr

    @property
    def flags(self):
        return f"--kubeconfig={self.plane.kubeconfig}", f"--namespace={self.namespace}"

    @property
    def kubeconfig(self):
        token = self.plane.service_account_token(self.namespace, "presync")
        return self.plane.write_kubeconfig(self.namespace, token)

    def get(self, path):
        return self.plane.client.get(f"/api/v1/namespaces/{self.namespace}/{path}")

    def may(self, verb, resource, group="", **where):
        attributes = {"verb": verb, "resource": resource, "group": group, **where}
        review = {"user": f"system:serviceaccount:{self.namespace}:presync", "resourceAttributes": attributes}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return self.plane.client.request("POST", path, body={"spec": review})["status"]["allowed"]

    def pods(self, count):
        def made():
            pods = self.get("pods")["items"]
            return len(pods) == count and pods

        return eventually(made, f"{count} Pods to pass admission")


@contextlib.contextmanager
def installed(plane, values=None):
    release = Release(plane, plane.new_namespace())
    plane.kubectl("label", "namespace", release.namespace, "pod-security.kubernetes.io/enforce=restricted")
    release.upgrade(values)
    try:
        eventually(lambda: release.may("list", "pods"), "the ClusterRole to take effect")
        yield release
    finally:
        subprocess.run([helm(4), "uninstall", "presync", *release.flags], check=True, capture_output=True)
