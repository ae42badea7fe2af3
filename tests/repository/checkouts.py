"""A Git checkout to run `presync plan` in, and the engines' objects to fill it with."""

import json
import shutil
import subprocess

from tests.flux.upstream import as_file
from tests.support.checks import run_cli
from tests.support.objects import manifest

URL = "https://git.example.test/platform/fleet.git"
LOCAL = {"server": "https://kubernetes.default.svc"}
FINALIZER = {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}


class Checkout:
    def __init__(self, directory, url=URL):
        self.directory = directory
        directory.mkdir(exist_ok=True)
        self.git("init", "--initial-branch=main")
        self.git("config", "remote.origin.url", url)

    def git(self, *arguments):
        argv = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments]
        return subprocess.run(
            argv, cwd=self.directory, check=True, capture_output=True, text=True
        ).stdout.strip()

    def write(self, files):
        """Each file is text, a list of objects, one mapping, or None to remove it or a directory."""
        for name, content in files.items():
            path = self.directory / name
            if content is None:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(as_file([content] if isinstance(content, dict) else content))
        return self

    def commit(self, files):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=Change")
        return self

    def run(self, *arguments, path=""):
        return run_cli("plan", self.directory / path, *arguments)

    def plan(self, *arguments, path=""):
        return Plan(json.loads(self.run("--output=json", *arguments, path=path).stdout))


class Plan(dict):
    """The JSON output."""

    @property
    def decisions(self):
        return {each["app"]: each["decision"] for each in self["verdicts"]}

    @property
    def findings(self):
        """Those that block or warn, as (app, severity, rule, object name)."""
        assert not self.errors, self.errors
        return sorted(
            (verdict["app"], each["severity"], each["rule"], each["object"].get("name"))
            for verdict in self["verdicts"]
            for each in verdict["findings"]
            if each["severity"] != "note"
        )

    @property
    def errors(self):
        return {each["app"]: each["error"]["message"] for each in self["verdicts"] if "error" in each}

    @property
    def actions(self):
        assert not self.errors, self.errors
        return sorted(
            (entry["action"], entry["object"]["kind"], entry["object"]["name"])
            for verdict in self["verdicts"]
            for entry in verdict["plan"]
        )

    @property
    def changes(self):
        """Each field of an updated object, as (old, new)."""
        assert not self.errors, self.errors
        entries = (
            entry for verdict in self["verdicts"] for entry in verdict["plan"] if entry["action"] == "update"
        )
        return {each["field"]: (each["old"], each["new"]) for entry in entries for each in entry["changes"]}

    @property
    def reasons(self):
        return "\n".join(entry["reason"] for verdict in self["verdicts"] for entry in verdict["unchecked"])

    def of(self, app):
        (verdict,) = (each for each in self["verdicts"] if each["app"] == app)
        return verdict


def source(path, **settings):
    return {"repoURL": URL, "path": path, "targetRevision": "main", **settings}


def application(name, *sources, namespace=None, metadata=None, destination=LOCAL, prune=True, **spec):
    sources = sources or [source(f"apps/{name}")]
    spec = {
        "project": "default",
        "destination": destination | {"namespace": namespace or name},
        "syncPolicy": {"automated": {"prune": prune}},
        **({"sources": list(sources)} if len(sources) > 1 else {"source": sources[0]}),
        **spec,
    }
    metadata = {"namespace": "argocd"} | (metadata or {})
    return manifest("argoproj.io/v1alpha1", "Application", name, metadata=metadata, spec=spec)


def application_set(name, generators, template, **spec):
    template = {"metadata": {"name": template["metadata"]["name"]}, "spec": template["spec"]}
    spec = {"generators": generators, "template": template, **spec}
    return manifest(
        "argoproj.io/v1alpha1", "ApplicationSet", name, metadata={"namespace": "argocd"}, spec=spec
    )


def flux(kind, name, namespace="flux-system", **spec):
    versions = {"Kustomization": "kustomize.toolkit.fluxcd.io/v1", "HelmRelease": "helm.toolkit.fluxcd.io/v2"}
    api_version = versions.get(kind, "source.toolkit.fluxcd.io/v1")
    return manifest(
        api_version, kind, name, metadata={"namespace": namespace}, spec={"interval": "1h", **spec}
    )


def kustomization(name, path=None, **spec):
    reference = {"kind": "GitRepository", "name": "flux-system"}
    own = {"path": path or f"./apps/{name}", "prune": True, "sourceRef": reference}
    return flux("Kustomization", name, **own | ({} if path else {"targetNamespace": name}) | spec)


def release(name, chart, version=None, kind="HelmRepository", repository="charts", **spec):
    reference = {"kind": kind, "name": repository, "namespace": "flux-system"}
    own = {"chart": chart, "sourceRef": reference} | ({"version": version} if version else {})
    return flux("HelmRelease", name, name, chart={"spec": own}, **spec)


def bootstrap(cluster="prod"):
    """What `flux bootstrap` commits, less the controllers."""
    objects = [
        flux("GitRepository", "flux-system", url=URL, ref={"branch": "main"}),
        kustomization("flux-system", f"./clusters/{cluster}"),
    ]
    return {f"clusters/{cluster}/flux-system/gotk-sync.yaml": objects}


_WEB = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {app: {{ .Values.app }}}}
  template:
    metadata: {labels: {app: {{ .Values.app }}}}
    spec: {containers: [{name: main, image: "web:{{ .Values.tag | default .Chart.Version }}"}]}
"""


def chart(directory, version="1.0.0", template=_WEB, **metadata):
    """Its values are `app`, which is in the selector, and `tag`."""
    name = directory.rpartition("/")[2]
    return {
        f"{directory}/Chart.yaml": {"apiVersion": "v2", "name": name, "version": version, **metadata},
        f"{directory}/values.yaml": "app: web\n",
        f"{directory}/templates/web.yaml": template,
    }


def publish(host, *versions, name="web"):
    """To the host's Helm repository. Gives its URL."""
    for version in versions:
        directory = host.directory / f"{name}-{version}"
        for file, content in chart(name, version).items():
            (directory / file).parent.mkdir(parents=True, exist_ok=True)
            (directory / file).write_bytes(as_file([content] if isinstance(content, dict) else content))
        host.publish_chart(directory / name)
        host.push_chart(name, version, directory / name)
    return f"{host.url}/charts"


IMAGE = "spec.template.spec.containers[main].image"
