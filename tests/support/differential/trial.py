"""Plays generated lives against a real API server, and notes what was sent and what came of it."""

import contextlib
import secrets
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from presync.apiserver.tables import builtin_catalog
from presync.errors import StateError
from presync.model.objects import dig_maps, name_of
from presync.model.version import KubeVersion
from tests.support.differential import clients, custom, lives, others, scripted
from tests.support.differential.lives import EDIT, ROUNDS, STATUS
from tests.support.programs import eventually

_MERGE_PATCH = "application/merge-patch+json"
_CONTEXT = (
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    ("storage.k8s.io/v1", "StorageClass"),
    ("networking.k8s.io/v1", "ServiceCIDR"),
)


class Trial:
    """Needs a control plane without controllers, so that nothing changes between a read and an apply."""

    def __init__(self, plane, *, strict=False):
        self.plane, self.strict = plane, strict
        version = KubeVersion.parse(plane.version)
        definitions = list(custom.definitions(version))
        plane.apply([*definitions, *others.STORAGE_CLASSES], "--server-side", "--validate=false")
        self.catalog = builtin_catalog(version).with_crds(definitions)
        self.subjects = [each for each in lives.SUBJECTS if self.catalog.exact(each.api_version, each.kind)]
        self.namespace = ""
        context = self._read(filter(None, (self.catalog.exact(*each) for each in _CONTEXT)))
        #: What a `Judge` has to know of the cluster.
        self.setting = {"kubernetes": plane.version, "context": list(context.values())}

    def play(self, count, seed, helm_major=3):
        """A record of each write in `count` generated lives, and in the scripted ones."""
        self.namespace = self.plane.new_namespace()
        self.release = clients.Release(self.plane, self.namespace, helm_major)
        population, batch = (
            [*lives.generate(count, seed, self.subjects), *scripted.lives()],
            secrets.token_hex(2),
        )
        for number, life in enumerate(population):
            suffix = ".made.example.com" if life.subject.kind == "CustomResourceDefinition" else ""
            life.number, life.name = number, f"o{batch}n{number}x{suffix}"
        population, before = self._installable(population), {}
        for index in range(ROUNDS + 1):
            records = self._round(population, index)
            after = self._read(set(map(self._resource, population)))
            for record in records:
                name = name_of(record["manifest"])
                yield record | {"live": before.get(name), "stored": after.get(name)}
            population, before = [life for life in population if life.name in after], after
        # These hold ports, or would slow every later call.
        for life in population:
            if life.subject.kind == "Service" or not self._resource(life).namespaced:
                self.plane.client.request("DELETE", self._url(life))

    def _resource(self, life):
        return self.catalog.exact(life.subject.api_version, life.subject.kind)

    def _url(self, life):
        return self._resource(life).url(self.namespace, life.name)

    def _manifest(self, life, choices):
        return life.manifest(choices, self.namespace if self._resource(life).namespaced else "")

    def _installable(self, population):
        """One refused create fails a whole Helm install, so Helm gets only those that pass a dry run."""
        manifests = [
            self._manifest(life, life.steps[0][1]) for life in population if life.steps[0][0] == "helm"
        ]
        refused = clients.kubectl(self.plane, "helm", manifests, creating=True, dry_run=True)
        return [life for life in population if life.name not in refused]

    def _read(self, resources):
        found = {}
        for resource in resources:

            def settled(resource=resource):
                listed = self.plane.client.get(resource.url(self.namespace))
                return listed and all(map(_is_settled, listed["items"])) and listed

            for item in eventually(settled, f"{resource.plural} to be served and settled")["items"]:
                found[name_of(item)] = {"apiVersion": resource.api_version, "kind": resource.kind} | item
        return found

    def _round(self, population, index):
        groups = defaultdict(list)
        for life in population:
            if index < len(life.steps):
                groups[life.steps[index][0]].append(life)
        with ThreadPoolExecutor(len(groups)) as pool:
            sent = pool.map(lambda actor: self._act(actor, groups[actor], index), groups)
            return [record for records in sent for record in records]

    def _act(self, actor, group, index):
        if actor in (EDIT, STATUS):
            for life in group:
                self._interfere(life, *life.steps[index])
            return []
        choices = {life.name: life.choices | life.steps[index][1] for life in group}
        manifests = [self._manifest(life, choices[life.name]) for life in group]
        if actor == "helm":
            baselines, refused = self.release.deployed, self.release.upgrade(manifests)
            manifests = map(self.release.marked, manifests)
        else:
            baselines, refused = (
                {},
                clients.kubectl(self.plane, actor, manifests, creating=index == 0, strict=self.strict),
            )
        for life in group:
            if life.name not in refused:
                life.choices = choices[life.name]
        return [
            {
                "actor": actor,
                "strict": self.strict and actor != "helm",
                "manifest": manifest,
                "baseline": baselines.get(name_of(manifest)),
                "complaint": refused.get(name_of(manifest)),
            }
            for manifest in manifests
        ]

    def _interfere(self, life, actor, changes):
        is_status = actor == STATUS
        patch = {"status": changes} if is_status else self._manifest(life, life.choices | changes)
        url, query = self._url(life) + ("/status" if is_status else ""), {"fieldManager": "controller"}
        # Whether it lands is of no account, since the next read shows what the object then is.
        with contextlib.suppress(StateError):
            self.plane.client.request("PATCH", url, query=query, body=patch, content_type=_MERGE_PATCH)


def _is_settled(obj):
    """The API server itself goes on to write a CRD's status."""
    if "acceptedNames" not in obj.get("status", {}):
        return True
    conditions = {each["type"]: each["status"] for each in dig_maps(obj, "status", "conditions")}
    return conditions.get("Established") == "True" and obj["status"]["acceptedNames"] == obj["spec"]["names"]
