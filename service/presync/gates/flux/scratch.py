"""Short-lived sources, through which source-controller fetches a chart or a tag with Flux's credentials."""

import contextlib
import contextvars
import json
import re
import threading
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from http import HTTPStatus
from typing import NamedTuple

from presync.config.root import Config
from presync.engines.flux.api import (
    HELM_CHART,
    MANAGER,
    PIN_FIELDS,
    Artifact,
    condition,
    resource_of,
    text,
    url_of,
)
from presync.engines.flux.cache import Cache
from presync.engines.flux.credentials import credentials_of, secrets_of
from presync.engines.flux.failures import fetch_failure
from presync.engines.flux.unknown import NotYetError
from presync.engines.flux.versions import is_exact, is_fixed
from presync.errors import ForbiddenError, PresyncError, StateError
from presync.gates.flux.artifacts import download
from presync.model.objects import (
    GroupKind,
    Obj,
    dig,
    dig_map,
    group_kind_of,
    labels_of,
    name_of,
    namespace_of,
)
from presync.state.base import Query, State
from presync.state.client import ApiError, Client
from presync.state.reader import Reader, optional

PREFIX = "presync-scratch-"

_LABEL = "presync/scratch"
_SHARD = "sharding.fluxcd.io/key"
_OWN_NAME = re.compile(rf"{PREFIX}\w+")
#: A chart's reasons while source-controller has yet to see the scratch source that it comes from.
_NOT_STARTED = ("SourceUnavailable", "NoSourceArtifact")
_POLL_SECONDS = 0.05
_SLOWEST_POLL_SECONDS = 0.5


class Fetched(NamedTuple):
    artifact: Artifact
    archive: bytes


class _NoRightError(ForbiddenError):
    """presync may not make a scratch source in this namespace."""


class _NoNamespaceError(NotYetError):
    """Only the revision's own sync makes the namespace."""


class Scratch:
    def __init__(
        self, state: State, config: Config, cache: Cache, stopping: threading.Event, revision: str = ""
    ) -> None:
        self._state = state
        self._config = config
        self._cache = cache
        self._stopping = stopping
        self._revision = revision
        #: One verdict asks once, so that all its consumers get the same answer.
        self._answers: dict[str, Fetched | PresyncError] = {}
        self._locks: dict[str, threading.Lock] = {}
        #: Whether a recheck would get the same answers without asking.
        self.is_settled = True

    def fetch(self, kind: GroupKind, spec: Obj, beside: Obj, built_from: str = "") -> Fetched:
        """What a source with this spec gives in the namespace of the source `beside`, live or new.

        A chart comes from `beside`, and one from Git must come out of the revision `built_from`.
        """
        origin = text(beside, "spec", "url")
        key = json.dumps([kind, namespace_of(beside), origin, spec, built_from], sort_keys=True)
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._answers:
                try:
                    self._answers[key] = self._kept(key, kind, spec, beside, built_from)
                except PresyncError as error:
                    self._answers[key], self.is_settled = error, False
        if isinstance(answer := self._answers[key], PresyncError):
            raise answer
        return answer

    def _kept(self, key: str, kind: GroupKind, spec: Obj, beside: Obj, built_from: str) -> Fetched:
        """Any tag can be moved, and any version published again. A range or `latest` is meant to move."""
        fetch = partial(self._fetch, kind, spec, beside, built_from)
        if built_from or text(spec, "ref", PIN_FIELDS.get(kind, "")):
            return self._cache.get(key, fetch, lambda fetched: len(fetched.archive))
        source = {"apiVersion": f"{kind.group}/v1", "kind": kind.kind, "spec": spec}
        if is_exact(text(spec, "version")) if kind == HELM_CHART else is_fixed(source):
            return self._cache.get((key, self._revision), fetch, lambda fetched: len(fetched.archive))
        self.is_settled = False
        return fetch()

    def _fetch(self, kind: GroupKind, spec: Obj, beside: Obj, built_from: str) -> Fetched:
        """A source that needs nothing of its namespace is fetched in Flux's own, if it cannot be in that."""
        home, asked = self._config.flux.controller_namespace, beside | {"spec": spec}
        try:
            return self._fetch_in(namespace_of(beside), kind, spec, beside, built_from)
        except (_NoRightError, _NoNamespaceError) as error:
            if any(credentials_of(each) or secrets_of(each) for each in (beside, asked)) or built_from:
                raise
            try:
                return self._fetch_in(home, kind, spec, beside, built_from)
            except (_NoRightError, _NoNamespaceError) as other:
                raise (error if isinstance(error, _NoRightError) else other) from None

    def _fetch_in(self, namespace: str, kind: GroupKind, spec: Obj, beside: Obj, built_from: str) -> Fetched:
        with contextlib.ExitStack() as stack:
            is_there = dig(beside, "metadata", "uid") and namespace == namespace_of(beside)
            if kind == HELM_CHART and not is_there:
                own = dig_map(beside, "spec")
                copy = stack.enter_context(self._created(namespace, group_kind_of(beside), own, beside))
                # A HelmRepository for OCI is only an address, and has no status.
                if own.get("type") != "oci":
                    self._await(copy)
                spec = spec | {"sourceRef": {"kind": copy["kind"], "name": name_of(copy)}}
            ready = self._await(stack.enter_context(self._created(namespace, kind, spec, beside)))
            if built_from and text(ready, "status", "observedSourceArtifactRevision") != built_from:
                raise StateError(f"the source moved on from {built_from} before its chart was built")
            artifact = Artifact.of(ready)
            assert artifact
            return Fetched(artifact, download(artifact, self._config))

    @contextlib.contextmanager
    def _created(self, namespace: str, kind: GroupKind, spec: Obj, beside: Obj) -> Iterator[Obj]:
        client, resource = self._state.client, self._state.catalog.preferred(kind)
        if client is None or resource is None:
            raise NotYetError(f"only a live source-controller can fetch its {kind.kind}", warns=True)
        labels = {_LABEL: "true"} | {key: value for key, value in labels_of(beside).items() if key == _SHARD}
        body = {
            "apiVersion": resource.api_version,
            "kind": kind.kind,
            "metadata": {"generateName": PREFIX, "labels": labels},
            "spec": spec | {"interval": "1h", "suspend": False},
        }
        try:
            created = client.request(
                "POST", resource.url(namespace), query={"fieldManager": MANAGER}, body=body
            )
        except ApiError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                reason = f"its {kind.kind} can be fetched only in {namespace}, which does not exist yet"
                raise _NoNamespaceError(reason, warns=True) from None
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            raise _NoRightError(
                f"presync may not create a scratch {kind.kind} in {namespace}. It needs the right to "
                f"create and delete {resource_of(kind)}.{kind.group} there "
                "(flux.scratchNamespaces in the chart)"
            ) from None
        try:
            yield created
        finally:
            # In a context of its own, which has no deadline.
            contextvars.Context().run(self._delete, client, created)

    def _delete(self, client: Client, created: Obj) -> None:
        with contextlib.suppress(StateError):
            client.request("DELETE", url_of(created))
            for obj in self._abandoned(group_kind_of(created), namespace_of(created)):
                client.request("DELETE", url_of(obj))

    def _await(self, created: Obj) -> Obj:
        client, seconds, pause = self._state.client, self._config.flux.fetch_seconds, _POLL_SECONDS
        assert client
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not self._stopping.wait(pause):
            source = client.request("GET", url_of(created))
            ready = condition(source, "Ready")
            if ready.get("status") == "True" and Artifact.of(source):
                return source
            if ready.get("status") == "False" and ready.get("reason") not in _NOT_STARTED:
                message = _OWN_NAME.sub(f"{PREFIX}…", str(ready.get("message")))
                raise fetch_failure(f"source-controller cannot fetch its {created['kind']}: {message}")
            pause = min(1.5 * pause, _SLOWEST_POLL_SECONDS)
        raise StateError(
            f"source-controller did not fetch its {created['kind']} in {seconds:g} s (flux.fetchSeconds)"
        )

    def _abandoned(self, kind: GroupKind, namespace: str) -> list[Obj]:
        """Scratch sources that a presync left behind when it was killed."""
        cutoff = datetime.now(UTC) - timedelta(seconds=2 * self._config.flux.fetch_seconds)
        purpose = optional("scratch sources that an earlier presync left behind were not deleted")
        found = Reader(self._state).find(Query(kind, namespace, labels=_LABEL), purpose)
        return [
            obj for obj in found if datetime.fromisoformat(dig(obj, "metadata", "creationTimestamp")) < cutoff
        ]
