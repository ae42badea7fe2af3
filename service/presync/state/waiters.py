"""Keeps the checks of a cluster that has stopped answering from taking every slot of a replica."""

import time
from collections.abc import Sequence
from concurrent import futures
from typing import Any

from presync import deadline
from presync.errors import TimedOutError

#: Of the silence after which checks give up, the share that a newcomer still waits for an answer of its own.
_NEWCOMERS_SHARE = 1 / 5


class Waiters:
    """The checks that wait for a discovery. After `seconds` with no answer, only the first waits on."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        #: Since when each has waited, the first first.
        self._since: dict[object, float] = {}
        self._answered_at = 0.0

    def wait(self, requests: Sequence[futures.Future[Any]], server: str) -> None:
        """Until all of `requests` have ended."""
        own, pending, step = object(), set(requests), self._seconds * _NEWCOMERS_SHARE
        self._since[own] = time.monotonic()
        try:
            while pending:
                done, pending = futures.wait(pending, deadline.remaining(step))
                if any(not each.exception() for each in done):
                    self._answered_at = time.monotonic()
                first, since = next(iter(self._since.copy().items()))
                silence = time.monotonic() - max(since, self._answered_at)
                if pending and first is not own and silence > self._seconds:
                    raise TimedOutError(
                        f"cannot reach the cluster at {server}: it has answered no check for {silence:.0f} s"
                    )
        finally:
            del self._since[own]
