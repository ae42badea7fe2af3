"""Keeps artifacts and builds for a while, so that a recheck or the next revision need not make them again."""

import threading
from collections.abc import Callable, Hashable
from operator import itemgetter
from typing import Any, TypeVar

from cachetools import TTLCache

T = TypeVar("T")

_LIFETIME_SECONDS = 600
_MAX_BYTES = 64 << 20


class Cache:
    """Values by key, bounded in bytes and in age. Safe to share between threads."""

    def __init__(self) -> None:
        self._entries: TTLCache[Hashable, tuple[Any, int]] = TTLCache(
            _MAX_BYTES, _LIFETIME_SECONDS, getsizeof=itemgetter(1)
        )
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], T], size: Callable[[T], int]) -> T:
        with self._lock:
            entry = self._entries.get(key)
        value: T = entry[0] if entry else make()
        if not entry and (weight := size(value)) <= _MAX_BYTES:
            with self._lock:
                self._entries[key] = (value, weight)
        return value
