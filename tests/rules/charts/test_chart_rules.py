import json

import pytest

from presync.config.root import Config
from presync.engines.helm import HelmApplier
from presync.engines.kubectl import KubectlApplier
from presync.pipeline import Request, check
from presync.render.helm import HelmSource
from presync.render.sources import TextSource
from tests.support.charts import archive, chart, chart_file, config_map_text, settings, target
from tests.support.checks import saved
from tests.support.programs import EXAMPLES

both_helms = pytest.mark.parametrize("major", [3, 4])

WRITE = '{{ $_ := set .Values.a "k" "new" }}\n'
VALUES = "a: {k: old}\n"
READER = config_map_text("reader", k="{{ .Values.a.k }}")
PASSWORD = """apiVersion: v1
kind: Secret
metadata: {name: db}
{{- $old := lookup "v1" "Secret" .Release.Namespace "db" }}
data:
  password: {{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 24 | b64enc }}{{ end }}
"""


def judge(source, major=4, applier=None, live=()):
    request = Request("shop", "prod", source, applier or KubectlApplier())
    verdict = check(request, saved(live), Config(render=settings(major)))
    assert verdict.error is None
    return verdict


def judge_chart(directory, files, major=4, **options):
    return judge(HelmSource(chart(directory, {"values.yaml": VALUES, **files})), major, **options)


def found(verdict):
    return [(finding.rule, finding.severity, finding.location, finding.field) for finding in verdict.findings]


@both_helms
def test_the_faulty_example_warns_with_line_path_and_rewrite(major):
    verdict = judge(HelmSource(EXAMPLES / "values-mutation/faulty"), major)
    field = ".Values.configData.storage.cache.blobdescriptor"
    assert found(verdict) == [("values-mutation", "warn", "templates/configmap.yaml:2", field)]
    assert "deepCopy .Values.configData`" in verdict.findings[0].remedy.summary


@both_helms
def test_the_fixed_example_gives_the_same_objects_and_no_finding(major):
    faulty, fixed = (HelmSource(EXAMPLES / "values-mutation" / name) for name in ("faulty", "fixed"))
    assert fixed.text(target(major)) == faulty.text(target(major))
    verdict = judge(fixed, major)
    assert (verdict.decision, verdict.findings) == ("allow", ())


@both_helms
def test_only_a_file_that_runs_after_the_write_leaks(tmp_path, major):
    files = {
        "templates/a.yaml": READER,
        "templates/m.yaml": WRITE + READER.replace("reader", "writer"),
        "templates/z.yaml": READER.replace("reader", "earlier"),
    }
    assert set(found(judge_chart(tmp_path, files, major))) == {
        ("values-mutation", "warn", "templates/m.yaml:1", ".Values.a.k"),
        ("values-mutation-leak", "warn", "templates/a.yaml", "data[k]"),
    }


def test_a_checksum_include_leaks_into_the_rest_of_its_file(tmp_path):
    checksum = '{{ include (print $.Template.BasePath "/configmap.yaml") . | sha256sum | quote }}'
    files = {
        "templates/configmap.yaml": WRITE + config_map_text("writer"),
        "templates/deployment.yaml": config_map_text("reader", sum=checksum, k="{{ .Values.a.k }}"),
    }
    leak = ("values-mutation-leak", "warn", "templates/deployment.yaml", "data[k]")
    assert leak in found(judge_chart(tmp_path, files))


def test_a_write_that_a_later_file_undoes_still_leaks(tmp_path):
    files = {
        "templates/z.yaml": WRITE,
        "templates/m.yaml": READER,
        "templates/a.yaml": WRITE.replace("new", "old"),
    }
    assert ("values-mutation-leak", "warn", "templates/m.yaml", "data[k]") in found(
        judge_chart(tmp_path, files)
    )


def test_a_file_that_cannot_render_without_the_write_leaks(tmp_path):
    files = {
        "templates/z.yaml": '{{ $_ := set .Values "b" (dict "k" "x") }}',
        "templates/a.yaml": config_map_text("reader", k="{{ .Values.b.k }}"),
    }
    assert ("values-mutation-leak", "warn", "templates/a.yaml", "") in found(judge_chart(tmp_path, files))


def test_a_random_field_is_no_leak(tmp_path):
    files = {"templates/z.yaml": WRITE, "templates/a.yaml": config_map_text("a", k="x{{ randAlphaNum 20 }}")}
    assert {each.rule for each in judge_chart(tmp_path, files).findings} == {
        "values-mutation",
        "unstable-render",
    }


@both_helms
def test_a_write_in_a_packaged_aliased_dependency_is_a_note(tmp_path, major):
    subchart = {"db/Chart.yaml": chart_file("db"), "db/values.yaml": VALUES, "db/templates/w.yaml": WRITE}
    files = {
        "Chart.yaml": chart_file(more="dependencies: [{name: db, version: 1.0.0, alias: store}]"),
        "charts/db-1.0.0.tgz": archive(subchart),
        "templates/a.yaml": config_map_text("reader", k="{{ .Values.store.a.k }}"),
    }
    assert set(found(judge_chart(tmp_path, files, major))) == {
        ("values-mutation", "note", "charts/store/templates/w.yaml:1", ".Values.store.a.k"),
        ("values-mutation-leak", "note", "templates/a.yaml", "data[k]"),
    }


def test_a_write_to_a_global_is_reported_once(tmp_path):
    files = {
        "values.yaml": "global: {g: {deep: {k: old}}}",
        "charts/db/Chart.yaml": chart_file("db"),
        "templates/a.yaml": '{{ $_ := set .Values.global.g.deep "k" "new" }}\n' + config_map_text("a"),
    }
    assert [each[:3] for each in found(judge_chart(tmp_path, files))] == [
        ("values-mutation", "warn", "templates/a.yaml:1")
    ]


@both_helms
def test_a_write_in_a_values_string_is_found_through_tpl(tmp_path, major):
    files = {
        "values.yaml": f"{VALUES}text: '{WRITE.strip()}'",
        "templates/a.yaml": "{{ tpl .Values.text . }}\n" + config_map_text("a"),
    }
    assert found(judge_chart(tmp_path, files, major)) == [
        ("values-mutation", "warn", "values.yaml:2", ".Values.a.k")
    ]


@both_helms
def test_replacing_the_values_of_the_root_context_is_a_write(tmp_path, major):
    files = {
        "templates/z.yaml": '{{ $_ := set . "Values" (dict "a" (dict "k" "new")) }}',
        "templates/a.yaml": READER,
    }
    assert set(found(judge_chart(tmp_path, files, major))) == {
        ("values-mutation", "warn", "templates/z.yaml:1", ".Values.a.k"),
        ("values-mutation-leak", "warn", "templates/a.yaml", "data[k]"),
    }


@both_helms
def test_an_alias_kept_in_the_root_context_is_followed_into_later_files(tmp_path, major):
    files = {
        "templates/z.yaml": '{{ $_ := set $ "kept" .Values.a }}',
        "templates/a.yaml": '{{ $_ := set $.kept "k" "new" }}\n' + config_map_text("a"),
    }
    assert found(judge_chart(tmp_path, files, major)) == [
        ("values-mutation", "warn", "templates/a.yaml:1", ".Values.a.k")
    ]


def test_helmignore_cannot_drop_the_probes(tmp_path):
    files = {".helmignore": "z/\n*presync*\n", "templates/a.yaml": WRITE + config_map_text("a")}
    assert found(judge_chart(tmp_path, files))[0][3] == ".Values.a.k"


def test_a_cycle_in_the_values_is_unchecked_and_not_clean(tmp_path):
    verdict = judge_chart(
        tmp_path, {"templates/a.yaml": '{{ $_ := set .Values.a "ctx" $ }}\n' + config_map_text("a")}
    )
    assert [finding.location for finding in verdict.findings] == ["templates/a.yaml:1"]
    assert any(entry.reason.startswith("values-mutation:") for entry in verdict.unchecked)


@both_helms
def test_fields_that_differ_between_renders_are_named(tmp_path, major):
    unstable = {
        "random": "{{ randAlphaNum 20 | quote }}",
        "day": '{{ now | date "2006-01-02" | quote }}',
        "epoch": "{{ now.Unix | quote }}",
        "order": '{{ keys .Values.m | join "," }}',
        "fromValues": "{{ tpl .Values.text . }}",
    }
    steady = {
        "sorted": '{{ keys .Values.m | sortAlpha | join "," }}',
        "json": "{{ toJson .Values.m | quote }}",
    }
    files = {
        "values.yaml": "m: {a: 1, b: 2}\ntext: '{{ uuidv4 }}'",
        "templates/a.yaml": config_map_text("a", **unstable, **steady),
    }
    render = HelmSource(chart(tmp_path, files)).render(target(major))
    assert set(render.manifests[0].unstable) == {("data", key) for key in unstable}


def test_a_random_name_warns_and_that_of_a_helm_test_does_not(tmp_path):
    named = config_map_text("a-{{ randAlpha 12 | lower }}")
    files = {
        "templates/a.yaml": named,
        "templates/test.yaml": named + "  annotations: {helm.sh/hook: test}\n",
    }
    assert found(judge_chart(tmp_path, files)) == [
        ("unstable-render", "warn", "templates/a.yaml", "metadata.name")
    ]


@pytest.mark.parametrize(("kind", "severity"), [("ConfigMap", "note"), ("Secret", "warn")])
def test_a_random_hook_is_a_note_unless_it_is_a_secret(tmp_path, kind, severity):
    hook = (
        f"apiVersion: v1\nkind: {kind}\nmetadata: {{name: a, annotations: {{helm.sh/hook: pre-install}}}}\n"
    )
    files = {"templates/a.yaml": hook + "data:\n  k: {{ randAlpha 12 | b64enc }}"}
    assert found(judge_chart(tmp_path, files)) == [
        ("unstable-render", severity, "templates/a.yaml", "data[k]")
    ]


def test_a_password_that_lookup_keeps_is_unstable_unless_helm_applies(tmp_path):
    files = {"templates/secret.yaml": PASSWORD}
    assert found(judge_chart(tmp_path, files)) == [
        ("unstable-render", "warn", "templates/secret.yaml", "data[password]")
    ]
    under_helm = judge_chart(tmp_path, files, applier=HelmApplier("shop", "prod", major=4))
    assert under_helm.findings == ()
    assert any("lookup" in entry.reason for entry in under_helm.unchecked)


def test_under_helm_a_value_that_lookup_does_not_keep_is_still_unstable(tmp_path):
    computed = (
        '  key: {{ get ($old.data | default dict) (print "k" "ey") | default (randAlpha 8 | b64enc) }}\n'
    )
    files = {"templates/secret.yaml": PASSWORD + computed + "  token: {{ randAlpha 12 | b64enc }}\n"}
    (manifest,) = HelmSource(chart(tmp_path, files)).render(target(helm_applies=True)).manifests
    assert manifest.unstable == (("data", "token"),)
    assert {each.path for each in manifest.unknown} == {("data", "password"), ("data", "key")}


def test_an_unstable_immutable_field_is_refused(tmp_path):
    source = HelmSource(chart(tmp_path, {"templates/secret.yaml": PASSWORD + "immutable: true\n"}))
    live = [manifest.object for manifest in source.render(target(inspect=False)).manifests]
    verdict = judge(source, live=live)
    assert "immutable-field" in {finding.rule for finding in verdict.findings}
    assert live[0]["data"]["password"] not in json.dumps(verdict.to_json())


def test_a_chart_s_output_alone_leaves_these_rules_unchecked_in_one_entry():
    def entries(text):
        return [entry for entry in judge(TextSource(text)).unchecked if "values-mutation" in entry.reason]

    assert len(entries("---\n# Source: shop/templates/a.yaml\n" + config_map_text("a"))) == 1
    assert entries(config_map_text("a")) == []


@pytest.mark.parametrize(
    ("action", "renders"),
    [('$_ := set (dict) "k" 1', 1), ("keys .Values.a | sortAlpha", 1), ("uuidv4", 2), (WRITE[2:-3], 3)],
)
def test_extra_renders_need_a_reason(tmp_path, action, renders):
    counting = tmp_path / "helm"
    counting.write_text(f'#!/bin/sh\necho >> {tmp_path}/runs\nexec {settings().helm} "$@"\n')
    counting.chmod(0o755)
    files = {"values.yaml": VALUES, "templates/a.yaml": f"# {{{{ {action} }}}}\n" + config_map_text("a")}
    HelmSource(chart(tmp_path / "chart", files)).render(target(limits={"helm": str(counting)}))
    assert (tmp_path / "runs").read_text().count("\n") == renders
