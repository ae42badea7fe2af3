"""From an Application and a render to a verdict."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from presync import deadline
from presync.config.clusters import LOCAL_NAME, LOCAL_SERVER
from presync.engines.argocd.application import Application, Sync
from presync.engines.argocd.applier import ArgocdApplier
from presync.engines.argocd.deletion import Deletion
from presync.engines.argocd.identity import identity_of
from presync.engines.argocd.installation import Installation
from presync.engines.argocd.orphans import with_orphans_spared
from presync.engines.argocd.self_heal import SelfHeal
from presync.errors import PresyncError, StateError, contained
from presync.gates.argocd.api import Api
from presync.gates.argocd.sources import AsSynced, NoSource
from presync.manifests.source import Source
from presync.model.findings import Finding
from presync.model.objects import annotations_of
from presync.model.verdict import ALLOW_REVISION, Failure, Override, Verdict
from presync.pipeline import Request, unless_late
from presync.plan.applier import Applier
from presync.rules.apply import destructive_prune
from presync.runtime.service import Runtime
from presync.state.base import State
from presync.state.clusters import Destination
from presync.state.observed import Observations, ObservedState

ENGINE = "argocd"
#: The revision in a verdict on the deletion of an Application.
DELETION = "deletion"

_ApplierFor = Callable[[Installation], Applier]

_POLL_SECONDS = 0.25


class SyncGate:
    """Judges an Application's sync for one request. It reads Applications from presync's own cluster."""

    def __init__(self, service: Runtime, api: Api | None = None) -> None:
        self._service = service
        self._config = service.config
        self._api = api
        self._home = ObservedState(service.clusters.local.read())
        self._destination: ObservedState | None = None

    @property
    def home(self) -> State:
        """Argo CD's own cluster."""
        return self._home

    def state_of(self, application: Application) -> ObservedState:
        """Its destination, of which each part is read once."""
        if self._destination is None:
            self._destination = ObservedState(self.destination_of(application).read())
        return self._destination

    def observations(self, application: Application) -> tuple[Observations, Observations]:
        """What has been read so far, of Argo CD's cluster and of the destination."""
        return self._home.observations, self.state_of(application).observations

    def still_sees(self, application: Application, earlier: tuple[Observations, Observations]) -> bool:
        return earlier[0].hold_in(self._home) and earlier[1].hold_in(self.state_of(application))

    def find(self, instance: str) -> Application | None:
        return Application.find(self._home, instance, self._config.argocd.namespace)

    def cluster_of(self, application: Application) -> str:
        """presync's name for the destination, or the Application's where presync has none."""
        name, server = _named(application)
        known = (cluster.name for cluster in self._config.clusters if server == cluster.server.rstrip("/"))
        return name or next(known, LOCAL_NAME if server == LOCAL_SERVER else server)

    def destination_of(self, application: Application) -> Destination:
        name, server = _named(application)
        if bool(name) == bool(server):
            raise StateError("the Application's destination must have either a server or a name")
        return self._service.clusters.resolve(name=name, server=server)

    def await_operation(self, application: Application) -> Application:
        """The Application once it says what is being synced and, if its destination does not, where."""
        end = time.monotonic() + self._config.argocd.operation_wait_seconds
        while not (application.revisions and (application.destination_namespace or application.results)):
            if not self._home.client or time.monotonic() > end or self._service.stopping.is_set():
                break
            time.sleep(_POLL_SECONDS)
            self._home = ObservedState(self._service.clusters.local.read())
            fresh = self.find(application.instance)
            # The caller was authenticated by the first destination.
            if fresh is None or fresh.destination != application.destination:
                break
            application = fresh
        return application

    def verdict(
        self, application: Application, source: Source, sync: Sync, revision: str, *, is_held: bool = False
    ) -> Verdict:
        """`is_held` says that admission keeps the sync out for as long as it is blocked."""

        def applier(installation: Installation) -> Applier:
            server = self._server_of(application)
            self_heal = SelfHeal(application, self._home, installation.tracking, is_held=is_held)
            identity = identity_of(
                application, installation, self._home, server, is_local=server == LOCAL_SERVER
            )
            return ArgocdApplier(application, sync, installation, self_heal, identity)

        return self._judge(application, source, applier, revision)

    def verdict_on_deletion(self, application: Application) -> Verdict:
        """What data goes with the Application."""
        applier = partial(Deletion, application.object, application.instance)
        return self._judge(application, NoSource(), applier, DELETION)

    def _judge(
        self, application: Application, source: Source, applier: _ApplierFor, revision: str
    ) -> Verdict:
        with deadline.within(self._config.check_seconds):
            try:
                with contained("the check of a sync"):
                    verdict = self._check(application, source, applier, revision)
            except PresyncError as error:
                verdict = self.failure(application, error, revision)
            return unless_late(verdict)

    def _check(
        self, application: Application, source: Source, applier: _ApplierFor, revision: str
    ) -> Verdict:
        state = self.state_of(application)
        installation = Installation.read(self._home, self._config, self._api.version() if self._api else None)
        cluster, server = self.cluster_of(application), self._server_of(application)
        request = Request(
            app=application.instance,
            namespace=application.destination_namespace,
            source=AsSynced(source, lambda kind: installation.excludes(kind, server)),
            applier=applier(installation),
            revision=revision,
            engine=ENGINE,
            cluster=cluster,
            rules=(destructive_prune.RULE.id,) if isinstance(source, NoSource) else (),
            honour_ignore=self._config.gate.allow_ignore_annotation,
        )
        verdict = self._service.check(request, state)
        for error in installation.failures:
            verdict = verdict.with_failure(Failure.of(error))
        findings = [
            with_orphans_spared(each, installation.tracking, request.app) for each in verdict.findings
        ]
        if cluster != LOCAL_NAME:
            findings = [_placed(finding, cluster) for finding in findings]
        return replace(verdict, findings=tuple(findings), override=_override(application, revision))

    def failure(self, application: Application, error: PresyncError, revision: str) -> Verdict:
        return Verdict(
            application.instance,
            revision,
            ENGINE,
            self.cluster_of(application),
            application.destination_namespace,
            error=Failure.of(error),
            override=_override(application, revision),
        )

    def _server_of(self, application: Application) -> str:
        name, server = _named(application)
        known = (cluster.server for cluster in self._config.clusters if cluster.name == name)
        return server or next(known, "") or (LOCAL_SERVER if name == LOCAL_NAME else "")


def _override(application: Application, revision: str) -> Override | None:
    """A plugin knows only its own source's part of the revision that an operator let through."""
    allowed = str(annotations_of(application.object).get(ALLOW_REVISION) or "")
    is_part = application.has_several_sources and revision in allowed.split(",")
    return Override.on(application.object, allowed if is_part else revision)


def _named(application: Application) -> tuple[str, str]:
    destination = application.destination
    return str(destination.get("name") or ""), str(destination.get("server") or "").rstrip("/")


def _placed(finding: Finding, cluster: str) -> Finding:
    """Say where commands run, when that is not one cluster."""
    if not (finding.remedy and finding.remedy.commands):
        return finding
    where = f"Run the commands against cluster {cluster}, but any on an argoproj.io Application or "
    summary = f"{finding.remedy.summary} {where}ApplicationSet against Argo CD's cluster."
    return replace(finding, remedy=replace(finding.remedy, summary=summary))
