"""presync: will this sync fail, or quietly break something?

    import presync

    verdict = presync.check("charts/shop", namespace="prod", against="prod.json")
    if verdict.holds():
        print(presync.plain_text(verdict))

The names in `__all__` are the Python API, which docs/python.md describes.
"""

import importlib
from typing import TYPE_CHECKING

from presync import _released

if TYPE_CHECKING:
    from presync.api import check
    from presync.config.root import Config
    from presync.engines.options import ApplyOptions
    from presync.model.change_set import ObjectChange
    from presync.model.findings import Change, Disruption, Finding, Occurrence, Remedy, Severity, Unchecked
    from presync.model.objects import Ref
    from presync.model.verdict import Decision, Failure, Verdict
    from presync.report.markdown import markdown
    from presync.report.text import plain_text

__version__ = "0.1.0"
__all__ = [
    "ApplyOptions",
    "Change",
    "Config",
    "Decision",
    "Disruption",
    "Failure",
    "Finding",
    "ObjectChange",
    "Occurrence",
    "Ref",
    "Remedy",
    "Severity",
    "Unchecked",
    "Verdict",
    "check",
    "markdown",
    "plain_text",
]

# Imported on first use: the Argo CD hook starts for every sync, and needs none of them.
_HOMES = {
    "api": ("check",),
    "config.root": ("Config",),
    "engines.options": ("ApplyOptions",),
    "model.change_set": ("ObjectChange",),
    "model.findings": ("Change", "Disruption", "Finding", "Occurrence", "Remedy", "Severity", "Unchecked"),
    "model.objects": ("Ref",),
    "model.verdict": ("Decision", "Failure", "Verdict"),
    "report.markdown": ("markdown",),
    "report.text": ("plain_text",),
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"presync.{module}"), name)
    if name in _released.MOVED:
        return importlib.import_module(f"presync.{name}")
    raise AttributeError(f"module 'presync' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *__all__]


_released.install()
