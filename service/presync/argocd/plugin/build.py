"""What Argo CD tells a plugin about one render."""

import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from presync.config.render import RenderSettings
from presync.errors import ConfigError
from presync.model.version import NEWEST_MEASURED, KubeVersion
from presync.render.base import Target

_VARIABLE = re.compile(r"\$(?:\{([^}]*)\}|([*#$@!?0-9-])|(\w+))", re.ASCII)
_EXPANDED = {
    f"ARGOCD_APP_{name}"
    for name in (
        "NAME",
        "NAMESPACE",
        "PROJECT_NAME",
        "REVISION",
        "REVISION_SHORT",
        "REVISION_SHORT_8",
        "SOURCE_REPO_URL",
        "SOURCE_PATH",
        "SOURCE_TARGET_REVISION",
    )
}


@dataclass(frozen=True, slots=True)
class Build:
    #: `<name>`, or `<namespace>_<name>` for an Application outside Argo CD's namespace.
    app: str
    revision: str
    target_revision: str
    directory: Path
    #: The top of Argo CD's copy of the repository.
    root: Path
    target: Target

    @classmethod
    def from_environment(cls, directory: Path, settings: RenderSettings) -> "Build":
        get = os.environ.get
        if not (app := get("ARGOCD_APP_NAME")):
            raise ConfigError("ARGOCD_APP_NAME is not set. This command is for Argo CD to run, as a plugin")
        version = get("KUBE_VERSION")
        target = Target(
            namespace=get("ARGOCD_APP_NAMESPACE", ""),
            version=KubeVersion.parse(version) if version else NEWEST_MEASURED,
            api_versions=tuple(filter(None, get("KUBE_API_VERSIONS", "").split(","))),
            settings=settings,
            inspect=False,
        )
        root = _root(directory, get("ARGOCD_APP_SOURCE_PATH", ""))
        revisions = get("ARGOCD_APP_REVISION", ""), get("ARGOCD_APP_SOURCE_TARGET_REVISION", "")
        return cls(app, *revisions, directory, root, target)

    def path(self, given: str) -> Path:
        """A path from the Application: a leading `/` is the top of the repository."""
        base = self.root if given.startswith("/") else self.directory
        return Path(os.path.normpath(base / given.lstrip("/")))


def expand(text: str) -> str:
    """Fill in Argo CD's build variables. Any other is empty, so the sidecar's token stays out of reach."""

    def value(match: re.Match[str]) -> str:
        name = match[1] or match[2] or match[3]
        return "$" if name == "$" else os.environ.get(name, "") if name in _EXPANDED else ""

    return _VARIABLE.sub(value, text)


def _root(directory: Path, source_path: str) -> Path:
    """Argo CD may have copied only a part of the repository, so climb no further than the names agree."""
    for part in reversed(PurePosixPath(os.path.normpath(source_path)).parts):
        if directory.name != part:
            break
        directory = directory.parent
    return directory
