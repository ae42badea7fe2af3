import json

import pytest

from tests.support.checks import as_text, online
from tests.support.objects import config_map, deployment
from tests.support.service import pack, serve
from tests.web.samples import (
    PATIENT,
    RELEASE_1,
    RELEASE_2,
    assert_problem,
    chart,
    narrowed_deployment,
    severities,
)

VALID = {"app": "shop", "namespace": "default", "manifests": as_text([config_map()])}
JSON = {"Content-Type": "application/json"}
NAMED_BY_VALUES = """
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-{{ .Values.first }}-{{ .Values.second }}
data: {number: 1}
"""


@pytest.fixture(scope="module")
def service(plane):
    config = {"service": {"publicUrl": "https://presync.example/"} | PATIENT}
    with serve(f"--kubeconfig={plane.reader_kubeconfig}", config=config) as served:
        yield served


def test_each_verdict_reads_the_cluster_afresh(service, plane, namespace):
    changed = [narrowed_deployment(tier="front")]
    plane.apply([deployment()], "-n", namespace)

    blocked = service.check(changed, namespace, revision="abc")
    assert (blocked["decision"], blocked["revision"], blocked["engine"]) == ("block", "abc", "api")
    assert severities(blocked) == [("immutable-field", "block")]
    assert "immutable" in plane.apply(changed, "-n", namespace, "--dry-run=server", check=False).stderr

    plane.run(blocked["findings"][0]["remedy"]["commands"])
    assert service.check(changed, namespace)["decision"] == "allow"


@pytest.mark.parametrize("mode", ["client", "server", "helm"])
def test_an_uploaded_chart_gets_the_command_lines_verdict(service, plane, namespace, mode):
    over_http = service.check(RELEASE_1, namespace, applyMode=mode)
    on_the_command_line = online(plane, RELEASE_1, namespace, "--app=shop", f"--apply-mode={mode}")

    assert over_http["decision"] == "block"
    assert over_http["findings"] == on_the_command_line["findings"]


def test_an_upload_takes_a_path_values_and_a_release(service):
    files = {
        f"charts/a/{name}": text for name, text in chart(NAMED_BY_VALUES, "{first: x, second: x}").items()
    }
    archive = pack(files | {"envs/prod.yaml": "{first: file, second: file}"})

    verdict = service.check(
        archive,
        "default",
        path="charts/a",
        values=["../../envs/prod.yaml"],
        set=["second=set"],
        release="mine",
    )

    assert verdict["findings"][0]["object"]["name"] == "mine-file-set"


def test_an_upload_may_be_wrapped_in_one_directory(service):
    files = {f"sample/{name}": text for name, text in chart(NAMED_BY_VALUES, "{first: a, second: b}").items()}

    assert service.check(pack(files), "default")["findings"][0]["object"]["name"] == "shop-a-b"


def test_each_part_may_come_as_a_field_or_as_a_file(service):
    options = json.dumps({"app": "café", "namespace": "default"}, ensure_ascii=False).encode("utf-16")
    archive = pack({"settings.yaml": as_text([config_map()])})

    for parts in (
        {"request": options, "source": archive},
        {"source": ("a", archive), "request": ("b", options)},
    ):
        verdict = service.post("/v1/checks", fields=parts).json()
        assert (verdict["app"], verdict["decision"]) == ("café", "allow")


@pytest.mark.parametrize("climb", ["", "../" * 12])
@pytest.mark.parametrize("field", ["path", "values"])
def test_an_upload_cannot_name_a_file_of_the_service(service, tmp_path, field, climb):
    private = tmp_path / "private.yaml"
    private.write_text(as_text([config_map("private") | {"first": "private"}]))
    name = climb + str(private)

    verdict = service.check(pack(chart(NAMED_BY_VALUES)), **{field: name if field == "path" else [name]})

    assert verdict["decision"] == "error"
    assert "outside" in verdict["error"]["message"]


def test_force_turns_a_refusal_into_a_replacement(service, plane, namespace):
    plane.apply([deployment()], "-n", namespace)

    verdict = service.check([narrowed_deployment(tier="front")], namespace, force=True)

    assert [rule for rule, _ in severities(verdict)] == ["destructive-replace"]


@pytest.mark.parametrize(
    ("source", "fields", "says"),
    [
        ("kind: [", {}, "YAML"),
        ("", {}, "no Kubernetes objects"),
        (b"not an archive", {}, "tar.gz"),
        (pack({"../escape.yaml": "{}"}), {}, "outside"),
        (pack(chart('{{ fail "no such colour" }}')), {}, "no such colour"),
        ([config_map()], {"cluster": "elsewhere"}, "no cluster"),
        ([config_map()], {"rules": ["no-such-rule"]}, "no-such-rule"),
    ],
    ids=["yaml", "empty", "archive", "escape", "template", "cluster", "rule"],
)
def test_a_source_that_cannot_be_checked_gets_the_decision_error(service, source, fields, says):
    verdict = service.check(source, **fields)

    assert verdict["decision"] == "error"
    assert says in verdict["error"]["message"]


@pytest.mark.parametrize(
    ("body", "status", "says"),
    [
        (b"", 400, "not JSON"),
        (b'{"app": ', 400, "line 1"),
        (b'{"app": "\xff"}', 400, "UTF-8"),
        (b"[" * 100_000, 400, "nested"),
        ([], 422, "JSON object"),
        ({"app": "shop", "namespace": "prod"}, 422, "manifests: Field required"),
        (VALID | {"manifests": [{}]}, 422, "manifests"),
        (VALID | {"applyMode": "sideways"}, 422, "applyMode"),
        (VALID | {"applymode": "server"}, 422, "applymode: Unknown field"),
        (VALID | {"namespace": "prod/../kube-system"}, 422, "namespace"),
        (VALID | {"app": "two\nlines"}, 422, "app"),
        (VALID | {"app": "\ud800"}, 422, "app"),
        (VALID | {"force": "false"}, 422, "force"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_malformed_request_gets_a_problem_that_names_the_cause(service, body, status, says):
    response = service.post(
        "/v1/checks", body=body if isinstance(body, bytes) else json.dumps(body), headers=JSON
    )

    assert says in assert_problem(response, status)["detail"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_as_windows_saves_it_is_understood(service, encoding):
    body = json.dumps(VALID | {"revision": None, "app": "café"}, ensure_ascii=False).encode(encoding)

    verdict = service.post("/v1/checks", body=body, headers=JSON).json()

    assert (verdict["app"], verdict["decision"]) == ("café", "allow")


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"body": "kind: Pod", "headers": {"Content-Type": "application/yaml"}}, 415),
        ({"body": "{}"}, 415),
        ({"body": "{}", "headers": JSON | {"Content-Encoding": "gzip"}}, 415),
        ({"body": "--x\r\nnonsense", "headers": {"Content-Type": "multipart/form-data; boundary=x"}}, 400),
        ({"fields": {"request": "{}"}}, 422),
        ({"fields": [("request", "{}"), ("source", "a"), ("source", "b")]}, 422),
        ({"fields": {"request": "{", "source": ("a.tgz", b"")}}, 400),
        ({"fields": {"request": json.dumps(VALID), "source": ("a.tgz", b"")}}, 422),
    ],
)
def test_a_body_of_another_form_is_refused(service, options, status):
    assert_problem(service.post("/v1/checks", **options), status)


def test_unknown_routes_and_methods_get_problems_too(service):
    assert_problem(service.get("/v2/checks"), 404)
    wrong_method = service.get("/v1/checks")
    assert_problem(wrong_method, 405)
    assert "POST" in wrong_method.headers["Allow"]


def test_an_answered_verdict_is_in_the_history_the_log_and_the_counters(service):
    blocks = service.metric("presync_verdicts_total", engine="api", decision="block")
    findings = service.metric("presync_findings_total", rule="selector-overlap", severity="block")

    response = service.submit(RELEASE_1, "default", app="counted")
    verdict = response.json()

    assert response.headers["Presync-History"] == "stored"
    assert f"<https://presync.example/verdicts/{verdict['id']}>" in response.headers["Link"]
    assert service.get(response.headers["Content-Location"]).json() == verdict
    logged = service.logs("verdict")[-1]
    assert (logged["verdict"], logged["app"], logged["decision"]) == (verdict["id"], "counted", "block")
    assert service.metric("presync_verdicts_total", engine="api", decision="block") == blocks + 1
    assert service.metric("presync_findings_total", rule="selector-overlap", severity="block") > findings
    stages = {sample.labels["stage"] for sample in service.samples("presync_check_duration_seconds_count")}
    assert stages == {"total", "render", "read", "predict", "rules", "store"}


def test_nothing_that_a_caller_names_becomes_an_app_or_a_label(service):
    service.check(RELEASE_2, "made-up", app="made-up", revision="made-up")
    service.get("/made-up")

    assert service.get("/v1/apps").json() == {"items": []}
    assert b"made-up" not in service.get("/metrics").data


def test_the_history_is_filtered_and_paged(service):
    ids = [service.check([config_map()], "default", app="paged", revision=str(n))["id"] for n in range(3)]

    first = service.get("/v1/verdicts?app=paged&limit=2").json()
    second = service.get(f"/v1/verdicts?app=paged&limit=2&cursor={first['next']}").json()

    assert [verdict["id"] for verdict in first["items"] + second["items"]] == ids[::-1]
    assert second["next"] is None
    for query in ("limit=0", "cursor=x", "decision=maybe", "ap=paged", "app=a&app=b"):
        assert_problem(service.get(f"/v1/verdicts?{query}"), 422)
