"""What the chart and the shipped files give the gate."""

import subprocess

import pytest
import yaml

from tests.flux.objects import shipped
from tests.support.programs import ROOT, helm


@pytest.mark.parametrize(
    ("values", "scope"), [((), ("ClusterRole", None)), (("flux.scratchNamespaces={shop}",), ("Role", "shop"))]
)
def test_scratch_sources_may_be_made_in_every_namespace_unless_some_are_listed(values, scope):
    sets = [f"--set={each}" for each in ("flux.enabled=true", *values)]
    argv = [
        helm(4),
        "template",
        "presync",
        ROOT / "charts" / "presync",
        "-s",
        "templates/rbac-flux.yaml",
        *sets,
    ]
    objects = filter(None, yaml.safe_load_all(subprocess.run(argv, capture_output=True, check=True).stdout))
    granted = [
        (obj["kind"], obj["metadata"].get("namespace"), rule["resources"])
        for obj in objects
        for rule in obj.get("rules", ())
        if "create" in rule["verbs"]
    ]
    assert granted == [(*scope, ["gitrepositories", "helmcharts", "helmrepositories", "ocirepositories"])]


def test_the_network_policy_opens_the_artifact_port_of_every_shard():
    (policy,) = shipped("network-policy.yaml", "flux-system")
    ports = [port["port"] for rule in policy["spec"]["ingress"] for port in rule["ports"]]
    assert (policy["spec"]["podSelector"], ports) == ({}, [9090])
