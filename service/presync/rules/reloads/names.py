"""Reloader's annotations: what they are called, and how it reads their values.

https://github.com/stakater/Reloader/blob/v1.4.21/internal/pkg/options/flags.go
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import lru_cache
from typing import Any, NamedTuple

from presync.lazy import cached_property
from presync.model import kinds
from presync.model.objects import GroupKind

DOMAIN = "reloader.stakater.com"
PROVIDER_CLASS = GroupKind("secrets-store.csi.x-k8s.io", "SecretProviderClass")
#: The kinds whose changes Reloader acts on.
WATCHED = (kinds.CONFIG_MAP, kinds.SECRET, PROVIDER_CLASS)

TRUE = frozenset({"1", "t", "T", "true", "True", "TRUE"})
FALSE = frozenset({"0", "f", "F", "false", "False", "FALSE"})

_PLAIN_NAME = re.compile(r"[a-z0-9-]*")


class AnnotationType(Enum):
    AUTO = "auto"
    RELOAD = "reload"
    SEARCH = "search"
    EXCLUDE = "exclude"
    PAUSE = "pause"
    STRATEGY = "strategy"
    MATCH = "match"
    IGNORE = "ignore"
    #: Written by Reloader itself.
    RECORD = "record"


TRIGGERS = (AnnotationType.AUTO, AnnotationType.RELOAD, AnnotationType.SEARCH)
MARKS = (AnnotationType.MATCH, AnnotationType.IGNORE)


class Meaning(NamedTuple):
    purpose: AnnotationType
    #: The one watched kind that it is about, if it is not about all.
    kind: GroupKind | None = None


class _Entry(NamedTuple):
    key: str
    meaning: Meaning
    #: The flag that renames it.
    flag: str = ""


def _typed(kind: GroupKind, plural: str) -> Iterator[_Entry]:
    word = kind.kind.lower()
    auto_flag, reload_flag = (
        ("", "") if kind == PROVIDER_CLASS else (f"{word}-auto-annotation", f"{word}-annotation")
    )
    yield _Entry(f"{word}.{DOMAIN}/auto", Meaning(AnnotationType.AUTO, kind), auto_flag)
    yield _Entry(f"{word}.{DOMAIN}/reload", Meaning(AnnotationType.RELOAD, kind), reload_flag)
    yield _Entry(f"{plural}.exclude.{DOMAIN}/reload", Meaning(AnnotationType.EXCLUDE, kind))


_ENTRIES = (
    _Entry(f"{DOMAIN}/auto", Meaning(AnnotationType.AUTO), "auto-annotation"),
    _Entry(f"{DOMAIN}/search", Meaning(AnnotationType.SEARCH), "auto-search-annotation"),
    _Entry(f"{DOMAIN}/match", Meaning(AnnotationType.MATCH), "search-match-annotation"),
    _Entry(f"{DOMAIN}/ignore", Meaning(AnnotationType.IGNORE), "ignore-annotation"),
    _Entry(f"{DOMAIN}/rollout-strategy", Meaning(AnnotationType.STRATEGY)),
    _Entry(f"{DOMAIN}/last-reloaded-from", Meaning(AnnotationType.RECORD)),
    _Entry(f"deployment.{DOMAIN}/pause-period", Meaning(AnnotationType.PAUSE), "pause-deployment-annotation"),
    _Entry(
        f"deployment.{DOMAIN}/paused-at",
        Meaning(AnnotationType.RECORD, kinds.DEPLOYMENT),
        "pause-deployment-time-annotation",
    ),
    *_typed(kinds.CONFIG_MAP, "configmaps"),
    *_typed(kinds.SECRET, "secrets"),
    *_typed(PROVIDER_CLASS, "secretproviderclasses"),
)


@dataclass(frozen=True)
class Names:
    """One instance's annotation keys. A renamed key's default name means nothing to it."""

    flags: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def _keys(self) -> dict[Meaning, str]:
        return {entry.meaning: self.flags.get(entry.flag, entry.key) for entry in _ENTRIES}

    @cached_property
    def meanings(self) -> dict[str, Meaning]:
        return {key: meaning for meaning, key in self._keys.items()}

    def key(self, purpose: AnnotationType, kind: GroupKind | None = None) -> str:
        return self._keys[Meaning(purpose, kind)]

    def triggers(self, kind: GroupKind) -> tuple[str, ...]:
        """The keys that can ask for a reload when an object of this kind changes."""
        typed = (self.key(AnnotationType.AUTO, kind), self.key(AnnotationType.RELOAD, kind))
        return (self.key(AnnotationType.AUTO), self.key(AnnotationType.SEARCH), *typed)


DEFAULT_NAMES = Names()


def in_domain(key: str) -> bool:
    """Whether the key is meant for Reloader, even with a slip such as `.io` for `.com`."""
    return "reloader.stakater." in key.partition("/")[0]


def is_true(value: Any) -> bool:
    """As Go's `ParseBool` reads it, with anything unreadable as false."""
    return isinstance(value, str) and value in TRUE


def items(value: Any) -> list[str]:
    listed = value.split(",") if isinstance(value, str) else []
    return [item.strip() for item in listed if item.strip()]


def names_match(pattern: str, name: str) -> bool:
    """Whether one item of a `reload` annotation names this object."""
    if is_plain(pattern):
        return pattern == name
    regex = _compiled(pattern)
    return regex is not None and regex.search(name) is not None


def is_plain(pattern: str) -> bool:
    return _PLAIN_NAME.fullmatch(pattern) is not None


def is_valid(pattern: str) -> bool:
    return is_plain(pattern) or _compiled(pattern) is not None


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    options.max_mem = 1 << 19
    try:
        # Not grouped, as in Reloader: `a|b` means "starts with a, or ends with b".
        return re2.compile(f"^{pattern}$", options)
    except (re2.error, UnicodeError):
        return None
