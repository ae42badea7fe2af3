"""The memory that the running check takes, as far as its inputs tell. Only the service acts on it."""

import contextlib
import contextvars
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field


@dataclass(eq=False, slots=True)
class Footprint:
    """One check's share of a replica's memory."""

    #: Raises if the replica has no room for the estimate.
    admit: Callable[["Footprint"], None] = lambda footprint: None
    #: In bytes, of what it holds in presync's own process.
    estimate: int = 0
    renderers: "set[subprocess.Popen[bytes]]" = field(default_factory=set)


_current: contextvars.ContextVar[Footprint | None] = contextvars.ContextVar("footprint", default=None)


def current() -> Footprint:
    return _current.get() or Footprint()


@contextlib.contextmanager
def counted_in(footprint: Footprint) -> Iterator[None]:
    token = _current.set(footprint)
    try:
        yield
    finally:
        _current.reset(token)


def claim(size: int) -> None:
    """The check is about to take so many more bytes. Raises `DeadlineError` if it has to make way."""
    footprint = current()
    footprint.estimate += size
    footprint.admit(footprint)
