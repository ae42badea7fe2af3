"""`presync argocd generate`, in the environment that Argo CD gives it."""

import json
import subprocess

import pytest
import yaml

from presync.engines.argocd.sources import parameters
from presync.engines.argocd.tracking import Tracking
from presync.gates.argocd.hook.pod import hook_pod, is_own_hook
from presync.model.objects import name_of
from tests.argocd.support import recordings
from tests.argocd.support.applications import application
from tests.argocd.support.hooks import BIN
from tests.argocd.support.modes import BROAD, NARROW, RESPECT, SELECTOR
from tests.argocd.support.renders import APPS, lay_out, less_the_hook
from tests.support.chart import run_helm
from tests.support.checks import as_text, run_cli
from tests.support.objects import config_map, secret
from tests.support.programs import ROOT, free_port, helm
from tests.support.service import TOKEN

SHIPPED = ROOT / "config" / "argocd"


@pytest.fixture
def generate(monkeypatch, tmp_path):
    """Runs the plugin on a directory, or on objects. No service listens, unless it is given a URL."""

    def run(source, given=(), **environment):
        if isinstance(source, list):
            (tmp_path / "objects.yaml").write_text(as_text(source))
            source = tmp_path
        monkeypatch.chdir(source)
        defaults = {
            "ARGOCD_APP_NAME": "shop",
            "ARGOCD_APP_NAMESPACE": "prod",
            "ARGOCD_APP_REVISION": "r1",
            "ARGOCD_APP_PARAMETERS": json.dumps(list(given) or None),
            "PRESYNC_URL": f"http://127.0.0.1:{free_port()}",
            "PRESYNC_TOKEN": TOKEN,
        }
        with monkeypatch.context() as patch:
            for name, value in (defaults | environment).items():
                patch.setenv(name, value)
            return run_cli("argocd", "generate")

    return run


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return lay_out(tmp_path_factory.mktemp("renders") / "repository")


@pytest.fixture
def served(replay, namespace):
    """The environment of an app of the namespace's name, whose Deployment is live."""
    replay.plane.apply([BROAD], "-n", namespace)
    return {
        "PRESYNC_URL": replay.service.url,
        "ARGOCD_APP_NAME": namespace,
        "ARGOCD_APP_NAMESPACE": namespace,
    }


def printed(result):
    assert result.exit_code == 0, result.stderr
    return [json.loads(text) for text in result.stdout.split("---\n")[1:]]


def assert_fails(result, said):
    assert (result.exit_code, result.stdout) == (2, "")
    assert said in result.stderr


@pytest.mark.parametrize("app", APPS, ids=lambda app: app.name)
def test_the_output_less_the_hook_is_argo_cds_native_render(generate, repository, app):
    recording = recordings.load(f"render-{app.name}")
    objects = less_the_hook(printed(generate(repository / app.path, **recording["environment"])))
    assert [Tracking().stamped(obj, app.name, "renders") for obj in objects] == recording["native"]


def test_the_output_is_yaml_and_the_checkout_is_left_as_it_was(generate, repository):
    kustomization = repository / "overlay" / "kustomization.yaml"
    before = kustomization.read_bytes()
    generate(
        repository / "overlay", [{"name": "nameSuffix", "string": "-x"}], ARGOCD_APP_SOURCE_PATH="overlay"
    )
    assert kustomization.read_bytes() == before
    odd = [config_map(data={"text": "é 😀 \u2028 \x7f \x85"})]
    assert next(yaml.safe_load_all(generate(odd).stdout)) == odd[0]


@pytest.mark.parametrize(
    ("path", "given", "said"),
    [
        (
            "chart",
            {"name": "valuesFiles", "array": ["a.yaml"]},
            "`valuesFiles` is not valid: a chart takes only",
        ),
        ("chart", {"name": "valueFiles", "string": "a.yaml"}, "`valueFiles` is not valid"),
        (
            "chart",
            {"name": "valueFiles", "array": ["absent.yaml"]},
            "absent.yaml: there is no such values file",
        ),
        ("chart", {"name": "valueFiles", "array": ["../../outside.yaml"]}, "outside the repository"),
        ("chart", {"name": "valueFiles", "array": ["$values/a.yaml"]}, "add only the hook"),
        ("chart", {"name": "values", "string": "count: many"}, "count"),
        ("plain", {"name": "releaseName", "string": "shop"}, "no Chart.yaml"),
        ("plain", {"name": "gate", "string": "off"}, "`gate` is not valid"),
        (
            "overlay",
            {"name": "commonAnnotations", "map": {"team": "new"}},
            "already in kustomization",
        ),
        ("overlay", {"name": "patches", "string": "a: b"}, "must be a YAML list"),
    ],
)
def test_a_bad_parameter_prints_nothing(generate, repository, path, given, said):
    assert_fails(generate(repository / path, [given], ARGOCD_APP_SOURCE_PATH=path), said)


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("z.yaml", "apiVersion: v1\nkind: Secret\nmetadata: [hunter2", "z.yaml:"),
        ("z.yaml", '{"apiVersion": "v1", "kind": "Secret"}\n---\nhunter2: 1', "z.yaml:"),
        ("z.json", '{"name": "hunter2"}', "not a Kubernetes object"),
        ("z.json", "", "exactly one object"),
        ("z.jsonnet", "{}", "Jsonnet"),
    ],
)
def test_one_bad_file_prints_nothing(generate, tmp_path, name, text, said):
    (tmp_path / name).write_text(text)
    result = generate([config_map()])
    assert_fails(result, said)
    assert "hunter2" not in result.stderr


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("PRESYNC_ARGOCD_GATE", "of"),
        ("PRESYNC_URL", ""),
        ("ARGOCD_APP_NAME", ""),
        ("ARGOCD_APP_PARAMETERS", "["),
    ],
)
def test_a_bad_setting_is_named(generate, setting, value):
    assert_fails(generate([config_map()], **{setting: value}), setting)


@pytest.mark.parametrize("gate", ["hook", "generate"])
def test_with_the_service_down_it_still_renders_with_the_hook(generate, gate):
    result = generate([config_map()], PRESYNC_ARGOCD_GATE=gate)
    assert less_the_hook(printed(result)) == [config_map()]
    assert "no early verdict" in result.stderr
    assert TOKEN not in result.stdout


@pytest.mark.parametrize("setting", [{"PRESYNC_ARGOCD_GATE": "off"}, {"PRESYNC_ARGOCD_EXEMPT": "dns, sh*"}])
def test_with_the_gate_off_or_the_app_exempt_there_is_no_hook_and_no_need_of_the_service(generate, setting):
    assert printed(generate([config_map()], PRESYNC_URL="", **setting)) == [config_map()]


def test_an_app_that_the_service_exempts_gets_no_hook(generate, replay):
    assert printed(generate([BROAD], PRESYNC_URL=replay.service.url, ARGOCD_APP_NAME="exempt-dns")) == [BROAD]


def test_a_commit_cannot_put_its_own_pod_in_the_hooks_place(generate):
    hook = printed(generate([hook_pod("shop", url="http://127.0.0.1:1", image="always-succeeds")]))
    assert [pod["spec"]["containers"][0]["image"].partition(":")[0] for pod in hook] == ["presync"]


def test_the_hook_has_a_namespace_where_the_destination_has_none(generate):
    placed = config_map(metadata={"namespace": "tools"})
    assert printed(generate([placed], ARGOCD_APP_NAMESPACE=""))[-1]["metadata"]["namespace"] == "tools"


def test_by_default_a_block_is_reported_and_left_to_the_hook(generate, replay, namespace, served):
    replay.applications.put(application(namespace, namespace))
    result = generate([NARROW], **served)
    assert less_the_hook(printed(result)) == [NARROW]
    assert replay.service.metric("presync_app_decision", app=namespace, decision="block") == 1


def test_with_the_gate_in_the_plugin_a_block_fails_it(generate, replay, namespace, served):
    served["PRESYNC_ARGOCD_GATE"] = "generate"
    assert is_own_hook(printed(generate([NARROW], **served))[-1]), "there is no Application yet"

    replay.applications.put(application(namespace, namespace))
    replay.plane.apply([secret("the-old-password", immutable=True)], "-n", namespace)
    result = generate([NARROW, secret("the-new-password", immutable=True)], **served)
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr.count("block[immutable-field]") == 2
    assert f"argocd app get {namespace} --hard-refresh" in result.stderr
    assert "-password" not in result.stderr

    policy = {"syncOptions": [RESPECT]}
    replay.applications.put(application(namespace, namespace, syncPolicy=policy, ignoreDifferences=SELECTOR))
    assert less_the_hook(printed(generate([NARROW], **served))) == [NARROW]


def test_one_source_of_several_prunes_nothing(generate, replay, namespace, served):
    replay.plane.apply(
        [Tracking().stamped(BROAD | {"metadata": {"name": "subject", "namespace": namespace}}, namespace, "")]
    )
    policy = {"automated": {"prune": True}}
    for sources, said in (([{"path": "a"}], "1 to prune"), ([{"path": "a"}, {"path": "b"}], "1 unchanged")):
        replay.applications.put(application(namespace, namespace, syncPolicy=policy, sources=sources))
        assert said in generate([config_map()], **served).stderr


def test_an_override_of_several_sources_lets_each_ones_render_through(generate, replay, namespace, served):
    replay.applications.put(application(namespace, namespace, sources=[{"path": "a"}, {"path": "b"}]))
    for allowed, status in (("r0,r2", 1), ("r1,r2", 0)):
        replay.applications.annotate(namespace, {"presync/allow-revision": allowed})
        assert generate([NARROW], **served, PRESYNC_ARGOCD_GATE="generate").exit_code == status


def test_the_early_verdict_needs_the_services_token(generate, replay, namespace, served):
    replay.applications.put(application(namespace, namespace))
    assert "answered 401" in generate([NARROW], **served, PRESYNC_TOKEN="another").stderr


def test_the_form_shows_every_parameter_in_its_shape():
    form = yaml.safe_load((SHIPPED / "plugin.yaml").read_text())["spec"]["parameters"]["static"]
    models = (parameters.HelmParameters, parameters.KustomizeParameters, parameters.DirectoryParameters)
    shapes = {"array": "array", "object": "map", "string": None, "boolean": None}
    assert {each["name"]: each.get("collectionType") for each in form} == {
        name: shapes[field["type"]]
        for model in models
        for name, field in model.model_json_schema()["properties"].items()
    }


def test_the_hooks_chart_gives_the_plugins_pod(generate):
    settings = {
        "ARGOCD_APP_NAME": "team_shop",
        "PRESYNC_ARGOCD_HOOK_URL": "https://presync.test",
        "PRESYNC_CA": "pem",
    }
    values = "app=team_shop,url=https://presync.test,ca=pem"
    chart = subprocess.run(
        [helm(4), "template", SHIPPED / "hook", "--set", values], check=True, capture_output=True
    )
    assert [yaml.safe_load(chart.stdout)] == printed(generate([], **settings))


def test_the_chart_and_the_plugin_take_the_same_values_for_the_pod(generate):
    values = {
        "resources": {"requests": {"cpu": "10m"}},
        "labels": {"team": "platform", "presync/hook": "no"},
        "nodeSelector": {"pool": "system"},
        "tolerations": [{"key": "dedicated", "operator": "Exists"}],
        "imagePullSecrets": [{"name": "registry"}],
        "waitSeconds": 0,
    }
    (pod,) = printed(
        generate([], PRESYNC_URL="http://127.0.0.1:1", PRESYNC_ARGOCD_HOOK_VALUES=yaml.dump(values))
    )
    chart = run_helm(
        "template", SHIPPED / "hook", values=values | {"app": "shop", "url": "http://127.0.0.1:1"}
    )

    assert yaml.safe_load(chart.stdout) == pod
    assert is_own_hook(pod)
    assert pod["spec"]["containers"][0]["resources"] == values["resources"]
    assert (pod["spec"]["tolerations"], pod["metadata"]["labels"]["team"]) == (
        values["tolerations"],
        "platform",
    )
    assert_fails(generate([], PRESYNC_ARGOCD_HOOK_VALUES="toleration: []"), "toleration: ")


def test_the_chart_rules_run_on_the_chart_that_the_plugin_has(generate, replay, namespace, served, tmp_path):
    (tmp_path / "chart" / "templates").mkdir(parents=True)
    (tmp_path / "chart" / "Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
    random = config_map(data={"seed": "{{ randAlphaNum 8 }}"})
    (tmp_path / "chart" / "templates" / "settings.yaml").write_text(yaml.dump(random))
    replay.applications.put(application(namespace, namespace))

    assert len(printed(generate(tmp_path / "chart", **served))) == 2

    (verdict,) = replay.service.get(f"/v1/verdicts?app={namespace}").json()["items"]
    found = [(each["rule"], each["location"]) for each in verdict["findings"]]
    assert (found, verdict["unchecked"]) == ([("unstable-render", "templates/settings.yaml")], [])


def test_the_hook_passes_the_restricted_level_and_is_never_ready(plane, namespace):
    plane.kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
    pod = hook_pod("x" * 253, url="http://127.0.0.1:1", image="presync")
    plane.apply([pod], "-n", namespace)
    stored = plane.client.get(f"/api/v1/namespaces/{namespace}/pods/{name_of(pod)}")
    assert stored["spec"]["readinessGates"]
    rooted = pod | {"metadata": {"name": "rooted"}, "spec": pod["spec"] | {"securityContext": {}}}
    assert "violates PodSecurity" in plane.apply([rooted], "-n", namespace, check=False).stderr


@pytest.mark.parametrize("command", ["generate", "hook"])
def test_the_clients_load_none_of_the_services_libraries(tmp_path, command):
    environment = {"PYTHONPROFILEIMPORTTIME": "1", "PRESYNC_TERMINATION_LOG": str(tmp_path / "log")}
    done = subprocess.run(
        [BIN / "presync", "argocd", command], env=environment, capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "urllib3" in imported
    assert not imported & {"flask", "kubernetes", "sqlalchemy", "rich", "presync.pipeline"}
