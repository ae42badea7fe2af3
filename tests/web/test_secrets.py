"""A planted Secret value gets into nothing that the service gives out or keeps."""

import base64
import json

import pytest

from tests.support.checks import as_text, run_cli
from tests.support.objects import job, manifest, secret, with_spec
from tests.support.service import pack, serve
from tests.web.samples import chart

PLANTED = "pl4nted-s3cret-v4lue"
ENCODED = base64.b64encode(PLANTED.encode()).decode()
VALUES = f"password: {PLANTED}"
SECRET_TEMPLATE = """
apiVersion: v1
kind: Secret
metadata: {name: made}
stringData:
  password: {{ .Values.password }}
"""


def encoded_secret(encoded, name="login", **fields):
    return manifest("v1", "Secret", name, data={"password": encoded}, **fields)


def job_with_password(password):
    container = {"env": [{"name": "PASSWORD", "value": password}]}
    return with_spec(job(image="web:1", labels={"app": "web"}, container=container), suspend=True)


#: Each is a source, the request's other fields, and the decision that shows that it met its fault.
SOURCES = {
    "the live value is replaced": ([secret("another")], {}, "block"),
    "the live value stays": ([encoded_secret(ENCODED, type="x/y", immutable=True)], {}, "block"),
    "it is not base64": ([encoded_secret(PLANTED, "new")], {}, "block"),
    "it has the wrong shape": ([secret([PLANTED], "new")], {}, "block"),
    "a changed field repeats it": ([encoded_secret(ENCODED, "new"), job_with_password(PLANTED)], {}, "block"),
    "the YAML breaks on it": (f'kind: Secret\nstringData:\n  password: "{PLANTED}\\q"', {}, "error"),
    "it is taken for an alias": (f"kind: Secret\nstringData:\n  password: *{PLANTED}", {}, "error"),
    "it is taken for a tag": (f"kind: Secret\nstringData:\n  password: !!int {PLANTED}", {}, "error"),
    "the object has no kind": (as_text([{"stringData": {"password": PLANTED}}]), {}, "error"),
    "a template fails with it": (pack(chart("{{ fail .Values.password }}", VALUES)), {}, "error"),
    "a template fails with it encoded": (
        pack(chart("{{ fail (b64enc .Values.password) }}", VALUES)),
        {},
        "error",
    ),
    "a function quotes it": (pack(chart('{{ mustToDate "2006" .Values.password }}', VALUES)), {}, "error"),
    "it is set": (
        pack(chart('{{ fail (print "bad: " .Values.key) }}')),
        {"set": [f"key={PLANTED}"]},
        "error",
    ),
    "it is set wrongly": (pack(chart(SECRET_TEMPLATE)), {"set": [f"password=a,{PLANTED}"]}, "error"),
    "the values file breaks on it": (pack(chart(SECRET_TEMPLATE, f"password: *{PLANTED}")), {}, "error"),
    "the render breaks on it": (pack(chart(SECRET_TEMPLATE, f"password: '*{PLANTED}'")), {}, "error"),
    "a generator quotes it": (
        pack({"kustomization.yaml": f"secretGenerator: [{{name: a, literals: [{PLANTED}]}}]"}),
        {},
        "error",
    ),
}


@pytest.fixture(scope="module")
def planted(plane):
    namespace = plane.new_namespace()
    plane.apply([secret(PLANTED, immutable=True), job_with_password("earlier")], "-n", namespace)
    return namespace


@pytest.fixture(scope="module")
def service(plane):
    with serve(kubeconfig=plane.reader_kubeconfig) as served:
        yield served


def assert_clean(**outputs):
    leaks = [name for name, data in outputs.items() if PLANTED.encode() in data or ENCODED.encode() in data]
    assert leaks == []


@pytest.mark.parametrize("case", SOURCES)
def test_it_is_in_no_verdict_page_log_metric_or_database(service, planted, case):
    source, fields, decision = SOURCES[case]

    response = service.submit(source, planted, **fields)

    assert response.json()["decision"] == decision
    assert_clean(verdict=response.data)
    assert_clean(
        page=service.get(f"/verdicts/{response.json()['id']}").data,
        log=service.output.encode(),
        metrics=service.get("/metrics").data,
        **{path.name: path.read_bytes() for path in (service.directory / "state").iterdir()},
    )


def test_it_is_in_no_refusal(service):
    bodies = [
        json.dumps({"app": [PLANTED], "applyMode": PLANTED, "manifests": {"a": PLANTED}}),
        f'["{PLANTED}',
    ]

    for body in bodies:
        response = service.post("/v1/checks", body=body, headers={"Content-Type": "application/json"})
        assert response.status in (400, 422)
        assert_clean(refusal=response.data)
    assert service.get("/v1/verdicts", token=PLANTED).status == 401
    assert_clean(log=service.output.encode())


def test_it_is_in_no_snapshot(plane, planted):
    snapshot = run_cli("snapshot", f"--kubeconfig={plane.reader_kubeconfig}", f"--namespace={planted}")

    assert "migrate" in snapshot.stdout
    assert_clean(snapshot=snapshot.stdout_bytes)
