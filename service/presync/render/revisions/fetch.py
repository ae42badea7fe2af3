"""Fetches charts, Git revisions and files, and keeps exact versions in a cache on the disk."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import tempfile
import threading
import urllib.error
import urllib.request
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from presync import deadline
from presync.config.render import RenderSettings
from presync.errors import RenderError
from presync.lazy import cached_property
from presync.render.files import Quota, os_errors
from presync.render.go_templates import newest_in_range
from presync.render.revisions.addresses import Address
from presync.render.revisions.programs import ProgramError, git, run

_EXACT = re.compile(r"=?v?\d+\.\d+\.\d+(?:[-+_][\w.+-]+)?|sha256:[0-9a-f]{64}|[0-9a-f]{40}|[0-9a-f]{64}")
_VERSIONED = re.compile(r"/(?:v?\d+\.\d+\.\d+[\w.+-]*|[0-9a-f]{40})/")
_RANGE = re.compile(r"[*<>=~^| ]|^v?\d+(\.\d+)?\.[xX]")
_CHART_NAME = re.compile(r"\w[\w./-]*")
_LOOPBACK = re.compile(r"(localhost|127\.\d+\.\d+\.\d+)(:\d+)?")


class PulledChart(NamedTuple):
    archive: Path
    #: Of its manifest in an OCI registry. Empty for a Helm repository's chart.
    digest: str


def is_pinned(revision: str) -> bool:
    """Whether a Git revision is a commit, a version or a range of versions, and so no branch."""
    return bool(_EXACT.fullmatch(revision) or _RANGE.search(revision) or revision.startswith("refs/tags/"))


def cache_directory() -> Path:
    own = os.environ.get("PRESYNC_CACHE")
    return Path(
        own or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "presync"
    ).absolute()


class Fetcher:
    """Fetches each thing once. What may move is kept in `scratch`, for this run. Threads may share one."""

    def __init__(self, scratch: Path, settings: RenderSettings) -> None:
        self._scratch = scratch
        self._settings = settings
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._failures: dict[str, RenderError] = {}

    def chart(self, url: str, name: str, version: str, *, plain_http: bool = False) -> PulledChart:
        """`version` is a version, a range or a digest. `name` is empty if an `oci://` URL ends in it."""
        address = Address.of(url)
        if name and not _CHART_NAME.fullmatch(name):
            raise RenderError(f"{name!r} is not the name of a chart")

        def pull(directory: Path) -> None:
            into = [f"--destination={directory}"]
            if url.startswith("oci://"):
                said = self._pull_oci(f"{url.rstrip('/')}/{name}".rstrip("/"), version, into, plain_http)
                (directory / "digest").write_text("".join(re.findall(r"Digest: (\S+)", said)[:1]))
            else:
                alias, flags = self._repository(url.rstrip("/"))
                self._helm("pull", *flags, *into, f"--version={version}", "--", f"{alias}/{name}")
                (directory / "digest").touch()
            next(directory.glob("*.tgz")).rename(directory / "chart.tgz")

        what = f"the chart {name} {version} from {address}" if name else f"the chart {address} {version}"
        directory = self._once(what, url, pull, is_exact=bool(_EXACT.fullmatch(version)))
        return PulledChart(directory / "chart.tgz", (directory / "digest").read_text())

    def revision(self, url: str, revision: str, local: Path | None = None) -> tuple[Path, str]:
        """The files and the commit of a Git revision. `local` is a clone that may have it already."""
        seconds = self._settings.fetch_seconds

        def clone(directory: Path) -> None:
            files, wanted = directory / "files", revision or "HEAD"
            git(directory, "init", "--quiet", "--template=", "files")
            if _RANGE.search(wanted):
                listed = git(files, "ls-remote", "--tags", "--refs", "--", url, seconds=seconds)
                tags = re.findall(r"refs/tags/(\S+)", listed)
                wanted = f"refs/tags/{newest_in_range(tags, wanted, self._settings)}"
            if wanted.startswith(("-", "+")) or ":" in wanted:
                raise RenderError(f"{wanted!r} is not a Git revision")
            for origin in (*([str(local)] if local else []), url):
                with contextlib.suppress(*([] if origin == url else [ProgramError])):
                    git(files, "fetch", "--quiet", "--depth=1", "--", origin, wanted, seconds=seconds)
                    break
            git(files, "checkout", "--quiet", "--detach", "FETCH_HEAD", seconds=seconds)
            (directory / "commit").write_text(git(files, "rev-parse", "HEAD").strip())
            shutil.rmtree(files / ".git")

        what = f"{revision or 'HEAD'} of {Address.parse(url) or 'this repository'}"
        directory = self._once(
            what, url, clone, is_exact=bool(_EXACT.fullmatch(revision.removeprefix("refs/tags/")))
        )
        return directory / "files", (directory / "commit").read_text()

    def artifact(self, url: str, version: str, *, plain_http: bool = False) -> Path:
        """The files of an OCI artifact of Flux's, at a tag or a digest."""
        reference = f"{url}{'@' if version.startswith('sha256:') else ':'}{version}"

        def pull(directory: Path) -> None:
            flags = [f"--output={directory}", f"--insecure-registry={plain_http}"]
            run("flux", ["pull", "artifact", *flags, "--", reference], seconds=self._settings.fetch_seconds)

        what = f"the artifact {Address.of(url)} {version}"
        return self._once(what, url, pull, is_exact=bool(_EXACT.fullmatch(version)))

    def file(self, url: str) -> Path:
        """It counts as exact if a directory in its path is a version or a commit."""

        def download(directory: Path) -> None:
            try:
                with urllib.request.urlopen(
                    url, timeout=deadline.remaining(self._settings.fetch_seconds)
                ) as response:
                    data = response.read(self._settings.max_unpacked_bytes + 1)
            except (urllib.error.URLError, TimeoutError) as error:
                deadline.check()
                raise ProgramError(str(getattr(error, "reason", error))) from None
            Quota(self._settings).foresee(len(data))
            (directory / "file").write_bytes(data)

        return self._once(str(Address.of(url)), url, download, is_exact=bool(_VERSIONED.search(url))) / "file"

    def _once(self, what: str, url: str, fill: Callable[[Path], None], *, is_exact: bool) -> Path:
        name = hashlib.sha256(f"{what}\n{url}".encode(errors="replace")).hexdigest()[:32]
        directory = (cache_directory() if is_exact else self._scratch) / name
        with self._locks[name]:
            if name not in self._failures and not directory.is_dir():
                try:
                    self._fill(directory, fill)
                except RenderError as error:
                    place = f" ({error.file})" if error.file else ""
                    self._failures[name] = RenderError(f"{what} could not be fetched: {error.message}{place}")
        if name in self._failures:
            raise RenderError(self._failures[name].message)
        return directory

    def _fill(self, directory: Path, fill: Callable[[Path], None]) -> None:
        """An entry appears whole or not at all, also to another run that shares the cache."""
        with os_errors(str(directory.parent)):
            directory.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            unfinished = Path(tempfile.mkdtemp(prefix=".", dir=directory.parent))
        try:
            with os_errors():
                fill(unfinished)
            with contextlib.suppress(OSError):
                unfinished.rename(directory)
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)

    def _helm(self, *arguments: str) -> str:
        done = run(self._settings.helm, arguments, seconds=self._settings.fetch_seconds)
        return (done.stdout + done.stderr).decode(errors="replace")

    def _pull_oci(self, reference: str, version: str, flags: list[str], plain_http: bool) -> str:
        """As with Docker, a registry on loopback may speak plain HTTP."""
        is_digest = version.startswith("sha256:")
        chart = ["--", f"{reference}@{version}"] if is_digest else [f"--version={version}", "--", reference]
        try:
            return self._helm("pull", *flags, *chart)
        except ProgramError as error:
            is_plain = re.search("HTTP response to HTTPS client|not look like a TLS handshake", error.message)
            if not (is_plain and (plain_http or _LOOPBACK.fullmatch(Address.of(reference).host))):
                raise
            return self._helm("pull", "--plain-http", *flags, *chart)

    def _repository(self, url: str) -> tuple[str, list[str]]:
        """The name and flags by which Helm finds a repository's fresh index, with the user's login for it."""
        alias = self._logins.get(url, "source")

        def flags(directory: Path) -> list[str]:
            own = [] if url in self._logins else [f"--repository-config={directory}/repositories.yaml"]
            return [f"--repository-cache={directory}", *own]

        def update(directory: Path) -> None:
            if url in self._logins:
                self._helm("repo", "update", *flags(directory), "--", alias)
            else:
                self._helm("repo", "add", *flags(directory), "--", alias, url)

        return alias, flags(self._once(f"the index of {Address.of(url)}", url, update, is_exact=False))

    @cached_property
    def _logins(self) -> dict[str, str]:
        """The repositories that the user has added to Helm, by their URL."""
        try:
            listed = json.loads(run(self._settings.helm, ["repo", "list", "--output=json"]).stdout or "[]")
        except ProgramError:
            return {}
        return {each["url"].rstrip("/"): each["name"] for each in listed}
