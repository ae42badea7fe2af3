"""The settings that come from the environment, because they are secret or differ from Pod to Pod."""

import errno
import os
import tempfile
from pathlib import Path

from pydantic import PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from presync.config.service import ServiceSettings
from presync.errors import ConfigError


class Environment(BaseSettings):
    """Each field is the variable `PRESYNC_<NAME>`. One that is empty counts as not set."""

    model_config = SettingsConfigDict(env_prefix="PRESYNC_", env_ignore_empty=True, frozen=True)

    token: SecretStr = SecretStr("")
    flux_hmac_key: SecretStr = SecretStr("")
    argocd_admission_key: SecretStr = SecretStr("")
    database_url: SecretStr = SecretStr("")
    state_dir: Path | None = None
    url: str = ""
    memory_limit: PositiveInt = 2 * 1024**3


def state_directory(settings: ServiceSettings, environment: Environment) -> Path:
    """Where the history lives, created if it is missing."""
    chosen = environment.state_dir or settings.state_dir
    try:
        directory = chosen or _default_state_directory()
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(
            f"cannot keep state in {error.filename}: {error.strerror}. Set PRESYNC_STATE_DIR"
        ) from None
    return directory.absolute()


def _default_state_directory() -> Path:
    home = Path(os.path.expanduser("~"))
    if base := os.environ.get("XDG_STATE_HOME"):
        return Path(base) / "presync"
    if os.access(home, os.W_OK):
        return home / ".local" / "state" / "presync"
    # A container's user often has no home.
    directory = Path(tempfile.gettempdir()) / f"presync-state-{os.getuid()}"
    directory.mkdir(mode=0o700, exist_ok=True)
    if (found := directory.lstat()).st_uid != os.getuid() or found.st_mode & 0o077:
        raise PermissionError(errno.EACCES, "others have access to it", directory)
    return directory
