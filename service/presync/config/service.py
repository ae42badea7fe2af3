"""The `service` section."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from presync.config.base import Section

#: What a token can be allowed. `verdicts` covers the history and the pages.
Route = Literal["checks", "verdicts", "metrics", "argocd", "flux", "admin"]

NamespacePattern = Annotated[str, Field(pattern=r"^[a-z0-9*-]+$")]


class TokenSettings(Section):
    """A bearer token with limited rights. The file never holds the token itself."""

    #: Names the caller in logs and in the history.
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$")
    #: The environment variable that holds the token.
    env: str | None = None
    #: The token's SHA-256 digest in hexadecimal, in place of `env`.
    sha256: str | None = Field(default=None, pattern=r"^[0-9a-fA-F]{64}$")
    routes: tuple[Route, ...] = ("checks", "verdicts")
    #: Cluster names, in which `*` stands for any characters.
    clusters: tuple[str, ...] = ("*",)
    #: Namespaces, in which `*` stands for any characters. Only `*` alone reaches cluster scope.
    namespaces: tuple[NamespacePattern, ...] = ("*",)

    @model_validator(mode="after")
    def _has_one_secret(self) -> Self:
        if (self.env is None) == (self.sha256 is None):
            raise ValueError("give either env or sha256")
        return self


class RetentionSettings(Section):
    #: Verdicts older than this are deleted, and apps with no newer verdict are forgotten.
    days: PositiveFloat = Field(default=90, le=36500)
    #: Past this count the oldest verdicts are deleted, though never an app's latest, nor an override.
    verdicts: PositiveInt = 20_000


class ServiceSettings(Section):
    #: Where people reach the service, for links to verdicts. `PRESYNC_URL` is used when this is empty.
    public_url: str = Field(default="", pattern=r"^(https?://\S+)?$")
    #: Holds the SQLite history and the spool. `PRESYNC_STATE_DIR` overrides it.
    state_dir: Path | None = None
    #: A `postgresql://` or `sqlite:///` URL. `PRESYNC_DATABASE_URL` overrides it, and suits a password.
    database_url: str = ""
    #: The longest that a verdict waits for the database before it goes to the spool.
    database_timeout_seconds: PositiveFloat = 2
    retention: RetentionSettings = Field(default_factory=RetentionSettings)
    tokens: tuple[TokenSettings, ...] = ()
    #: A larger request gets 413.
    max_body_bytes: PositiveInt = 32 * 1024 * 1024
    #: A request that takes longer to arrive gets 408.
    upload_timeout_seconds: PositiveFloat = 30
    #: How many `POST /v1/checks` run at once in one replica. The next gets 429.
    max_checks: PositiveInt = 8
    #: The same for the gates, counted apart so that no pipeline's burst holds up a sync.
    max_gate_checks: PositiveInt = 4
    #: What a replica may use, with its renderers. Unset: `PRESYNC_MEMORY_LIMIT`, or else 2 GiB.
    max_memory_bytes: PositiveInt | None = None
    #: How many apps get series of their own in `/metrics`, held apps first.
    max_app_series: PositiveInt = 5000
    #: How long running checks may take to finish after SIGTERM.
    shutdown_seconds: PositiveInt = 25
