"""The history over HTTP."""

import json
from datetime import UTC, datetime
from typing import Literal

from flask import Flask, Response, jsonify, request
from pydantic import BaseModel, ConfigDict, Field
from werkzeug.datastructures import MultiDict

from presync.model.objects import Obj
from presync.model.verdict import Verdict
from presync.store.records import PAGE_BYTES, AppStatus, DamagedRecordError, Record, Search, Summary, storable
from presync.web.access import Caller
from presync.web.bodies import only_once, validated
from presync.web.problems import Problem
from presync.web.scope import as_seen_by
from presync.web.service import Service

_CURSOR_TIME = "%Y%m%dT%H%M%S.%f"


class Filters(BaseModel):
    """The query string of a list of verdicts."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    app: str | None = None
    namespace: str | None = None
    cluster: str | None = None
    revision: str | None = None
    engine: Literal["api", "argocd", "flux"] | None = None
    decision: Literal["allow", "warn", "block", "error"] | None = None
    limit: int = Field(default=50, ge=1, le=200)
    cursor: str | None = Field(default=None, description="The `next` of the page before.")
    part: str = Field(default="", alias="search", description="A part of the app's name, in any case.")

    @classmethod
    def requested(cls) -> "Filters":
        return validated(cls, only_once(request.args, "parameter"))

    @classmethod
    def of_page(cls) -> "Filters":
        """Chat and mail programs add parameters of their own to a link, so a page ignores unknown ones."""
        known = {field.alias or name for name, field in cls.model_fields.items()}
        given = MultiDict(
            (name, value) for name, value in request.args.items(multi=True) if name in known and value
        )
        return validated(cls, only_once(given, "parameter"))

    def search(self, caller: Caller) -> Search:
        return Search(
            **self.model_dump(exclude={"cursor", "part"}),
            app_part=self.part.strip(),
            before=_position(self.cursor) if self.cursor else None,
            clusters=caller.clusters,
            namespaces=caller.namespaces,
        )

    def next(self, page: list[Summary], size: int = 0) -> str | None:
        if len(page) < self.limit and size <= PAGE_BYTES:
            return None
        return f"{page[-1].created_at:{_CURSOR_TIME}}-{page[-1].id}"


def mount(app: Flask, service: Service) -> None:
    @app.get("/v1/verdicts")
    def list_verdicts() -> Response:
        caller = service.authorize("verdicts")
        filters = Filters.requested()
        records = service.history.records(filters.search(caller))
        items = [as_seen_by(caller, record).to_json() for record in records]
        size = sum(len(record.document) for record in records)
        cursor = next_cursor(service, caller, filters, [record.summary for record in records], size)
        return as_json({"items": items, "next": cursor})

    @app.get("/v1/verdicts/<id>")
    def get_verdict(id: str) -> Response:
        return as_json(find_verdict(service, service.authorize("verdicts"), id).to_json())

    @app.get("/v1/apps")
    def list_apps() -> Response:
        return jsonify(
            items=[_app_to_json(each) for each in find_apps(service, service.authorize("verdicts"))]
        )

    @app.delete("/v1/apps/<engine>/<path:app>")
    def forget_app(engine: str, app: str) -> Response:
        apps = find_apps(service, service.authorize("admin"))
        if (engine, app) not in {(each.latest.engine, each.latest.app) for each in apps}:
            raise Problem(404, "There is no such app.")
        service.history.forget(engine, app)
        return Response(status=204)


def next_cursor(
    service: Service, caller: Caller, filters: Filters, page: list[Summary], size: int = 0
) -> str | None:
    """None unless a verdict follows `page`."""
    if not (cursor := filters.next(page, size)):
        return None
    rest = filters.model_copy(update={"cursor": cursor, "limit": 1})
    return cursor if service.history.summaries(rest.search(caller)) else None


def find_record(service: Service, caller: Caller, verdict_id: str) -> Record:
    """Another team's verdict gets the same answer as one that does not exist."""
    record = service.history.get(verdict_id)
    if record is None or not caller.reaches(record.summary.cluster, record.summary.namespace):
        raise Problem(404, "There is no such verdict. It may be past the retention limit.")
    return record


def find_verdict(service: Service, caller: Caller, verdict_id: str) -> Verdict:
    return readable(caller, find_record(service, caller, verdict_id))


def readable(caller: Caller, record: Record) -> Verdict:
    try:
        return as_seen_by(caller, record)
    except DamagedRecordError:
        decision = record.summary.decision
        raise Problem(
            500, f"This verdict is damaged in the history. Its decision was `{decision}`."
        ) from None


def find_apps(service: Service, caller: Caller) -> list[AppStatus]:
    return [app for app in service.history.apps() if caller.reaches(app.latest.cluster, app.latest.namespace)]


def as_json(document: Obj) -> Response:
    """Unlike `jsonify`, it keeps the keys in the order that a person reads them in."""
    return Response(json.dumps(document, separators=(",", ":")) + "\n", mimetype="application/json")


def _position(cursor: str) -> tuple[datetime, str]:
    try:
        time, verdict_id = cursor.split("-", 1)
        return datetime.strptime(time, _CURSOR_TIME).replace(tzinfo=UTC), storable(verdict_id)
    except ValueError:
        raise Problem(422, "The cursor is not the `next` of an earlier page.") from None


def _app_to_json(app: AppStatus) -> Obj:
    latest = app.latest
    return {
        "app": latest.app,
        "engine": latest.engine,
        "cluster": latest.cluster,
        "namespace": latest.namespace,
        "revision": latest.revision,
        "decision": latest.decision,
        "rules": latest.rules,
        "overridden": latest.overridden,
        "verdict": latest.id,
        "decidedAt": latest.created_at.isoformat(),
        "heldSince": app.held_since and app.held_since.isoformat(),
    }
