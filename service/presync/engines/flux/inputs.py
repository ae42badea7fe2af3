"""What consumers read when one revision syncs: that revision's own output first, the cluster second."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from presync.config.root import Config
from presync.engines.flux import composition
from presync.engines.flux.api import (
    BUCKET,
    EXTERNAL_ARTIFACT,
    GIT_REPOSITORY,
    HELM_CHART,
    HELM_REPOSITORY,
    PIN_FIELDS,
    Artifact,
    is_gated,
    source_of,
    text,
)
from presync.engines.flux.cache import Cache
from presync.engines.flux.controllers import Controllers
from presync.engines.flux.credentials import credentials_of, host_of, secrets_of
from presync.engines.flux.failures import FluxRenderError
from presync.engines.flux.trees import ArtifactTree, build_inputs, path_of
from presync.engines.flux.unknown import UNKNOWN, NotYetError, data_of, has_unknown
from presync.engines.flux.versions import is_fixed
from presync.errors import ForbiddenError, RenderError
from presync.lazy import cached_property
from presync.model.findings import Unchecked
from presync.model.flux_sources import ARTIFACT_GENERATOR, may_generate, sources_of
from presync.model.objects import GroupKind, Key, Obj, dig_map, group_kind_of, key_of, namespace_of, ref_of
from presync.render.revisions.inputs import chart_inputs
from presync.state.base import Query, State
from presync.state.reader import Answer, Purpose, Reader

_INPUT = Purpose(cost="what consumers take from its live objects was not checked")
_GENERATORS = Purpose(cost="the consumers of the artifacts that they generate were not checked")
_MADE_OF_OTHERS = frozenset(each.kind for each in (EXTERNAL_ARTIFACT, GIT_REPOSITORY, HELM_CHART))
_ADDRESS = ("url", "endpoint", "bucketName", "prefix", "type")
_SELECTION = ("ref", "ignore", "sparseCheckout", "recurseSubmodules", "layerSelector")


class ArtifactStore(Protocol):
    """Gives the files of a source's artifact."""

    def unpacked(self, artifact: Artifact, archive: bytes | None = None) -> Path: ...

    def tree(self, artifact: Artifact, archive: bytes | None = None) -> ArtifactTree: ...

    def laid_out(self, tree: ArtifactTree, names: Iterable[str], use: str) -> Path:
        """A directory with only these files, which no other `use` shares."""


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
    #: The ConfigMaps and Secrets that a consumer names, and that presync may not read.
    unread: set[Key] = field(default_factory=set)

    @cached_property
    def live_objects(self) -> dict[Key, Obj | None]:
        """The sources and consumers that have been read."""
        return {}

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


class Content(NamedTuple):
    """The artifact that a source will have."""

    artifact: Artifact
    tree: ArtifactTree
    arrivals: tuple[Arrival, ...] = ()


class BuildFiles(NamedTuple):
    """The files that one Kustomization can read."""

    #: Equal for two revisions exactly when those files are.
    digest: str
    #: Puts them on the disk, and gives the top of the source.
    lay_out: Callable[[], Path]
    arrivals: tuple[Arrival, ...] = ()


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
    #: The same for what the revision prunes.
    removed: set[Key] = field(default_factory=set)
    #: What the changed releases render, where another consumer is among it or reads it.
    released: dict[Key, list[Obj]] = field(default_factory=dict)

    def live(self, key: Key) -> Obj | None:
        known = self.shop.live_objects
        if key not in known:
            known[key] = self.shop.state.get(key) if key.name else None
        return known[key]

    def get(self, key: Key) -> Obj | None:
        return self.rendered.get(key) or (None if key in self.removed else self.live(key))

    def absence(self, key: Key) -> str:
        """Why there is no such object, as a clause about it."""
        return "this revision removes" if key in self.removed else "does not exist yet"

    def entries(self, key: Key) -> Entries:
        rendered = self.rendered.get(key)
        if rendered is None and key in self.removed:
            return Entries(None)
        data = data_of(rendered) if rendered else None
        if data is not None and not has_unknown(data):
            return Entries(data)
        found = self.shop.reader.read(Query.of(key), _INPUT) if key.name else Answer([])
        if found.gap and found.gap.failed:
            raise found.gap.error
        if found.gap:
            self.shop.unread.add(key)
            return Entries(data, readable=data is not None, caveat=f"presync may not read {key}")
        live = found.first
        current = data_of(live) if live else None
        if data is None:
            return Entries(current, caveat=f"{key} is not in this source, so a change to it is not gated")
        assumed = {name: (current or {}).get(name, value) for name, value in data.items() if UNKNOWN in value}
        return Entries(data | assumed, caveat=f"the encrypted values of {key} are taken as unchanged")

    def forbidden(self, key: Key, cost: str) -> ForbiddenError:
        right = "get secrets (rbac.readSecrets in the chart)" if key.kind == "Secret" else "get configmaps"
        return ForbiddenError(f"presync may not read {key}, so {cost}. It needs the right to {right}")

    def selection(self, key: Key) -> Obj:
        """What decides the content of a source other than this one."""
        spec = dig_map(self.get(key), "spec")
        own = {name: spec[name] for name in (*_ADDRESS, *_SELECTION, "include") if spec.get(name)}
        generator = self.generator_of(key)
        return own | ({"generator": generator.get("spec")} if generator else {})

    def generator_of(self, key: Key) -> Obj | None:
        """The ArtifactGenerator that makes this source."""
        if key.group_kind != EXTERNAL_ARTIFACT:
            return None
        query = Query(ARTIFACT_GENERATOR, key.namespace)
        found = {key_of(obj): obj for obj in self.shop.reader.find(query, _GENERATORS)}
        found |= {
            each: obj for each, obj in self.rendered.items() if each[:3] == (*query.kind, key.namespace)
        }
        makers = [
            obj for each, obj in found.items() if each not in self.removed and may_generate(obj, key.name)
        ]
        # A name that is spelt out outranks a pattern that may give it.
        return max(makers, key=lambda obj: not text(obj, "spec", "pathPattern"), default=None)

    def upstream(self, key: Key) -> list[Key]:
        """This source, and each source and generator that its artifact is made from.

        The `holder` has its includes in its artifact already.
        """
        found = [key]
        for each in found if key.kind in _MADE_OF_OTHERS else ():
            if generator := self.generator_of(each):
                above = [key_of(generator), *sources_of(generator).values()]
            elif (each == self.source and self.holder) or each.group_kind not in (GIT_REPOSITORY, HELM_CHART):
                continue
            elif each.group_kind == HELM_CHART:
                above = [source_of(chart)] if (chart := self.get(each)) else []
            else:
                above = [included for included, _, _ in composition.includes_of(self.get(each))]
            found += [one for one in above if one not in found]
        return found

    def is_composed(self, key: Key) -> bool:
        """Whether Flux puts this source's artifact together from those of others."""
        return key.group_kind != HELM_CHART and len(self.upstream(key)) > 1

    def is_readdressed(self, key: Key) -> bool:
        """Whether this revision creates the source, or gives it another address or other credentials."""
        live, rendered = self.live(key), self.rendered.get(key)
        if rendered is None or (live and is_gated(live)):
            return False
        return (
            not live
            or bool(self._changed(key, live, _ADDRESS))
            or credentials_of(live) != credentials_of(rendered)
        )

    def established(self, key: Key) -> Obj:
        """The live source or, if this revision points it elsewhere, its manifest for a scratch copy."""
        source = self.get(key)
        if source is None:
            raise NotYetError(f"its source is {key}, which {self.absence(key)}", warns=True)
        if not self.is_readdressed(key):
            return self.live(key) or source
        if key.group_kind not in (*PIN_FIELDS, HELM_REPOSITORY) or has_unknown(source.get("spec")):
            why = (
                "presync cannot fetch a new Bucket" if key.group_kind == BUCKET else "only Flux can fetch it"
            )
            raise NotYetError(f"this revision has yet to create or change {key}, and {why}", warns=True)
        for secret in secrets_of(source):
            if self.shop.reader.may_read(Query.of(secret)) and self.shop.reader.lacks(Query.of(secret)):
                raise NotYetError(f"{key} needs {secret}, which does not exist yet", warns=True)
        if credentials_of(source) and not self._is_trusted(host_of(source), key.namespace):
            raise RenderError(
                f"{key} would send its credentials to {host_of(source)}, which no source beside it uses. "
                "To let presync fetch from there, add the host to flux.credentialHosts"
            )
        return source

    def _is_trusted(self, host: str, namespace: str) -> bool:
        """Nothing has judged the revision yet, so it may not aim a namespace's credentials anywhere new."""
        beside = (
            obj
            for kind in (*PIN_FIELDS, HELM_REPOSITORY)
            for obj in self.shop.reader.find(Query(kind, namespace))
        )
        allowed = self.shop.config.flux.credential_hosts
        return any(fnmatchcase(host, each.lower()) for each in allowed) or host in map(host_of, beside)

    def content(self, key: Key, consumer: Obj, through: tuple[Key, ...] = ()) -> Content:
        """`through` are the sources that are being put together from this one."""
        if key in through:
            raise FluxRenderError(f"{key} is made from its own artifact")
        if not self.is_composed(key):
            return self.fetched(key, consumer)

        def tree_of(source: Key) -> ArtifactTree:
            return self.content(source, consumer, (*through, key)).tree

        generator, builds = self.generator_of(key), self.shop.builds
        if generator is None:
            own, source = self.fetched(key, consumer), self.get(key) or {}
            parts = [own.tree, *(tree_of(each) for each, _, _ in composition.includes_of(source))]
            if (recipe := repr((key, self.selection(key), parts))) not in builds:
                builds[recipe] = composition.with_includes(own.tree, self.live(key), source, tree_of), parts
            return own._replace(tree=builds[recipe][0])
        parts = list(map(tree_of, sources_of(generator).values()))
        if (recipe := repr((key_of(generator), generator.get("spec"), parts))) not in builds:
            builds[recipe] = composition.generated(generator, tree_of, self.shop.config.render), parts
        if (tree := builds[recipe][0].get(key.name)) is None:
            raise FluxRenderError(f"{key_of(generator)} makes no artifact named {key.name}")
        digest = f"sha256:{tree.digest(tree.names)}"
        return Content(Artifact("", f"latest@{digest}", digest), tree)

    def fetched(self, key: Key, consumer: Obj) -> Content:
        """What source-controller will fetch for a source, before any `include` that this revision changes."""
        artifact, archive, arrivals = self._artifact(key, consumer)
        return Content(artifact, self.shop.artifacts.tree(artifact, archive), arrivals)

    def _artifact(self, key: Key, consumer: Obj) -> tuple[Artifact, bytes | None, tuple[Arrival, ...]]:
        holder = self.holder if key == self.source else self.established(key)
        archive = None
        if is_new := bool(self.reselected(key)) or (key != self.source and self.is_readdressed(key)):
            self.require_access(consumer)
            spec = holder["spec"] | self.reselected(key) | {"include": None}
            spec = {name: value for name, value in spec.items() if value is not None}
            artifact, archive = self.shop.scratch.fetch(key.group_kind, spec, holder)
        elif current := Artifact.of(holder):
            artifact = current
        else:
            raise NotYetError(f"{key} has no artifact yet", warns=True)
        arrives = key == self.source or (is_new and not self.is_composed(key))
        return artifact, archive, (Arrival(key, ".status.artifact.digest", artifact.digest),) * arrives

    def files(self, key: Key, consumer: Obj, chart: str | None = None) -> Files:
        """A source's artifact on the disk: all of it, or what the chart at the path `chart` can read."""
        if chart is None and not self.is_composed(key):
            artifact, archive, arrivals = self._artifact(key, consumer)
            return Files(artifact, self.shop.artifacts.unpacked(artifact, archive), arrivals)
        artifact, tree, arrivals = self.content(key, consumer)
        names = tree.names if chart is None else chart_inputs(tree, chart)
        return Files(artifact, self.lay_out(tree, names, f"chart {key_of(consumer)}"), arrivals)

    def lay_out(self, tree: ArtifactTree, names: Iterable[str], use: str) -> Path:
        return self.shop.artifacts.laid_out(tree, names, use)

    def build_files(self, key: Key, kustomization: Obj) -> BuildFiles:
        _, tree, arrivals = self.content(key, kustomization)
        names, path = build_inputs(tree, kustomization), path_of(kustomization, "spec", "path")
        exists = bool(not path or tree.under(path) or path in tree.directories)

        def lay_out() -> Path:
            root = self.lay_out(tree, names, f"build {key_of(kustomization)} {exists}")
            if exists:
                (root / path).mkdir(parents=True, exist_ok=True)
            return root

        return BuildFiles(f"{tree.digest(names)} {exists}", lay_out, arrivals)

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
            raise FluxRenderError(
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
            raise RenderError(
                f"presync cannot tell whether Flux lets it use {source}: set flux.crossNamespaceRefs"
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
        if self.generator_of(key):
            return [
                each
                for one in self.upstream(key)[2:]
                if one.group_kind in (*PIN_FIELDS, BUCKET)
                for each in self.ungated(one, consumer)
            ]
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
