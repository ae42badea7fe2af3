"""Short-lived sources, through which source-controller fetches a chart or a tag with Flux's credentials."""

import contextlib
import json
import threading
import time
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from typing import NamedTuple

from presync.config.root import Config
from presync.engines.flux.api import MANAGER, Artifact, condition, text, url_of
from presync.engines.flux.cache import Cache
from presync.engines.flux.unknown import NotYetError
from presync.errors import RenderError, StateError
from presync.gates.flux.artifacts import download
from presync.model.objects import GroupKind, Obj, dig, labels_of, namespace_of
from presync.state.base import Query, State
from presync.state.client import ApiError, Client
from presync.state.reader import Reader, optional

PREFIX = "presync-scratch-"

_LABEL = "presync/scratch"
_SHARD = "sharding.fluxcd.io/key"
_POLL_SECONDS = 0.2


class Fetched(NamedTuple):
    artifact: Artifact
    archive: bytes


class Scratch:
    def __init__(self, state: State, config: Config, cache: Cache, stopping: threading.Event) -> None:
        self._state = state
        self._config = config
        self._cache = cache
        self._stopping = stopping

    def fetch(self, kind: GroupKind, spec: Obj, beside: Obj, built_from: str = "") -> Fetched:
        """What a source with this spec gives in the namespace of the live source `beside`.

        A chart from Git must come out of the revision `built_from`.
        """
        key = (kind, namespace_of(beside), json.dumps(spec, sort_keys=True), built_from)
        return self._cache.get(
            key, lambda: self._fetch(kind, spec, beside, built_from), lambda fetched: len(fetched.archive)
        )

    def _fetch(self, kind: GroupKind, spec: Obj, beside: Obj, built_from: str) -> Fetched:
        client, resource = self._state.client, self._state.catalog.preferred(kind)
        namespace = namespace_of(beside)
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
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            raise NotYetError(
                f"presync may not create a scratch {kind.kind} in {namespace}", warns=True
            ) from None
        try:
            ready = self._await(client, created)
            if built_from and text(ready, "status", "observedSourceArtifactRevision") != built_from:
                raise StateError(f"the source moved on from {built_from} before its chart was built")
            artifact = Artifact.of(ready)
            assert artifact
            return Fetched(artifact, download(artifact, self._config))
        finally:
            with contextlib.suppress(StateError):
                for obj in (created, *self._abandoned(kind, namespace)):
                    client.request("DELETE", url_of(obj))

    def _await(self, client: Client, created: Obj) -> Obj:
        seconds = self._config.flux.fetch_seconds
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not self._stopping.wait(_POLL_SECONDS):
            source = client.request("GET", url_of(created))
            ready = condition(source, "Ready")
            if ready.get("status") == "True" and Artifact.of(source):
                return source
            if ready.get("status") == "False":
                raise RenderError(
                    f"source-controller cannot fetch its {created['kind']}: {ready.get('message')}"
                )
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
