"""What a rule reports, and what nobody could check."""

import dataclasses
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from presync.model.objects import Ref

Command = tuple[str, ...]


class Severity(StrEnum):
    """How much a finding matters, worst first."""

    BLOCK = "block"
    WARN = "warn"
    NOTE = "note"

    @property
    def rank(self) -> int:
        return list(Severity).index(self)


class Disruption(StrEnum):
    """What following a remedy costs the app, mildest first."""

    NONE = "none"
    ROLLING_RESTART = "rolling-restart"
    DOWNTIME = "downtime"
    DATA_LOSS = "data-loss"


@dataclass(frozen=True, slots=True)
class Remedy:
    """The way past a finding. `commands` run in order before the sync, and `after` once it is released.

    Each command is a list of arguments that needs no shell.
    """

    summary: str
    disruption: Disruption = Disruption.NONE
    commands: tuple[Command, ...] = ()
    after: tuple[Command, ...] = ()


@dataclass(frozen=True, slots=True)
class Change:
    """One value before and after, as JSON data. None stands for absent."""

    field: str
    old: Any
    new: Any


@dataclass(frozen=True, slots=True)
class Occurrence:
    """One of the objects that share a finding's cause, with what the rule said of it."""

    object: Ref
    message: str
    field: str = ""
    location: str = ""


@dataclass(frozen=True, slots=True)
class Finding:
    """One fault that a rule found. `message` stands alone as a headline, and `notes` add a sentence each."""

    rule: str
    severity: Severity
    object: Ref | None
    message: str
    field: str = ""
    remedy: Remedy | None = None
    changes: tuple[Change, ...] = ()
    notes: tuple[str, ...] = ()
    #: `file` or `file:line` in the source. The pipeline fills it in from the object when it is empty.
    location: str = ""
    #: Why this finding was lowered to a note.
    waived: str = ""
    #: A headline that is the same for every object with this cause. The pipeline makes one finding of them.
    cause: str = ""
    #: All the objects of such a finding, `object` first. Empty where there is only that one.
    objects: tuple[Occurrence, ...] = ()


@dataclass(frozen=True, slots=True)
class Unchecked:
    """Something that the verdict does not cover. It never blocks."""

    object: Ref | None
    reason: str
    #: Makes the decision at least `warn`, as a read that was forbidden unexpectedly does.
    warns: bool = False
    #: It holds for every sync of the app, so one that changes only images leaves it out. It is not stored.
    standing: bool = dataclasses.field(default=False, compare=False)
