"""One app on the real control plane, synced by each way of applying."""

import json

from presync.model.objects import dig
from presync.model.paths import replaced
from tests.support.checks import as_text, online
from tests.support.helm_release import Release
from tests.support.objects import deployment

MAIN = ("spec", "template", "spec", "containers", 0)
RULES = ("lossy-merge", "live-value-overwritten", "ownership-conflict")


def web(image="web:1", *, replicas=None, pod=None, **container):
    obj = deployment(image=image)
    obj = replaced(obj, MAIN, dig(obj, *MAIN) | container)
    obj = replaced(obj, MAIN[:3], dig(obj, *MAIN[:3]) | (pod or {}))
    return replaced(obj, ("spec", "replicas"), replicas)


def variables(*pairs):
    return [dict(zip(("name", "value"), pair.split("="), strict=True)) for pair in pairs]


class App:
    """`mode` is `client`, `server`, `helm3` or `helm4`. Both server-side modes force conflicts."""

    def __init__(self, plane, namespace, directory, mode):
        self.plane, self.namespace, self.mode = plane, namespace, mode
        self.release = Release(plane, namespace, directory, 3)

    def kubectl(self, *arguments, stdin=None):
        return self.plane.kubectl(*arguments, "-n", self.namespace, stdin=stdin)

    def get(self, kind, name, *path):
        return dig(self.release.get(kind, name), *path)

    def patch(self, target, body, manager="kubectl-edit", style="strategic"):
        self.kubectl("patch", target, f"--field-manager={manager}", f"--type={style}", "-p", json.dumps(body))

    def create(self, objects):
        self.kubectl("create", "-f", "-", stdin=as_text(objects))

    def sync(self, objects, *flags, succeeds=True):
        if self.mode.startswith("helm"):
            flags += self._write(objects)
            done = self.release.helm("upgrade", "--install", "shop", self.release.chart, *flags)
            assert (done.returncode == 0) == succeeds, done.stderr
        else:
            server = ("--server-side", "--force-conflicts", "--field-manager=gitops")
            self.plane.apply(
                objects, "-n", self.namespace, *(server if self.mode == "server" else ()), *flags
            )

    def findings(self, objects, *flags):
        """The findings of the rules under test, and of the one that they must not repeat."""
        if self.mode.startswith("helm"):
            verdict = self.release.verdict(*self._write(objects), *flags)
        else:
            manager = ("--field-manager=gitops",) if self.mode == "server" else ()
            verdict = online(
                self.plane, objects, self.namespace, f"--apply-mode={self.mode}", *manager, *flags
            )
        assert verdict["decision"] != "error", verdict["error"]
        assert not [each for each in verdict["unchecked"] if each["warns"]]
        return [each for each in verdict["findings"] if each["rule"] in RULES]

    def finding(self, objects, rule, *flags, severity="warn"):
        (found,) = self.findings(objects, *flags)
        assert (found["rule"], found["severity"]) == (rule, severity), found
        return found

    def _write(self, objects):
        self.release.major = int(self.mode[-1])
        self.release.write(objects)
        return ("--force-conflicts",) if self.mode == "helm4" else ()
