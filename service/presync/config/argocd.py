"""The `argocd` section."""

from presync.config.base import Section


class ArgocdSettings(Section):
    pass
