"""The `render` section: which programs render, and within which limits."""

from presync.config.base import Section


class RenderSettings(Section):
    helm: str = "helm"
    kustomize: str = "kustomize"
