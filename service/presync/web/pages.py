"""Pages for people. Jinja escapes every value, and the content security policy allows no inline code."""

import difflib
import re
from datetime import UTC, datetime
from typing import Any, NamedTuple

import yaml
from flask import Flask, Response, render_template, request
from markupsafe import Markup, escape

from presync.model.findings import Change
from presync.report.changes import diff_lines, heading
from presync.report.shell import script
from presync.rules.index import RULES
from presync.store.records import storable
from presync.web.problems import Problem
from presync.web.service import Service
from presync.web.verdicts import Filters, find_apps, find_verdict

_ENDPOINTS = frozenset({"apps_page", "history_page", "verdict_page"})
#: Comparing line by line takes quadratic time at worst.
_MOST_LINES_TO_COMPARE = 400
_UNITS = (("d", 86400), ("h", 3600), ("min", 60))


class DiffLine(NamedTuple):
    text: str
    changed: bool


def mount(app: Flask, service: Service) -> None:
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.filters.update(abbreviated=abbreviated, age=age, prose=prose, script=script, sides=sides)
    app.jinja_env.filters.update(heading=heading, diff_lines=diff_lines)

    @app.get("/")
    def apps_page() -> Response:
        caller = service.authorize("verdicts")
        apps = find_apps(service, caller)
        up = service.history.up
        recent = service.history.summaries(Filters(limit=10).search(caller)) if up else []
        return _page("apps.html", apps=apps, recent=recent, outage=not up)

    @app.get("/verdicts")
    def history_page() -> Response:
        caller = service.authorize("verdicts")
        filters = Filters.requested()
        found = service.history.summaries(filters.search(caller))
        chosen = filters.model_dump(exclude_defaults=True, exclude={"cursor"})
        return _page("history.html", verdicts=found, chosen=chosen, cursor=filters.next(found))

    @app.get("/verdicts/<id>")
    def verdict_page(id: str) -> Response:
        verdict = find_verdict(service, service.authorize("verdicts"), id)
        return _page("verdict.html", verdict=verdict, app=storable(verdict.app), rules=RULES)


def explain(problem: Problem) -> Response:
    """A browser that asked for a page gets a page, and is asked for the token as a password."""
    if request.endpoint not in _ENDPOINTS or "text/html" not in request.accept_mimetypes.values():
        return problem.response()
    response = _page("problem.html", problem=problem)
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
    seconds = (datetime.now(UTC) - time).total_seconds()
    return next((f"{seconds // size:.0f} {unit}" for unit, size in _UNITS if seconds >= size), "<1 min")


def prose(text: str) -> Markup:
    """`text`, with what stands between backticks set as code."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(text))))


def sides(change: Change) -> tuple[list[DiffLine], list[DiffLine]]:
    """The old and the new value as YAML, with the lines that differ marked."""
    old, new = _lines(change.old), _lines(change.new)
    same_old: set[int] = set()
    same_new: set[int] = set()
    if len(old) + len(new) <= _MOST_LINES_TO_COMPARE:
        for in_old, in_new, size in difflib.SequenceMatcher(None, old, new).get_matching_blocks():
            same_old.update(range(in_old, in_old + size))
            same_new.update(range(in_new, in_new + size))
    return (
        [DiffLine(text, number not in same_old) for number, text in enumerate(old)],
        [DiffLine(text, number not in same_new) for number, text in enumerate(new)],
    )


def _lines(value: Any) -> list[str]:
    if value is None:
        return []
    text = yaml.safe_dump(value, allow_unicode=True, width=10_000)
    return text.removesuffix("...\n").removesuffix("\n").split("\n")
