"""Walking a custom resource side by side with its live self."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from presync.apiserver.schema import Schema
from presync.model.paths import Path

#: The `old` of a node that has no counterpart in the live object.
UNPAIRED: Any = object()


class Node(NamedTuple):
    value: Any
    old: Any
    schema: Schema
    path: Path

    def children(self) -> Iterator["Node"]:
        """The parts that the schema describes. Of lists, only those of type map pair their items."""
        if type(self.value) is dict:
            old = self.old if type(self.old) is dict else {}
            for name, item in self.value.items():
                child = self.schema.fields.get(name) or self.schema.values
                if child and (self.path or name != "metadata"):
                    yield Node(item, old.get(name, UNPAIRED), child, (*self.path, name))
        elif type(self.value) is list:
            pairs = self.schema.list_type == "map" and type(self.old) is list
            old = {self.schema.identity(item): item for item in self.old} if pairs else {}
            for index, item in enumerate(self.value):
                before = old.get(self.schema.identity(item), UNPAIRED) if old else UNPAIRED
                yield Node(item, before, self.schema.items, (*self.path, index))

    @property
    def unchanged(self) -> bool:
        return bool(self.value == self.old or self.value == in_order_of(self.old, self.value, self.schema))


def in_order_of(old: Any, new: Any, schema: Schema) -> Any:
    """`old` with its set and map-type lists in the order of `new`, since their order means nothing."""
    if old == new or type(old) is not type(new):
        return old
    if type(old) is dict:
        return {name: in_order_of(item, new.get(name), schema.field(name)) for name, item in old.items()}
    if type(old) is not list or len(old) != len(new):
        return old
    if schema.list_type != "atomic":
        place = {schema.identity(item): index for index, item in enumerate(new)}
        if all(schema.identity(item) in place for item in old):
            old = sorted(old, key=lambda item: place[schema.identity(item)])
    return [in_order_of(before, after, schema.items) for before, after in zip(old, new, strict=True)]
