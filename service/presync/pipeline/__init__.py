"""The one pipeline behind every command, route and gate: render, read, predict, judge."""

from presync.pipeline.request import Observer, Request
from presync.pipeline.results import unless_late
from presync.pipeline.run import audit, check, judge, make_plan

__all__ = ["Observer", "Request", "audit", "check", "judge", "make_plan", "unless_late"]
