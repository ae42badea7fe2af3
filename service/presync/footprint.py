"""The memory that the running check takes, as far as its inputs tell. Only the service acts on it."""

import contextlib
import contextvars
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

#: What a value of a manifest takes by the end of a check, with its prediction.
_VALUE_BYTES = 300
#: One of these comes with each value in YAML or JSON, or in YAML within a JSON string.
_SEPARATORS, _ESCAPED = b"\n,{[", b"\\n"
_OTHER_BYTES = bytes(range(256)).translate(None, _SEPARATORS)


@dataclass(eq=False, slots=True)
class Footprint:
    """One check's share of a replica's memory."""

    #: Raises if the replica has no room for the estimate.
    admit: Callable[["Footprint"], None] = lambda footprint: None
    #: In bytes, of what it holds in presync's own process.
    estimate: int = 0
    renderers: "set[subprocess.Popen[bytes]]" = field(default_factory=set)

    def claim(self, size: int) -> None:
        """The check is about to take so many more bytes. Raises `DeadlineError` if it has to make way."""
        self.estimate += size
        self.admit(self)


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
    current().claim(size)


def once_parsed(text: bytes) -> int:
    """The bytes that the values in this YAML or JSON will take. A small text can hold millions."""
    return _VALUE_BYTES * (len(text.translate(None, _OTHER_BYTES)) + text.count(_ESCAPED))
