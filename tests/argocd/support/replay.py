"""The real service and API server, with recordings in place of Argo CD."""

import contextlib
import json

from presync.gates.argocd.hook.pod import AUDIENCE, hook_pod, is_own_hook
from presync.model.objects import name_of
from tests.argocd.support.applications import (
    ARGOCD_TOKEN,
    HOME,
    RIGHTS,
    Applications,
    application,
    await_served,
    create_namespace,
    objects_of,
    presync_config,
)
from tests.argocd.support.hooks import run_container
from tests.argocd.support.recordings import recorded_api
from tests.support.objects import ANY_SHAPE, crd
from tests.support.service import serve

REVISION = "5" * 40


def argo_crd(kind):
    return crd("argoproj.io", kind, version="v1alpha1", root=ANY_SHAPE)


def syncing(app, revision=REVISION, **operation):
    """`app` in the middle of a sync."""
    state = {
        "phase": "Running",
        "startedAt": "2026-01-01T00:00:00Z",
        "operation": {"sync": operation},
        "syncResult": {"revision": revision},
    }
    return app | {"status": {"operationState": state}}


class Replay:
    def __init__(self, plane, api, service, kubeconfig):
        self.plane = plane
        self.api = api
        self.service = service
        self.kubeconfig = kubeconfig
        self.applications = Applications(plane)

    def install(self, render, namespace, *flags):
        """Apply a recorded render as Argo CD did."""
        objects = [obj for obj in objects_of(render) if name_of(obj) and _was_applied(obj)]
        if objects:
            self.plane.apply(objects, f"--namespace={namespace}", "--field-manager=argocd-controller", *flags)

    def stage(self, app, objects=()):
        """Store `app`, whose render of `REVISION` is `objects` and the hook."""
        name, home = name_of(app), app["metadata"]["namespace"]
        Applications(self.plane, home).put(app)
        request = f"/api/v1/applications/{name}/manifests?appNamespace={home}&revision={REVISION}"
        manifests = [json.dumps(obj) for obj in (*objects, self.pod(name))]
        self.api.add({"request": request, "manifests": manifests})
        return request

    def stage_sync(self, namespace, objects=(), **operation):
        """An app of the namespace's name, being synced."""
        create_namespace(self.plane, namespace)
        return self.stage(syncing(application(namespace, namespace), **operation), objects)

    def pod(self, app):
        return hook_pod(app, url=self.service.url, image="presync")

    def token(self, namespace):
        return self.plane.service_account_token(namespace, "default", [AUDIENCE])

    def ask(self, app, token):
        return self.service.post("/v1/argocd/hook", json={"app": app}, token=token)

    def run_hook(self, app, namespace, **overrides):
        return run_container(self.pod(app), self.token(namespace), **overrides)


def _was_applied(obj):
    return not is_own_hook(obj) and obj["metadata"].get("annotations", {}).get("helm.sh/hook") != "test"


@contextlib.contextmanager
def replaying(plane):
    plane.apply([argo_crd("Application"), argo_crd("ApplicationSet")])
    await_served(plane, "Application", "ApplicationSet")
    create_namespace(plane, HOME)
    kubeconfig = plane.account("argocd-door", RIGHTS)
    with recorded_api() as api:
        settings = {"url": api.url, "exempt": ["exempt-*"], "pollSeconds": 3600, "operationWaitSeconds": 60}
        config = presync_config(kubeconfig, **settings)
        with serve(
            config=config, kubeconfig=kubeconfig, env={"PRESYNC_ARGOCD_TOKEN": ARGOCD_TOKEN}
        ) as service:
            yield Replay(plane, api, service, kubeconfig)
