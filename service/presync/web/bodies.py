"""Reads what a client sends, within the limits on size and time."""

import contextlib
import itertools
import json
import re
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any, TypeVar

from flask import request
from pydantic import BaseModel, ValidationError
from werkzeug.datastructures import MultiDict
from werkzeug.exceptions import ClientDisconnected, RequestEntityTooLarge
from werkzeug.sansio.multipart import Data, Epilogue, Event, Field, File, MultipartDecoder, NeedData

from presync import footprint
from presync.config.service import ServiceSettings
from presync.model.paths import spell
from presync.web.problems import Problem

Model = TypeVar("Model", bound=BaseModel)

_CHUNK_BYTES = 64 * 1024
_LARGEST_IN_MEMORY = 1024 * 1024
#: How often the text of manifests is in memory on its way to being parsed.
_COPIES = 8
_MOST_PARTS = 8
_MOST_ERRORS = 10
_STRING = re.compile(rb'"(?>[^"\\]++|\\.)*+"?')


def read_body(settings: ServiceSettings, limit: int | None = None) -> bytes:
    """A JSON body. A route that reads before it knows the caller gives a small `limit` of its own."""
    pieces = []
    for piece in arriving(settings, limit):
        footprint.claim(_COPIES * len(piece) + footprint.once_parsed(piece))
        pieces.append(piece)
    return b"".join(pieces)


def arriving(settings: ServiceSettings, limit: int | None = None) -> Iterator[bytes]:
    """The body, piece by piece."""
    most, size = min(limit or settings.max_body_bytes, settings.max_body_bytes), 0
    # One byte more, because a body of undeclared length is cut off at the limit without a word.
    request.max_content_length = most + 1
    try:
        while piece := request.stream.read(_CHUNK_BYTES):
            if (size := size + len(piece)) > most:
                raise _too_large(most, settings)
            yield piece
    except RequestEntityTooLarge:
        raise _too_large(most, settings) from None
    except (ClientDisconnected, OSError):
        raise _incomplete(settings) from None
    if size < (request.content_length or 0):
        raise _incomplete(settings)


def _too_large(most: int, settings: ServiceSettings) -> Problem:
    setting = " (service.maxBodyBytes)" if most == settings.max_body_bytes else ""
    return Problem(413, f"The request is over the limit of {most:,} bytes{setting}.")


def _incomplete(settings: ServiceSettings) -> Problem:
    seconds = settings.upload_timeout_seconds
    return Problem(
        408, f"The request did not arrive whole within {seconds:g} s (service.uploadTimeoutSeconds)."
    )


def discard(body: IO[bytes], settings: ServiceSettings) -> None:
    """Most clients read a refusal only once they have sent all, and lose it if we hang up first."""
    deadline = time.monotonic() + settings.upload_timeout_seconds
    with contextlib.suppress(OSError):
        while time.monotonic() < deadline and body.read(_CHUNK_BYTES):
            pass


@contextlib.contextmanager
def spooled_parts(body: Iterable[bytes]) -> Iterator[dict[str, IO[bytes]]]:
    """The parts of a multipart body, the large ones on disk. Flask's own parser would decode fields."""
    parts: list[tuple[str, IO[bytes]]] = []
    with contextlib.ExitStack() as files:
        try:
            for event in _events(body, request.mimetype_params["boundary"]):
                if isinstance(event, Field | File):
                    file = files.enter_context(tempfile.SpooledTemporaryFile(_LARGEST_IN_MEMORY, buffering=0))
                    parts.append((str(event.name), file))
                elif isinstance(event, Data):
                    parts[-1][1].write(event.data)
        except (KeyError, ValueError, RequestEntityTooLarge):
            raise Problem(
                400, "The body is not multipart/form-data with the parts request and source."
            ) from None
        except OSError as error:
            raise Problem(507, f"presync has no scratch space for the upload: {error.strerror}.") from None
        for _, part in parts:
            part.seek(0)
        yield only_once(MultiDict(parts), "part")


def read_parts(body: bytes) -> dict[str, bytes]:
    """`spooled_parts` of a body that is in memory already."""
    pieces = (body[start : start + _CHUNK_BYTES] for start in range(0, len(body), _CHUNK_BYTES))
    with spooled_parts(pieces) as parts:
        return {name: part.read() for name, part in parts.items()}


def _events(body: Iterable[bytes], boundary: str) -> Iterator[Event]:
    # Fed by the chunk, it refuses a part whose headers go on and on.
    decoder = MultipartDecoder(boundary.encode(), 2 * _CHUNK_BYTES, max_parts=_MOST_PARTS)
    for piece in itertools.chain(body, [None]):
        decoder.receive_data(piece)
        while not isinstance(event := decoder.next_event(), NeedData | Epilogue):
            yield event


def only_once(given: MultiDict[str, Any], what: str) -> dict[str, Any]:
    for name, values in given.lists():
        if len(values) > 1:
            raise Problem(422, f"The {what} {name[:80]!r} is given more than once.")
    return given.to_dict()


def parse_json(data: bytes, most_values: int = 3_000_000) -> Any:
    # Parsed, a body of nothing but empty lists takes twenty times its size.
    if _punctuation(data) > most_values and _punctuation(_STRING.sub(b"", data, most_values)) > most_values:
        raise Problem(422, f"The request holds more than {most_values:,} JSON values.")
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        raise Problem(400, f"The request is not JSON: {error}.") from None
    except (ValueError, RecursionError):
        raise Problem(400, "The request is not JSON in UTF-8, or is nested too deeply.") from None


def _punctuation(data: bytes) -> int:
    return data.count(b",") + data.count(b"[") + data.count(b"{")


def validated(model: type[Model], document: Any) -> Model:
    """The errors name each field at fault and never quote its value."""
    if not isinstance(document, Mapping):
        raise Problem(422, "The request must be a JSON object.")
    try:
        return model.model_validate(document)
    except ValidationError as error:
        errors = [
            {
                "field": spell(problem["loc"])[:200],
                "detail": "Unknown field" if problem["type"] == "extra_forbidden" else problem["msg"],
            }
            for problem in error.errors(include_input=False)[:_MOST_ERRORS]
        ]
        detail = "; ".join(f"{entry['field'] or 'request'}: {entry['detail']}" for entry in errors)
        raise Problem(422, f"{detail}.", errors=errors) from None
