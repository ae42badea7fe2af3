"""Checks of one optional field of a struct. Each passes a field that is absent, and judges an empty one."""

from collections.abc import Collection, Iterator
from fractions import Fraction

from presync.apiserver.builtin import checks
from presync.apiserver.refusals import Refusals, invalid
from presync.model.objects import Obj
from presync.model.paths import Path
from presync.model.quantity import Quantity

PROTOCOLS = ("TCP", "UDP", "SCTP")
#: The kind or name in a reference to another object.
REFERENCE = checks.PATH_SEGMENT._replace(longest=checks.UNLIMITED)


def items(obj: Obj, path: Path, *names: str) -> Iterator[tuple[Obj, Path]]:
    """The structs in these lists, each with its path."""
    for name in names:
        for index, item in enumerate(obj.get(name) or ()):
            yield item, (*path, name, index)


def syntax(obj: Obj, path: Path, name: str, wanted: checks.Syntax) -> Refusals:
    if (value := obj.get(name)) is not None:
        yield from wanted.check(value, (*path, name))


def choice(obj: Obj, path: Path, name: str, allowed: Collection[str]) -> Refusals:
    if (value := obj.get(name)) is not None and value not in allowed:
        yield invalid((*path, name), f"it must be one of {', '.join(allowed)}", value)


def choices(obj: Obj, path: Path, name: str, allowed: Collection[str]) -> Refusals:
    for index, value in enumerate(obj.get(name) or ()):
        if value not in allowed:
            yield invalid((*path, name, index), f"it must be one of {', '.join(allowed)}", value)


def within(obj: Obj, path: Path, name: str, low: int, high: int | None = None) -> Refusals:
    value = obj.get(name)
    if value is not None and (value < low or (high is not None and value > high)):
        wanted = f"at least {low:,}" if high is None else f"from {low:,} to {high:,}"
        yield invalid((*path, name), f"it must be {wanted}", value)


def port(obj: Obj, path: Path, name: str) -> Refusals:
    if (value := obj.get(name)) is not None:
        yield from checks.port(value, (*path, name))


def at_most(obj: Obj, path: Path, name: str, limit: int) -> Refusals:
    if (count := len(obj.get(name) or ())) > limit:
        yield invalid((*path, name), f"it has {count:,} entries, and the limit is {limit:,}")


def distinct(obj: Obj, path: Path, name: str, key: str = "") -> Refusals:
    """No two items of a list are the same or, given a `key`, have the same value there."""
    seen = set()
    for index, item in enumerate(obj.get(name) or ()):
        value = item.get(key, "") if key else item
        if value in seen and key:
            yield invalid((*path, name, index, key), f"an earlier item has the same {key}", value)
        elif value in seen:
            yield invalid((*path, name, index), "an earlier item is the same", value)
        seen.add(value)


def lone_wildcard(obj: Obj, path: Path, *names: str) -> Refusals:
    for name in names:
        values = obj.get(name) or ()
        if "*" in values and len(values) > 1:
            yield invalid((*path, name), "it may hold nothing else beside *", values)


def amount(obj: Obj, name: str) -> Fraction | None:
    quantity = Quantity.parse(obj.get(name))
    return None if quantity is None else quantity.amount


def positive_quantity(obj: Obj, path: Path, name: str) -> Refusals:
    if (value := amount(obj, name)) is not None and value <= 0:
        yield invalid((*path, name), "it must be above 0", obj[name])


def nonnegative_quantity(obj: Obj, path: Path, name: str) -> Refusals:
    if (amount(obj, name) or 0) < 0:
        yield invalid((*path, name), "it may not be negative", obj[name])


def only_member(obj: Obj, path: Path, name: str, members: dict[str, str]) -> Refusals:
    """A union, in which the field `name` says which one of `members` is set."""
    chosen = obj.get(name, "")
    if chosen not in members:
        yield invalid((*path, name), f"it must be one of {', '.join(members)}", chosen)
        return
    for value, member in members.items():
        if value != chosen:
            yield from checks.forbidden(obj, path, member, f"when the {name} is {chosen}")
        elif obj.get(member) is None:
            yield invalid((*path, member), f"it is required when the {name} is {chosen}")
