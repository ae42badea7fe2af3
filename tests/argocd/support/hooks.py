"""Runs the hook's Pod as a kubelet would: its own command and environment, with a projected token."""

import contextlib
import os
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from presync.state.client import ApiError

MERGE = "application/merge-patch+json"
BIN = Path(sys.executable).parent


class Termination(NamedTuple):
    status: int
    message: str

    @property
    def verdict_id(self):
        return self.message.partition("\n")[0].rpartition("/verdicts/")[2]


def run_container(pod, token, **overrides):
    """The container's paths are moved under a temporary directory."""
    container = pod["spec"]["containers"][0]
    projection = pod["spec"]["volumes"][0]["projected"]["sources"][0]["serviceAccountToken"]
    with tempfile.TemporaryDirectory() as root:
        token_file = Path(f"{root}{container['volumeMounts'][0]['mountPath']}/{projection['path']}")
        log = Path(f"{root}{container['terminationMessagePath']}")
        for file, text in ((token_file, token), (log, "")):
            file.parent.mkdir(parents=True)
            file.write_text(text)
        settings = {
            each["name"]: root + each["value"] if each["value"].startswith("/") else each["value"]
            for each in container["env"]
        }
        environment = {"PATH": f"{BIN}{os.pathsep}{os.defpath}"} | settings | overrides
        done = subprocess.run(container["command"], env=environment, capture_output=True, timeout=400)
        assert not done.stderr, done.stderr
        return Termination(done.returncode, log.read_bytes()[:4096].decode())


def projected_token(plane, pod):
    metadata = pod["metadata"]
    projection = pod["spec"]["volumes"][0]["projected"]["sources"][0]["serviceAccountToken"]
    bound = {"apiVersion": "v1", "kind": "Pod", "name": metadata["name"], "uid": metadata["uid"]}
    spec = {
        "audiences": [projection["audience"]],
        "expirationSeconds": projection["expirationSeconds"],
        "boundObjectRef": bound,
    }
    path = f"/api/v1/namespaces/{metadata['namespace']}/serviceaccounts/default/token"
    return plane.client.request("POST", path, body={"spec": spec})["status"]["token"]


class HookRunner:
    """`runs` holds each namespace's terminations. In a `lenient` one the Pod always succeeds."""

    def __init__(self, plane):
        self.runs = {}
        self.lenient = set()
        #: For a namespace, a function that is called just before the hook's command.
        self.observers = {}
        self._plane = plane

    def run(self, pod):
        namespace = pod["metadata"]["namespace"]
        self._report(pod, {"phase": "Running"})
        if observe := self.observers.get(namespace):
            observe()
        termination = run_container(pod, projected_token(self._plane, pod))
        self.runs.setdefault(namespace, []).append(termination)
        status = 0 if namespace in self.lenient else termination.status
        container = pod["spec"]["containers"][0]
        ended = {
            "name": container["name"],
            "image": container["image"],
            "imageID": "",
            "ready": False,
            "restartCount": 0,
            "state": {"terminated": {"exitCode": status, "message": termination.message}},
        }
        self._report(pod, {"phase": "Failed" if status else "Succeeded", "containerStatuses": [ended]})

    def _report(self, pod, status):
        metadata = pod["metadata"]
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}/status"
        patch = {"metadata": {"uid": metadata["uid"]}, "status": status}
        with contextlib.suppress(ApiError):  # Argo CD may have deleted it.
            self._plane.client.request("PATCH", path, body=patch, content_type=MERGE)


@contextlib.contextmanager
def hook_runner(plane):
    runner, stop, started = HookRunner(plane), threading.Event(), {}

    def watch():
        while not stop.wait(0.3):
            listed = plane.client.request("GET", "/api/v1/pods", query={"labelSelector": "presync/hook"})
            for pod in listed["items"]:
                if pod["metadata"]["uid"] not in started:
                    started[pod["metadata"]["uid"]] = pool.submit(runner.run, pod)

    with ThreadPoolExecutor(8) as pool:
        watching = pool.submit(watch)
        try:
            yield runner
        finally:
            stop.set()
    for job in (watching, *started.values()):
        job.result()
