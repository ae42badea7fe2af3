"""Probes, metrics and the API's description."""

from flask import Flask, Response, jsonify, request
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from presync.runtime.metrics import AppSeries
from presync.web import openapi
from presync.web.access import Caller
from presync.web.problems import Problem
from presync.web.service import Service
from presync.web.verdicts import find_apps


def mount(app: Flask, service: Service) -> None:
    settings = service.config.service

    @app.get("/healthz")
    def healthz() -> Response:
        return jsonify(status="ok")

    @app.get("/readyz")
    def readyz() -> Response:
        # An outage of the database or a cluster takes no replica out: it still has a verdict to give.
        if service.stopping.is_set():
            raise Problem(503, "This replica is shutting down.")
        return jsonify(status="ok", history="up" if service.history.up else "down")

    @app.get("/metrics")
    def metrics() -> Response:
        text = generate_latest(service.registry)
        if caller := scraper():
            text += generate_latest(AppSeries(find_apps(service, caller), settings.max_app_series))
        return Response(text, content_type=CONTENT_TYPE_PLAIN_0_0_4)

    def scraper() -> Caller | None:
        """Once tokens keep teams apart, the series that name apps need a token too."""
        if "Authorization" in request.headers:
            return service.authorize("metrics")
        return None if settings.tokens else Caller()

    @app.get("/openapi.json")
    def description() -> Response:
        return jsonify(openapi.document())
