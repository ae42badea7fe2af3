"""An Application, and the sync that it is running or would run next."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from presync.apiserver.merge.jsonmerge import without_nulls
from presync.errors import StateError
from presync.model.applications import APPLICATION as APPLICATION
from presync.model.applications import key_in as key_in
from presync.model.objects import Key, Obj, dig, dig_map, dig_maps, name_of, namespace_of, strings
from presync.model.paths import Path, replaced, spell
from presync.render.files import some_of
from presync.state.base import State

_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_CHART_VERSION = re.compile(r"v?\d+\.\d+\.\d+([-+][\w.+-]+)?")


@dataclass(frozen=True, slots=True)
class Sync:
    """The settings of one sync. A manual sync's options replace those of the sync policy."""

    options: tuple[str, ...] = ()
    prune: bool = False
    force: bool = False
    apply_strategy: bool = False
    #: Sync only these. Empty means everything.
    resources: tuple[Key, ...] = ()

    @classmethod
    def of(cls, operation: Obj) -> "Sync":
        """Read an operation's `sync`."""
        strategy = dig_map(operation, "syncStrategy")
        chosen = "apply" if strategy.get("apply") is not None else "hook"
        return cls(
            options=strings(operation.get("syncOptions")),
            prune=bool(operation.get("prune")),
            force=bool(dig(strategy, chosen, "force")),
            apply_strategy=chosen == "apply",
            resources=tuple(map(key_in, dig_maps(operation, "resources"))),
        )

    @property
    def runs_hooks(self) -> bool:
        return not (self.apply_strategy or self.resources)

    def selects(self, key: Key) -> bool:
        """Self-heal names its objects with no namespace."""
        return not self.resources or key in self.resources or key._replace(namespace="") in self.resources


@dataclass(frozen=True, slots=True)
class Application:
    """An Argo CD Application, as read from the cluster."""

    object: Obj
    #: Argo CD's own namespace.
    home: str

    @classmethod
    def find(cls, state: State, instance: str, home: str) -> "Application | None":
        key = application_key(instance, home)
        found = state.get(key) if key.name else None
        return cls(found, home) if found else None

    @property
    def name(self) -> str:
        return name_of(self.object)

    @property
    def namespace(self) -> str:
        return namespace_of(self.object)

    @property
    def instance(self) -> str:
        """The name that Argo CD gives to plugins and writes into tracking marks."""
        return self.name if self.namespace == self.home else f"{self.namespace}_{self.name}"

    @property
    def project(self) -> str:
        return str(dig(self.object, "spec", "project") or "default")

    @property
    def invalid_spec(self) -> str:
        """Argo CD's own word for why it will not sync the app, such as a repository outside its project."""
        conditions = dig_maps(self.object, "status", "conditions")
        return next(
            (str(each.get("message")) for each in conditions if each.get("type") == "InvalidSpecError"), ""
        )

    @property
    def destination(self) -> Obj:
        return dig_map(self.object, "spec", "destination")

    @property
    def destination_namespace(self) -> str:
        return str(self.destination.get("namespace") or "")

    @property
    def has_several_sources(self) -> bool:
        """Argo CD's own test: `sources` is used, even if it lists only one."""
        return bool(dig_maps(self.object, "spec", "sources"))

    @property
    def sources(self) -> list[Obj]:
        return dig_maps(self.object, "spec", "sources") or [dig_map(self.object, "spec", "source")]

    @property
    def has_chart(self) -> bool:
        """Whether a source is a published chart, and not a path in Git."""
        return any(source.get("chart") for source in self.sources)

    @property
    def compared_revisions(self) -> tuple[str, ...]:
        """What each source resolved to when Argo CD last compared the app."""
        return self._revisions_in(dig_map(self.object, "status", "sync"))

    @property
    def self_heals(self) -> bool:
        automated = dig_map(self.object, "spec", "syncPolicy", "automated")
        return bool(automated.get("selfHeal")) and automated.get("enabled") is not False

    @property
    def operation_state(self) -> Obj:
        """The operation that is running, or else the last one."""
        return dig_map(self.object, "status", "operationState")

    @property
    def is_syncing(self) -> bool:
        return self.operation_state.get("phase") == "Running"

    @property
    def operation(self) -> Obj:
        return dig_map(self.operation_state, "operation", "sync")

    @property
    def results(self) -> list[Obj]:
        """What the operation has done so far, an entry for each object and hook."""
        return dig_maps(self.operation_state, "syncResult", "resources")

    @property
    def revisions(self) -> tuple[str, ...]:
        """What the running sync resolved each source to. Empty until Argo CD has written that down.

        It does so a moment after it has created the hook. A request that names commits tells sooner.
        """
        if not self.is_syncing:
            return ()
        if resolved := self._revisions_in(dig_map(self.operation_state, "syncResult")):
            return resolved
        requested = self._revisions_in(self.operation)
        return requested if all(map(_COMMIT.fullmatch, requested)) else ()

    def asked_revisions(self, sync: Obj) -> tuple[str, ...]:
        """What an operation's `sync` asks of each source: by default, what the source follows."""
        given = strings(sync.get("revisions") if self.has_several_sources else [sync.get("revision")])
        sources = sources_in(sync) or self.sources
        return tuple(
            dig(list(given), index) or str(source.get("targetRevision") or "HEAD")
            for index, source in enumerate(sources)
        )

    def is_fixed_by(self, revisions: Sequence[str]) -> bool:
        """Whether each is a commit, a digest or one version of a chart, and so means the same at any time."""
        return all(
            (_CHART_VERSION if source.get("chart") else _COMMIT).fullmatch(revision.removeprefix("sha256:"))
            for source, revision in zip(self.sources, revisions, strict=False)
        )

    def sync_of(self, revision: str) -> Sync:
        """How `revision` is being synced, or else how an automated sync would do it."""
        if revision in self.revisions:
            return Sync.of(self.operation)
        policy = dig_map(self.object, "spec", "syncPolicy")
        return Sync(strings(policy.get("syncOptions")), prune=bool(dig(policy, "automated", "prune")))

    def syncing(self, operation: Obj, revisions: Sequence[str]) -> "Application":
        """The Application as it will be once the controller has started `operation` at these revisions."""
        resolved = {"revisions": list(revisions)} if self.has_several_sources else {"revision": revisions[0]}
        state = {"phase": "Running", "operation": operation, "syncResult": resolved}
        return replace(self, object=replaced(self.object, ("status", "operationState"), state))

    def has_settings_of(self, sources: Sequence[Obj]) -> bool:
        """Whether its sources differ from these in their revisions at most."""
        return list(map(_settings, sources)) == list(map(_settings, self.sources))

    @property
    def null_values(self) -> list[str]:
        """The Helm values that it sets to null, which Argo CD loses when it writes its status."""
        values = (dig_map(source, "helm", "valuesObject") for source in self.sources)
        return [spell(path) for each in values for path in _nulls(each)]

    def require_current_sources(self) -> None:
        """Argo CD's API renders the sources in `spec`. A rollback, or a retry after an edit, syncs others."""
        for record in (dig_map(self.operation_state, "syncResult"), self.operation):
            if not (synced := sources_in(record)) or self.has_settings_of(synced):
                continue
            if self.null_values and _settings_but_nulls(synced) == _settings_but_nulls(self.sources):
                raise StateError(
                    f"helm.valuesObject sets {some_of(self.null_values)} to null. In a sync with any hook, "
                    "Argo CD loses that null and applies the chart's default. Move the value to helm.values "
                    "or to a values file"
                )
            raise StateError(
                "this sync uses other source settings than the Application has now, and Argo CD's API "
                "cannot render those. Terminate the operation and sync again or, to have a rollback judged, "
                "put the old settings back first"
            )

    def _revisions_in(self, record: Obj) -> tuple[str, ...]:
        revisions = strings(record.get("revisions") if self.has_several_sources else [record.get("revision")])
        return revisions if all(revisions) and len(revisions) == len(self.sources) else ()


def application_key(instance: str, home: str) -> Key:
    """The Application that Argo CD calls `<name>` or, outside its own namespace, `<namespace>_<name>`."""
    namespace, _, name = instance.rpartition("_")
    return Key(*APPLICATION, namespace or home, name)


def sources_in(record: Obj) -> list[Obj]:
    """Those that an operation, its result or an entry of the history names. There may be none."""
    return dig_maps(record, "sources") or [each for each in [dig_map(record, "source")] if any(each.values())]


def _nulls(values: Obj, path: Path = ()) -> Iterator[Path]:
    for key, value in values.items():
        if value is None:
            yield (*path, key)
        elif isinstance(value, dict):
            yield from _nulls(value, (*path, key))


def _settings_but_nulls(sources: Sequence[Obj]) -> list[Any]:
    return [_settings(without_nulls(source)) for source in sources]


def _settings(source: Obj) -> Any:
    return _without_blanks(source | {"targetRevision": None})


def _without_blanks(value: Any) -> Any:
    """Argo CD drops empty fields when it copies a source into an operation."""
    if isinstance(value, list):
        return [_without_blanks(item) for item in value]
    if isinstance(value, dict):
        kept = {key: item if key == "valuesObject" else _without_blanks(item) for key, item in value.items()}
        return {key: item for key, item in kept.items() if item}
    return value
