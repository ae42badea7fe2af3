"""Generates a sample of cases from a seed, and has a real API server answer them."""

from random import Random

from presync.apiserver.tables import builtin_catalog
from presync.config.clusters import ClusterSettings, StateSettings
from presync.config.render import RenderSettings
from presync.model.objects import dig_maps
from presync.model.version import KubeVersion
from presync.state.live import Cluster
from presync.state.snapshot import snapshot
from tests.support.differential.cases.bases import CUSTOM_GROUP, CUSTOM_SCHEMAS, Bases, named
from tests.support.differential.cases.changes import Changes
from tests.support.differential.cases.scenes import Scenes
from tests.support.differential.cases.writes import MODES, Case, Writer, in_parallel
from tests.support.objects import crd, manifest
from tests.support.plane import control_plane
from tests.support.programs import eventually

#: Live objects of these kinds would bear on other cases, so they have a namespace to themselves.
_APART = ("LimitRange", "ResourceQuota")
_UPDATES_PER_OBJECT = 4


def _shared():
    for name, schema in CUSTOM_SCHEMAS.items():
        yield crd(CUSTOM_GROUP, name, root={"type": "object", "properties": {"spec": schema}})
    yield from (manifest("v1", "Namespace", name) for name in ("cases", "apart"))
    yield from (
        named(manifest("v1", "ServiceAccount", name), name, "cases") for name in ("default", "runner")
    )
    spec = {"type": "NodePort", "clusterIP": "10.96.0.7", "ports": [{"port": 80, "nodePort": 30080}]}
    yield named(manifest("v1", "Service", "holder", spec=spec), "holder", "apart")
    yield manifest("scheduling.k8s.io/v1", "PriorityClass", "high", value=1000)
    yield manifest("scheduling.k8s.io/v1", "PriorityClass", "patient", value=10, preemptionPolicy="Never")
    yield manifest("node.k8s.io/v1", "RuntimeClass", "sandbox", handler="runsc")
    heavy = {"overhead": {"podFixed": {"cpu": "250m", "memory": "128Mi"}}}
    heavy |= {"scheduling": {"nodeSelector": {"pool": "vm"}}}
    yield manifest("node.k8s.io/v1", "RuntimeClass", "vm", handler="kata", **heavy)
    yield manifest("storage.k8s.io/v1", "StorageClass", "fast", provisioner="disk.example.com")


class Sample:
    """Needs a control plane of its own, from `started`."""

    def __init__(self, plane, seed):
        version, shared = KubeVersion.parse(plane.version), list(_shared())
        definitions = shared[: len(CUSTOM_SCHEMAS)]
        self._plane, self._random = plane, Random(seed)
        self.writer = Writer(plane, builtin_catalog(version).with_crds(definitions))
        self.bases = Bases(version.minor, self.writer.catalog)
        self._changes = Changes(self._random, version.minor, self.bases)
        for obj in shared:
            assert self.writer.store(obj), obj
        for obj in definitions:
            self._established(obj)
        eventually(
            lambda: (
                len(dig_maps(plane.client.get(f"/apis/{CUSTOM_GROUP}/v1"), "resources")) == len(definitions)
            ),
            "discovery",
        )
        state = Cluster(ClusterSettings(name="test", kubeconfig=plane.kubeconfig), StateSettings()).read()
        #: A snapshot of what all cases share.
        self._snapshot = snapshot(state, (), RenderSettings())

    def placed(self, obj, name):
        namespaced = self.writer.catalog.exact(obj["apiVersion"], obj["kind"]).namespaced
        return named(obj, name, "apart" if obj["kind"] in _APART else "cases" if namespaced else "")

    def recording(self, *, fields, admission):
        """A header, then this many cases of each sort. A control plane serves for one recording."""
        cases = self._fields(fields)
        scenes, guarded = Scenes(self._random, self.writer, self.bases.parts).play(admission)
        header = {"kubernetes": self._plane.version, "snapshot": self._snapshot, "scenes": scenes}
        return [header, *({"id": number} | vars(case) for number, case in enumerate(cases + guarded))]

    def _fields(self, count):
        """Valid objects with one field changed. About two in five are updates."""
        groups, total = [], 0
        while total < count:
            groups.append(self._group(f"o{len(groups)}x", count - total))
            total += len(groups[-1][-1])
        services = [each for each in groups if each[-1][0].manifest["kind"] == "Service"]
        others = [each for each in groups if each[-1][0].manifest["kind"] != "Service"]
        in_parallel(lambda group: self._give_live(*group), others)
        self.writer.dry_run([case for *_, cases in others for case in cases])
        for earlier, mode, cases in services:
            for case in cases:
                self._give_live(earlier, mode, [case])
                self.writer.really(case)
        return [case for *_, cases in groups for case in cases]

    def _group(self, name, most):
        """One create, or some updates of one object, with the manifests to make that from and how."""
        random = self._random
        base, mode = self.placed(self.bases.draw(random), name), random.choice(MODES)
        is_update = random.random() < 0.15
        earlier = [base] if is_update else []
        # An object at cluster scope could bear on other cases once changed, as a default class does.
        if is_update and "namespace" in base["metadata"] and random.random() < 0.3:
            earlier.insert(0, self._changes.of(base, rename=False)[0])
        cases = []
        for _ in range(min(most, _UPDATES_PER_OBJECT if is_update else 1)):
            is_plain = random.random() < 0.02
            changed, change = (base, "none") if is_plain else self._changes.of(base, rename=not is_update)
            cases.append(
                Case("fields", mode if random.random() < 0.9 else random.choice(MODES), changed, change)
            )
        return earlier, mode, cases

    def _give_live(self, earlier, mode, cases):
        """The first manifest that is accepted becomes the live object. With none, the cases are creates."""
        live = next(filter(None, (self.writer.store(each, mode) for each in earlier)), None)
        if live and live["kind"] == "CustomResourceDefinition":
            live = self._established(live)
        for case in cases:
            case.live = live

    def _established(self, definition):
        def read():
            stored = self._plane.client.get(self.writer.url(definition))
            conditions = {each["type"]: each["status"] for each in dig_maps(stored, "status", "conditions")}
            return conditions.get("Established") == "True" and stored

        return eventually(read, "a CRD to be established")


def started(version):
    """A control plane for one `Sample`."""
    return control_plane(version, controllers=False, admission=["ServiceAccount"])
