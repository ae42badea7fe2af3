"""Keeps a replica, with its renderers, under its memory limit.

An upload is admitted by an estimate, which grows as it is read and parsed. What a template prints and
what a cluster holds are not known, so the memory in use is measured too, and the largest check makes way.
"""

import contextlib
import ctypes
import gc
import logging
import math
import mmap
import threading
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from presync import deadline
from presync.config.render import MIB
from presync.deadline import Deadline
from presync.footprint import Footprint, counted_in

#: A check below this is always admitted and never cancelled. The count of slots bounds them.
_SMALL_BYTES = 16 * MIB
# These are shares of the limit.
_ADMITTED_SHARE = 1 / 2
#: No estimate counts for more at admission, so that a stream of middling checks cannot starve a large one.
_LARGEST_SHARE = 3 / 8
#: From here on checks are cancelled, the largest first. The rest is for what grows before they have stopped.
_HIGH_SHARE = 9 / 16
#: One large check grows more slowly than several, so it may take more.
_LONE_SHARE = 3 / 4
_CRITICAL_SHARE = 7 / 8
#: With the other checks below this, a check that is cancelled would not fit at another time either.
_OTHERS_SHARE = 1 / 8
_BUSY_SECONDS, _IDLE_SECONDS = 0.02, 0.2

CROWDED = "presync had no memory left for this check beside the others that were running. Try again"

log = logging.getLogger(__name__)


class MemoryGuard:
    """Knows the running checks, and cancels one through its deadline."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._too_large = (
            f"the check needs more memory than presync has: {limit:,} bytes (service.maxMemoryBytes)"
        )
        self._checks: dict[Footprint, Deadline] = {}
        self._collect_at = math.inf
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def watching(self, *, is_admitted: bool) -> Iterator[Deadline]:
        """Count the block as one check. If it `is_admitted`, only a real shortage ends it."""
        with deadline.cancellable() as due, counted_in(footprint := Footprint()):
            if not is_admitted:
                footprint.admit = partial(self._admit, due)
            self._checks[footprint] = due
            try:
                yield due
            finally:
                if _resident("self") > self._limit / 3:
                    release_memory()
                del self._checks[footprint]
                self._collect_at = time.monotonic() + _IDLE_SECONDS

    def watch(self, stopping: threading.Event) -> None:
        while not stopping.wait(_BUSY_SECONDS if self._checks else _IDLE_SECONDS):
            if self._checks:
                self._relieve()
            elif time.monotonic() > self._collect_at:
                # A plan is full of cycles. Left to the collector, a later check would pay for them.
                self._collect_at = math.inf
                gc.collect()

    def _admit(self, due: Deadline, footprint: Footprint) -> None:
        if footprint.estimate <= _SMALL_BYTES:
            return
        with self._lock:
            others = sum(
                each.estimate
                for each, its in self._checks.copy().items()
                if each is not footprint and each.estimate > _SMALL_BYTES and not its.cancelled
            )
            own = min(footprint.estimate, self._limit * _LARGEST_SHARE)
            if own + others > self._limit * _ADMITTED_SHARE:
                due.cancelled = CROWDED
        due.check()

    def _relieve(self) -> None:
        checks = self._checks.copy()
        renderers = {each: sum(_resident(run.pid) for run in each.renderers.copy()) for each in checks}
        used = _resident("self") + sum(renderers.values())
        sizes = {each: each.estimate + renderers[each] for each in checks}
        large = sorted((each for each in checks if sizes[each] > _SMALL_BYTES), key=sizes.__getitem__)
        running = [each for each in large if not checks[each].cancelled]
        # What cancelled checks hold is about to be free, unless it is too late to count on that.
        is_critical = used > self._limit * _CRITICAL_SHARE
        expected = used - sum(sizes[each] for each in large if each not in running)
        while running and (
            is_critical or expected > self._limit * (_HIGH_SHARE if running[1:] else _LONE_SHARE)
        ):
            largest = running.pop()
            is_alone = sum(sizes[each] for each in large if each is not largest) < self._limit * _OTHERS_SHARE
            checks[largest].cancelled = self._too_large if is_alone else CROWDED
            for renderer in largest.renderers.copy():
                renderer.kill()
            expected -= sizes[largest]
            log.warning("a check is cancelled for lack of memory", extra={"used": used, "limit": self._limit})


def release_memory() -> None:
    """Collect the cycles that checks have left. glibc keeps what is freed, unless it is asked not to."""
    gc.collect()
    getattr(ctypes.CDLL(None), "malloc_trim", lambda keep: 0)(0)


def _resident(process: int | str) -> int:
    """The bytes that the kernel cannot reclaim. Nothing for a process that has ended, or without /proc."""
    try:
        _, resident, of_files = Path(f"/proc/{process}/statm").read_bytes().split()[:3]
    except (OSError, ValueError):
        return 0
    return (int(resident) - int(of_files)) * mmap.PAGESIZE
