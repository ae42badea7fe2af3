"""The `argocd` section."""

from fnmatch import fnmatchcase
from pathlib import Path

from pydantic import Field, NonNegativeFloat, PositiveFloat

from presync.config.base import Section


class ArgocdSettings(Section):
    #: Argo CD's API server, from which the hook's render is fetched. Setting it also starts the count
    #: of syncs that had no verdict.
    url: str = Field(default="", pattern=r"^(https?://\S+)?$")
    #: The PEM certificates that `url` is verified against, in place of the system's.
    ca_file: Path | None = None
    #: Holds an Argo CD token that may get applications. It is read for each request, so it can be
    #: rotated. Without it, the token is `PRESYNC_ARGOCD_TOKEN`.
    token_file: Path | None = None
    #: Argo CD's own namespace, in the cluster where presync runs.
    namespace: str = "argocd"
    #: Apps that are never checked, as globs. An app outside Argo CD's namespace is `<namespace>_<name>`.
    exempt: tuple[str, ...] = ()
    #: How long Argo CD may take to answer with a render.
    timeout_seconds: PositiveFloat = 90
    #: How long a hook waits for Argo CD to write the revision that it is syncing into the Application.
    operation_wait_seconds: NonNegativeFloat = 20
    #: How often Applications are listed, to count the syncs that had no verdict.
    poll_seconds: PositiveFloat = 30

    def exempts(self, app: str) -> bool:
        return any(fnmatchcase(app, pattern) for pattern in self.exempt)
