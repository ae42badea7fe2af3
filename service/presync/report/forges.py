"""Keeps one comment on a pull request of GitHub, or a merge request of GitLab, up to date."""

import json
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from presync.errors import ConfigError, PresyncError
from presync.model.objects import Obj, dig
from presync.report.markdown import MARKER

_PAGE = 100
_SECONDS = 30


class _DeniedError(PresyncError):
    """The token may not do this."""


@dataclass(frozen=True, slots=True)
class Forge:
    """The comments of the request that a CI job runs for."""

    api: str
    #: The paths at which comments are listed and created, and at which one is found by its id.
    comments: str
    comment: str
    update_method: str
    token: str = field(repr=False)

    @classmethod
    def of(cls, environment: Mapping[str, str]) -> "Forge":
        get = environment.get
        if not (token := get("PRESYNC_FORGE_TOKEN", "").strip()):
            raise ConfigError("set PRESYNC_FORGE_TOKEN to a token that may write comments")
        if number := get("CI_MERGE_REQUEST_IID"):
            notes = f"/projects/{get('CI_MERGE_REQUEST_PROJECT_ID')}/merge_requests/{number}/notes"
            return cls(get("CI_API_V4_URL", ""), notes, notes, "PUT", token)
        event = (
            json.loads(Path(environment["GITHUB_EVENT_PATH"]).read_bytes())
            if get("GITHUB_EVENT_PATH")
            else {}
        )
        if number := dig(event, "pull_request", "number"):
            issues = f"/repos/{get('GITHUB_REPOSITORY')}/issues"
            return cls(
                get("GITHUB_API_URL", ""), f"{issues}/{number}/comments", f"{issues}/comments", "PATCH", token
            )
        raise ConfigError("this is no job of a pull request on GitHub, or of a merge request on GitLab")

    def publish(self, body: str) -> None:
        if earlier := next(self._own_comments(), None):
            self._ask(self.update_method, f"{self.comment}/{earlier['id']}", {"body": body})
        else:
            self._ask("POST", self.comments, {"body": body})

    def _own_comments(self) -> Iterator[Obj]:
        """Anybody may write the marker, so the author counts too."""
        try:
            own_id = self._ask("GET", "/user")["id"]
        except _DeniedError:
            # The token of a GitHub workflow has no user to show, and writes as a bot.
            own_id = None
        for page in count(1):
            comments = self._ask("GET", f"{self.comments}?per_page={_PAGE}&page={page}")
            for each in comments:
                author = each.get("user") or each.get("author") or {}
                is_own = author.get("id") == own_id if own_id else author.get("type") == "Bot"
                if is_own and str(each.get("body")).startswith(MARKER):
                    yield each
            if len(comments) < _PAGE:
                return

    def _ask(self, method: str, path: str, body: Obj | None = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            self.api + path, data, {"Content-Type": "application/json"}, method=method
        )
        request.add_unredirected_header("Authorization", f"Bearer {self.token}")
        try:
            with urllib.request.urlopen(request, timeout=_SECONDS) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            failure = _DeniedError if error.code == 403 else PresyncError
            raise failure(f"{method} {path} was answered with {error.code} {error.reason}") from None
        except urllib.error.URLError as error:
            raise PresyncError(f"{self.api} does not answer: {error.reason}") from None
