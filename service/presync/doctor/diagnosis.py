"""One line of the doctor's report."""

from enum import StrEnum
from typing import NamedTuple

from presync.model.objects import Obj


class Status(StrEnum):
    OK = "ok"
    #: A gap that may be meant, or that matters only to some apps.
    NOTE = "note"
    MISSING = "missing"


class Diagnosis(NamedTuple):
    """What was found about one subject. Each text is a sentence without its full stop."""

    subject: str
    status: Status
    found: str
    cost: str = ""
    #: What closes the gap, where `values` alone do not.
    fix: str = ""
    #: The values of presync's chart that close it.
    values: Obj | None = None
    cluster: str = ""
