"""Label selectors, and an index that finds what one selects without trying every candidate."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from presync.model.objects import dig_map, dig_maps

T = TypeVar("T")
Labels = Mapping[str, str]


def string_labels(value: Any) -> dict[str, str]:
    """The entries of a label map that the API server would accept as strings."""
    entries = value.items() if isinstance(value, dict) else ()
    return {key: item for key, item in entries if isinstance(item, str)}


class Requirement(NamedTuple):
    key: str
    #: `In`, `NotIn`, `Exists` or `DoesNotExist`. Any other is met by nothing.
    operator: str
    values: tuple[str, ...] = ()

    def met_by(self, labels: Labels) -> bool:
        match self.operator:
            case "In":
                return labels.get(self.key) in self.values
            case "NotIn":
                return labels.get(self.key) not in self.values
            case "Exists":
                return self.key in labels
            case "DoesNotExist":
                return self.key not in labels
        return False

    def __str__(self) -> str:
        if self.operator == "Exists":
            return self.key
        if self.operator == "DoesNotExist":
            return f"!{self.key}"
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={self.values[0]}"
        return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"


@dataclass(frozen=True, slots=True)
class Selector:
    """Selectors that differ only in order or spelling are equal. One with no requirements selects all."""

    requirements: frozenset[Requirement]

    @classmethod
    def of_labels(cls, labels: Any) -> "Selector | None":
        """From a plain map, as in a Service. An absent or empty map is no selector."""
        requirements = frozenset(_equalities(dig_map(labels)))
        return cls(requirements) if requirements else None

    @classmethod
    def parse(cls, selector: Any) -> "Selector | None":
        """From `matchLabels` and `matchExpressions`. None if absent, which selects nothing."""
        if not isinstance(selector, dict):
            return None
        expressions = map(_expression, dig_maps(selector, "matchExpressions"))
        return cls(frozenset([*_equalities(dig_map(selector, "matchLabels")), *expressions]))

    def matches(self, labels: Labels) -> bool:
        return all(requirement.met_by(labels) for requirement in self.requirements)

    def unmet(self, labels: Labels) -> list[Requirement]:
        return sorted(requirement for requirement in self.requirements if not requirement.met_by(labels))

    def __str__(self) -> str:
        """As `kubectl --selector` takes it."""
        return ",".join(map(str, sorted(self.requirements)))


def _equalities(labels: Mapping[str, Any]) -> Iterable[Requirement]:
    # The server decodes a null value as the empty string.
    return (Requirement(key, "In", ("" if value is None else str(value),)) for key, value in labels.items())


def _expression(expression: Mapping[str, Any]) -> Requirement:
    values = expression.get("values")
    listed = sorted(set(map(str, values))) if isinstance(values, list) else []
    return Requirement(str(expression.get("key")), str(expression.get("operator")), tuple(listed))


class LabelIndex(Generic[T]):
    """Items by their labels. A lookup costs as much as its rarest required label, not as the whole index."""

    def __init__(self, entries: Iterable[tuple[Labels, T]]) -> None:
        self._entries = list(entries)
        self._by_label: dict[tuple[str, str], set[int]] = defaultdict(set)
        self._by_key: dict[str, set[int]] = defaultdict(set)
        self._selected: dict[Selector, list[T]] = {}
        for position, (labels, _) in enumerate(self._entries):
            for label in labels.items():
                self._by_label[label].add(position)
                self._by_key[label[0]].add(position)

    def select(self, selector: Selector | None) -> list[T]:
        """The items that `selector` matches, in the order they were given. Callers share the list."""
        if selector is None:
            return []
        if selector not in self._selected:
            entries = (self._entries[position] for position in sorted(self._candidates(selector)))
            self._selected[selector] = [item for labels, item in entries if selector.matches(labels)]
        return self._selected[selector]

    def _candidates(self, selector: Selector) -> Iterable[int]:
        postings = [
            self._having(requirement)
            for requirement in selector.requirements
            if requirement.operator in ("In", "Exists")
        ]
        if not postings:
            return range(len(self._entries))
        rarest, *others = sorted(postings, key=len)
        return rarest.intersection(*others)

    def _having(self, requirement: Requirement) -> set[int]:
        if requirement.operator == "Exists":
            return self._by_key[requirement.key]
        each = [self._by_label[requirement.key, value] for value in requirement.values]
        return each[0] if len(each) == 1 else set().union(*each)


class SelectorIndex(Generic[T]):
    """The other way round: items by their selectors, each filed under the label that fewest others need."""

    def __init__(self, entries: Iterable[tuple[Selector | None, T]]) -> None:
        self._entries = [(selector, item) for selector, item in entries if selector is not None]
        demand = Counter(each for selector, _ in self._entries for each in selector.requirements)
        self._filed: dict[tuple[str, str] | None, list[int]] = defaultdict(list)
        for position, (selector, _) in enumerate(self._entries):
            listed = [each for each in selector.requirements if each.operator == "In"]
            if not listed:
                self._filed[None].append(position)
                continue
            rarest = min(listed, key=demand.__getitem__)
            for value in rarest.values:
                self._filed[rarest.key, value].append(position)

    def matching(self, labels: Labels) -> list[T]:
        return list(self.each_matching(labels))

    def each_matching(self, labels: Labels) -> Iterator[T]:
        """In the order given. A caller that stops early does not pay for the rest."""
        filed = [self._filed[label] for label in (None, *labels.items()) if label in self._filed]
        for position in filed[0] if len(filed) == 1 else heapq.merge(*filed):
            selector, item = self._entries[position]
            if selector.matches(labels):
                yield item
