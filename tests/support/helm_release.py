"""A real Helm release, and presync's verdict on its next upgrade."""

import json
import subprocess

from tests.support.checks import online
from tests.support.programs import helm


class Release:
    """A release named `shop`, whose chart is whatever objects it was last given."""

    def __init__(self, plane, namespace, directory, major):
        self.plane, self.namespace, self.major = plane, namespace, major
        self.chart = directory / "chart"
        for part in ("templates", "crds"):
            (self.chart / part).mkdir(parents=True)
        (self.chart / "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")

    def write(self, objects, crds=()):
        (self.chart / "templates" / "all.yaml").write_text("\n---\n".join(map(json.dumps, objects)))
        for index, definition in enumerate(crds):
            (self.chart / "crds" / f"{index}.yaml").write_text(json.dumps(definition))

    def helm(self, *arguments):
        argv = [helm(self.major), f"--kubeconfig={self.plane.kubeconfig}", "-n", self.namespace, *arguments]
        return subprocess.run(argv, capture_output=True, text=True, timeout=120)

    def verdict(self, *flags):
        mode = ["--apply-mode=helm", f"--helm={helm(self.major)}", "--release=shop"]
        return online(self.plane, self.chart, self.namespace, *mode, *flags)

    def upgrade(self, objects, *flags, crds=()):
        """The verdict, once Helm has been seen to agree with it."""
        self.write(objects, crds)
        verdict = self.verdict(*flags)
        done = self.helm("upgrade", "--install", "shop", self.chart, *flags)
        assert verdict["decision"] != "error", verdict
        assert (verdict["decision"] == "block") == (done.returncode != 0), (verdict, done.stderr)
        return verdict

    def get(self, kind, name):
        done = self.plane.kubectl("get", kind, name, "-n", self.namespace, "-ojson", "--ignore-not-found")
        return json.loads(done.stdout or "null")
