"""presync's own chart, as Helm renders and installs it."""

import json
import subprocess

import yaml

from tests.support.programs import ROOT, helm

CHART = ROOT / "charts" / "presync"

#: Every switch on, but for those that need the Prometheus Operator's CRDs.
EVERYTHING = {
    "database": "postgresql",
    "replicas": 2,
    "rbac": {"readSecrets": True, "extraReads": [{"apiGroups": ["db.test"], "resources": ["databases"]}]},
    "argocd": {"enabled": True, "ca": "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"},
    "flux": {"enabled": True},
    "clusters": [{"name": "staging", "server": "https://staging.test", "secretName": "staging"}],
    "ingress": {"enabled": True, "host": "presync.test", "tlsSecretName": "tls"},
    "dashboard": {"enabled": True},
}


def run_helm(*arguments, values=None, major=4):
    argv = [helm(major), *map(str, arguments), "--values=-"]
    return subprocess.run(argv, input=json.dumps(values or {}), capture_output=True, text=True, timeout=300)


def render(values=None, *, release="presync", major=4, kubernetes="1.29.0"):
    """The objects, by `(kind, name)`."""
    flags = ("--namespace=presync", f"--kube-version={kubernetes}")
    done = run_helm("template", release, CHART, *flags, values=values, major=major)
    assert done.returncode == 0, done.stderr
    objects = filter(None, yaml.load_all(done.stdout, yaml.CSafeLoader))
    return {(obj["kind"], obj["metadata"]["name"]): obj for obj in objects}
