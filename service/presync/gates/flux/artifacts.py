"""Downloads what source-controller serves, and trusts it only if the digest matches."""

import hashlib
from pathlib import Path

import urllib3

from presync.config.root import Config
from presync.engines.flux.api import Artifact
from presync.engines.flux.cache import Cache
from presync.errors import LimitError, StateError
from presync.render.archive import unpack

_ALGORITHMS = ("sha1", "sha256", "sha384", "sha512")
_RETRIES = urllib3.Retry(total=2, backoff_factor=0.2, redirect=False, raise_on_redirect=False)


class Artifacts:
    """Unpacks each artifact once, under `directory`."""

    def __init__(self, directory: Path, config: Config, cache: Cache) -> None:
        self._directory = directory
        self._config = config
        self._cache = cache
        self._unpacked: dict[str, Path] = {}

    def unpacked(self, artifact: Artifact, archive: bytes | None = None) -> Path:
        """The artifact's files. Give `archive` if it has been downloaded already."""
        if artifact.digest not in self._unpacked:
            destination = self._directory / hashlib.sha256(artifact.digest.encode()).hexdigest()[:16]
            archive = archive or self._cache.get(
                artifact.digest, lambda: download(artifact, self._config), len
            )
            destination.mkdir(exist_ok=True)
            unpack(archive, destination, self._config.render)
            self._unpacked[artifact.digest] = destination
        return self._unpacked[artifact.digest]


def download(artifact: Artifact, config: Config) -> bytes:
    algorithm, _, expected = artifact.digest.partition(":")
    if algorithm not in _ALGORITHMS:
        raise StateError(
            f"cannot verify the artifact of {artifact.revision}: its digest is {algorithm or 'missing'}, "
            f"and presync knows {', '.join(_ALGORITHMS)}"
        )
    archive = _get(artifact.url, config)
    if hashlib.new(algorithm, archive).hexdigest() != expected:
        raise StateError(f"the artifact at {artifact.url} does not have the digest {artifact.digest}")
    return archive


def _get(url: str, config: Config) -> bytes:
    limit = config.render.max_unpacked_bytes
    timeout = urllib3.Timeout(connect=5, read=config.state.timeout_seconds)
    try:
        with urllib3.PoolManager(timeout=timeout, retries=_RETRIES) as pool:
            response = pool.request("GET", url, preload_content=False, decode_content=False, redirect=False)
            if response.status != 200:
                raise StateError(f"cannot download {url}: the answer was {response.status}")
            archive = response.read(limit + 1)
    except urllib3.exceptions.HTTPError as error:
        raise StateError(
            f"cannot download {url}: source-controller does not answer. "
            "Does a NetworkPolicy in Flux's namespace admit presync?"
        ) from error
    if len(archive) > limit:
        raise LimitError(f"the artifact at {url} is larger than {limit:,} bytes (render.maxUnpackedBytes)")
    return archive
