"""The webhook that wakes presync, and the watcher behind it."""

from typing import Any


def mount(app: Any, service: Any) -> None:
    """Register the route and the metrics, and start polling."""
