"""Phrases that these rules share."""

from collections.abc import Sequence

from presync.model.objects import Key

_MOST = 4


def listed(names: Sequence[str]) -> str:
    """`a, b and c`, cut short when there are many."""
    shown = [*names[: _MOST - 1], f"{len(names) - _MOST + 1} more"] if len(names) > _MOST else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def objects(keys: Sequence[Key]) -> str:
    """Without their namespace, which is that of the finding's own object."""
    return listed([f"{key.kind} {key.name}" for key in keys])
