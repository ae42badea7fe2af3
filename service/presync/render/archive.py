"""Reads tar.gz archives that nobody vouches for."""

import contextlib
import io
import os
import posixpath
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from presync import deadline
from presync.config.render import RenderSettings
from presync.errors import RenderError
from presync.render.files import Quota, os_errors, printable

GZIP_MAGIC = b"\x1f\x8b"

_MAX_PATH_PARTS = 64
_GZIP_WINDOW = 16 + zlib.MAX_WBITS
_PACKED_PIECE, _UNPACKED_PIECE = 1 << 18, 1 << 20


def unpack(archive: bytes | IO[bytes], destination: Path, settings: RenderSettings) -> int:
    """Write the archive's files and directories into `destination`, which must be empty or absent.

    Symbolic links are made last, so nothing is written through one, and must lead to a place inside.
    Returns the size of the files.
    """
    quota = Quota(settings)
    links: dict[str, str] = {}
    directories: set[str] = set()
    size = 0
    with os_errors():
        destination.mkdir(parents=True, exist_ok=True)
    for name, member, data in _members(archive, quota):
        path = destination / name
        with os_errors(printable(name)):
            if (directory := name if member.isdir() else posixpath.dirname(name)) not in directories:
                _make_directory(destination / directory, quota)
                directories.add(directory)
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
    with _format_errors(), io.BufferedReader(_Unzipped(packed, quota), _UNPACKED_PIECE) as unzipped:
        with tarfile.open(fileobj=unzipped, mode="r|", tarinfo=_StrictHeader) as tar:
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
        while unzipped.read(1 << 16):
            pass


def _pieces(content: IO[bytes] | None) -> Iterator[bytes]:
    with _format_errors():
        while content and (piece := content.read(_UNPACKED_PIECE)):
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


class _Unzipped(io.RawIOBase):
    """Counts unpacked bytes as they come, so headers and padding are limited too.

    `gzip` unpacks 8 KiB at a time, and after each piece this thread would queue behind every busy check.
    """

    def __init__(self, packed: IO[bytes], quota: Quota) -> None:
        self._packed = packed
        self._quota = quota
        self._member = zlib.decompressobj(_GZIP_WINDOW)
        self._pending = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data:
            deadline.tick()
            self._pending = self._pending or self._packed.read(_PACKED_PIECE)
            if not self._member.eof:
                is_last = not self._pending
                data = self._member.decompress(self._pending, len(buffer))
                self._pending = self._member.unused_data or self._member.unconsumed_tail
                if is_last and not (data or self._member.eof):
                    raise EOFError
            elif not self._pending:
                return 0
            elif pending := self._pending.lstrip(b"\0"):
                self._member, self._pending = zlib.decompressobj(_GZIP_WINDOW), pending
            else:
                self._pending = b""
        self._quota.add_bytes(len(data))
        buffer[: len(data)] = data
        return len(data)


@contextlib.contextmanager
def _format_errors() -> Iterator[None]:
    try:
        yield
    except (tarfile.TarError, OSError, zlib.error, EOFError, ValueError, IndexError, RecursionError):
        raise RenderError("not a complete tar.gz archive") from None
