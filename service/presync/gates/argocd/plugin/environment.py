"""What Argo CD tells a plugin about one render, in its environment variables."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from presync.config.render import RenderSettings
from presync.engines.argocd.sources.build import Build
from presync.errors import ConfigError
from presync.manifests.source import Target
from presync.model.version import DEFAULT_VERSION, KubeVersion


@dataclass(frozen=True, slots=True)
class PluginBuild(Build):
    """A build whose variables are the plugin's environment."""

    variables: Mapping[str, str] = field(default_factory=lambda: os.environ, repr=False)

    @classmethod
    def from_environment(cls, directory: Path, settings: RenderSettings) -> "PluginBuild":
        get = os.environ.get
        if not (app := get("ARGOCD_APP_NAME")):
            raise ConfigError("ARGOCD_APP_NAME is not set. This command is for Argo CD to run, as a plugin")
        version = get("KUBE_VERSION")
        target = Target(
            namespace=get("ARGOCD_APP_NAMESPACE", ""),
            version=KubeVersion.parse(version) if version else DEFAULT_VERSION,
            api_versions=tuple(filter(None, get("KUBE_API_VERSIONS", "").split(","))),
            settings=settings,
            inspect=False,
        )
        root = _root(directory, get("ARGOCD_APP_SOURCE_PATH", ""))
        revisions = get("ARGOCD_APP_REVISION", ""), get("ARGOCD_APP_SOURCE_TARGET_REVISION", "")
        return cls(app, *revisions, directory, root, target)


def _root(directory: Path, source_path: str) -> Path:
    """Argo CD may have copied only a part of the repository, so climb no further than the names agree."""
    for part in reversed(PurePosixPath(os.path.normpath(source_path)).parts):
        if directory.name != part:
            break
        directory = directory.parent
    return directory
