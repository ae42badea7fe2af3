"""The doctor names each gap, and the values that it prints close that gap in the real chart."""

import json

import pytest
import yaml

from tests.support.chart import installed
from tests.support.checks import run_cli
from tests.support.objects import crd, manifest, workload
from tests.support.plane import control_plane
from tests.support.programs import eventually, free_port, helm

FLUX = {
    "source.toolkit.fluxcd.io": {"GitRepository": "gitrepositories", "HelmChart": "helmcharts"},
    "kustomize.toolkit.fluxcd.io": {"Kustomization": "kustomizations"},
}


@pytest.fixture(scope="module")
def plane():
    """A cluster of its own, since the doctor looks at every kind. The engines are only their traces."""
    with control_plane(controllers=False) as started:
        kinds = [crd(group, kind, plural=plural) for group in FLUX for kind, plural in FLUX[group].items()]
        started.apply([*kinds, crd("argoproj.io", "Application"), crd("db.test", "Database")])
        started.kubectl("wait", "--for=condition=Established", "crd", "--all")
        for namespace, name, image in (
            ("argocd", "my-argocd-repo-server", "mirror.test:5000/argocd:v3.1.2"),
            ("flux-system", "helm-controller", "helm-controller:v1.6.0@sha256:" + "0" * 64),
        ):
            deployment = workload(name, {"app": name}, image=image, metadata={"namespace": namespace})
            started.apply([manifest("v1", "Namespace", namespace), deployment])
        gated = {"namespace": "flux-system", "annotations": {"presync/mode": "gate"}}
        started.apply([manifest("source.toolkit.fluxcd.io/v1", "GitRepository", "apps", metadata=gated)])
        yield started


@pytest.fixture
def doctor(tmp_path):
    def run(kubeconfig, config, *flags):
        (tmp_path / "presync.yaml").write_text(yaml.safe_dump(config))
        arguments = ("doctor", f"--kubeconfig={kubeconfig}", f"--config={tmp_path / 'presync.yaml'}", *flags)
        result = run_cli(*arguments, "-ojson")
        items = json.loads(result.stdout)["items"]
        assert result.exit_code == any(each["status"] == "missing" for each in items)
        assert all(each["cost"] for each in items if each["status"] != "ok")
        return items

    return run


def having(items, *statuses):
    return [each for each in items if each["status"] in statuses]


def merged(values, more):
    return values | {
        key: merged(values.get(key, {}), each) if isinstance(each, dict) else each
        for key, each in more.items()
    }


def test_following_its_advice_closes_every_gap_in_rights(plane, doctor, monkeypatch):
    monkeypatch.setenv("PRESYNC_ARGOCD_TOKEN", "planted-token")
    monkeypatch.setenv("PRESYNC_FLUX_HMAC_KEY", "planted-token")

    def gaps():
        config = yaml.safe_load(release.get("configmaps/presync")["data"]["presync.yaml"])
        items = doctor(release.kubeconfig, config)
        assert "planted-token" not in json.dumps(items)
        return [each for each in having(items, "note", "missing") if "renders with" not in each["found"]]

    with installed(plane) as release:
        first = gaps()
        assert having(first, "missing") == []
        assert [each["values"] for each in first[:1]] == [{"rbac": {"readSecrets": True}}]
        extra_groups = {each["apiGroups"][0] for each in first[1]["values"]["rbac"]["extraReads"]}
        assert extra_groups == {"argoproj.io", "db.test", *FLUX}

        values = {"flux": {"scratchNamespaces": ["default"]}}
        for gap in first:
            values = merged(values, gap["values"])
        release.upgrade(values)
        eventually(lambda: release.may("list", "secrets"), "the new rights")
        second = gaps()
        assert [each["found"].split(" in ")[0] for each in second] == [
            "It may not patch gitrepositories.source.toolkit.fluxcd.io/apps",
            "It may not create gitrepositories.source.toolkit.fluxcd.io",
        ]

        for gap in second:
            values = merged(values, gap["values"])
        release.upgrade(values)
        eventually(lambda: not gaps(), "every gap to close")


def test_an_account_for_one_namespace(plane, doctor):
    kubeconfig = plane.account("team", [])
    role = ("--verb=get,list", "--resource=configmaps")
    plane.kubectl("create", "role", "team", *role)
    plane.kubectl("create", "rolebinding", "team", "--role=team", "--serviceaccount=kube-system:test-team")

    def found(*flags):
        return {each["found"]: each["status"] for each in doctor(kubeconfig, {}, *flags)}

    eventually(lambda: found("-ndefault").get("It may read ConfigMaps") == "ok", "the role to take effect")
    assert found()["It may not list configmaps"] == found()["It may not list nodes"] == "missing"


@pytest.mark.parametrize(
    ("major", "differs", "program"), [(4, "Argo CD 3.1", "helm3"), (3, "Flux 2.9", "helm4")]
)
def test_each_engines_version_and_its_helm(plane, doctor, major, differs, program):
    items = doctor(plane.kubeconfig, {"render": {"helm": helm(major)}})

    assert {"Argo CD 3.1", "Flux 2.9", "Kubernetes 1.34.3"} <= {each["found"] for each in having(items, "ok")}
    (gap,) = having(items, "missing")
    assert gap["found"].startswith(differs)
    assert gap["values"] == {"config": {"render": {"helm": program}}}


def test_what_is_missing_is_all_said_at_once(plane, doctor, tmp_path, monkeypatch):
    monkeypatch.delenv("PRESYNC_ARGOCD_TOKEN", raising=False)
    dead = tmp_path / "dead"
    dead.write_text(plane.kubeconfig.read_text().replace(plane.server, f"https://127.0.0.1:{free_port()}"))
    config = {
        "render": {"helm": "no-such-helm"},
        "argocd": {"url": "https://argocd.test", "caFile": str(tmp_path / "absent.pem")},
        "clusters": [{"name": "east", "kubeconfig": str(dead)}],
    }

    missing = having(doctor(plane.kubeconfig, config), "missing")

    expected = ("no-such-helm was not found", "PRESYNC_ARGOCD_TOKEN is not set", "absent.pem", "cannot reach")
    assert all(text in each["found"] for text, each in zip(expected, missing, strict=True))
    assert (missing[1]["fix"].count("argocd-token"), missing[-1]["cluster"]) == (1, "east")


def test_two_clusters_of_one_name_are_not_blamed_on_a_kubeconfig(plane, doctor):
    east = {"name": "east", "kubeconfig": str(plane.kubeconfig)}

    gap = having(doctor(plane.kubeconfig, {"clusters": [east, east]}), "missing")[-1]

    assert (gap["cluster"], gap["fix"]) == ("east", "Give each entry of `clusters` a name of its own")


def test_the_text_gives_the_cost_and_the_values(plane):
    text = run_cli("doctor", f"--kubeconfig={plane.account('nobody', [])}").stdout

    assert "note     rights: It may not list secrets\n         Changes to Secrets go under" in text
    assert "In the chart's values:\n           rbac: {readSecrets: true}\n" in text
