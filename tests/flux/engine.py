"""Flux's own controllers on a loopback control plane. docs/flux.md names the variables that find them."""

import contextlib
import json
import os
import shutil
from functools import partial

from prometheus_client import CollectorRegistry

from presync.engines.flux.api import GIT_REPOSITORY
from presync.gates.flux.reconciler import Reconciler
from presync.model.objects import Key, dig
from presync.state.client import ApiError
from presync.store.records import Search
from tests.flux.objects import HMAC_KEY, REQUESTED, RIGHTS, Space, make, revision_of, shipped
from tests.flux.upstream import serving
from tests.support.plane import control_plane
from tests.support.programs import eventually, free_port, running
from tests.support.service import open_service, serve
from tests.support.storage import bind

PATIENCE = 240


def flux_program(name):
    found = shutil.which(name, path=os.environ["PRESYNC_TEST_FLUX_PATH"])
    assert found, f"{name} is not in PRESYNC_TEST_FLUX_PATH"
    return found


def until(condition, what):
    return eventually(condition, what, timeout=PATIENCE, interval=0.2)


class Gate:
    def __init__(self, service, space):
        self.service = service
        self._space = space
        self.look = partial(Reconciler(service).look, Key(*GIT_REPOSITORY, space.name, "shop"))

    def restarted(self):
        """One with the same history, and nothing in memory."""
        self.service.registry = CollectorRegistry()
        return Gate(self.service, self._space)

    def judge(self):
        """The newest verdict, after one look."""
        self.look()
        return self.service.history.records(Search(limit=1))[0].verdict()


class Flux:
    def __init__(self, plane, upstream, notifications):
        self.plane = plane
        self.upstream = upstream
        self.notifications = notifications
        self.kubeconfig = plane.account("presync", RIGHTS)

    def space(self, name):
        self.plane.client.request("POST", "/api/v1/namespaces", body={"metadata": {"name": name}})
        return Space(self.plane, name)

    def gate_git(self, space):
        live, candidate = shipped("git-sources.yaml", space.name, url=f"{self.upstream.url}/git/{space.name}")
        candidate["spec"]["interval"] = "1s"
        space.apply(live, candidate)

    def follow_git(self, space):
        """A source as it is before anyone gates it."""
        spec = {"interval": "1h", "url": f"{self.upstream.url}/git/{space.name}", "ref": {"branch": "main"}}
        space.apply(make("GitRepository", "shop", spec=spec))

    def bind_claims(self, space):
        """Gives the uid of each claim and Deployment, by its kind and name."""
        for each in space.list("PersistentVolumeClaim"):
            bind(self.plane, space.name, each["metadata"]["name"])
        found = (each for kind in ("PersistentVolumeClaim", "Deployment") for each in space.list(kind))
        return {(each["kind"], each["metadata"]["name"]): each["metadata"]["uid"] for each in found}

    def push(self, space, files, source="shop-candidate"):
        """Commit, and wait until the source has fetched that."""
        commit = self.upstream.commit(space.name, files)
        space.annotate({REQUESTED: commit}, name=source)
        until(lambda: revision_of(space.get("GitRepository", source)).endswith(commit), "the fetch")
        return commit

    @contextlib.contextmanager
    def gate(self, space, directory, kubeconfig=None, mode="gate", **settings):
        """Gates the source that `follow_git` made, with a presync in this process that looks when told to."""
        spec = space.get("GitRepository", "shop", "spec")
        space.apply(make("GitRepository", "shop-candidate", spec=spec))
        until(lambda: space.is_ready("GitRepository", "shop-candidate"), "the candidate")
        space.annotate({"presync/mode": mode})
        clusters = [{"name": "in-cluster", "kubeconfig": kubeconfig or self.kubeconfig}]
        flux = {"notificationUrl": "", "settleSeconds": 0} | settings
        with open_service(directory, {"clusters": clusters, "flux": flux}) as service:
            gate = Gate(service, space)
            until(lambda: gate.look() and (space.pin or mode != "gate"), "the first pin")
            until(lambda: space.is_ready("GitRepository", "shop"), "the fetch")
            yield gate

    def send_events(self, space, address):
        space.apply(
            make("Secret", "presync-webhook", stringData={"token": HMAC_KEY}),
            *shipped("provider.yaml", space.name, address=address),
            *shipped("alert.yaml", space.name),
        )

    def alert(self, space, name, *kinds, **provider):
        """An alert such as a team already has. Gives a function that returns what it has carried."""
        address = f"{self.upstream.url}/sink/{space.name}-{name}"
        sources = [{"kind": kind, "name": "*"} for kind in kinds]
        space.apply(
            make("Provider", name, spec={"type": "generic", "address": address} | provider),
            make("Alert", name, spec={"providerRef": {"name": name}, "eventSources": sources}),
        )
        return lambda: list(self.upstream.received.get(f"{space.name}-{name}", ()))

    def presync(self, space, *, state=None, port=0, **settings):
        flux = {"namespaces": [space.name], "pollSeconds": 1, "recheckSeconds": 2} | settings
        return serve(
            config={"flux": {"notificationUrl": self.notifications} | flux},
            env={"PRESYNC_FLUX_HMAC_KEY": HMAC_KEY},
            kubeconfig=self.kubeconfig,
            state=state,
            port=port,
        )

    def retire(self, space):
        """Stop what polls in `space`, so that later tests have the machine."""
        for kind in ("Kustomization", "HelmRelease", "GitRepository", "OCIRepository"):
            for obj in space.list(kind):
                # Flux may be deleting it.
                with contextlib.suppress(ApiError):
                    space.patch(kind, obj["metadata"]["name"], {"spec": {"suspend": True}})
        for obj in space.list("ResourceSet"):
            space.annotate(
                {"fluxcd.controlplane.io/reconcile": "disabled"}, "ResourceSet", obj["metadata"]["name"]
            )


def verdict_on(served, revision):
    """The newest verdict on a revision, in full."""

    def newest():
        listed = served.get("/v1/verdicts").json()["items"]
        return next((each for each in listed if each["revision"].endswith(revision)), None)

    return served.get(f"/v1/verdicts/{until(newest, f'a verdict on {revision}')['id']}").json()


def has_applied(space, name, revision):
    return (space.get("Kustomization", name, "status", "lastAppliedRevision") or "").endswith(revision)


def from_presync(deliveries):
    events = [json.loads(body) for _, body in deliveries]
    return [event for event in events if dig(event, "reportingController") == "presync"]


@contextlib.contextmanager
def real_flux(directory, kustomize_flags=()):
    with contextlib.ExitStack() as stack:
        plane = stack.enter_context(control_plane())
        crds = os.environ["PRESYNC_TEST_FLUX_CRDS"].split(os.pathsep)
        plane.kubectl("apply", "--server-side", *(f"--filename={path}" for path in crds))
        plane.kubectl("wait", "crd", "--all", "--for=condition=Established", "--timeout=120s")
        plane.kubectl("create", "namespace", "flux-system")
        for name in ("git", "storage", "generated", "operator", "tmp"):
            (directory / name).mkdir()
        upstream = stack.enter_context(serving(directory / "git"))

        def loopback():
            return f"127.0.0.1:{free_port()}"

        def start(name, *flags):
            argv = [flux_program(name), f"--metrics-addr={loopback()}", f"--health-addr={loopback()}", *flags]
            environment = {
                "KUBECONFIG": str(plane.kubeconfig),
                "RUNTIME_NAMESPACE": "flux-system",
                # Flux Operator starts in no other mode.
                "GODEBUG": "fips140=on" if name == "flux-operator" else "",
                "HOME": str(directory / "tmp"),
                "TMPDIR": str(directory / "tmp"),
            }
            stack.enter_context(running(argv, directory / f"{name}.log", env=environment))

        storage, events = loopback(), loopback()
        common = [f"--events-addr=http://{events}/", "--requeue-dependency=1s", "--max-retry-delay=3s"]
        start("notification-controller", f"--events-addr={events}", f"--receiverAddr={loopback()}")
        start(
            "source-controller",
            *common,
            f"--storage-path={directory / 'storage'}",
            f"--storage-addr={storage}",
            f"--storage-adv-addr={storage}",
        )
        external = "--feature-gates=ExternalArtifact=true"
        start("kustomize-controller", *common, external, *kustomize_flags)
        start("helm-controller", *common, external)
        generated = loopback()
        start(
            "source-watcher",
            *common,
            f"--storage-path={directory / 'generated'}",
            f"--storage-addr={generated}",
            f"--storage-adv-addr={generated}",
        )
        start(
            "flux-operator",
            *common[1:],
            f"--storage-path={directory / 'operator'}",
            "--web-server-port=0",
            "--enable-leader-election=false",
        )
        yield Flux(plane, upstream, f"http://{events}/")
