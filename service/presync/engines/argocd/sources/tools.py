"""Which of Helm, Kustomize and the directory reader renders a source, and with which parameters."""

from dataclasses import replace

from presync.engines.argocd.sources import parameters
from presync.engines.argocd.sources.build import Build
from presync.engines.argocd.sources.directory import Directory
from presync.engines.argocd.sources.helm import helm_source
from presync.engines.argocd.sources.kustomize import EditedKustomization
from presync.engines.argocd.sources.parameters import DirectoryParameters, HelmParameters, KustomizeParameters
from presync.errors import RenderError
from presync.manifests.source import Render, Target
from presync.model.objects import Obj
from presync.model.version import KubeVersion
from presync.render.jsonnet import Jsonnet
from presync.render.layout import kustomization_file

HELM, KUSTOMIZE, DIRECTORY = TOOLS = ("helm", "kustomize", "directory")


def tool_of(given: Obj, *, has_chart: bool, has_kustomization: bool) -> str:
    """As in Argo CD, a tool's own parameters choose it, and otherwise the files do."""
    if given.keys() & parameters.names_of(DirectoryParameters):
        return DIRECTORY
    for_helm = parameters.names_of(HelmParameters) - parameters.names_of(KustomizeParameters)
    if given.keys() & for_helm or (has_chart and not has_kustomization):
        return HELM
    return KUSTOMIZE if has_kustomization else DIRECTORY


def render_with(tool: str, build: Build, given: Obj, jsonnet: Jsonnet | None = None) -> Render:
    """`given` are the tool's parameters, by the names that the plugin has for them."""
    if tool == HELM:
        if not (build.directory / "Chart.yaml").is_file():
            raise RenderError("the source has Helm's parameters, but there is no Chart.yaml")
        helm = parameters.parse(HelmParameters, given, "a chart")
        target = replace(_capable(build.target, helm), namespace=helm.namespace or build.target.namespace)
        return helm_source(build, helm).render(target)
    if tool == KUSTOMIZE:
        if not (file := kustomization_file(build.directory)):
            raise RenderError("the source has Kustomize's parameters, but there is no kustomization")
        edits = parameters.parse(KustomizeParameters, given, "a kustomization")
        return EditedKustomization(build, file, edits).render(_capable(build.target, edits))
    return Directory(build, parameters.parse(DirectoryParameters, given, "a directory"), jsonnet).render(
        build.target
    )


def _capable(target: Target, given: HelmParameters | KustomizeParameters) -> Target:
    version = KubeVersion.parse(given.kube_version) if given.kube_version else target.version
    return replace(target, version=version, api_versions=given.api_versions or target.api_versions)
