"""Reads what a client sends, within the limits on size and time."""

import io
import json
import time
from collections.abc import Mapping
from typing import Any, TypeVar

from flask import request
from pydantic import BaseModel, ValidationError
from werkzeug.datastructures import MultiDict
from werkzeug.exceptions import ClientDisconnected, RequestEntityTooLarge
from werkzeug.formparser import MultiPartParser

from presync.config.service import ServiceSettings
from presync.model.paths import spell
from presync.web.problems import Problem

Model = TypeVar("Model", bound=BaseModel)

_CHUNK_BYTES = 64 * 1024
_MOST_PARTS = 8
_MOST_ERRORS = 10


def read_body(settings: ServiceSettings, limit: int | None = None) -> bytes:
    """A route that reads before it knows the caller gives a small `limit` of its own."""
    most = min(limit or settings.max_body_bytes, settings.max_body_bytes)
    deadline = time.monotonic() + settings.upload_timeout_seconds
    # One byte more, because a body of undeclared length is cut off at the limit without a word.
    request.max_content_length = most + 1
    body = io.BytesIO()
    try:
        while time.monotonic() < deadline:
            if not (chunk := request.stream.read(_CHUNK_BYTES)):
                return body.getvalue()
            if body.tell() + body.write(chunk) > most:
                raise RequestEntityTooLarge
    except RequestEntityTooLarge:
        setting = " (service.maxBodyBytes)" if most == settings.max_body_bytes else ""
        raise Problem(413, f"The request is over the limit of {most:,} bytes{setting}.") from None
    except ClientDisconnected:
        if time.monotonic() < deadline:
            raise Problem(400, "The request's body is incomplete.") from None
    seconds = settings.upload_timeout_seconds
    raise Problem(408, f"The request took over {seconds:g} s to arrive (service.uploadTimeoutSeconds).")


def read_parts(body: bytes) -> dict[str, bytes]:
    """The parts of a multipart body, be they fields or files. They stay in memory, where no disk fills."""
    parser = MultiPartParser(lambda **_: io.BytesIO(), max_form_parts=_MOST_PARTS)  # type: ignore[arg-type]
    try:
        boundary = request.mimetype_params.get("boundary", "").encode("ascii")
        fields, files = parser.parse(io.BytesIO(body), boundary, len(body))
    except (ValueError, RequestEntityTooLarge):
        raise Problem(400, "The body is not multipart/form-data with the parts request and source.") from None
    parts = [(name, text.encode()) for name, text in fields.items(multi=True)]
    parts += [(name, file.read()) for name, file in files.items(multi=True)]
    return only_once(MultiDict(parts), "part")


def only_once(given: MultiDict[str, Any], what: str) -> dict[str, Any]:
    for name, values in given.lists():
        if len(values) > 1:
            raise Problem(422, f"The {what} {name[:80]!r} is given more than once.")
    return given.to_dict()


def parse_json(data: bytes) -> Any:
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        raise Problem(400, f"The request is not JSON: {error}.") from None
    except (ValueError, RecursionError):
        raise Problem(400, "The request is not JSON in UTF-8, or is nested too deeply.") from None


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
