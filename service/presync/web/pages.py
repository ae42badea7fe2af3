"""Pages for people. Jinja escapes every value, and the content security policy allows no inline code."""

import re
from datetime import UTC, datetime
from typing import Any, NamedTuple

from flask import Flask, Response, render_template, request
from markupsafe import Markup, escape

from presync.model.findings import Change, Finding
from presync.report import wording
from presync.report.changes import NO_ROOM, compared, heading
from presync.report.shell import script
from presync.rules.index import RULES
from presync.web.diffs import marked
from presync.web.problems import Problem
from presync.web.service import Service
from presync.web.standing import Standing
from presync.web.verdicts import Filters, find_apps, find_record, next_cursor, readable

_ENDPOINTS = frozenset({"apps_page", "history_page", "verdict_page"})
_UNITS = (("d", 86400), ("h", 3600), ("min", 60))
_RECENT = 10


class DiffLine(NamedTuple):
    text: str
    changed: bool


def mount(app: Flask, service: Service) -> None:
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    filters = (abbreviated, age, by_rule, compared, heading, marked, prose, script, sides, wording.counts)
    app.jinja_env.filters.update({each.__name__: each for each in filters})

    @app.get("/")
    def apps_page() -> Response:
        caller = service.authorize("verdicts")
        part = request.args.get("search", "").strip()
        apps = [each for each in find_apps(service, caller) if part.lower() in each.latest.app.lower()]
        up = service.history.up
        recent = service.history.summaries(Filters(limit=_RECENT, search=part).search(caller)) if up else []
        return _page("apps.html", apps=apps, recent=recent, search=part, outage=not up)

    @app.get("/verdicts", strict_slashes=False)
    def history_page() -> Response:
        caller = service.authorize("verdicts")
        filters = Filters.of_page()
        found = service.history.summaries(filters.search(caller))
        return _page(
            "history.html",
            verdicts=found,
            chosen=filters.model_dump(by_alias=True, exclude_defaults=True, exclude={"cursor"}),
            is_first=not filters.cursor,
            cursor=next_cursor(service, caller, filters, found),
        )

    @app.get("/verdicts/<id>", strict_slashes=False)
    def verdict_page(id: str) -> Response:
        caller = service.authorize("verdicts")
        record = find_record(service, caller, id)
        verdict, standing = readable(caller, record), Standing.of(record, service, caller)
        return _page("verdict.html", verdict=verdict, standing=standing, rules=RULES, no_room=NO_ROOM)


def explain(problem: Problem) -> Response:
    """A browser that asked for a page gets a page, and is asked for the token as a password."""
    is_stray = request.endpoint is None and not request.path.startswith("/v1/")
    if (
        not (request.endpoint in _ENDPOINTS or is_stray)
        or "text/html" not in request.accept_mimetypes.values()
    ):
        return problem.response()
    response = _page("problem.html", problem=problem, is_stray=is_stray)
    response.status_code = problem.status
    response.headers.update(problem.headers)
    if problem.status == 401:
        response.headers["WWW-Authenticate"] = 'Basic realm="presync", charset="UTF-8"'
    return response


def _page(template: str, **values: Any) -> Response:
    return Response(render_template(template, **values).encode(errors="replace"), mimetype="text/html")


def abbreviated(revision: str) -> str:
    """`main@sha1:4be1c7a09d3f…` as `main@4be1c7a`."""
    return re.sub(r"\b(?:sha\d+:)?([0-9a-f]{7})[0-9a-f]{25,}\b", r"\1", revision)


def age(time: datetime) -> str:
    """In its two largest units, such as `1 d 23 h`."""
    seconds = max(int((datetime.now(UTC) - time).total_seconds()), 0)
    parts: list[str] = []
    for unit, size in _UNITS:
        count, seconds = divmod(seconds, size)
        if count or parts:
            parts.append(f"{count} {unit}" if count else "")
    return " ".join(parts[:2]).strip() or "<1 min"


def prose(text: str) -> Markup:
    """`text`, with what stands between backticks set as code."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(text))))


def sides(change: Change) -> tuple[list[DiffLine], list[DiffLine]]:
    """The lines of the old and of the new value that differ, with those around them."""
    lines = marked(compared(change))
    return (
        [DiffLine(text, sign == "-") for sign, text in lines if sign != "+"],
        [DiffLine(text, sign == "+") for sign, text in lines if sign != "-"],
    )


def by_rule(findings: tuple[Finding, ...]) -> dict[tuple[str, str], list[tuple[int, Finding]]]:
    """The findings with their numbers on the page, by severity and rule."""
    groups: dict[tuple[str, str], list[tuple[int, Finding]]] = {}
    for number, finding in enumerate(findings, 1):
        groups.setdefault((finding.severity, finding.rule), []).append((number, finding))
    return groups
