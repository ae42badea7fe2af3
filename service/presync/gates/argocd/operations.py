"""The render of an operation that has not started, and the revision that it goes by."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from presync.engines.argocd.application import Application, Sync
from presync.errors import StateError
from presync.gates.argocd.api import Api
from presync.gates.argocd.gate import SyncGate
from presync.gates.argocd.sources import SyncSource
from presync.model.findings import Unchecked
from presync.model.objects import Obj, dig_map, strings
from presync.model.verdict import Verdict


def revision_of(sync: Obj, revisions: Sequence[str]) -> str:
    """How a verdict names what is synced. Local manifests have no commit, so they go by their digest."""
    if local := strings(sync.get("manifests")):
        return f"local-{hashlib.sha256(repr(local).encode(errors='replace')).hexdigest()[:12]}"
    return ",".join(revisions)


@dataclass(frozen=True, slots=True)
class RenderedOperation:
    """An operation, with the render that Argo CD has given for it."""

    source: SyncSource
    revision: str
    unchecked: tuple[Unchecked, ...] = ()

    @classmethod
    def fetch(cls, api: Api, application: Application, operation: Obj) -> "RenderedOperation":
        sync = dig_map(operation, "sync")
        asked = application.asked_revisions(sync)
        if len(asked) != len(application.sources):
            raise StateError("the operation does not name as many sources as the Application has")
        if sync.get("manifests") or application.is_fixed_by(asked):
            return cls._at(api, application, operation, asked)
        compared = application.compared_revisions
        if dig_map(application.object, "spec", "sourceHydrator") and compared:
            return cls._at(api, application, operation, compared)
        # Argo CD will take whatever the branch points at, and its API does not say which commit that is.
        newest = cls._at(api, application, operation, asked, afresh=True)
        if compared and asked == application.asked_revisions({}):
            known = cls._at(api, application, operation, compared)
            newest = known if known.source.texts == newest.source.texts else newest
        if (version := api.version()) and not version.can_render_afresh:
            reason = f"the sync names no commit, and Argo CD {version} renders a branch as it last saw it"
            return cls(newest.source, newest.revision, (Unchecked(None, reason),))
        return newest

    @classmethod
    def _at(
        cls,
        api: Api,
        application: Application,
        operation: Obj,
        revisions: Sequence[str],
        *,
        afresh: bool = False,
    ) -> "RenderedOperation":
        syncing = application.syncing(operation, revisions)
        texts = SyncSource(api, syncing).fetch(afresh=afresh, with_hook=False)
        return cls(SyncSource(api, syncing, texts), revision_of(syncing.operation, revisions))

    def verdict(self, gate: SyncGate, *, is_held: bool = False) -> Verdict:
        application = self.source.application
        sync = Sync.of(application.operation)
        verdict = gate.verdict(application, self.source, sync, self.revision, is_held=is_held)
        return replace(verdict, unchecked=(*verdict.unchecked, *self.unchecked))
