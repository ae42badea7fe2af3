"""What consumers read when one revision syncs: that revision's own output first, the cluster second."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from presync.config.root import Config
from presync.engines.flux.api import PIN_FIELDS, Artifact, is_gated, source_of, text
from presync.engines.flux.cache import Cache
from presync.engines.flux.controllers import Controllers
from presync.engines.flux.unknown import UNKNOWN, NotYetError, data_of, has_unknown
from presync.engines.flux.versions import is_fixed
from presync.errors import RenderError
from presync.lazy import cached_property
from presync.model.findings import Unchecked
from presync.model.objects import GroupKind, Key, Obj, dig_map, group_kind_of, key_of, namespace_of, ref_of
from presync.state.base import Query, State
from presync.state.reader import Answer, Purpose, Reader

_INPUT = Purpose(cost="what consumers take from its live objects was not checked")
#: A scratch source never takes these from a revision: they would aim Flux's credentials somewhere new.
_ADDRESS = ("url", "endpoint", "bucketName", "prefix", "type", "include")
_SELECTION = ("ref", "ignore", "sparseCheckout", "recurseSubmodules", "layerSelector")


class ArtifactStore(Protocol):
    """Gives the files of a source's artifact."""

    def unpacked(self, artifact: Artifact, archive: bytes | None = None) -> Path: ...


class SourceFetcher(Protocol):
    """Gives the artifact and archive that a source with a new spec would have."""

    def fetch(
        self, kind: GroupKind, spec: Obj, beside: Obj, built_from: str = ""
    ) -> tuple[Artifact, bytes]: ...


@dataclass(frozen=True)
class RenderContext:
    """What the renders for one verdict share."""

    state: State
    config: Config
    controllers: Controllers
    artifacts: ArtifactStore
    scratch: SourceFetcher
    cache: Cache
    #: Each value taken from a Secret, to be kept out of the verdict.
    secrets: set[str] = field(default_factory=set)
    #: Finished builds, by everything that went into them.
    builds: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def reader(self) -> Reader:
        """Reads of Flux's own cluster. Their gaps belong to the revision's verdict."""
        return Reader(self.state, self.config.state.expect_forbidden)


class Arrival(NamedTuple):
    """A field that shows when an object has what this revision brings."""

    key: Key
    jsonpath: str
    value: str


class Files(NamedTuple):
    artifact: Artifact
    root: Path
    arrivals: tuple[Arrival, ...]


class Entries(NamedTuple):
    """The data of a ConfigMap or Secret. It is None if there is no such object."""

    data: dict[str, str] | None
    readable: bool = True
    caveat: str = ""


@dataclass
class Inputs:
    """The sources, ConfigMaps and Secrets as consumers will read them at one revision."""

    shop: RenderContext
    #: The source that consumers name.
    source: Key
    #: The live source that has the revision now: `source` itself, or its candidate.
    holder: Obj
    #: What the revision's Kustomizations render, as far as consumers read it.
    rendered: dict[Key, Obj] = field(default_factory=dict)

    def live(self, key: Key) -> Obj | None:
        return self.shop.state.get(key) if key.name else None

    def get(self, key: Key) -> Obj | None:
        return self.rendered.get(key) or self.live(key)

    def entries(self, key: Key) -> Entries:
        rendered = self.rendered.get(key)
        data = data_of(rendered) if rendered else None
        if data is not None and not has_unknown(data):
            return Entries(data)
        found = self.shop.reader.read(Query.of(key), _INPUT) if key.name else Answer([])
        if found.gap and found.gap.failed:
            raise found.gap.error
        if found.gap:
            return Entries(data, readable=data is not None, caveat=f"presync may not read {key}")
        live = found.first
        current = data_of(live) if live else None
        if data is None:
            return Entries(current, caveat=f"{key} is not in this source, so a change to it is not gated")
        assumed = {name: (current or {}).get(name, value) for name, value in data.items() if UNKNOWN in value}
        return Entries(data | assumed, caveat=f"the encrypted values of {key} are taken as unchanged")

    def selection(self, key: Key) -> Obj:
        """What decides the content of a source other than this one."""
        spec = dig_map(self.get(key), "spec")
        return {name: spec[name] for name in (*_ADDRESS, *_SELECTION) if spec.get(name)}

    def established(self, key: Key) -> Obj:
        """The live source, provided that this revision leaves it pointing where it does."""
        live = self.live(key)
        if live is None and key in self.rendered:
            raise NotYetError(f"this revision has yet to create {key}")
        if live is None:
            raise NotYetError(f"{key} does not exist", warns=True)
        if self._changed(key, live, _ADDRESS):
            raise NotYetError(f"this revision points {key} elsewhere", warns=True)
        return live

    def files(self, key: Key, consumer: Obj) -> Files:
        """The artifact that a source will have."""
        holder = self.holder if key == self.source else self.established(key)
        archive = None
        if changed := self.reselected(key):
            self.require_access(consumer)
            spec = {name: value for name, value in (holder["spec"] | changed).items() if value is not None}
            artifact, archive = self.shop.scratch.fetch(key.group_kind, spec, holder)
        elif current := Artifact.of(holder):
            artifact = current
        else:
            raise NotYetError(f"{key} has no artifact yet", warns=True)
        arrives = key == self.source or changed
        arrivals = (Arrival(key, ".status.artifact.digest", artifact.digest),) if arrives else ()
        return Files(artifact, self.shop.artifacts.unpacked(artifact, archive), arrivals)

    def reselected(self, key: Key) -> Obj:
        """The fields by which this revision makes another source fetch something else."""
        live = self.live(key)
        if key == self.source or key.group_kind not in PIN_FIELDS or live is None or is_gated(live):
            return {}
        return self._changed(key, live, _SELECTION)

    def refuse_denied_reference(self, consumer: Obj) -> None:
        source = source_of(consumer)
        allowed = self.shop.controllers.cross_namespace.get(group_kind_of(consumer))
        if source.namespace != namespace_of(consumer) and allowed is False:
            raise RenderError(
                f"Flux will refuse it access to {source}: cross-namespace references are blocked"
            )

    def require_access(self, consumer: Obj) -> None:
        """A scratch source may use only credentials that Flux would let this consumer use."""
        source = source_of(consumer)
        if source.namespace == namespace_of(consumer):
            return
        if self.shop.controllers.cross_namespace.get(group_kind_of(consumer)):
            return
        live = self.live(key_of(consumer))
        if not (live and source_of(live) == source and text(live, "status", "lastAttemptedRevision")):
            raise NotYetError(
                f"presync cannot tell whether Flux lets it use {source} (flux.crossNamespaceRefs)", warns=True
            )

    def ungated(self, key: Key, consumer: Obj) -> list[Unchecked]:
        """What can change under `consumer` without a new revision of this source."""
        source = self.get(key) or {}
        if key == self.source:
            reason = "the repositories that its source includes are not pinned"
            return (
                [Unchecked(ref_of(consumer), reason, standing=True)]
                if dig_map(source, "spec").get("include")
                else []
            )
        if is_fixed(source) or is_gated(source):
            return []
        return [
            Unchecked(ref_of(consumer), f"{key} can move by itself, and that is not gated", standing=True)
        ]

    def _changed(self, key: Key, live: Obj, names: tuple[str, ...]) -> Obj:
        before, after = dig_map(live, "spec"), dig_map(self.rendered.get(key, live), "spec")
        return {
            name: after.get(name) for name in names if (after.get(name) or None) != (before.get(name) or None)
        }
