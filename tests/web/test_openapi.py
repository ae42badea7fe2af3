import re

import pytest
import schemathesis
from hypothesis import HealthCheck, settings
from schemathesis import checks
from schemathesis.specs.openapi import checks as openapi_checks

from presync.model.findings import Unchecked
from presync.model.verdict import Override
from presync.web import openapi
from presync.web.app import create_app
from tests.support.service import TOKEN, open_service, serve
from tests.support.verdicts import finding, verdict
from tests.web.samples import RELEASE_1

SCHEMA = schemathesis.openapi.from_dict(openapi.document())
BEARER = {"Authorization": f"Bearer {TOKEN}"}
CHECKS = [
    checks.not_a_server_error,
    openapi_checks.status_code_conformance,
    openapi_checks.content_type_conformance,
    openapi_checks.response_headers_conformance,
    openapi_checks.response_schema_conformance,
    openapi_checks.negative_data_rejection,
]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Its history has a verdict with every optional part."""
    state = tmp_path_factory.mktemp("state")
    with open_service(state) as opened:
        parts = {"unchecked": (Unchecked(None, "why"),), "override": Override("r1", "hotfix")}
        opened.record(
            verdict("error", "cart", findings=(finding(), finding(remedy=None)), **parts), latest=True
        )
        opened.record(verdict("block"), latest=True)
    with serve(f"--against={RELEASE_1}", state=state) as served:
        yield served


def test_the_served_document_is_valid_openapi(service):
    schemathesis.openapi.from_dict(service.get("/openapi.json").json()).validate()


def test_the_document_has_every_route_and_no_other(tmp_path):
    with open_service(tmp_path) as opened:
        routes = {
            (re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", rule.rule), method.lower())
            for rule in create_app(opened).url_map.iter_rules()
            for method in rule.methods - {"HEAD", "OPTIONS"}
            if rule.endpoint != "static"
        }

    assert {(path, method) for path, item in openapi.document()["paths"].items() for method in item} == routes


@SCHEMA.parametrize()
@settings(
    max_examples=15, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
def test_answers_are_as_the_document_says(case, service):
    case.call_and_validate(base_url=service.url, headers=BEARER, checks=CHECKS, timeout=120)
