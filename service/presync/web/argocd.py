"""The routes that the hook and the plugin call, and the preview of a sync."""

import contextlib
from dataclasses import replace
from typing import Any, TypeVar

import flask
from pydantic import Field, TypeAdapter, ValidationError

from presync import deadline
from presync.config.base import Section
from presync.engines.argocd.application import Application, Sync
from presync.errors import PresyncError, StateError
from presync.gates.argocd.api import Api
from presync.gates.argocd.events import announce
from presync.gates.argocd.gate import ENGINE, SyncGate
from presync.gates.argocd.hook.identity import namespace_of_token
from presync.gates.argocd.operations import RenderedOperation
from presync.gates.argocd.plugin.inspected import InspectedChart
from presync.gates.argocd.poller import ApplicationPoller
from presync.gates.argocd.session import SessionWatch
from presync.gates.argocd.sources import PluginSource, SyncSource
from presync.model.findings import Unchecked
from presync.model.objects import Obj
from presync.model.verdict import Failure, Verdict
from presync.state.saved import SavedDestination
from presync.web import admission
from presync.web.access import Caller
from presync.web.bodies import parse_json, read_body, validated
from presync.web.problems import Problem
from presync.web.service import Service

# It is read before anyone has vouched for the caller.
_LARGEST_HOOK_REQUEST = 4096


class HookRequest(Section):
    #: The Application's name, or `<namespace>_<name>` for one outside Argo CD's namespace.
    app: str = Field(pattern=r"^([a-z0-9-]{1,63}_)?[a-z0-9][a-z0-9.-]{0,252}$")


class GenerateRequest(HookRequest):
    #: The destination namespace that the source was rendered for.
    namespace: str = ""
    revision: str = Field(default="", max_length=256)
    target_revision: str = ""
    objects: list[dict[str, Any]]
    #: What the plugin found in the chart's templates. Its form may change with presync's version.
    chart: dict[str, Any] | None = None


class PreviewRequest(HookRequest):
    revision: str = Field(
        default="",
        max_length=2048,
        pattern=r"^[^\x00-\x1f]*$",
        description="A commit, branch, tag or chart version; for several sources, one each, joined by "
        "commas. The default is what each source follows.",
    )
    prune: bool | None = Field(default=None, strict=True, description="The default is the sync policy's.")


Body = TypeVar("Body", bound=HookRequest)


def mount(app: flask.Flask, service: Service) -> None:
    api = Api(service.config.argocd)
    routes = _Routes(service, api)
    admission.mount(app, service, api)
    app.add_url_rule("/v1/argocd/preview", "argocd_preview", routes.preview, methods=["POST"])
    app.add_url_rule("/v1/argocd/hook", "argocd_hook", routes.hook, methods=["POST"])
    app.add_url_rule("/v1/argocd/generate", "argocd_generate", routes.generate, methods=["POST"])
    if service.config.argocd.url:
        service.spawn("argocd-poller", ApplicationPoller(service).run)
        service.spawn("argocd-session", SessionWatch(service, api).run)


class _Routes:
    def __init__(self, service: Service, api: Api) -> None:
        self._service = service
        self._settings = service.config.argocd
        self._api = api
        #: For each app, the attempt whose failure is in the history, and that verdict.
        self._failures: dict[str, tuple[object, Verdict]] = {}

    def hook(self) -> Obj:
        """The verdict on the sync that is running now."""
        caller = self._operator()
        instance = self._body(HookRequest, _LARGEST_HOOK_REQUEST).app
        if self._settings.exempts(instance):
            return self._exempt(instance)
        gate = SyncGate(self._service, self._api)
        try:
            application = gate.find(instance)
        except PresyncError as error:
            return self._unreadable(instance, error, caller)
        if application is None:
            raise (
                Problem(404, f"There is no Application {instance!r}.") if caller else _unknown_token(instance)
            )
        if caller:
            _require(caller, gate, application)
        try:
            namespace = None if caller else self._hook_namespace(gate, application)
            application = gate.await_operation(application)
        except PresyncError as error:
            return self._answer(self._record_once(application, gate, error))
        if namespace and namespace not in _hook_namespaces(application):
            raise Problem(403, f"The app {instance!r} does not deploy to namespace {namespace!r}.")
        if not application.revisions:
            idle = StateError("the Application has no running sync, so there is no revision to check")
            return self._answer(gate.failure(application, idle, ""), kept=False)
        with self._service.slot():
            source, sync = SyncSource(self._api, application), Sync.of(application.operation)
            verdict = gate.verdict(application, source, sync, ",".join(application.revisions))
        self._service.record(verdict, latest=True, caller=caller.name if caller else "")
        announce(self._service, application, verdict, is_held=self._holds(verdict))
        return self._answer(verdict)

    def preview(self) -> Obj:
        """The verdict on an Application at any revision, as an automated sync would go."""
        caller = self._service.authorize("argocd")
        with self._service.slot("api"), deadline.within(self._service.config.check_seconds):
            body = self._body(PreviewRequest, _LARGEST_HOOK_REQUEST)
            if caller.confined:
                raise _confined()
            gate = SyncGate(self._service, self._api)
            try:
                application = gate.find(body.app)
            except PresyncError as error:
                return self._unreadable(body.app, error, caller)
            # One answer for both, so that a token learns nothing of another cluster's apps.
            if not (application and caller.reaches(gate.cluster_of(application), "")):
                raise Problem(404, f"There is no Application {body.app!r}.")
            operation = _previewed(application, body)
            try:
                verdict = RenderedOperation.fetch(self._api, application, operation).verdict(gate)
            except PresyncError as error:
                verdict = gate.failure(
                    application, error, ",".join(application.asked_revisions(operation["sync"]))
                )
        self._service.record(verdict, latest=False, caller=caller.name)
        return self._answer(verdict)

    def generate(self) -> Obj | tuple[str, int]:
        """An early verdict on what the plugin has rendered."""
        caller = self._service.authorize("argocd")
        # Renders come in bursts, which must not take the places of the hooks that syncs wait for.
        with self._service.slot("api"):
            body = self._body(GenerateRequest)
            if self._settings.exempts(body.app):
                return self._exempt(body.app)
            gate = SyncGate(self._service, self._api)
            try:
                application = gate.find(body.app)
            except PresyncError as error:
                return self._unreadable(body.app, error, caller)
            # Argo CD renders a new Application, or an edit to one, before it stores it.
            if application is None or application.destination_namespace != body.namespace:
                return "", 204
            _require(caller, gate, application)
            sync = application.sync_of(body.revision)
            if len(application.sources) > 1:
                sync = replace(sync, prune=False)
            source = PluginSource(body.objects, application, _inspected(body.chart))
            verdict = gate.verdict(application, source, sync, body.revision)
        # Anyone may have Argo CD render another revision, as `argocd app diff --revision` does.
        followed = {source.get("targetRevision") or "" for source in application.sources}
        self._service.record(verdict, latest=body.target_revision in {*followed, ""}, caller=caller.name)
        return self._answer(verdict)

    def _body(self, model: type[Body], limit: int | None = None) -> Body:
        return validated(model, parse_json(read_body(self._service.config.service, limit=limit)))

    def _operator(self) -> Caller | None:
        """The holder of one of the service's own tokens. None for a bearer that a cluster must vouch for."""
        is_foreign = _bearer() and not self._service.access.identify(flask.request)
        if is_foreign and not isinstance(self._service.clusters.local, SavedDestination):
            return None
        return self._service.authorize("argocd")

    def _hook_namespace(self, gate: SyncGate, application: Application) -> str:
        namespace = namespace_of_token(gate.destination_of(application).client, _bearer())
        if namespace is None:
            raise _unknown_token(application.instance)
        return namespace

    def _record_once(self, application: Application, gate: SyncGate, error: PresyncError) -> Verdict:
        """Nobody could vouch for the caller, so however often it asks, one attempt leaves one record."""
        state = application.operation_state
        attempt = (state.get("startedAt"), state.get("retryCount"), str(error))
        verdict = gate.failure(application, error, ",".join(application.revisions))
        recorded, earlier = self._failures.get(application.instance, (None, verdict))
        if recorded == attempt and earlier.override == verdict.override:
            return earlier
        self._failures[application.instance] = (attempt, verdict)
        self._service.record(verdict, latest=application.is_syncing)
        return verdict

    def _unreadable(self, instance: str, error: PresyncError, caller: Caller | None) -> Obj:
        verdict = Verdict(instance, engine=ENGINE, error=Failure.of(error))
        if caller:
            self._service.record(verdict, latest=False, caller=caller.name)
        return self._answer(verdict, kept=bool(caller))

    def _exempt(self, instance: str) -> Obj:
        unchecked = Unchecked(None, "presync's config exempts this app, so nothing was checked")
        return self._answer(Verdict(instance, engine=ENGINE, unchecked=(unchecked,)), kept=False, exempt=True)

    def _answer(self, verdict: Verdict, *, kept: bool = True, exempt: bool = False) -> Obj:
        link = self._service.link(verdict) if kept else ""
        return verdict.to_json() | {"gate": {"holds": self._holds(verdict), "link": link, "exempt": exempt}}

    def _holds(self, verdict: Verdict) -> bool:
        return verdict.holds(allow_errors=self._service.config.gate.on_error == "allow")


def _previewed(application: Application, body: PreviewRequest) -> Obj:
    """The operation that an automated sync of that revision would be."""
    revisions = body.revision.split(",") if application.has_several_sources else [body.revision]
    if body.revision and len(revisions) != len(application.sources):
        raise Problem(422, f"revision: give one for each of the app's {len(application.sources)} sources.")
    policy = application.sync_of("")
    prune = policy.prune if body.prune is None else body.prune
    sync = {
        "revision": revisions[0],
        "revisions": revisions,
        "prune": prune,
        "syncOptions": list(policy.options),
    }
    return {"sync": sync}


def _inspected(chart: Obj | None) -> InspectedChart | None:
    """None too for another version's form. The verdict then says that the chart rules did not run."""
    with contextlib.suppress(ValidationError):
        return TypeAdapter(InspectedChart).validate_python(chart)
    return None


def _require(caller: Caller, gate: SyncGate, application: Application) -> None:
    caller.require(gate.cluster_of(application), application.destination_namespace)
    if caller.confined:
        raise _confined()


def _confined() -> Problem:
    return Problem(403, "An app may reach into any namespace, so this route needs a token for all of them.")


def _hook_namespaces(application: Application) -> set[object]:
    """An app with no destination namespace deploys wherever Argo CD has put its hook."""
    if application.destination_namespace:
        return {application.destination_namespace}
    return {result.get("namespace") for result in application.results if result.get("hookType")}


def _bearer() -> str:
    given = flask.request.authorization
    return (given.token or "") if given and given.type == "bearer" else ""


def _unknown_token(instance: str) -> Problem:
    """One answer for both causes, so that it does not tell which Applications exist."""
    return Problem(
        401,
        f"Either there is no Application {instance!r}, or its destination cluster did not issue this token "
        "for the audience presync.",
        headers={"WWW-Authenticate": 'Bearer realm="presync"'},
    )
