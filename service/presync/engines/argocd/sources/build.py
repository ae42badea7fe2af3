"""One render of an Application's source, with Argo CD's build variables."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from presync.manifests.source import Target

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
    """Where an Application's source is checked out, and what it is rendered for."""

    #: `<name>`, or `<namespace>_<name>` for an Application outside Argo CD's namespace.
    app: str
    revision: str
    target_revision: str
    directory: Path
    #: The top of Argo CD's copy of the repository.
    root: Path
    target: Target
    #: Argo CD's build environment, such as `ARGOCD_APP_NAME`.
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)

    def path(self, given: str) -> Path:
        """A path from the Application: a leading `/` is the top of the repository."""
        base = self.root if given.startswith("/") else self.directory
        return Path(os.path.normpath(base / given.lstrip("/")))

    def expand(self, text: str) -> str:
        return expand_variables(text, self.variables)


def expand_variables(text: str, variables: Mapping[str, str]) -> str:
    """Argo CD's `Env.Envsubst`. Only build variables are filled in, so no token is within reach."""

    def value(match: re.Match[str]) -> str:
        name = match[1] or match[2] or match[3]
        return "$" if name == "$" else variables.get(name, "") if name in _EXPANDED else ""

    return _VARIABLE.sub(value, text)
