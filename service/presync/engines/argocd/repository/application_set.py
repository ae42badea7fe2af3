"""An ApplicationSet of the repository, as an app whose objects are Applications."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from presync.config.clusters import LOCAL_NAME
from presync.engines.apps import App
from presync.engines.argocd.generators.applications import generate
from presync.engines.argocd.generators.parameters import Generators
from presync.engines.argocd.generators.templates import Templates
from presync.engines.argocd.repository.application import ENGINE
from presync.engines.argocd.repository.home import Home
from presync.errors import PresyncError, contained
from presync.lazy import cached_property
from presync.manifests.source import Manifest, Render, Target
from presync.model.applications import APPLICATION, APPLICATION_SET
from presync.model.apply import ApplyRequest, Method
from presync.model.findings import Unchecked
from presync.model.objects import (
    Key,
    Obj,
    annotations_of,
    dig,
    dig_map,
    dig_maps,
    key_of,
    name_of,
    ref_of,
    strings,
    with_metadata,
)
from presync.model.paths import replaced
from presync.model.workloads import controller_of
from presync.plan.applier import Applier
from presync.state.base import Query, State
from presync.state.reader import Reader

_MANAGER = "argocd-applicationset-controller"
#: The controller keeps these as it finds them.
_PRESERVED = (
    "notified.notifications.argoproj.io",
    "argocd.argoproj.io/refresh",
    "argocd.argoproj.io/hydrate",
)
_ANY_UID = "00000000-0000-4000-8000-000000000000"


@dataclass(eq=False)
class ApplicationSetApp(App):
    """Its verdict says which Applications come, change and go. Each of those has a verdict of its own."""

    home: Home
    #: Outputs of Go templates, shared with the other revision.
    known: dict[str, list[str]]

    @cached_property
    def generators(self) -> Generators:
        spec, home = dig_map(self.object, "spec"), self.home
        is_strict = "missingkey=error" in strings(spec.get("goTemplateOptions"))
        templates = Templates(bool(spec.get("goTemplate")), is_strict, home.config.render, self.known)
        return Generators(home.revision, templates, home.clusters, home.knows_all_clusters)

    @cached_property
    def generated(self) -> list[Obj] | PresyncError:
        try:
            with contained(f"the generators of {self.id.key}"):
                return generate(self.object, self.generators)
        except PresyncError as error:
            return error

    @property
    def gaps(self) -> list[str]:
        found = () if isinstance(self.generated, PresyncError) else dict.fromkeys(self.generators.gaps)
        return [f"{each}, so it may generate more" for each in found]

    @property
    def engine(self) -> str:
        return ENGINE

    @property
    def name(self) -> str:
        return f"applicationset/{name_of(self.object)}"

    @property
    def cluster(self) -> str:
        return self.installation or LOCAL_NAME

    @property
    def is_local(self) -> bool:
        return True

    @property
    def namespace(self) -> str:
        return self.id.key.namespace

    @property
    def files(self) -> frozenset[str]:
        _ = self.generated
        return frozenset(self.generators.files)

    @property
    def identity(self) -> Sequence[Any]:
        generated = self.generated
        return self.object.get("spec"), str(generated) if isinstance(generated, PresyncError) else generated

    @property
    def manner(self) -> Sequence[Any]:
        return [self.object.get("spec") if self.gaps else dig(self.object, "spec", "syncPolicy")]

    @property
    def text(self) -> str:
        return json.dumps(self.object["metadata"])

    @property
    def may_render_apps(self) -> bool:
        return True

    def render(self, target: Target) -> Render:
        if isinstance(self.generated, PresyncError):
            raise self.generated
        unchecked = (Unchecked(ref_of(self.object), gap) for gap in self.gaps)
        return Render(tuple(map(Manifest, self.generated)), tuple(unchecked))

    def applier(self, live: Obj | None, home: State) -> Applier:
        policy = dig(self.object, "spec", "syncPolicy", "applicationsSync")
        # A live Application may come from a generator that presync does not follow.
        deletes = policy not in ("create-only", "create-update") and not (self.gaps and self.home.live)
        return _Controller(
            self.object, updates=policy not in ("create-only", "create-delete"), deletes=deletes
        )

    def deletion(self, live: Obj) -> Applier | None:
        return _Controller(self.object, updates=False, deletes=True)

    def status(self, keys: Iterable[Key]) -> Obj:
        return {}


class _Controller(Applier):
    """As `createOrUpdateInCluster` and `deleteInCluster` in the ApplicationSet controller."""

    def __init__(self, application_set: Obj, *, updates: bool, deletes: bool) -> None:
        self._application_set = application_set
        self._updates = updates
        self._deletes = deletes
        self._taken: list[Unchecked] = []

    def treat(self, manifest: Manifest, live: Obj | None) -> ApplyRequest:
        obj, owner = manifest.object, self._application_set
        reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name_of(owner)}
        references = dig(live, "metadata", "ownerReferences") or [
            reference | {"uid": _ANY_UID, "controller": True}
        ]
        if (other := controller_of(live or {})) and other.get("name") != name_of(owner):
            reason = (
                f"{other.get('kind')} {other.get('name')} owns it, and no other can until that lets it go"
            )
            self._taken.append(Unchecked(ref_of(obj), reason, warns=True))
        kept = (*_PRESERVED, *strings(dig(owner, "spec", "preservedFields", "annotations")))
        annotations = {key: value for key, value in annotations_of(live or {}).items() if key in kept}
        obj = replaced(
            with_metadata(obj, annotations=annotations), ("metadata", "ownerReferences"), references
        )
        obj |= {name: live[name] for name in ("status", "operation") if live and name in live}
        return ApplyRequest(
            obj, Method.REPLACE, _MANAGER, skip=bool(live) and not self._updates, via_kubectl=False
        )

    def tracked(self, state: State, rendered: Sequence[Obj]) -> Iterable[Key]:
        key = key_of(self._application_set)
        return [
            key_of(each)
            for each in Reader(state).find(Query(APPLICATION, key.namespace))
            for owner in dig_maps(each, "metadata", "ownerReferences")
            if (owner.get("kind"), owner.get("name")) == (APPLICATION_SET.kind, key.name)
        ]

    def prunes(self, live: Obj) -> bool:
        return self._deletes

    def unchecked(self) -> Iterable[Unchecked]:
        return self._taken
