"""What the history takes and gives."""

import json
import re
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from presync.errors import PresyncError
from presync.model.findings import Severity
from presync.model.verdict import Verdict

#: A page of whole verdicts ends with the one that takes it past this size.
PAGE_BYTES = 8 * 1024 * 1024

_LONGEST_NAME = 512


class HistoryError(PresyncError):
    """The database gave no answer. What was asked for may or may not exist."""


class DamagedRecordError(PresyncError):
    """The history has this verdict, and it cannot be read."""


class Kept(StrEnum):
    """Where a verdict was when its caller got the answer."""

    STORED = "stored"
    SPOOLED = "spooled"
    UNSAVED = "unsaved"


@dataclass(frozen=True, slots=True)
class Summary:
    """A verdict, as far as lists and metrics need it."""

    id: str
    created_at: datetime
    engine: str
    cluster: str
    namespace: str
    app: str
    revision: str
    decision: str
    #: The rules with a finding of the decision's own severity.
    rules: tuple[str, ...]
    unchecked: int
    overridden: bool
    #: Whether it set the app's latest decision when it was given.
    latest: bool = False

    @property
    def is_preview(self) -> bool:
        """Whether an engine's app was judged outside a sync."""
        return self.engine != "api" and not self.latest


@dataclass(frozen=True, slots=True)
class Record:
    summary: Summary
    #: The verdict's JSON.
    document: str
    #: The name of the token that asked, if one did.
    caller: str = ""
    #: Whether it sets the app's latest decision.
    latest: bool = False
    #: Whether a gate keeps the revision out.
    held: bool = False

    @classmethod
    def of(cls, verdict: Verdict, *, caller: str = "", latest: bool = False, held: bool = False) -> "Record":
        decision = verdict.decision.value
        deciding = {finding.rule for finding in verdict.findings if finding.severity is Severity.BLOCK} or {
            finding.rule for finding in verdict.findings if finding.severity is Severity.WARN
        }
        summary = Summary(
            id=verdict.id,
            created_at=verdict.created_at,
            engine=verdict.engine,
            cluster=storable(verdict.cluster),
            namespace=storable(verdict.namespace),
            app=storable(verdict.app),
            revision=storable(verdict.revision),
            decision=decision,
            rules=tuple(sorted(deciding)),
            unchecked=len(verdict.unchecked),
            overridden=verdict.override is not None,
            latest=latest,
        )
        return cls(summary, json.dumps(verdict.to_json(), separators=(",", ":")), caller, latest, held)

    def verdict(self) -> Verdict:
        try:
            return Verdict.from_json(json.loads(self.document))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise DamagedRecordError("the verdict is damaged in the history") from None


@dataclass(frozen=True, slots=True)
class AppStatus:
    latest: Summary
    #: The time of the first verdict in the present run of held ones. None when the app is not held.
    held_since: datetime | None


@dataclass(frozen=True, slots=True)
class Search:
    """Fields that are None match everything. In `clusters` and `namespaces`, `*` is a wildcard."""

    engine: str | None = None
    cluster: str | None = None
    namespace: str | None = None
    app: str | None = None
    revision: str | None = None
    decision: str | None = None
    #: Only verdicts that come after this time and id, newest first.
    before: tuple[datetime, str] | None = None
    clusters: tuple[str, ...] = ("*",)
    namespaces: tuple[str, ...] = ("*",)
    limit: int = 50
    #: A part of the app's name, in any case.
    app_part: str = ""


def storable(name: str) -> str:
    """`name` as every database can hold and index it. The verdict's JSON keeps the original."""
    return name[:_LONGEST_NAME].replace("\0", "?").encode(errors="replace").decode()


def wildcards(pattern: str) -> str:
    """The regular expression, for Python and PostgreSQL alike, of a name in which `*` is a wildcard."""
    return ".*".join(re.escape(part) for part in pattern.split("*"))
