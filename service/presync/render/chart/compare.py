"""Where another render of a chart differs from the main one."""

from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from presync.manifests.yaml.stream import YamlReader
from presync.model.objects import Obj, key_of
from presync.model.paths import Path, differences
from presync.render.chart.output import Printed

#: The path of an object that the other render lacks.
WHOLE: Path = ()

#: Paths, by the index of their object in the main render.
PathsByObject = dict[int, list[Path]]


class Rendered(NamedTuple):
    printed: Printed
    object: Obj


class Comparison(NamedTuple):
    changed: PathsByObject
    #: What only the other render has.
    added: list[Rendered]


def compare(main: Sequence[Rendered], other: Sequence[Printed], reader: YamlReader) -> Comparison:
    """Only documents whose text differs are parsed. `other` is rendered without the files of crds/."""
    ours, theirs = {each.printed for each in main}, set(other)
    unmatched = [Rendered(each, obj) for each in other if each not in ours for obj in each.objects(reader)]
    open_indexes = [
        index
        for index, each in enumerate(main)
        if each.printed not in theirs and not each.printed.is_chart_crd
    ]
    pairs: dict[int, Obj] = {}
    # An object whose very name differs is paired, in a second pass, with the next of its kind in its file.
    for identity in (_by_name, _by_kind):
        waiting: dict[Hashable, deque[Rendered]] = defaultdict(deque)
        for each in unmatched:
            waiting[identity(each)].append(each)
        for index in open_indexes:
            if index not in pairs and (candidates := waiting[identity(main[index])]):
                pairs[index] = candidates.popleft().object
        unmatched = [each for candidates in waiting.values() for each in candidates]
    changed = {
        index: [path for path, _, _ in differences(main[index].object, pairs[index])]
        if index in pairs
        else [WHOLE]
        for index in open_indexes
    }
    return Comparison({index: paths for index, paths in changed.items() if paths}, unmatched)


def apart_from(masked: PathsByObject, changed: PathsByObject) -> PathsByObject:
    """What has changed, less what lies at, under or above a masked path."""
    remaining = {}
    for index, paths in changed.items():
        exact = set(masked.get(index, ()))
        above = {path[:length] for path in exact for length in range(len(path))}
        remaining[index] = [
            path
            for path in paths
            if path not in above and exact.isdisjoint(path[:length] for length in range(len(path) + 1))
        ]
    return {index: paths for index, paths in remaining.items() if paths}


def _by_name(each: Rendered) -> Hashable:
    return each.printed.file, key_of(each.object)


def _by_kind(each: Rendered) -> Hashable:
    return each.printed.file, each.object["kind"]
