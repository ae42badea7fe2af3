"""Keeps artifacts and builds for a while, so that a recheck or the next revision need not make them again."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

_LIFETIME_SECONDS = 600
_MAX_BYTES = 64 << 20


class _Entry(NamedTuple):
    value: Any
    size: int
    expires: float


class Cache:
    """Safe to share between threads. When it is full, the oldest entries go."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, _Entry] = {}
        self._size = 0
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], T], size: Callable[[T], int]) -> T:
        with self._lock:
            self._evict()
            if entry := self._entries.get(key):
                kept: T = entry.value
                return kept
        value = make()
        entry = _Entry(value, size(value), time.monotonic() + _LIFETIME_SECONDS)
        with self._lock:
            if self._entries.setdefault(key, entry) is entry:
                self._size += entry.size
            self._evict()
        return value

    def _evict(self) -> None:
        while self._entries:
            key, oldest = next(iter(self._entries.items()))
            if self._size <= _MAX_BYTES and oldest.expires > time.monotonic():
                return
            self._size -= self._entries.pop(key).size
