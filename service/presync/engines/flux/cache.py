"""Keeps artifacts and builds for a while, so that a recheck or the next revision need not make them again."""

import threading
from collections.abc import Callable, Hashable
from operator import itemgetter
from typing import Any, TypeVar

from cachetools import TLRUCache

T = TypeVar("T")

_LIFETIME_SECONDS = 600
_LASTING_SECONDS = 7 * 24 * 3600
_MAX_BYTES = 64 << 20


class Cache:
    """Values by key, bounded in bytes and in age. Safe to share between threads."""

    def __init__(self) -> None:
        self._entries: TLRUCache[Hashable, tuple[Any, int, float]] = TLRUCache(
            _MAX_BYTES, lambda _, entry, now: now + entry[2], getsizeof=itemgetter(1)
        )
        self._lock = threading.Lock()

    def get(
        self, key: Hashable, make: Callable[[], T], size: Callable[[T], int], *, lasting: bool = False
    ) -> T:
        """`lasting` is for a key that says all about its value. Such a value goes only for lack of room."""
        with self._lock:
            entry = self._entries.get(key)
        value: T = entry[0] if entry else make()
        if not entry and (weight := max(size(value), 1)) <= _MAX_BYTES:
            with self._lock:
                self._entries[key] = (value, weight, _LASTING_SECONDS if lasting else _LIFETIME_SECONDS)
        return value
