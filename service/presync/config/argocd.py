"""The `argocd` section."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator, model_validator

from presync.config.base import Section


class AdmissionSettings(Section):
    """The validating webhook on Applications."""

    #: `report` answers at once and judges afterwards. `gate` holds a sync that must not go on.
    mode: Literal["off", "report", "gate"] = "off"
    #: `HOST:PORT` on which this one route is also served, over TLS, for the API server.
    bind: str = ""
    #: A PEM certificate and its key, read again when they change. Without them presync makes its own.
    cert_file: Path | None = None
    key_file: Path | None = None
    #: A ValidatingWebhookConfiguration, whose `path` and `caBundle` presync then keeps current.
    webhook_configuration: str = Field(default="", pattern=r"^[a-z0-9.:-]*$")
    #: How long the API server is kept waiting. A slower check goes on, and the sync is refused until it ends.
    answer_seconds: PositiveFloat = Field(default=25, le=28)

    @field_validator("mode", mode="before", json_schema_input_type=Literal["off", "report", "gate", False])
    @classmethod
    def _off_without_quotes(cls, mode: object) -> object:
        """YAML reads a bare `off` as false."""
        return "off" if mode is False else mode

    @model_validator(mode="after")
    def _has_a_certificate(self) -> Self:
        if (self.cert_file is None) != (self.key_file is None):
            raise ValueError("give both certFile and keyFile, or neither")
        if self.bind and not (self.cert_file or self.webhook_configuration):
            raise ValueError("bind needs certFile and keyFile, or a webhookConfiguration to make them for")
        return self


class ArgocdSettings(Section):
    #: Argo CD's API server, from which a sync's render is fetched. Setting it also starts the count
    #: of syncs that had no verdict.
    url: str = Field(default="", pattern=r"^(https?://\S+)?$")
    #: The PEM certificates that `url` is verified against, in place of the system's.
    ca_file: Path | None = None
    #: The name that the certificate must bear, where that is not the host of `url`.
    server_name: str = ""
    #: The server's own PEM certificate, to accept in place of any other, whatever its names and dates.
    pinned_certificate_file: Path | None = None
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
    #: The release to judge by, such as "2.14". By default the one that `url` reports, or else the newest.
    version: str = Field(default="", pattern=r"^(v?\d{1,4}\.\d{1,4}(\.\d{1,4})?)?$")
    admission: AdmissionSettings = Field(default_factory=AdmissionSettings)

    def exempts(self, app: str) -> bool:
        return any(fnmatchcase(app, pattern) for pattern in self.exempt)
