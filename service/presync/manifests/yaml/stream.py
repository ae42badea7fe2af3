"""Splits a file into documents as kubectl does, and reads each.

Mirrors https://github.com/kubernetes/apimachinery/blob/v0.34.3/pkg/util/yaml/decoder.go.
"""

import codecs
import json
import re
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple, NoReturn

from cachetools import LRUCache

from presync.config.render import MIB, RenderSettings
from presync.errors import LimitError, RenderError
from presync.manifests.yaml import events
from presync.manifests.yaml.blocks import BlockReader, UnusualError, has_unusual_character
from presync.manifests.yaml.budget import Budget
from presync.manifests.yaml.scalars import ScalarError, as_value

_SEPARATOR = "\n---"
_PREAMBLE = re.compile(r"(?>[ \t]*+(?:#.*)?\n)*+")
_SPACE = re.compile(r"[ \t\r\n]*")
_JSON_STRING = re.compile(r'"(?>[^"\\]++|\\.)*+"?')
_JSON_ESCAPE = re.compile(r"\\(/|u[dD])")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


class Chunk(NamedTuple):
    """The text of one document, and the line of the file at which it starts."""

    line: int
    text: str


class Document(NamedTuple):
    """A value, and the line of its first key."""

    line: int
    value: Any


class _Parsed(NamedTuple):
    value: Any
    #: What it counts against a budget.
    values: int
    #: Roughly the bytes that it takes.
    size: int


_SMALLEST_CACHED = 8 * 1024
#: The CRDs read most recently. They are most of a large chart's text, and they seldom change.
_crds: LRUCache[tuple[str, RenderSettings], _Parsed] = LRUCache(16 * MIB, lambda parsed: parsed.size)
_crds_lock = threading.Lock()


def decode(data: bytes | str) -> str:
    if isinstance(data, str):
        data = data.encode(errors="replace")
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if utf16 else "utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n") if "\r" in text else text


def split(text: str) -> Iterator[Chunk]:
    text = "\n" + text.removesuffix("\n") + "\n"
    line, start = 1, 1
    while (separator := text.find(_SEPARATOR, start - 1)) >= 0:
        body, end = text[start : separator + 1], text.index("\n", separator + 1)
        if body:
            yield Chunk(line, body)
        line += body.count("\n")
        if text[separator + len(_SEPARATOR) : end].strip()[:1] not in ("", "#"):
            raise RenderError("only a comment may follow `---` on its line", line=line)
        line, start = line + 1, end + 1
    if start < len(text):
        yield Chunk(line, text[start:])


class YamlReader:
    """Reads the files or chunks of one render, within one budget. Its errors have a line, and no file."""

    def __init__(self, settings: RenderSettings) -> None:
        self._budget = Budget(settings)
        self._blocks = BlockReader(self._budget)
        self._bytes = 0

    def documents(self, data: bytes | str) -> Iterator[Document]:
        """Every document that is not empty."""
        self._bytes += len(data)
        if self._bytes > (limit := self._budget.settings.max_output_bytes):
            raise LimitError(f"more than {limit:,} bytes of manifests (render.maxOutputBytes)")
        text = decode(data)
        if "\0" in text[:4]:
            raise RenderError("this looks like UTF-16 with no byte order mark; save it as UTF-8", line=1)
        if "\r" in text and "\r---" in text:
            reason = "lines end in a bare CR, so kubectl would read only the first document; save with LF"
            raise RenderError(reason, line=1)
        if text.lstrip().startswith("{") and (documents := self._json(text)):
            yield from documents
            return
        for chunk in split(text):
            if (document := self.document(chunk)).value is not None:
                yield document

    def document(self, chunk: Chunk) -> Document:
        self._budget.spend(1)
        text = chunk.text.removeprefix("\ufeff")
        preamble = _PREAMBLE.match(text)
        assert preamble is not None
        try:
            return Document(chunk.line + preamble[0].count("\n"), self._remembered(text))
        except RenderError as error:
            error.line = chunk.line + (error.line or 1) - 1
            raise

    def _remembered(self, text: str) -> Any:
        if len(text) < _SMALLEST_CACHED or "\nkind: CustomResourceDefinition\n" not in text:
            return self._parse(text)
        key = (text, self._budget.settings)
        with _crds_lock:
            known = _crds.get(key)
        if known:
            self._budget.spend(known.values)
            return known.value
        before = self._budget.values
        value = self._parse(text)
        values = self._budget.values - before
        if (size := max(len(text), 64 * values)) <= _crds.maxsize:
            with _crds_lock:
                _crds[key] = _Parsed(value, values, size)
        return value

    def _parse(self, text: str) -> Any:
        # Apart from a few escapes and characters, JSON means the same as YAML, and is read much faster.
        is_json = text.startswith('{"') and not _JSON_ESCAPE.search(text) and not has_unusual_character(text)
        if is_json and len(documents := self._json(text)) == 1:
            return documents[0].value
        try:
            return self._blocks.parse(text)
        except UnusualError:
            return events.parse(text, self._budget)

    def _json(self, text: str) -> list[Document]:
        """The concatenated JSON values in `text`. None of them, if it is YAML in flow style after all."""
        # Counted beforehand, as the decoder cannot be stopped. Strings are cut out only if that may matter.
        size = _punctuation(text)
        if size > self._budget.values_left // 4:
            size = _punctuation(_JSON_STRING.sub("", text))
        self._budget.spend(size)
        documents: list[Document] = []
        line, start, end = 1, 0, 0
        try:
            while (position := _skip_space(text, end)) < len(text):
                line, start = line + text.count("\n", start, position), position
                value, end = _JSON.raw_decode(text, start)
                documents.append(Document(line, self._normalised(value, 1)))
        except RecursionError:
            raise self._budget.too_deep() from None
        except json.JSONDecodeError as error:
            if len(documents) > 1:
                raise RenderError(f"not valid JSON: {error.msg}", line=error.lineno) from None
            return []
        except ValueError:
            return []
        return [document for document in documents if document.value is not None]

    def _normalised(self, value: Any, depth: int) -> Any:
        if isinstance(value, str):
            return value if value.isascii() else _LONE_SURROGATE.sub("\ufffd", value)
        if isinstance(value, dict):
            self._budget.reach(depth)
            return {
                self._normalised(key, 0): self._normalised(item, depth + 1) for key, item in value.items()
            }
        if isinstance(value, list):
            self._budget.reach(depth)
            return [self._normalised(item, depth + 1) for item in value]
        return as_value(value)


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _refuse_constant(name: str) -> NoReturn:
    raise ScalarError(f"{name} is not JSON")


def _punctuation(text: str) -> int:
    return text.count(",") + text.count("{") + text.count("[")


_JSON = json.JSONDecoder(parse_constant=_refuse_constant)
