"""Small pieces of the sentences in findings and remedies."""

from collections.abc import Iterable

from presync.model.objects import Key, Ref

_MOST_LISTED = 4


def named(key: Key | Ref) -> str:
    """Without the namespace, which the finding's object already gives."""
    return f"{key.kind} {key.name.partition('#')[0]}"


def listing(items: Iterable[object]) -> str:
    """`a, b and c`, each once. A long list ends in a count."""
    words = list(dict.fromkeys(map(str, items)))
    if len(words) > _MOST_LISTED + 1:
        words[_MOST_LISTED:] = [f"{len(words) - _MOST_LISTED} more"]
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)
