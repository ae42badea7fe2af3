"""Downloads what source-controller serves, and trusts it only if the digest matches."""

import hashlib
import io
import posixpath
import tarfile
import threading
from collections.abc import Iterable
from pathlib import Path

import urllib3

from presync import deadline
from presync.config.render import RenderSettings
from presync.config.root import Config
from presync.engines.flux.api import Artifact
from presync.engines.flux.cache import Cache
from presync.engines.flux.trees import ArtifactTree
from presync.errors import LimitError, StateError
from presync.lazy import cached_property
from presync.render.archive import read_archive, unpack
from presync.render.files import Quota
from presync.state.connections import Retry, with_deadline

_ALGORITHMS = ("sha1", "sha256", "sha384", "sha512")
_RETRIES = Retry(total=2, backoff_factor=0.2, redirect=False, raise_on_redirect=False)


class _DownloadedTree(ArtifactTree):
    def __init__(self, archive: bytes, settings: RenderSettings) -> None:
        super().__init__(read_archive(archive, Quota(settings)), settings)
        self._archive = archive

    @cached_property
    def directories(self) -> frozenset[str]:
        with tarfile.open(fileobj=io.BytesIO(self._archive)) as tar:
            return frozenset(posixpath.normpath(each.name) for each in tar if each.isdir())


class Artifacts:
    """Reads each artifact once. What it writes under `directory` is named after its content."""

    def __init__(self, directory: Path, config: Config, cache: Cache) -> None:
        self._directory = directory
        self._config = config
        self._cache = cache
        self._written: set[Path] = set()
        self._trees: dict[str, ArtifactTree] = {}
        self._lock = threading.Lock()

    def unpacked(self, artifact: Artifact, archive: bytes | None = None) -> Path:
        """The artifact's files. Give `archive` if it has been downloaded already."""
        destination = self._place(artifact.digest)
        with self._lock:
            if destination not in self._written:
                archive = archive or self._cache.get(
                    artifact.digest, lambda: download(artifact, self._config), len
                )
                unpack(archive, destination, self._config.render)
                self._written.add(destination)
        return destination

    def tree(self, artifact: Artifact, archive: bytes | None = None) -> ArtifactTree:
        if artifact.digest not in self._trees:
            self._trees[artifact.digest] = kept_tree(artifact, self._config, self._cache, archive)
        return self._trees[artifact.digest]

    def laid_out(self, tree: ArtifactTree, names: Iterable[str], use: str) -> Path:
        names = frozenset(names)
        destination = self._place(f"{use} {tree.digest(names)}")
        with self._lock:
            if destination not in self._written:
                destination.mkdir(exist_ok=True)
                tree.copy(names, destination)
                self._written.add(destination)
        return destination

    def _place(self, content: str) -> Path:
        return self._directory / hashlib.sha256(ascii(content).encode()).hexdigest()[:32]


def kept_tree(artifact: Artifact, config: Config, cache: Cache, archive: bytes | None = None) -> ArtifactTree:
    """The artifact's files, which stay in `cache` after source-controller has deleted them."""
    return cache.get(
        ("tree", artifact.digest),
        lambda: _DownloadedTree(archive or download(artifact, config), config.render),
        # Its archive and the text of its files are held too.
        lambda tree: 3 * tree.size,
        lasting=True,
    )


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
        with with_deadline(urllib3.PoolManager(timeout=timeout, retries=_RETRIES)) as pool:
            response = pool.request("GET", url, preload_content=False, decode_content=False, redirect=False)
            if response.status != 200:
                raise StateError(f"cannot download {url}: the answer was {response.status}")
            archive = response.read(limit + 1)
    except urllib3.exceptions.HTTPError as error:
        deadline.check()
        raise StateError(
            f"cannot download {url}: source-controller does not answer. "
            "Does a NetworkPolicy in Flux's namespace admit presync?"
        ) from error
    if len(archive) > limit:
        raise LimitError(f"the artifact at {url} is larger than {limit:,} bytes (render.maxUnpackedBytes)")
    return archive
