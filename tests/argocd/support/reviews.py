"""Applications on a real API server that calls the gate over TLS, with a stand-in for Argo CD's API."""

import contextlib
import json

from presync.model.objects import key_of, with_metadata
from presync.model.owners import ARGOCD_TRACKING
from tests.argocd.support.admission import WEBHOOKS, admission_gate, ask
from tests.argocd.support.applications import (
    ARGOCD_TOKEN,
    HOME,
    Applications,
    application,
    await_served,
    create_namespace,
)
from tests.argocd.support.recordings import recorded_api
from tests.argocd.support.replay import REVISION, argo_crd
from tests.support.plane import control_plane

SOURCE = {"repoURL": "file:///repositories/shop", "path": "app", "targetRevision": "main"}
CONTROLLER = {"automated": True}


class Reviews:
    def __init__(self, plane, api, gate):
        self.plane, self.api, self.gate = plane, api, gate
        self.applications = Applications(plane)

    def app(self, name, live=(), desired=(), *, metadata=None, status=None, **spec):
        """An app that has `live` deployed, and renders `desired` at `REVISION`. Gives that render's path."""
        create_namespace(self.plane, name)
        keys = list(map(key_of, live))
        marks = [{ARGOCD_TRACKING: f"{name}:{key.group}/{key.kind}:{name}/{key.name}"} for key in keys]
        if live:
            self.plane.apply(
                [with_metadata(obj, annotations=mark) for obj, mark in zip(live, marks, strict=True)],
                "-n",
                name,
                "--field-manager=argocd-controller",
            )
        resources = [key._replace(namespace=name)._asdict() | {"version": "v1"} for key in keys]
        obj = application(name, name, source=SOURCE, **spec) | {
            "status": {"resources": resources} | (status or {})
        }
        self.applications.create(obj | {"metadata": obj["metadata"] | (metadata or {})})
        return self.renders(name, desired)

    def renders(self, name, objects, revision=REVISION):
        path = f"/api/v1/applications/{name}/manifests?appNamespace={HOME}&revision={revision}"
        self.api.add({"request": path, "manifests": list(map(json.dumps, objects))})
        return path

    def sync(self, name, initiated_by=None, **sync):
        """The refusal of a sync. One that passes ends at once."""
        refusal = ask(self.plane, name, initiated_by, **{"revision": REVISION} | sync)
        if not refusal:
            self.applications.patch(name, {"operation": None})
        return refusal

    def decisions(self, name):
        return [verdict["decision"] for verdict in self.gate.verdicts(name)]


@contextlib.contextmanager
def reviewing():
    with control_plane(controllers=False, admission=WEBHOOKS) as plane, recorded_api() as api:
        plane.apply([argo_crd(kind) for kind in ("Application", "ApplicationSet", "AppProject")])
        await_served(plane, "Application", "ApplicationSet", "AppProject")
        create_namespace(plane, HOME)
        with admission_gate(plane, {"url": api.url, "pollSeconds": 0.5}, ARGOCD_TOKEN) as gate:
            yield Reviews(plane, api, gate)
