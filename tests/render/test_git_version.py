"""A vendor's suffix on the cluster's version, with the real `helm install` as the judge."""

import json
import subprocess

import pytest

from tests.support.charts import write
from tests.support.checks import run_cli
from tests.support.programs import helm
from tests.support.proxies import api_proxy

EKS = "v1.34.3-eks-1"
# An immutable ConfigMap shows whether two renders agree.
TEMPLATE = """\
{{- $capabilities := .Capabilities -}}
apiVersion: v1
kind: ConfigMap
metadata: {name: seen}
immutable: true
data:
  version: {{ .Capabilities.KubeVersion.Version }}
  eks: {{ contains "-eks-" $capabilities.KubeVersion.GitVersion | quote }}
  quoted: {{ tpl "{{ .Capabilities.KubeVersion.Version | trunc 5 }}" . }}
"""
WHOLE = {"version": EKS, "eks": "true", "quoted": "v1.34"}


@pytest.fixture
def eks(plane, tmp_path):
    """The kubeconfig of the test cluster, which reports its version as EKS does."""

    def report_suffix(exchange):
        if exchange.path.startswith("/version"):
            status, body, headers = exchange.upstream()
            exchange.reply(status, json.dumps(json.loads(body) | {"gitVersion": EKS}).encode(), headers)

    with api_proxy(plane, tmp_path) as proxy:
        proxy.fault = report_suffix
        yield proxy.kubeconfig


def chart(tmp_path, constraint):
    metadata = f"apiVersion: v2\nname: shop\nversion: 1.0.0\nkubeVersion: '{constraint}'\n"
    write(tmp_path / "shop", {"Chart.yaml": metadata, "templates/seen.yaml": TEMPLATE})
    return tmp_path / "shop"


def install(major, source, kubeconfig, namespace):
    flags = ["--dry-run=server", "--disable-openapi-validation", f"--kubeconfig={kubeconfig}"]
    argv = [helm(major), "install", "shop", source, f"--namespace={namespace}", *flags]
    return subprocess.run(argv, capture_output=True, text=True, timeout=120)


def check(major, source, namespace, *flags):
    done = run_cli("check", source, f"--helm={helm(major)}", "-n", namespace, "-o", "json", *flags)
    return json.loads(done.stdout)


def changes(verdict):
    assert verdict["decision"] != "error", verdict["error"]
    return {each["field"]: each["new"] for finding in verdict["findings"] for each in finding["changes"]}


def seed(plane, namespace):
    metadata = {
        "name": "seen",
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": namespace},
    }
    body = {"metadata": metadata, "immutable": True, "data": WHOLE}
    plane.client.request("POST", f"/api/v1/namespaces/{namespace}/configmaps", body=body)


@pytest.mark.parametrize("major", [3, 4])
def test_the_chart_sees_the_suffix_only_when_helm_applies(plane, namespace, eks, tmp_path, major):
    source = chart(tmp_path, ">=1.25.0-0")
    installed = install(major, source, eks, namespace)
    assert f'version: {EKS}\n  eks: "true"' in installed.stdout, installed.stderr
    seed(plane, namespace)
    snapshot = tmp_path / "snapshot.json"
    snapshot.write_text(run_cli("snapshot", f"--kubeconfig={eks}", "-n", namespace).stdout)

    for state in (f"--kubeconfig={eks}", f"--against={snapshot}"):
        verdict = check(major, source, namespace, state, "--apply-mode=helm")
        assert changes(verdict) == {}
        stripped = changes(check(major, source, namespace, state))
        assert stripped == {"data[version]": "v1.34.3", "data[eks]": "false"}


@pytest.mark.parametrize("major", [3, 4])
def test_a_bound_that_admits_no_suffix_fails_only_when_helm_applies(namespace, eks, tmp_path, major):
    source = chart(tmp_path, ">=1.25.0")
    assert "chart requires kubeVersion" in install(major, source, eks, namespace).stderr
    verdict = check(major, source, namespace, f"--kubeconfig={eks}", "--apply-mode=helm")
    assert f"{EKS} does not meet its kubeVersion >=1.25.0" in verdict["error"]["message"]
    assert check(major, source, namespace, f"--kubeconfig={eks}")["decision"] == "allow"


@pytest.mark.parametrize("major", [3, 4])
def test_the_flag_gives_the_suffix_to_both_the_earlier_chart_and_the_new_one(tmp_path, major):
    flags = f"--kube-version={EKS}", "--apply-mode=helm"
    source = chart(tmp_path, ">=1.25.0-0")
    assert check(major, source, "prod", f"--against={source}", *flags)["actions"] == {"leave": 1}
    verdict = check(major, chart(tmp_path, ">=1.25.0"), "prod", "--against=/dev/null", *flags)
    assert f"{EKS} does not meet" in verdict["error"]["message"]
