"""The time by which a verdict is due. Every read, render and wait on the way to it ends then."""

import contextlib
import contextvars
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent import futures
from dataclasses import dataclass
from typing import Any, TypeVar

from presync.errors import DeadlineError

T = TypeVar("T")

#: Computing may go on for so long after the deadline, since what has been read may already show a block.
_GRACE_SECONDS = 1


@dataclass(slots=True)
class Deadline:
    """One verdict's end, by the monotonic clock."""

    end: float = math.inf
    message: str = ""
    #: The deadline around this one.
    outer: "Deadline | None" = None
    #: Why the work must stop now. Any thread may set it.
    cancelled: str = ""
    #: Set once any work was cut short, even if a caller went on without its result.
    missed: DeadlineError | None = None

    def check(self, grace: float = 0) -> None:
        if reason := self._cancellation() or (time.monotonic() >= self.end + grace and self.message):
            # Not the one that is raised, whose traceback would keep the check's objects alive.
            self.missed = DeadlineError(reason)
            raise DeadlineError(reason)

    def _cancellation(self) -> str:
        reason = self.cancelled or (self.outer._cancellation() if self.outer else "")
        if reason:
            self.missed = DeadlineError(reason)
        return reason

    def remaining(self, most: float | None = None) -> float:
        """The seconds that a wait may take, up to `most`. Raises `DeadlineError` if there are none."""
        self.check()
        left = max(self.end - time.monotonic(), 0.001)
        return min(left, threading.TIMEOUT_MAX, math.inf if most is None else most)


NEVER = Deadline()
_current = contextvars.ContextVar("deadline", default=NEVER)


def current() -> Deadline:
    return _current.get()


def within(seconds: float, setting: str = "checkSeconds") -> contextlib.AbstractContextManager[Deadline]:
    """Give the block a deadline, unless an earlier one is in force. `setting` is named in the error."""
    own = Deadline(
        time.monotonic() + seconds, f"the check took more than {seconds:g} s ({setting})", current()
    )
    return _in_force(min(current(), own, key=lambda each: each.end))


def cancellable() -> contextlib.AbstractContextManager[Deadline]:
    """The deadline in force or, if there is none, one for the block that only its `cancelled` ends."""
    return _in_force(Deadline() if current() is NEVER else current())


@contextlib.contextmanager
def _in_force(deadline: Deadline) -> Iterator[Deadline]:
    token = _current.set(deadline)
    try:
        yield deadline
    finally:
        _current.reset(token)


def check() -> None:
    """Raise `DeadlineError` if the deadline has passed. For whatever waits."""
    current().check()


def tick() -> None:
    """Raise `DeadlineError` once the deadline's grace has passed too. For loops that only compute."""
    current().check(_GRACE_SECONDS)


def remaining(most: float | None = None) -> float:
    return current().remaining(most)


def sleep(seconds: float) -> None:
    time.sleep(remaining(seconds))
    check()


def wait(future: futures.Future[T]) -> futures.Future[T]:
    """`future`, once it is done. One that is done already is returned even after the deadline."""
    while not future.done():
        futures.wait([future], remaining())
    return future


@contextlib.contextmanager
def holding(lock: "threading.Lock | threading.Semaphore") -> Iterator[None]:
    while not lock.acquire(timeout=remaining()):
        pass
    try:
        yield
    finally:
        lock.release()


class Executor(futures.Executor):
    """One verdict's share of `threads`: `limit` calls at once, each under its submitter's deadline.

    It owns no thread, so it needs no shutdown, and a call that hangs holds up no other verdict's.
    """

    def __init__(self, threads: futures.Executor, limit: int) -> None:
        self._threads = threads
        self._free = limit
        self._queue: deque[tuple[futures.Future[Any], Callable[[], Any]]] = deque()
        self._lock = threading.Lock()

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> futures.Future[T]:
        future: futures.Future[T] = futures.Future()
        context = contextvars.copy_context()
        with self._lock:
            self._queue.append((future, lambda: context.run(fn, *args, **kwargs)))
            if self._free:
                self._threads.submit(self._drain)
                self._free -= 1
        return future

    def _drain(self) -> None:
        while True:
            with self._lock:
                if not self._queue:
                    self._free += 1
                    return
                future, call = self._queue.popleft()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(call())
                except BaseException as error:
                    future.set_exception(error)
