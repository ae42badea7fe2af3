"""What a rule is."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from presync.model.findings import Finding, Unchecked
from presync.plan.plan import Plan


@dataclass(frozen=True, slots=True)
class Rule:
    """One check and its manual entry.

    The text fields are Markdown. They make both `presync explain` and `docs/rules.md`.
    """

    id: str
    #: One line: what it finds.
    summary: str
    #: The default severity in a few words, with its conditions if it has any.
    default: str
    #: The harm, exactly when it fires, and what it misses.
    explanation: str
    #: What to do about it.
    remedy: str
    check: Callable[[Plan], Iterable[Finding | Unchecked]]
    #: Whether any of its findings blocks by default. A crash of such a rule is an error, and else a warning.
    may_block: bool = True
