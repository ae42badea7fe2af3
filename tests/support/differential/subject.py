"""A kind under test: one valid manifest, and the values that its fields may take."""

from dataclasses import dataclass, field

from presync.model.objects import clone

#: The option of leaving a field out. None is an explicit null.
ABSENT = "<absent>"


@dataclass(frozen=True)
class Subject:
    api_version: str
    kind: str
    base: dict
    #: Dotted path to options. `a+b` sets two fields from pairs, and `~` stands for a dot in a key.
    slots: dict
    statuses: list = field(default_factory=list)
    #: How often it is drawn, relative to the others.
    weight: int = 1

    def options(self, slot):
        own = self.slots[slot]
        return own if "+" in slot else [*own, ABSENT, None]

    def manifest(self, choices):
        """Slots are filled in their declared order, so a part overrides the whole that it lies in."""
        obj = {"apiVersion": self.api_version, "kind": self.kind, "metadata": {}, **clone(self.base)}
        for slot in self.slots:
            if slot in choices:
                values = choices[slot] if "+" in slot else [choices[slot]]
                for dotted, value in zip(slot.split("+"), values, strict=True):
                    _put(obj, [part.replace("~", ".") for part in dotted.split(".")], clone(value))
        return obj


def _put(parent, path, value):
    head, *rest = path
    if isinstance(parent, list):
        if int(head) < len(parent):
            _put(parent[int(head)], rest, value)
    elif not rest and value == ABSENT:
        parent.pop(head, None)
    elif not rest:
        parent[head] = value
    elif parent.get(head) is not None:
        _put(parent[head], rest, value)
    elif value != ABSENT and not rest[0].isdigit():
        _put(parent.setdefault(head, {}) if head not in parent else {}, rest, value)


def under(prefix, slots):
    return {
        "+".join(f"{prefix}.{each}" for each in slot.split("+")): options for slot, options in slots.items()
    }


def kind(api_version, name, base, slots, **more):
    metadata = {
        "metadata.labels": [{"team": "a"}, {"team": "b", "tier": "x"}, {}, {"team": "not valid"}],
        "metadata.annotations": [{"note": "a"}, {"note": "<b>", "more": ""}],
    }
    return Subject(api_version, name, base, metadata | slots, **more)
