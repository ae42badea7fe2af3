"""The names of the Applications that an ApplicationSet generates, as far as its manifest says."""

import json
import re
from collections.abc import Iterator
from itertools import islice, product
from typing import Any, NamedTuple

from presync.model.objects import Obj, dig, dig_map, dig_maps
from presync.model.selectors import Selector

_ACTION = re.compile(r"\{\{(.*?)\}\}", re.DOTALL)
_FIELD = re.compile(r"(\.\w+)+")
_CONTROL = re.compile(r"\{\{-?\s*(if|range|with|define|block)\b|\{\{-|-\}\}")
#: A matrix multiplies its generators' entries.
_MOST_ENTRIES = 5000
#: Settings of a generator that have no part in which entries it gives.
_IDLE = ("template", "values", "requeueAfterSeconds")


class Entry(NamedTuple):
    """One set of parameters or, with `unexpanded`, all those that have these among theirs."""

    parameters: Obj
    #: The generators that give the other parameters, by asking Git, the cluster or a service.
    unexpanded: tuple[Obj, ...] = ()


class GeneratedName(NamedTuple):
    """The name of one entry's Application, with gaps where presync cannot know it."""

    #: The known parts. A gap lies between each two.
    parts: tuple[str, ...]
    template: str
    entry: Entry

    @property
    def is_exact(self) -> bool:
        return len(self.parts) == 1

    def matches(self, name: str) -> bool:
        if self.is_exact:
            return name == self.parts[0]
        first, *middle, last = self.parts
        position = len(first)
        for part in middle:
            if (found := name.find(part, position)) < 0:
                return False
            position = found + len(part)
        return name.startswith(first) and name[position:].endswith(last)

    def covers(self, old: "GeneratedName") -> bool:
        """Whether it gives every name that `old` gives."""
        if self.is_exact and not self.entry.unexpanded:
            return self.parts == old.parts
        mine, theirs = self.entry, old.entry
        used = self.template + json.dumps(_essence(list(theirs.unexpanded)))
        return (
            self.template == old.template
            and _includes(_essence(list(mine.unexpanded)), _essence(list(theirs.unexpanded)))
            and all(
                mine.parameters.get(key) == each for key, each in theirs.parameters.items() if key in used
            )
        )


def generated_names(application_set: Obj) -> list[GeneratedName]:
    """As `Transform` and `Render.Replace` in Argo CD's applicationset package, for lists and matrices."""
    spec, names = dig_map(application_set, "spec"), []
    for generator in dig_maps(spec, "generators"):
        templates = (dig(each, "template", "metadata", "name") for each in (*generator.values(), spec))
        template = str(next(filter(None, templates), ""))
        for entry in _entries(generator):
            parts = _parts(template, entry.parameters, is_go=bool(spec.get("goTemplate")))
            names.append(GeneratedName(parts, template, entry))
    return names


def _entries(generator: Obj) -> list[Entry]:
    unknown = [Entry({}, (generator,))]
    if "list" in generator and not dig(generator, "list", "elementsYaml"):
        entries = [Entry(element) for element in dig_maps(generator, "list", "elements")]
    elif len(factors := dig_maps(generator, "matrix", "generators")) == 2:
        pairs = islice(product(*map(_entries, factors)), _MOST_ENTRIES + 1)
        entries = [Entry(b.parameters | a.parameters, a.unexpanded + b.unexpanded) for a, b in pairs]
    else:
        return unknown
    if len(entries) > _MOST_ENTRIES:
        return unknown
    if not generator.get("selector"):
        return entries
    selector = Selector.parse(generator["selector"])
    if selector is None or any(entry.unexpanded for entry in entries):
        return [
            Entry(each.parameters, (*each.unexpanded, {"selector": generator["selector"]}))
            for each in entries
        ]
    return [entry for entry in entries if selector.matches(dict(_flat(entry.parameters)))]


def _flat(parameters: Obj, prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in parameters.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        elif isinstance(value, str):
            yield f"{prefix}{key}", value
        elif isinstance(value, int):
            yield f"{prefix}{key}", json.dumps(value)


def _parts(template: str, parameters: Obj, *, is_go: bool) -> tuple[str, ...]:
    if is_go and _CONTROL.search(template):
        return "", ""
    values, pieces = dict(_flat(parameters)), _ACTION.split(template)
    parts = [pieces[0]]
    for action, literal in zip(map(str.strip, pieces[1::2]), pieces[2::2], strict=True):
        value = values.get((action[1:] if _FIELD.fullmatch(action) else "") if is_go else action)
        if value is None or "{{" in value:
            parts.append(literal)
        else:
            parts[-1] += value + literal
    return tuple(parts)


def _essence(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            key: _essence(each) for key, each in value.items() if key not in _IDLE or isinstance(each, list)
        }
    return list(map(_essence, value)) if isinstance(value, list) else value


def _includes(new: Any, old: Any, field: str = "") -> bool:
    """Whether generator `new` is `old` but for more paths to search or more elements."""
    if isinstance(new, dict) and isinstance(old, dict):
        return new.keys() == old.keys() and all(_includes(new[key], old[key], key) for key in old)
    if not (isinstance(new, list) and isinstance(old, list)):
        return bool(new == old)
    if field in ("directories", "files", "elements"):
        kept = all(each in new or dig(each, "exclude") for each in old)
        return kept and all(each in old for each in new if dig(each, "exclude"))
    return len(new) == len(old) and all(map(_includes, new, old))
