"""The real kubectl and Helm, each sending many objects in one call."""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

from presync.model.apply import Method
from presync.model.objects import annotations_of, name_of, with_metadata
from tests.support.differential.lives import ACTORS
from tests.support.programs import helm, kubernetes_program


def _complaints(errors, names):
    """What the error output says about each object that it names."""
    parts = re.split(r" && |\n(?=Error|error|The |Apply failed|Warning|unable to)", errors)
    parts = [part for part in parts if not part.startswith("Warning")]
    return {name: said[0] for name in names if (said := [part for part in parts if name in part])}


def kubectl(plane, actor, manifests, **options):
    """For each refused object's name, the complaint."""
    done = _run_kubectl(plane, actor, manifests, "name", **options)
    refused = set(map(name_of, manifests)) - {line.rpartition("/")[2] for line in done.stdout.splitlines()}
    return dict.fromkeys(refused, "") | _complaints(done.stderr, refused)


def dry_run_results(plane, actor, manifests):
    """The objects that the server would store. kubectl prints them only if it is refused none."""
    done = _run_kubectl(plane, actor, manifests, "json", dry_run=True)
    assert done.returncode == 0, done.stderr[-3000:]
    printed = json.loads(done.stdout)
    return printed.get("items", [printed])


def _run_kubectl(plane, actor, manifests, output, *, creating=False, dry_run=False, strict=False):
    """Unless `strict`, kubectl is kept from OpenAPI, which it parses anew for every object.
    It then merges by its compiled-in types, as Argo CD and Helm do.
    """
    treatment = ACTORS[actor]
    if treatment.method is Method.SERVER:
        forced = f"--force-conflicts={treatment.force_conflicts}".lower()
        arguments = ["apply", "--server-side", f"--field-manager={treatment.manager}", forced]
    elif treatment.method is Method.CLIENT:
        arguments = ["apply", f"--openapi-patch={strict}".lower()]
    else:
        arguments = ["create" if creating else "replace"]
    arguments += [f"--validate={strict}".lower(), f"--dry-run={'server' if dry_run else 'none'}"]
    # presync follows a recent client, however old the server is.
    argv = [
        kubernetes_program(max(plane.version, "1.34"), "kubectl"),
        f"--kubeconfig={plane.kubeconfig}",
        *arguments,
    ]
    argv += [f"--cache-dir={plane.directory}/cache", "--filename=-", f"--output={output}"]
    return subprocess.run(
        argv, input="\n".join(map(json.dumps, manifests)), capture_output=True, text=True, timeout=900
    )


class Release:
    """One Helm release, always applied client-side."""

    def __init__(self, plane, namespace, major):
        self.plane, self.namespace, self.major = plane, namespace, major
        #: By name, the manifests of the last release that was deployed.
        self.deployed = {}

    def marked(self, manifest):
        """With the marks that Helm puts on what it sends."""
        owner = {"meta.helm.sh/release-name": "trial", "meta.helm.sh/release-namespace": self.namespace}
        emptied = {key: "" for key, value in annotations_of(manifest).items() if value is None}
        return with_metadata(
            manifest, labels={"app.kubernetes.io/managed-by": "Helm"}, annotations=emptied | owner
        )

    def upgrade(self, manifests):
        """For each refused object's name, the complaint. Helm goes on past a refusal."""
        with tempfile.TemporaryDirectory() as folder:
            chart = Path(folder)
            (chart / "templates").mkdir()
            (chart / "Chart.yaml").write_text("{apiVersion: v2, name: trial, version: 1.0.0}")
            (chart / "templates/all.yaml").write_text(
                "\n---\n".join(json.dumps(each, indent=1) for each in manifests)
            )
            argv = [helm(self.major), "upgrade", "--install", "trial", chart, f"--namespace={self.namespace}"]
            argv += ["--qps=1000", "--burst-limit=1000", "--disable-openapi-validation", "--history-max=0"]
            argv += ["--server-side=false"] if self.major > 3 else []
            environment = os.environ | {"KUBECONFIG": str(self.plane.kubeconfig), "HOME": folder}
            done = subprocess.run(argv, env=environment, capture_output=True, text=True, timeout=900)
        if done.returncode == 0:
            self.deployed = {name_of(each): each for each in manifests}
            return {}
        errors = done.stderr[done.stderr.rindex("Error: UPGRADE FAILED") :] if self.deployed else ""
        refused = _complaints(errors, map(name_of, manifests))
        assert refused, done.stderr[-3000:]
        return refused
