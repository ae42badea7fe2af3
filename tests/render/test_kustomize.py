import json

import pytest

from presync.errors import RenderError
from presync.render.hosts import require_allowed
from presync.render.kustomize import KustomizeSource
from presync.render.sources import PathSource
from tests.support.charts import chart_file, config_map_text, data_of, names, settings, target, write

BASE = {"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": config_map_text("a")}
OUT = "../../outside/file"
PLUGIN = {"apiVersion": "builtin", "kind": "ConfigMapGenerator", "metadata": {"name": "p"}, "files": [OUT]}

LEAVING = {
    "resource": {"resources": [OUT]},
    "base": {"bases": ["../../outside"]},
    "component": {"components": ["../../outside"]},
    "key in another case": {"Resources": [OUT]},
    "link": {"resources": ["link"]},
    "dots after a link": {"resources": ["down/../../../outside/file"]},
    "generator file": {"configMapGenerator": [{"name": "a", "files": [f"key={OUT}"]}]},
    "generator envs": {"secretGenerator": [{"name": "a", "envs": [OUT]}]},
    "generator env": {"secretGenerator": [{"name": "a", "env": OUT}]},
    "patch": {"patches": [{"path": OUT}]},
    "patch among strings": {"patchesStrategicMerge": [OUT]},
    "JSON patch": {"patchesJson6902": [{"path": OUT}]},
    "replacement": {"replacements": [{"path": OUT}]},
    "openapi": {"openapi": {"path": OUT}},
    "crds": {"crds": [OUT]},
    "configurations": {"configurations": [OUT]},
    "plugin file": {"generators": ["plugin.yaml"]},
    "inline plugin": {"generators": [json.dumps(PLUGIN)]},
    "plugin directory": {"generators": ["plugins"]},
    "in a base": {"resources": ["../leaving"]},
}


def overlay(root, kustomization, files=None):
    return write(root, {"app/kustomization.yaml": json.dumps(kustomization), **(files or {})}) / "app"


def refusal(source, **limits):
    with pytest.raises(RenderError) as raised:
        source.render(target(limits=limits))
    return raised.value


def test_an_overlay_reaches_its_base_from_the_command_line(tmp_path):
    directory = overlay(tmp_path, {"resources": ["../base"], "namePrefix": "prod-"}, BASE)
    assert names(PathSource(directory).render(target())) == ["prod-a"]
    (tmp_path / ".git").mkdir()
    assert names(PathSource(directory / "kustomization.yaml").render(target())) == ["prod-a"]
    (directory / ".git").mkdir()
    assert "outside the source" in refusal(PathSource(directory)).message


def test_a_file_above_the_kustomization_needs_unrestricted_loading(tmp_path):
    directory = overlay(tmp_path, {"resources": ["../base/a.yaml"]}, BASE)
    assert names(KustomizeSource(directory, tmp_path, unrestricted=True).render(target())) == ["a"]
    error = refusal(KustomizeSource(directory, tmp_path))
    assert error.file == "kustomization.yaml"
    assert str(tmp_path) not in error.message


@pytest.mark.parametrize("kustomization", LEAVING.values(), ids=LEAVING)
def test_no_reference_leaves_the_root(tmp_path, kustomization):
    write(tmp_path, {"outside/file": config_map_text("outside")})
    files = {
        "app/plugin.yaml": json.dumps(PLUGIN),
        "app/plugins/kustomization.yaml": "resources: [plugin.yaml]",
        "app/plugins/plugin.yaml": json.dumps(PLUGIN),
        "app/a/b/c/empty": "",
        "leaving/kustomization.yaml": f"resources: [{OUT}]",
    }
    directory = overlay(tmp_path / "root", kustomization, files)
    (directory / "link").symlink_to(OUT)
    (directory / "down").symlink_to("a/b/c")
    error = refusal(KustomizeSource(directory, tmp_path / "root", unrestricted=True))
    assert "leads outside the source" in error.message
    assert error.file.endswith(("kustomization.yaml", "plugin.yaml"))


def test_plugin_configs_within_the_root_work_and_may_not_be_rewritten(tmp_path):
    files = {
        "app/plugins/kustomization.yaml": "resources: [plugin.yaml]",
        "app/plugins/plugin.yaml": json.dumps(PLUGIN | {"files": ["note"]}),
        "app/note": "text",
    }
    source = KustomizeSource(overlay(tmp_path, {"generators": ["plugins"]}, files), tmp_path)
    assert source.render(target()).manifests[0].object["data"] == {"note": "text"}
    write(tmp_path, {"app/plugins/kustomization.yaml": "resources: [plugin.yaml]\npatches: []"})
    assert "may not also edit" in refusal(source).message


def test_a_program_named_as_a_plugin_is_not_run(tmp_path):
    function = {"config.kubernetes.io/function": "exec: {path: ./run.sh}"}
    plugin = {
        "apiVersion": "example.com/v1",
        "kind": "Run",
        "metadata": {"name": "a", "annotations": function},
    }
    files = {"app/plugin.yaml": json.dumps(plugin), "app/run.sh": f"#!/bin/sh\ntouch {tmp_path}/ran"}
    directory = overlay(tmp_path, {"generators": ["plugin.yaml"]}, files)
    (directory / "run.sh").chmod(0o755)
    assert "plugin" in refusal(KustomizeSource(directory, tmp_path)).message
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "reference",
    [
        "https://git.example.com/team/repo//base?ref=v1",
        "git::https://user:t0ken@git.example.com/team/repo",
        "git@git.example.com:team/repo",
        "ssh://git@git.example.com/team/repo",
        "github.com/team/repo/base",
        "file:///srv/repo",
    ],
)
def test_a_remote_base_is_refused_before_kustomize_runs(tmp_path, reference):
    source = KustomizeSource(overlay(tmp_path, {"resources": [reference]}), tmp_path)
    message = refusal(source, kustomize="no-such-program").message
    assert message.startswith("refers to")
    assert "t0ken" not in message


def test_a_remote_resource_is_fetched_only_from_an_allowed_host(tmp_path, web):
    host, asked = web({"a.yaml": config_map_text("a")})
    source = KustomizeSource(overlay(tmp_path, {"resources": [f"http://{host}/a.yaml"]}), tmp_path)
    assert "render.allowedHosts" in refusal(source).message
    assert asked == []
    assert names(source.render(target(limits={"allowed_hosts": (host,)}))) == ["a"]


def test_an_at_sign_in_a_file_s_name_is_no_remote(tmp_path):
    generator = {"name": "a", "files": ["logo=logo@2x.svg"], "options": {"disableNameSuffixHash": True}}
    directory = overlay(tmp_path, {"configMapGenerator": [generator]}, {"app/logo@2x.svg": "x"})
    assert data_of(KustomizeSource(directory, tmp_path).render(target()), "a") == {"logo": "x"}


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://charts.example.com/a", True),
        ("oci://Charts.Example.com:443/a", True),
        ("https://charts.example.com:8443/a", False),
        ("https://charts.example.com.other.test/a", False),
        ("https://charts.example.com@other.test/a", False),
        ("https://other.test#.example.com/a", False),
        ("https://other.test\\@charts.example.com/a", False),
    ],
)
def test_a_host_must_match_as_a_whole(url, allowed):
    configured = settings(allowed_hosts=("*.example.com",))
    if allowed:
        assert require_allowed(url, configured) is None
    else:
        with pytest.raises(RenderError):
            require_allowed(url, configured)


def test_edits_leave_the_source_as_it_was(tmp_path):
    directory = overlay(tmp_path, {"resources": ["../base"]}, BASE)
    before = (directory / "kustomization.yaml").read_text()
    source = KustomizeSource(directory, tmp_path, edits=(("set", "nameprefix", "--", "prod-"),))
    assert names(source.render(target())) == ["prod-a"]
    assert (directory / "kustomization.yaml").read_text() == before


def test_charts_are_inflated_only_when_enabled(tmp_path):
    files = {"app/charts/shop/Chart.yaml": chart_file(), "app/charts/shop/values.yaml": "{}"}
    files["app/charts/shop/templates/a.yaml"] = config_map_text("a")
    directory = overlay(tmp_path, {"helmCharts": [{"name": "shop", "releaseName": "shop"}]}, files)
    assert "enable-helm" in refusal(KustomizeSource(directory, tmp_path)).message
    render = KustomizeSource(directory, tmp_path, enable_helm=True).render(target())
    assert (names(render), render.prerendered) == (["a"], True)


def test_a_repeated_key_in_a_base_is_located(tmp_path):
    text = "---\n# Settings\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  k: a\n  k: b\n"
    directory = overlay(tmp_path, {"resources": ["../base"]}, BASE | {"base/a.yaml": text})
    error = refusal(KustomizeSource(directory, tmp_path))
    assert (error.file, error.line) == ("../base/a.yaml", 8)


def test_broken_yaml_in_a_base_is_located(tmp_path):
    directory = overlay(tmp_path, {"resources": ["../base"]}, BASE | {"base/a.yaml": "a: 1\nb: c: d\n"})
    error = refusal(KustomizeSource(directory, tmp_path))
    assert (error.file, error.line) == ("../base/a.yaml", 2)


@pytest.mark.parametrize(
    "kustomization",
    [
        {"secretGenerator": [{"name": "a", "literals": ["planted-value"]}]},
        {"secretGenerator": [{"name": "a", "literals": ["k=planted-value", "bad"]}]},
        {"secretGenerator": [{"name": "a", "envs": ["bad.env"]}]},
        {"patches": [{"patch": "stringData:\n  k: planted-value\n"}]},
        {"patches": [{"path": "patch.yaml"}]},
    ],
)
def test_an_error_does_not_quote_a_secret(tmp_path, kustomization):
    files = {"app/bad.env": b"k=planted-value\xff\n", "app/patch.yaml": "stringData:\n  k: planted-value\n"}
    message = refusal(KustomizeSource(overlay(tmp_path, kustomization, files), tmp_path)).message
    assert message.startswith("kustomize failed")
    assert "planted" not in message
    assert " ".join(map(str, b"planted")) not in message
