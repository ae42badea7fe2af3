"""Joins the writes that the scan traced to the changes that the probe saw."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from presync.manifests.source import Mutation
from presync.model.paths import Path
from presync.render.templates.aliases import ANY
from presync.render.templates.scan import ValuesWrite


def mutations(
    writes: Sequence[ValuesWrite],
    changed: Sequence[Path],
    subcharts: set[str],
    fallback_location: str,
    is_new: Callable[[ValuesWrite | None], bool] = lambda _: False,
) -> tuple[Mutation, ...]:
    """One for each line that writes. An uncertain write counts only if nothing else explains a change.

    `is_new` is asked about None for a change that no traced write explains.
    """
    certain = [write for write in writes if write.certain]
    unexplained = [path for path in changed if not any(_explains(write, path) for write in certain)]
    by_line: dict[str, list[ValuesWrite]] = defaultdict(list)
    for write in writes:
        if write.certain or any(_explains(write, path) for path in unexplained):
            by_line[write.location].append(write)
    found = [_traced(each, changed, any(map(is_new, each))) for each in by_line.values()]
    untraced = [path for path in unexplained if not any(_explains(write, path) for write in writes)]
    for in_dependency in (False, True):
        paths = tuple(
            path for path in untraced if _is_under(path, subcharts, fallback_location) == in_dependency
        )
        if paths:
            found.append(
                Mutation(fallback_location, "", paths[0][:-1], paths, in_dependency, is_new=is_new(None))
            )
    return tuple(found)


def _is_under(path: Path, subcharts: set[str], location: str) -> bool:
    return location.startswith("charts/") if location else bool(path) and path[0] in subcharts


def _traced(writes: list[ValuesWrite], changed: Sequence[Path], is_new: bool) -> Mutation:
    paths = [path for path in changed if any(_explains(write, path) for write in writes)]
    write = max(writes, key=lambda write: any(_explains(write, path) for path in paths))
    return Mutation(
        location=write.location,
        function=write.function,
        destination=write.destination[len(write.scope) :],
        changed=tuple({_unscoped(path): path for path in reversed(paths)}.values())[::-1],
        in_dependency=write.in_dependency,
        key=write.key,
        through_copy=not write.certain,
        is_new=is_new,
    )


def _explains(write: ValuesWrite, path: Path) -> bool:
    written = _unscoped((*write.destination, write.key) if write.key else write.destination)
    if "global" in written:
        path = _unscoped(path)
    return all(part in (ANY, str(other)) for part, other in zip(written, path, strict=False))


def _unscoped(path: Path) -> Path:
    """A global shows once for every chart that shares it."""
    return path[path.index("global") :] if "global" in path else path
