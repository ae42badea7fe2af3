"""The webhook's checks, which go on when the API server has stopped waiting."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

from presync.gates.argocd.admission.judge import Outcome
from presync.gates.argocd.admission.questions import Question

#: Most of them wait for Argo CD's render or for a place among `service.maxGateChecks`.
_THREADS = 128
_MOST_RUNNING = 512
_MOST_KEPT = 256
#: How long an outcome waits for the ask that it came too late for.
UNDELIVERED_SECONDS = 600
#: A write that loses a race is asked for again at once. Any longer, a hard refresh could change the render.
_REPEAT_SECONDS = 5


@dataclass(slots=True)
class Check:
    future: Future[Outcome]
    #: Whether it took up the outcome of one that was too slow.
    is_second: bool
    kept_until: float
    is_delivered: bool = False

    def result(self, seconds: float) -> Outcome | None:
        """None if it is still running after so long."""
        if not wait([self.future], seconds).done:
            return None
        self.is_delivered, self.kept_until = True, min(self.kept_until, time.monotonic() + _REPEAT_SECONDS)
        return self.future.result()


class Checks:
    """One check at a time for each question. `run` gets its last outcome, if that is recent."""

    def __init__(self, run: Callable[[Question, Outcome | None], Outcome]) -> None:
        self._run = run
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="admission")
        self._checks: dict[str, Check] = {}
        self._lock = threading.Lock()

    def start(self, question: Question) -> Check | None:
        """The running check of this question, or else a new one. None if too many are running."""
        digest = question.digest
        with self._lock:
            running = self._tidy()
            last = self._checks.get(digest)
            if last and not last.future.done():
                return last
            is_late = last is not None and not last.is_delivered
            if last and is_late and last.future.result().verdict.error:
                # It says nothing of the cluster, and the asker has yet to learn why there is no verdict.
                return last
            if running >= _MOST_RUNNING:
                return None
            future = self._threads.submit(self._run, question, last.future.result() if last else None)
            self._checks.pop(digest, None)
            kept_until = last.kept_until if last else time.monotonic() + UNDELIVERED_SECONDS
            check = self._checks[digest] = Check(future, is_late, kept_until)
            return check

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    def tidy(self) -> None:
        with self._lock:
            self._tidy()

    def _tidy(self) -> int:
        """Drop the outcomes that are too old or too many. Returns how many checks are running."""
        ended = [digest for digest, check in self._checks.items() if check.future.done()]
        running, now = len(self._checks) - len(ended), time.monotonic()
        for index, digest in enumerate(reversed(ended)):
            check = self._checks[digest]
            if (
                index >= _MOST_KEPT
                or check.kept_until < now
                or check.future.cancelled()
                or check.future.exception()
            ):
                del self._checks[digest]
        return running
