"""A namespace of the real API server in which the test plays source-controller."""

import contextlib
import hashlib
import itertools
import json
import os
import threading
from unittest import mock

from presync.engines.flux.api import GIT_REPOSITORY
from presync.gates.flux.reconciler import Reconciler
from presync.model.objects import Key, dig, group_of, name_of, with_metadata
from presync.store.records import Search
from tests.flux.objects import API_VERSIONS, Space, plural, shipped
from tests.flux.upstream import digest, tarball
from tests.support.checks import run_cli
from tests.support.objects import ANY_SHAPE, crd

_counter = itertools.count()


def minimal_crds():
    """Enough of Flux's kinds to hold its objects: a status subresource, and no schema."""
    for kind, api_version in API_VERSIONS.items():
        if "fluxcd" in api_version:
            group, version = api_version.split("/")
            yield crd(group, kind, plural=plural(kind), version=version, root=dict(ANY_SHAPE), status=True)


class Stage(Space):
    def __init__(self, plane, name, upstream, open_service):
        super().__init__(plane, name)
        self.upstream = upstream
        self.source = Key(*GIT_REPOSITORY, name, "shop")
        self._open_service = open_service
        self.artifacts = {}
        self.restart()

    def restart(self, flux=None, **config):
        """A new presync with an empty history."""
        sink = f"{self.upstream.url}/sink/{self.name}"
        settings = {"settleSeconds": 0, "notificationUrl": sink} | (flux or {})
        self.service = self._open_service({"flux": settings} | config)
        self.presync = Reconciler(self.service)

    def move_to(self, name):
        """Go on in a new namespace of this name, for a recording whose artifacts name theirs."""
        self.plane.client.request("POST", "/api/v1/namespaces", body={"metadata": {"name": name}})
        self.name, self.source = name, self.source._replace(namespace=name)

    def look(self):
        return self.presync.look(self.source)

    @property
    def verdicts(self):
        """Newest first."""
        return [record.verdict() for record in self.service.history.records(Search())]

    def judge(self, files):
        """The verdict on a new commit."""
        commit = self.offer(files)
        self.look()
        assert self.verdicts[0].revision.endswith(commit)
        return self.verdicts[0]

    def gate(self, files, apply=True):
        """A gated source that is pinned to `files`. Without `apply`, both sources are there already."""
        if apply:
            self.apply(*shipped("git-sources.yaml", self.name))
        commit = self.offer(files)
        self.patch("GitRepository", "shop", {"spec": {"ref": {"commit": commit}}}, manager="presync")
        self.fetch_pin()
        return commit

    def artifact(self, files):
        archive, number = tarball(files), next(_counter)
        commit = hashlib.sha1(str(number).encode()).hexdigest()
        self.upstream.served[f"/artifacts/{commit}"] = archive, "application/gzip"
        self.artifacts[commit] = {
            "url": f"{self.upstream.url}/artifacts/{commit}",
            "revision": f"main@sha1:{commit}",
            "digest": digest(archive),
            "lastUpdateTime": f"2026-01-01T{number // 3600:02}:{number // 60 % 60:02}:{number % 60:02}Z",
        }
        return commit

    def offer(self, files, name="shop-candidate"):
        commit = self.artifact(files)
        self.serve(commit, name)
        return commit

    def serve(self, commit, name="shop-candidate", kind="GitRepository", **changes):
        self.set_status(kind, name, artifact=self.artifacts[commit] | changes)

    def fetch_pin(self):
        self.serve(self.pin, "shop")

    def set_status(self, kind, name, ready="True", **status):
        generation = self.get(kind, name, "metadata", "generation")
        conditions = [{"type": "Ready", "status": ready}]
        self.patch(
            kind,
            f"{name}/status",
            {"status": {"observedGeneration": generation, "conditions": conditions} | status},
        )

    def synced(self, consumer, *objects):
        """Create a Kustomization, and leave `objects` and its inventory as kustomize-controller would."""
        prefix, name = "kustomize.toolkit.fluxcd.io", name_of(consumer)
        labels = {f"{prefix}/name": name, f"{prefix}/namespace": self.name}
        if not self.get("Kustomization", name):
            self.apply(consumer)
        self.apply(*(with_metadata(obj, labels=labels) for obj in objects), manager="kustomize-controller")
        ids = [f"{self.name}_{name_of(obj)}_{group_of(obj['apiVersion'])}_{obj['kind']}" for obj in objects]
        self.set_status(
            "Kustomization", name, inventory={"entries": [{"id": each, "v": "v1"} for each in ids]}
        )

    @contextlib.contextmanager
    def source_controller(self, kind="HelmChart", answers=()):
        """Answers each scratch source with the status of a live or a recorded one that asks for the same."""
        asked, stop = [], threading.Event()

        def order(obj):
            fields = ("chart", "version", "url", "ref", *(() if answers else ("sourceRef",)))
            return [obj["kind"], *map(obj["spec"].get, fields)]

        def answer():
            while not stop.wait(0.05):
                kinds = {kind, *(each["kind"] for each in answers)}
                recorded = json.loads(json.dumps(answers).replace("upstream.test", self.upstream.host))
                sources = [
                    obj for each in kinds for obj in self.list(each, "presync/scratch" if answers else "")
                ]
                for scratch in (
                    each for each in sources if "status" not in each and "scratch" in name_of(each)
                ):
                    asked.append(scratch)
                    known = next(
                        each
                        for each in (*recorded, *sources)
                        if order(each) == order(scratch) and dig(each, "status")
                    )
                    self.patch(scratch["kind"], f"{name_of(scratch)}/status", {"status": known["status"]})

        thread = threading.Thread(target=answer, daemon=True)
        thread.start()
        try:
            yield asked
        finally:
            stop.set()
            thread.join()


def planned(repository, place, kubeconfig, home):
    """`presync plan --live` on the last commit of a repository of `place.upstream`, as JSON."""
    arguments = (
        "--base=HEAD^",
        "--live",
        f"--kubeconfig={kubeconfig}",
        f"--allow-host={place.upstream.host}",
    )
    with mock.patch.dict(os.environ, HOME=str(home), PRESYNC_CACHE=str(home / "cache")):
        done = run_cli("plan", repository / "root", *arguments, "--output=json")
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def rules(verdict):
    return [finding.rule for finding in verdict.findings if finding.severity == "block"]


def refusal(verdict):
    """Why Flux will not render the revision."""
    assert rules(verdict) == ["invalid-object"]
    return verdict.findings[0].message


def reasons(verdict):
    return "\n".join(entry.reason for entry in verdict.unchecked)
