"""Changes one field of a valid object, for better or worse. The server then says which."""

import json
import re
from collections import defaultdict
from pathlib import Path

from presync.model.objects import clone
from presync.model.paths import spell
from tests.support.differential.cases.bases import CUSTOM_SCHEMAS, load
from tests.support.differential.cases.shapes import Shape, sites

_VALUES = load(Path(__file__).with_name("values.yaml"))
_MISSING = object()
_EMPTY = {"array": [], "object": {}, "map": {}, "integer": 0, "number": 0, "boolean": False}
_WRONG_TYPES = {
    "string": [1, True, ["a"]],
    "integer": ["1", 1.5],
    "boolean": ["true", 1],
    "array": ["a", {}],
}
_PLAIN = {"string": "a", "integer": 1, "number": 1, "quantity": "1", "int-or-string": 1, "byte": "aGk="}
_LENGTHS = (16, 53, 63, 64, 253, 254, 1025, 4097)
_NAME = ("metadata", "name")


def put(obj, path, value):
    obj = parent = clone(obj)
    for step in path[:-1]:
        parent = parent[step]
    if value is not _MISSING:
        parent[path[-1]] = value
    elif isinstance(parent, list) or path[-1] in parent:
        del parent[path[-1]]
    return obj


class Changes:
    def __init__(self, random, minor, bases):
        self._random, self._minor = random, minor
        #: By label, the values that some valid object has there.
        self._seen = defaultdict(list)
        for obj in bases:
            for site in self._sites(obj):
                if site.value is not None and site.value not in self._seen[site.label]:
                    self._seen[site.label].append(site.value)

    def of(self, obj, *, rename):
        """The changed object, and what was done to it."""
        everywhere = [each for each in self._sites(obj) if each.path != _NAME[:1]]
        while True:
            is_present = self._random.random() < 0.65
            site = self._pick([each for each in everywhere if (each.value is not None) == is_present])
            changed = obj
            if not is_present:
                changed = put(obj, site.path, value := self._plausible(site.shape, site.label))
                if self._random.random() < 0.35:
                    return changed, _note("added", site, value)
                inside = sites(value, site.shape, site.path, site.label)
                site = self._pick([each for each in inside if each.value is not None])
            how, value = self._broken(site, everywhere)
            # No client sends an object without a name, and an update keeps the one that it has.
            if site.path == _NAME and not (rename and value and isinstance(value, str)):
                continue
            if (changed := put(changed, site.path, value)) != obj:
                return changed, _note(how, site, value)

    def _sites(self, obj):
        return sites(obj, Shape.of_kind(obj, self._minor, CUSTOM_SCHEMAS))

    def _pick(self, candidates):
        """Each field is as likely as any other, however often the object repeats it."""
        by_label = defaultdict(list)
        for site in candidates:
            by_label[site.label].append(site)
        return self._random.choice(self._random.choice(list(by_label.values())))

    def _plausible(self, shape, label, depth=0):
        random = self._random
        if self._seen.get(label) and random.random() < 0.75:
            return clone(random.choice(self._seen[label]))
        if shape.type == "array":
            return [self._plausible(shape.element, (*label, "[]"), depth + 1)]
        if shape.type == "map":
            return {self._key(shape): self._plausible(shape.element, (*label, "[]"), depth + 1)}
        if shape.type == "object":
            needed = [
                name for name in shape.fields if shape.field(name).raw.get("x-presync-zero") == "written"
            ]
            more = random.sample(shape.fields, min(len(shape.fields), random.randint(1, 2) * (depth < 4)))
            return {
                name: self._plausible(shape.field(name), (shape.name, name), depth + 1)
                for name in dict.fromkeys(needed + more)
            }
        if shape.type == "boolean":
            return random.random() < 0.7
        options = shape.raw.get("enum") or _for_field(shape, label)
        return random.choice(
            options or [_VALUES["time"][0] if shape.type == "time" else _PLAIN.get(shape.type, 1)]
        )

    def _key(self, shape):
        return self._random.choice(_VALUES["resources"][:3]) if shape.element.type == "quantity" else "a"

    def _broken(self, site, everywhere):
        random, shape = self._random, site.shape
        twins = [
            each.value
            for each in everywhere
            if each.label == site.label and each.value not in (None, site.value)
        ]
        options = [
            (2, "null", [None]),
            (2, "missing", [_MISSING]),
            (2, "empty", [_EMPTY.get(shape.type, "")]),
            (0.5, "wrong type", _WRONG_TYPES.get(shape.type, [True, ["a"]])),
            (2, "duplicate", twins),
            (1, "plausible", [self._plausible(shape, site.label)]),
            *self._by_type(site),
        ]
        options = [each for each in options if each[2]]
        _, how, values = random.choices(options, [each[0] for each in options])[0]
        return how, random.choice(values)

    def _by_type(self, site):
        """Ways to change a value, each as its weight, its name and the values to choose from."""
        shape, value = site.shape, site.value
        if shape.type == "array":
            more = self._plausible(shape.element, (*site.label, "[]"))
            yield 3, "duplicate", [[*value, each] for each in value]
            yield 3, "longer", [[*value, more]]
            yield 0.5, "reversed", [value[::-1]]
            yield 0.5, "too long", [value * 33] if len(json.dumps(value)) < 200 else []
        elif shape.type == "map":
            item = self._plausible(shape.element, (*site.label, "[]"))
            keys = _VALUES["resources" if shape.element.type == "quantity" else "keys"]
            yield 7, "key", [value | {key: item} for key in [*keys, "k" * 64, "k" * 254]]
            if site.label[1] == "annotations":
                known = _VALUES["annotations"].items()
                yield 7, "key", [value | {key: each} for key, options in known for each in options]
        elif shape.type == "boolean":
            yield 8, "flipped", [not value]
        elif shape.type == "string" and (enum := shape.raw.get("enum")):
            yield 5, "enum", enum
            yield 3, "wrong enum", [value.swapcase(), value.lower(), "Other"]
        elif shape.type == "string":
            yield 5, "syntax", _VALUES["string"]
            yield 2, "syntax", [value.upper(), f"{value} ", f"{value}.", f"{value}/", f"-{value}", value[:-1]]
            yield 2, "too long", [value.ljust(length, "a") for length in _LENGTHS]
        elif shape.type in _VALUES:
            yield 10, "value", _VALUES[shape.type]
            yield 2, "value", [value + 1, value - 1, -value] if type(value) is int else []
        yield 10, "value", _for_field(shape, site.label)


def _for_field(shape, label):
    wanted = {"string": str, "integer": int}.get(shape.type)
    pools = (values for pattern, values in _VALUES["fields"].items() if re.search(pattern, label[1]))
    return [each for values in pools for each in values if type(each) is wanted]


def _note(how, site, value):
    return f"{how}: {spell(site.path)}" + ("" if value is _MISSING else f" = {json.dumps(value)[:160]}")
