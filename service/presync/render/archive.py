"""Reads tar.gz archives that nobody vouches for."""

import contextlib
import gzip
import io
import os
import posixpath
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

from presync import deadline
from presync.config.render import RenderSettings
from presync.errors import RenderError
from presync.render.files import Quota, os_errors, printable

GZIP_MAGIC = b"\x1f\x8b"

_MAX_PATH_PARTS = 64


def unpack(archive: bytes | IO[bytes], destination: Path, settings: RenderSettings) -> int:
    """Write the archive's files and directories into `destination`, which must be empty or absent.

    Symbolic links are made last, so nothing is written through one, and must lead to a place inside.
    Returns the size of the files.
    """
    quota = Quota(settings)
    links: dict[str, str] = {}
    size = 0
    with os_errors():
        destination.mkdir(parents=True, exist_ok=True)
    for name, member, data in _members(archive, quota):
        path = destination / name
        with os_errors(printable(name)):
            _make_directory(path if member.isdir() else path.parent, quota)
            if member.issym():
                links[name] = member.linkname
            elif member.islnk():
                os.link(destination / _safe_name(member.linkname), path)
            elif member.isfile():
                with path.open("wb") as file:
                    file.writelines(data)
                size += member.size
    _make_links(links, destination)
    return size


def read_archive(archive: bytes, quota: Quota) -> dict[str, bytes]:
    """The regular files of the archive, by name."""
    files = {}
    for name, member, data in _members(archive, quota):
        if member.issym() or member.islnk():
            raise RenderError("a chart archive may not hold links", file=printable(name))
        if member.isfile():
            files[name] = b"".join(data)
    return files


def _make_directory(directory: Path, quota: Quota) -> None:
    if not directory.is_dir():
        if not directory.parent.is_dir():
            quota.add_file()
            _make_directory(directory.parent, quota)
        directory.mkdir()


def _make_links(links: dict[str, str], destination: Path) -> None:
    root = os.path.realpath(destination)
    for name, target in links.items():
        with os_errors(printable(name)):
            if not target or "\0" in target:
                raise RenderError("is a symbolic link to nowhere", file=printable(name))
            (destination / name).symlink_to(target)
    for name, target in links.items():
        if os.path.isabs(target) or not Path(os.path.realpath(destination / name)).is_relative_to(root):
            raise RenderError("is a symbolic link that leads outside the source", file=printable(name))


def _members(
    archive: bytes | IO[bytes], quota: Quota
) -> Iterator[tuple[str, tarfile.TarInfo, Iterator[bytes]]]:
    packed = io.BytesIO(archive) if isinstance(archive, bytes) else archive
    with _format_errors(), gzip.GzipFile(fileobj=packed, mode="rb") as unzipped:
        metered = _Metered(unzipped, quota)
        with tarfile.open(fileobj=cast(IO[bytes], metered), mode="r|", tarinfo=_StrictHeader) as tar:
            for member in tar:
                quota.add_file()
                name = _safe_name(member.name)
                if member.issparse() or member.isdev():
                    raise RenderError("is not a regular file", file=printable(name))
                content = tar.extractfile(member) if member.isfile() else None
                if content:
                    quota.foresee(member.size)
                yield name, member, _pieces(content)
        # Only the end of the stream proves its checksum.
        while metered.read(1 << 16):
            pass


def _pieces(content: IO[bytes] | None) -> Iterator[bytes]:
    with _format_errors():
        while content and (piece := content.read(1 << 20)):
            deadline.tick()
            yield piece


def _safe_name(name: str) -> str:
    parts = name.split("/")
    if name.startswith("/") or ".." in parts or "\0" in name:
        raise RenderError("leads outside the archive", file=printable(name[:200]))
    if len(parts) > _MAX_PATH_PARTS:
        raise RenderError(f"lies more than {_MAX_PATH_PARTS} directories deep", file=printable(name[:200]))
    return posixpath.normpath(name)


class _StrictHeader(tarfile.TarInfo):
    """`tarfile` takes a damaged header for the end of the archive, which would give a part of the source."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> "_StrictHeader":
        try:
            header = super().frombuf(buf, encoding, errors)
        except tarfile.HeaderError:
            if buf.strip(b"\0"):
                raise tarfile.ReadError("damaged header") from None
            raise
        if header.size < 0 or (not header.isfile() and header.size > 1 << 16):
            raise tarfile.ReadError("damaged header")
        return header


class _Metered:
    """Counts unpacked bytes as they come, so headers and padding are limited too."""

    def __init__(self, stream: gzip.GzipFile, quota: Quota) -> None:
        self._stream = stream
        self._quota = quota

    def read(self, size: int) -> bytes:
        data = self._stream.read(size)
        self._quota.add_bytes(len(data))
        return data


@contextlib.contextmanager
def _format_errors() -> Iterator[None]:
    try:
        yield
    except (tarfile.TarError, OSError, zlib.error, EOFError, ValueError, IndexError, RecursionError):
        raise RenderError("not a complete tar.gz archive") from None
