"""The Flask application: every route, and what all answers have in common."""

import logging
from functools import partial

from flask import Flask, Response, request
from werkzeug.exceptions import HTTPException

from presync.store.records import HistoryError
from presync.web import argocd, bodies, checks, flux, operations, pages, verdicts
from presync.web.problems import Problem, unexpected
from presync.web.service import Service

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}

log = logging.getLogger(__name__)


def create_app(service: Service) -> Flask:
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = service.config.service.max_body_bytes
    app.url_map.merge_slashes = False
    for routes in (checks, verdicts, pages, operations, argocd, flux):
        routes.mount(app, service)

    @app.errorhandler(Exception)
    def explain(error: Exception) -> Response:
        response = pages.explain(_as_problem(error))
        response.call_on_close(partial(bodies.discard, request.input_stream, service.config.service))
        return response

    @app.after_request
    def finish(response: Response) -> Response:
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        route = request.url_rule.rule if request.url_rule else "unknown"
        service.metrics.requests.labels(route, response.status_code).inc()
        if response.status_code >= 400 and response.status_code not in (404, 429):
            fields = {"route": route, "status": response.status_code, "client": request.remote_addr}
            log.warning("request refused", extra=fields)
        return response

    return app


def _as_problem(error: Exception) -> Problem:
    match error:
        case Problem():
            return error
        case HistoryError():
            return Problem(503, "The history's database does not answer.", headers={"Retry-After": "5"})
        case HTTPException(code=int(status)):
            headers = {name: value for name, value in error.get_headers() if name != "Content-Type"}
            return Problem(status, error.description or error.name, headers=headers)
    return unexpected(error)
