import base64
import json
import os
import subprocess
from dataclasses import replace

import pytest

from presync.errors import LimitError, RenderError
from presync.render.helm import HelmSource, helm_major
from tests.support.charts import (
    archive,
    chart,
    chart_file,
    config_map_text,
    data_of,
    names,
    settings,
    target,
    write,
)
from tests.support.programs import helm

both_helms = pytest.mark.parametrize("major", [3, 4])

SECRET = "s3cr3t-Planted&Value"
CRDS = "".join(
    f"---\n# Source: other/templates/crd.yaml\napiVersion: apiextensions.k8s.io/v1\n"
    f"kind: CustomResourceDefinition\nmetadata: {{name: {name}}}\n"
    for name in ("first", "second")
)
DATABASE = {"Chart.yaml": chart_file("db"), "templates/db.yaml": config_map_text("db")}
PACKAGED_DATABASE = archive({f"db/{name}": text for name, text in DATABASE.items()})


def failure(source, major=4, **limits):
    with pytest.raises(RenderError) as raised:
        source.render(target(major, limits=limits))
    return raised.value


@both_helms
def test_templates_see_the_destination(tmp_path, major):
    facts = {
        "release": "{{ with .Release }}{{ .Name }}/{{ .Namespace }}/{{ .IsUpgrade }}/{{ .Revision }}{{end}}",
        "version": "{{ .Capabilities.KubeVersion.Version }}",
        "api": '{{ .Capabilities.APIVersions.Has "example.com/v1" | quote }}',
        "chart": "{{ .Chart.Version }}",
    }
    source = HelmSource(
        chart(tmp_path, {"templates/a.yaml": config_map_text("a", **facts)}), "web", version="2.0.0+abc"
    )
    assert data_of(source.render(target(major, upgrade=True, revision=7)), "a") == {
        "release": "web/prod/true/7",
        "version": "v1.31.2",
        "api": "true",
        "chart": "2.0.0+abc",
    }
    assert helm_major(settings(major)) == major


@both_helms
def test_values_take_effect_in_helm_s_order(tmp_path, major):
    files = {
        "values.yaml": "{a: chart, b: chart, c: chart, d: chart, e: chart, f: chart}",
        "templates/a.yaml": config_map_text("a", all="{{ toJson .Values | quote }}"),
        "prod.yaml": "{b: file, c: file, d: file, e: file, f: file, big: 1000000}",
        "note.txt": "text",
    }
    source = HelmSource(
        chart(tmp_path, files),
        values=(tmp_path / "prod.yaml", b"{c: inline, d: inline}"),
        sets=("d=1,e=1",),
        set_strings=("e=2",),
        set_files=(("f", tmp_path / "note.txt"),),
    )
    merged = json.loads(data_of(source.render(target(major)), "a")["all"])
    assert merged == {"a": "chart", "b": "file", "c": "inline", "d": 1, "e": "2", "f": "text", "big": 1000000}


@both_helms
def test_crds_hooks_and_tests_come_unless_skipped(tmp_path, major):
    files = {
        "crds/all.yaml": CRDS,
        "templates/a.yaml": config_map_text("a"),
        "templates/hook.yaml": config_map_text("hook") + "  annotations: {helm.sh/hook: pre-install}",
        "templates/test.yaml": config_map_text("test") + "  annotations: {helm.sh/hook: test}",
    }
    directory = chart(tmp_path, files)
    render = HelmSource(directory).render(target(major))
    assert [(manifest.location, manifest.chart_crd) for manifest in render.manifests] == [
        *[("crds/all.yaml", True)] * 2,
        *[(f"templates/{name}.yaml", False) for name in ("a", "hook", "test")],
    ]
    assert names(HelmSource(directory, include_crds=False, skip_tests=True).render(target(major))) == [
        "a",
        "hook",
    ]
    assert names(HelmSource(directory, include_crds=False, skip_hooks=True).render(target(major))) == ["a"]


@both_helms
@pytest.mark.parametrize(
    "rules", ["*.bak\n/top.txt\ndocs/\nfiles/[^a]*.txt\n# c\n", "\ufeffa.txt\r\n", "files/"]
)
def test_the_text_is_what_helm_prints_for_the_directory(tmp_path, major, rules):
    listing = '"{{ range $name, $_ := .Files }}{{ $name }}={{ $.Files.Get $name | len }} {{ end }}"'
    others = ["top.txt", "files/top.txt", "files/a.txt", "files/b.txt", "files/x.bak", "docs/a", "files/docs"]
    files = {
        ".helmignore": rules,
        "templates/a.yaml": "\ufeff" + config_map_text("a", files=listing),
        "templates/.hidden.yaml": "{{ fail }}",
        "charts/_skipped/x": "",
        "charts/db-1.0.0.tgz": PACKAGED_DATABASE,
        **dict.fromkeys(others, "\ufeffx"),
    }
    directory = chart(tmp_path, files)
    direct = subprocess.run([helm(major), "template", "shop", directory], capture_output=True, check=True)
    assert HelmSource(directory).text(target(major)) == direct.stdout


@both_helms
@pytest.mark.parametrize(
    ("template", "line", "said"),
    [
        ("\n\n{{ .Values.a.b.c }}", 3, "nil pointer"),
        ('\n{{ required "set the host" .Values.host }}', 2, "set the host"),
        ("\n{{ mustSet }}", 2, "not defined"),
        ("{{ deepCopy .Values.missing }}", 1, "deepCopy"),
        ("a: b: c", 1, "not valid"),
        ("apiVersion: v1", 1, "`kind`"),
    ],
)
def test_a_failing_template_is_named(tmp_path, major, template, line, said):
    error = failure(HelmSource(chart(tmp_path, {"templates/bad.yaml": template})), major)
    assert (error.file, error.line) == ("templates/bad.yaml", line)
    assert said in error.message


@both_helms
def test_a_broken_values_file_is_named(tmp_path, major):
    directory = chart(tmp_path, {"prod.yaml": "a: 1\nb: c: d\n"})
    error = failure(HelmSource(directory, root=directory, values=(directory / "prod.yaml",)), major)
    assert (error.file, error.line) == ("prod.yaml", 2)
    error = failure(HelmSource(chart(tmp_path, {"values.yaml": "a: 1\nb: c: d\n"})), major)
    assert (error.file, error.line) == ("values.yaml", 2)


@pytest.mark.parametrize(
    ("given", "template"),
    [
        ("default", '{{ fail (printf "bad %s" .Values.password) }}'),
        ("file", "{{ fail (toJson .Values) }}"),
        ("file", "{{ fail (b64enc .Values.password) }}"),
        ("set", "{{ range .Values.password }}{{ end }}"),
        ("set", "{{ .Values.password }}"),
        ("set", "metadata: {{ .Values.password }}\n{ {{ .Values.password }}: 1}: 2"),
        ("set", "password: *{{ .Values.password | trunc 9 }}"),
        ("set", "password: !!int {{ .Values.password | trunc 9 }}"),
        ("set", "password: { { {{ .Values.password | trunc 9 }} }: 1 }"),
        ("set-file", '{{ fail (printf "%q" .Values.password) }}'),
    ],
)
def test_an_error_does_not_quote_a_value(tmp_path, given, template):
    values = f"password: {SECRET}"
    files = {"templates/a.yaml": template, "values.yaml": values if given == "default" else ""}
    write(tmp_path, {"password": SECRET})
    options = {
        "default": {},
        "file": {"values": (values.encode(),)},
        "set": {"sets": (f"other=1,password={SECRET}",)},
        "set-file": {"set_files": (("password", tmp_path / "password"),)},
    }
    error = failure(HelmSource(chart(tmp_path / "chart", files), **options[given]))
    assert error.file == "templates/a.yaml"
    assert SECRET[:6] not in str(error)
    assert base64.b64encode(SECRET.encode()).decode()[:8] not in str(error)


@both_helms
def test_a_schema_error_does_not_quote_a_value(tmp_path, major):
    schema = json.dumps({"properties": {"password": {"pattern": "^x$"}}})
    source = HelmSource(chart(tmp_path, {"values.schema.json": schema}), sets=(f"password={SECRET}",))
    message = failure(source, major).message
    assert "password" in message
    assert SECRET not in message


@pytest.mark.parametrize("key", ["$ref", "$schema"])
@pytest.mark.parametrize("scheme", ["file://", ""])
def test_a_schema_may_not_read_a_file(tmp_path, key, scheme):
    outside = write(tmp_path, {"outside.json": "{}"}) / "outside.json"
    files = {
        "charts/db/values.schema.json": json.dumps({key: f"{scheme}{outside}"}),
        "charts/db/Chart.yaml": chart_file("db"),
    }
    assert "outside the source" in failure(HelmSource(chart(tmp_path / "chart", files))).message


def test_a_schema_on_the_web_is_not_fetched_and_is_unchecked(tmp_path, web):
    host, asked = web({"s.json": "{}"})
    files = {
        "values.schema.json": json.dumps({"$ref": f"http://{host}/s.json"}),
        "templates/a.yaml": config_map_text("a"),
    }
    render = HelmSource(chart(tmp_path / "chart", files)).render(target())
    assert (names(render), asked) == (["a"], [])
    assert "not validated" in render.unchecked[0].reason


def test_schema_validation_can_be_skipped(tmp_path):
    directory = chart(
        tmp_path, {"values.schema.json": '{"required": ["x"]}', "templates/a.yaml": config_map_text("a")}
    )
    assert "schema" in failure(HelmSource(directory)).message
    assert names(HelmSource(directory, skip_schema_validation=True).render(target())) == ["a"]


@both_helms
def test_a_dependency_is_pulled_only_from_an_allowed_host(tmp_path, major, web):
    entry = {"apiVersion": "v2", "name": "db", "version": "1.0.0", "urls": ["db.tgz"]}
    index = json.dumps({"apiVersion": "v1", "entries": {"db": [entry]}})
    host, asked = web({"index.yaml": index, "db.tgz": PACKAGED_DATABASE})
    needs = f"dependencies: [{{name: db, version: 1.x, repository: 'http://{host}'}}]"
    source = HelmSource(chart(tmp_path / "chart", {"Chart.yaml": chart_file(more=needs)}))
    assert "render.allowedHosts" in failure(source, major, allowed_hosts=("127.0.0.1",)).message
    assert asked == []
    assert names(source.render(target(major, limits={"allowed_hosts": (host,)}))) == ["db"]
    assert not (tmp_path / "chart/charts").exists()


def test_a_local_dependency_must_lie_within_the_root(tmp_path):
    write(tmp_path / "db", DATABASE)
    needs = "dependencies: [{name: db, version: 1.0.0, repository: 'file://../db'}]"
    directory = chart(tmp_path / "chart", {"Chart.yaml": chart_file(more=needs)})
    assert names(HelmSource(directory).render(target())) == ["db"]
    assert names(HelmSource(directory, root=tmp_path).render(target())) == ["db"]
    assert "outside the source" in failure(HelmSource(directory, root=directory)).message


def test_a_link_may_reach_the_repository_but_not_its_git_directory_or_beyond(tmp_path):
    write(tmp_path, {"outside": "x", "repo/.git/config": "token", "repo/shared.txt": "shared"})
    directory = chart(
        tmp_path / "repo/chart", {"templates/a.yaml": config_map_text("a", k='{{ .Files.Get "link" }}')}
    )
    for destination in ("../../outside", "../.git/config", "."):
        (directory / "link").symlink_to(destination)
        assert failure(HelmSource(directory)).file == "link"
        (directory / "link").unlink()
    (directory / "link").symlink_to("../shared.txt")
    assert data_of(HelmSource(directory).render(target()), "a") == {"k": "shared"}


def test_values_files_are_confined_to_the_root(tmp_path):
    outside = write(tmp_path, {"outside.yaml": "a: 1"}) / "outside.yaml"
    directory = chart(tmp_path / "chart", {"inside": ""})
    for options in ({"values": (outside,)}, {"set_files": (("a", outside),)}):
        assert "outside the source" in failure(HelmSource(directory, root=directory, **options)).message
    smuggled = HelmSource(directory, root=directory, set_files=((f"a={outside},b", directory / "inside"),))
    assert "is not a key" in failure(smuggled).message


def test_a_release_name_cannot_pass_for_a_flag(tmp_path):
    assert "release name" in failure(HelmSource(chart(tmp_path, {}), "--debug")).message


def test_a_nested_archive_counts_towards_the_size_limit(tmp_path):
    bomb = archive({"db/Chart.yaml": chart_file("db"), "db/zeros": bytes(2_000_000)})
    error = failure(HelmSource(chart(tmp_path, {"charts/db.tgz": bomb})), max_unpacked_bytes=1_000_000)
    assert isinstance(error, LimitError)


@pytest.mark.parametrize(
    ("template", "limits", "key"),
    [
        (
            "{{ range until 99999 }}{{ range $.Values.l }}{{ end }}{{ end }}",
            {"timeout_seconds": 0.5},
            "timeoutSeconds",
        ),
        ('{{ repeat 900000000 "x" | len }}', {"max_memory_bytes": 400 << 20}, "maxMemoryBytes"),
        (config_map_text("a", k='{{ repeat 200000 "x" }}'), {"max_output_bytes": 100_000}, "maxOutputBytes"),
    ],
    ids=["time", "memory", "output"],
)
def test_a_runaway_template_is_stopped(tmp_path, template, limits, key):
    files = {"templates/a.yaml": template, "values.yaml": f"l: {[0] * 20000}"}
    error = failure(HelmSource(chart(tmp_path, files)), **limits)
    assert isinstance(error, LimitError)
    assert f"render.{key}" in error.message


@both_helms
def test_what_depends_on_lookup_or_the_revision_is_unknown_when_helm_applies(tmp_path, major):
    template = '{{ $old := lookup "v1" "Service" "prod" "db" }}\n' + config_map_text(
        "a",
        address="{{ if $old }}{{ $old.spec.clusterIP }}{{ else }}none{{ end }}",
        revision="r{{ .Release.Revision }}",
        plain="x",
    )
    source = HelmSource(chart(tmp_path, {"templates/a.yaml": template}))
    render = source.render(target(major, helm_applies=True, upgrade=True, revision=3))
    assert {unknown.path for unknown in render.manifests[0].unknown} == {
        ("data", "address"),
        ("data", "revision"),
    }
    assert len(render.unchecked) == 2
    assert source.render(target(major)).manifests[0].unknown == ()


@both_helms
def test_removed_apis_are_absent_when_helm_applies_and_present_as_under_argo_cd(tmp_path, major):
    has = {
        "removed": '{{ .Capabilities.APIVersions.Has "policy/v1beta1" | quote }}',
        "served": '{{ $root := . }}{{ "example.com/v1" | $root.Capabilities.APIVersions.Has | quote }}',
        "text": ".Capabilities.APIVersions",
    }
    source = HelmSource(chart(tmp_path, {"templates/a.yaml": config_map_text("a", **has)}))
    expected = {"removed": "true", "served": "true", "text": has["text"]}
    assert data_of(source.render(target(major)), "a") == expected
    assert data_of(source.render(target(major, helm_applies=True)), "a") == expected | {"removed": "false"}


def test_the_objects_are_announced_so_that_their_reads_can_start(tmp_path):
    source, heard = HelmSource(chart(tmp_path, {"templates/a.yaml": config_map_text("a")})), []
    source.render(replace(target(), expect=heard.extend))
    assert heard == [("", "ConfigMap", "", "a")]


def test_a_lookup_in_a_value_that_tpl_runs_is_unchecked(tmp_path):
    directory = chart(
        tmp_path, {"templates/a.yaml": config_map_text("a", k="x{{ tpl .Values.text . | len }}")}
    )
    source = HelmSource(directory, values=(b"""text: '{{ lookup "v1" "Secret" "prod" "db" }}'""",))
    assert source.render(target(helm_applies=True)).unchecked[0].reason.endswith("<values>:1")


def test_a_chart_that_demands_a_looked_up_password_on_upgrade_still_renders(tmp_path):
    demand = '{{ $old := lookup "v1" "Secret" "prod" "db" }}'
    demand += '{{ if and .Release.IsUpgrade (not $old) }}{{ fail "give the password" }}{{ end }}'
    source = HelmSource(chart(tmp_path, {"templates/a.yaml": demand + config_map_text("a")}))
    render = source.render(target(helm_applies=True, upgrade=True))
    assert names(render) == ["a"]
    assert any("rendered as an install" in entry.reason for entry in render.unchecked)


def test_a_demand_for_a_looked_up_password_hides_no_other_refusal_of_an_upgrade(tmp_path):
    refusal = '{{ if and .Release.IsUpgrade (not %s) }}{{ fail "give the password" }}{{ end }}'
    files = {
        "templates/z.yaml": refusal % '(lookup "v1" "Secret" "prod" "db")',
        "templates/a.yaml": refusal % ".Values.password" + config_map_text("a"),
    }
    with pytest.raises(RenderError, match="give the password") as failed:
        HelmSource(chart(tmp_path, files)).render(target(helm_applies=True, upgrade=True))
    assert failed.value.file == "templates/a.yaml"


def test_an_upgrade_that_fails_for_another_reason_is_an_error(tmp_path):
    files = {
        "templates/a.yaml": '{{ if .Release.IsUpgrade }}{{ fail "reinstall instead" }}{{ end }}',
        "templates/b.yaml": '{{ $_ := lookup "v1" "Secret" "prod" "db" }}',
    }
    with pytest.raises(RenderError, match="reinstall instead"):
        HelmSource(chart(tmp_path, files)).render(target(helm_applies=True, upgrade=True))


def test_the_release_size_is_that_of_helm_s_own_record(tmp_path, plane, namespace):
    files = {
        "blob": os.urandom(200_000),
        "values.yaml": f"# {os.urandom(50_000).hex()}\nkey: k{os.urandom(20_000).hex()}",
        "templates/a.yaml": config_map_text("a", key="{{ .Values.key }}"),
        "charts/db/Chart.yaml": chart_file("db"),
        "charts/db/blob": os.urandom(100_000),
    }
    directory = chart(tmp_path, files)
    install = [helm(4), "install", "shop", directory, "-n", namespace, f"--kubeconfig={plane.kubeconfig}"]
    subprocess.run(install, check=True, capture_output=True)
    secret = plane.client.get(f"/api/v1/namespaces/{namespace}/secrets/sh.helm.release.v1.shop.v1")
    stored = len(base64.b64decode(base64.b64decode(secret["data"]["release"])))
    assert HelmSource(directory).render(target(helm_applies=True)).release_size == pytest.approx(
        stored, rel=0.01
    )
