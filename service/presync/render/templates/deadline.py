"""A scan runs inside presync, where no sandbox can stop it."""

import time

_CPU_SECONDS = 10
_TICKS_BETWEEN_LOOKS = 64


class TooIntricateError(Exception):
    pass


class Deadline:
    """Counts this thread's own processor time, so a busy machine changes no verdict."""

    def __init__(self) -> None:
        self._end = time.thread_time() + _CPU_SECONDS
        self._ticks = 0

    def tick(self) -> None:
        self._ticks += 1
        if self._ticks % _TICKS_BETWEEN_LOOKS == 0:
            self.look()

    def look(self) -> None:
        if time.thread_time() > self._end:
            raise TooIntricateError
