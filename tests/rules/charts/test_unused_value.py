"""`unused-value`: what counts as read, which objects lose a value, and the harm under the real Helm."""

import json
import subprocess

import pytest

from presync.config.render import RenderSettings
from presync.render.chart.load import load_files
from presync.render.chart.usage import Usage
from presync.render.files import Quota
from presync.render.helm import HelmSource
from tests.support.charts import chart, chart_file, config_map_text, target
from tests.support.checks import found, online
from tests.support.programs import helm

HELPER = '{{ define "helper" }}{{ .v.b }}{{ end }}'
#: Each reads `a.b`.
READS = [
    "{{ .Values.a.b }}",
    "{{ if .Values.a.b }}x{{ end }}",
    "{{ if false }}{{ $.Values.a.b }}{{ end }}",
    "{{ toYaml .Values.a }}",
    "{{ tpl (toYaml .Values.a) . }}",
    '{{ tpl "x" .Values.a }}',
    "{{ range .Values.a }}x{{ end }}",
    "{{ with .Values.a }}{{ .b }}{{ end }}",
    "{{ with .Values.a }}{{ toJson . }}{{ end }}",
    "{{ $v := dict }}{{ if .Values.x }}{{ $v = .Values.a }}{{ end }}{{ $v.b }}",
    '{{ index .Values "a" "b" }}',
    "{{ index .Values.a .Release.Name }}",
    '{{ dig "a" "b" "" .Values.AsMap }}',
    '{{ hasKey .Values.a "b" }}',
    "{{ (.Values.a | default dict).b }}",
    "{{ (deepCopy .Values).a.b }}",
    "{{ $m := dict }}{{ $_ := merge $m .Values.a }}",
    '{{ include "helper" (dict "v" .Values.a) }}',
    '{{ template "helper" (merge (dict "v" .Values.a) .) }}',
    '{{ include "unknown" .Values.a }}',
    '{{ include "unknown" (dict "keys" (list "a.b") "context" $) }}',
    "{{ range list .Values.x .Values.a }}{{ .b }}{{ end }}",
]
PASSES_BY = [
    "{{ .Values.a.c }}",
    "{{ with .Values.a }}{{ .c }}{{ end }}",
    "{{ if .Values.a }}x{{ end }}",
    "{{/* .Values.a.b */}}",
    '{{ include "helper" (dict "v" .Values.x "context" $) }}',
    '{{ define "never" }}{{ .Values.a.b }}{{ end }}',
]


def usage(files):
    files = {"Chart.yaml": chart_file(), **files}
    return Usage(load_files({name: text.encode() for name, text in files.items()}, Quota(RenderSettings())))


@pytest.mark.parametrize("template", READS + PASSES_BY)
def test_what_counts_as_read(template):
    files = {"templates/a.yaml": template, "templates/_helpers.tpl": HELPER}
    assert usage(files).covers(("a", "b")) == (template in READS)


def test_a_subchart_reads_by_its_alias_with_globals_and_helm_reads_its_switches():
    dependency = {
        "name": "db",
        "alias": "store",
        "condition": "store.on, switches.store",
        "tags": ["backend"],
        "import-values": ["shared", {"child": "conn", "parent": "database"}],
    }
    chart_usage = usage(
        {
            "Chart.yaml": chart_file(more=f"dependencies: [{json.dumps(dependency)}]"),
            "charts/db/Chart.yaml": chart_file("db"),
            "charts/db/templates/a.yaml": "{{ .Values.size }}{{ .Values.global.zone }}",
            "templates/a.yaml": "{{ .Subcharts.store.Values.port }}",
        }
    )
    read = "store.size store.port global.zone store.global.zone store.on switches.store tags.backend"
    read += " store.exports.shared.k store.conn.host"
    paths = [*read.split(), "db.size", "size", "global.region", "store.other"]
    assert [path for path in paths if chart_usage.covers(tuple(path.split(".")))] == read.split()


def unused(directory, old, new, values, major=4):
    """Each unused value's path, with the names of the objects that lose it."""
    before, after = (
        HelmSource(chart(directory / name, files), values=(json.dumps(values).encode(),))
        for name, files in (("old", old), ("new", new))
    )
    applied = before.render(target(major, inspect=False, saved=True)).applied
    inspection = after.render(target(major, previous=applied)).inspection
    assert inspection.gaps == ()
    return {".".join(each.path): [ref.name for ref in each.objects] for each in inspection.unused}


def test_only_an_object_that_loses_what_a_value_gave_it_is_named(tmp_path):
    def files(lead):
        return {
            "values.yaml": "new: {host: '', mode: single, debug: false, port: 80, extra: false, cache: true}",
            "templates/a.yaml": "\n---\n".join(
                (
                    config_map_text("text", host=f"x{{{{ {lead}.host | default `` }}}}"),
                    config_map_text(
                        "choice", n=f'n{{{{ ternary 3 1 (eq ({lead}.mode | default ``) "ha") }}}}'
                    ),
                    config_map_text("moved", port=f"p{{{{ {lead}.port }}}}", version=lead),
                    config_map_text("idle", k=f"x{{{{ if false }}}}{{{{ {lead}.debug }}}}{{{{ end }}}}"),
                    f"{{{{ if {lead}.extra }}}}\n{config_map_text('optional')}{{{{ end }}}}",
                )
            ),
        }

    old = {"host": "db.example.com", "mode": "ha", "port": 8443, "debug": True, "extra": True, "typo": 1}
    assert unused(tmp_path, files(".Values"), files(".Values.new"), old | {"new": {"port": 8443}}) == {
        "host": ["text"],
        "mode": ["choice"],
        "extra": ["optional"],
        "port": [],
        "debug": [],
    }


@pytest.mark.parametrize("major", [3, 4])
def test_a_null_and_a_small_number_are_lost_too(tmp_path, major):
    def files(user, count, **more):
        data = {"user": f"u{{{{ with .Values.{user} }}}}{{{{ .id }}}}{{{{ end }}}}", **more}
        text = config_map_text("a", count=f"{{{{ quote .Values.{count} }}}}", **data)
        return {"values.yaml": f"{{{user}: {{id: 1000}}, {count}: 1}}", "templates/a.yaml": text}

    old, new = files("owner", "replicas"), files("user", "replicaCount", retries="'3'")
    assert unused(tmp_path, old, new, {"owner": None, "replicas": 3}, major) == {
        "owner": ["a"],
        "replicas": ["a"],
    }


def test_a_value_that_only_a_render_shows_to_be_read_is_in_use(tmp_path):
    old = config_map_text("a", **{key: f"x{{{{ .Values.{key} }}}}" for key in ("in_text", "by_key", "gone")})
    new = config_map_text("a", a="x{{ tpl .Values.text . }}", b='x{{ index .Values (print "by_" "key") }}')
    values = {"in_text": "one", "by_key": False, "gone": "three", "text": "{{ .Values.in_text }}"}
    assert unused(tmp_path, {"templates/a.yaml": old}, {"templates/a.yaml": new}, values) == {"gone": ["a"]}


@pytest.mark.parametrize("major", [3, 4])
def test_helm_drops_a_renamed_value_and_keeps_it_under_the_new_name(plane, namespace, tmp_path, major):
    def release(version, host, size, defaults):
        files = {
            "Chart.yaml": chart_file(more="dependencies: [{name: db, version: 1.0.0, alias: store}]"),
            "values.yaml": defaults,
            "templates/a.yaml": config_map_text("web", host=f"{{{{ .Values.{host} | quote }}}}"),
            "charts/db/Chart.yaml": chart_file("db"),
            "charts/db/values.yaml": f"{size}: 1Gi",
            "charts/db/templates/a.yaml": config_map_text("db", size=f"{{{{ .Values.{size} }}}}"),
        }
        files["Chart.yaml"] = files["Chart.yaml"].replace("1.0.0", version, 1)
        return chart(tmp_path / version, files)

    def upgrade(directory, values):
        where = [f"--kubeconfig={plane.kubeconfig}", "-n", namespace]
        argv = [helm(major), "upgrade", "--install", "shop", directory, values, *where]
        subprocess.run(argv, check=True, capture_output=True, timeout=120)
        return plane.kubectl(
            "get", "cm", "web", "db", "-ojsonpath={..data.*}", "-n", namespace
        ).stdout.split()

    old = release("1.0.0", "auditHost", "size", "auditHost: ''")
    new = release("2.0.0", "audit.host", "capacity", "audit: {host: none}")
    stale = "--set=auditHost=db.example.com,store.size=50Gi"
    renamed = "--set=audit.host=db.example.com,store.capacity=50Gi"
    mode = ["--apply-mode=helm", f"--helm={helm(major)}", "--release=shop"]
    assert upgrade(old, stale) == ["db.example.com", "50Gi"]

    verdict = online(plane, new, namespace, *mode, stale)
    assert found(verdict, "warn") == [("unused-value", "web")]
    assert [(each["object"]["name"], each["field"]) for each in verdict["findings"][0]["objects"]] == [
        ("web", ".Values.auditHost"),
        ("db", ".Values.store.size"),
    ]
    assert ".Values.audit.host" in verdict["findings"][0]["notes"][0]
    assert "db.example.com" not in json.dumps(verdict | {"plan": []})
    assert found(online(plane, new, namespace, *mode, renamed)) == []

    assert upgrade(new, stale) == ["none", "1Gi"]
    assert upgrade(new, renamed) == ["db.example.com", "50Gi"]
