"""The admission gate as the chart installs it, with the service on loopback in place of its Pod."""

import contextlib
import os
import signal
import tempfile

import yaml

from presync.model.objects import dig, merged
from presync.state.client import ApiError
from tests.argocd.support.applications import CLUSTER, HOME, Applications, application
from tests.support.chart import render
from tests.support.programs import eventually, free_port
from tests.support.service import serve

NAME = "presync.presync"
CONFIGURATION = f"/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/{NAME}"
#: The control plane's plugin that these tests switch on.
WEBHOOKS = ("ValidatingAdmissionWebhook",)

_APPLIED = (
    "ServiceAccount",
    "ClusterRole",
    "ClusterRoleBinding",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
)


class Gate:
    """`argocd` is that section of the config. Nothing routes a cluster IP, so the Service is an alias."""

    def __init__(self, plane, argocd, token, state):
        self.plane, self.port, self.service = plane, free_port(), None
        self._argocd, self._token, self._state = argocd, token, state
        self._running = contextlib.ExitStack()
        plane.apply([{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "presync"}}])

    def install(self, mode="gate", config=None, **admission):
        """As `helm upgrade --install` with these values under `argocd.admission`, and a restart."""
        self.stop()
        own = {"argocd": self._argocd | {"admission": {"bind": f"127.0.0.1:{self.port}"}}}
        values = {"argocd": {"admission": {"mode": mode, "port": self.port, **admission}}}
        objects = render(values | {"config": merged(own, config or {})}, kubernetes=f"{self.plane.version}.0")
        address = objects["Service", "presync"] | {
            "spec": {"type": "ExternalName", "externalName": "127.0.0.1"}
        }
        applied = [address, *(obj for (kind, _), obj in objects.items() if kind in _APPLIED)]
        self.plane.apply(applied, "--server-side", "--field-manager=helm")
        token = self.plane.service_account_token("presync", "presync")
        self.kubeconfig = self.plane.write_kubeconfig("chart", token)
        self.config = yaml.safe_load(objects["ConfigMap", "presync"]["data"]["presync.yaml"])
        self.config.setdefault("clusters", []).append({"name": CLUSTER, "kubeconfig": str(self.kubeconfig)})
        self.start()

    def start(self):
        environment = {"PRESYNC_ARGOCD_TOKEN": self._token}
        started = serve(config=self.config, kubeconfig=self.kubeconfig, env=environment, state=self._state)
        self.service = self._running.enter_context(started)
        eventually(self._is_asked, "the API server to call the webhook")

    def kill(self):
        for pid in (self.service.process.pid, self.service.worker_pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.stop()

    def stop(self):
        self._running.close()

    def verdicts(self, app):
        """Newest first."""
        return self.service.get(f"/v1/verdicts?app={app}").json()["items"]

    def events(self, app):
        selector = {"fieldSelector": f"involvedObject.name={app},source=presync"}
        return self.plane.client.request("GET", f"/api/v1/namespaces/{HOME}/events", query=selector)["items"]

    def _is_asked(self):
        labels = {"metadata": {"labels": {"gated": "true"}}, "operation": {"sync": {}}}
        probe = merged(application("probe", "default"), labels)
        path = f"/apis/argoproj.io/v1alpha1/namespaces/{HOME}/applications"
        with contextlib.suppress(ApiError):
            self.plane.client.request("POST", path, query={"dryRun": "All"}, body=probe)
        return self.service.metric("presync_http_requests_total", route="/v1/argocd/admit/<key>")


def refusal(write):
    """What the API server says against `write`. Empty if it goes through."""
    try:
        write()
    except ApiError as error:
        return dig(error.body, "message")
    return ""


def ask(plane, name, initiated_by=None, **sync):
    """Write an operation as kubectl would, and give the refusal."""
    operation = {"sync": sync, "initiatedBy": initiated_by or {"username": "operator"}}
    return refusal(lambda: Applications(plane).patch(name, {"operation": operation}))


def verdict_id(message):
    return message.partition("/verdicts/")[2][:32]


@contextlib.contextmanager
def admission_gate(plane, argocd, token):
    with tempfile.TemporaryDirectory(prefix="gate-") as state:
        gate = Gate(plane, argocd, token, state)
        try:
            yield gate
        finally:
            gate.stop()
