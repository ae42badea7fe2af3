"""Failures of a request, as RFC 9457 problem documents."""

import json
import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from flask import Response

PROBLEM_JSON = "application/problem+json"

log = logging.getLogger(__name__)


class Problem(Exception):
    """Raise it in any route. `detail` is shown to the caller, and `members` join the document."""

    def __init__(
        self, status: int, detail: str, *, headers: Mapping[str, str] | None = None, **members: Any
    ) -> None:
        super().__init__(detail)
        self.status = status
        self.detail = detail
        self.headers = dict(headers or {})
        self.members = members

    @property
    def title(self) -> str:
        return HTTPStatus(self.status).phrase

    def response(self) -> Response:
        document = {"type": "about:blank", "title": self.title, "status": self.status, "detail": self.detail}
        return Response(json.dumps(document | self.members), self.status, self.headers, PROBLEM_JSON)


def unexpected(error: Exception) -> Problem:
    log.error("request failed", exc_info=error)
    return Problem(500, "presync failed to answer. Its log says where.")
