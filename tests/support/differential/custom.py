"""Custom resources as subjects, with the CRDs that define them."""

from tests.support.differential.subject import kind, under
from tests.support.objects import crd

GROUP = "trial.example.com"
TEXT, NUMBER, FLAG = {"type": "string", "maxLength": 32}, {"type": "integer"}, {"type": "boolean"}


def ruled(schema, *rules, **options):
    return schema | {"x-kubernetes-validations": [{"rule": rule, **options} for rule in rules]}


def fixed(schema):
    return ruled(schema, "self == oldSelf")


def struct(**fields):
    return {"type": "object", "properties": fields}


def mapping(values):
    return {"type": "object", "maxProperties": 9, "additionalProperties": values}


def listing(items, list_type="atomic"):
    keys = {"x-kubernetes-list-map-keys": ["name"]} if list_type == "map" else {}
    return {"type": "array", "maxItems": 9, "items": items, "x-kubernetes-list-type": list_type, **keys}


def entry(**fields):
    return struct(name=TEXT, **fields) | {"required": ["name"]}


def crd_with_status(name, spec, group=GROUP):
    return crd(group, name, root=struct(spec=spec, status=struct(phase=TEXT)), status=True)


LISTS = [["a"], ["a", "b"], ["b", "a"], ["b"], ["a", "a"], []]
MAPS = [{"a": "1"}, {"a": "2"}, {"a": "1", "b": "2"}, {"a": "1", "b": None}, {}]
A, B = {"name": "a", "disk": "ssd"}, {"name": "b"}
ENTRIES = [[A], [A, B], [B, A], [B, A | {"disk": "hdd"}], [B | {"disk": "hdd"}], [{"disk": "ssd"}], []]

#: For each kind, its rules on the whole spec, then each field's schema and options.
KINDS = {
    "Scalar": (
        [],
        {
            "engine": (fixed(TEXT), ["a", "b", "", 1]),
            "tier": (fixed(TEXT | {"default": "basic"}), ["basic", "gold"]),
            "maybe": (fixed(TEXT | {"nullable": True}), ["a", "b"]),
            "port": (fixed({"x-kubernetes-int-or-string": True}), [80, "80"]),
            "ratio": (fixed({"type": "number"}), [1, 1.0, 1.5]),
            "net": (
                struct(mode=fixed(TEXT | {"default": "a"})) | {"default": {}},
                [{}, {"mode": "a"}, {"mode": "b"}],
            ),
            "disk": (fixed(struct(size=NUMBER, fast=FLAG)), [{}, {"size": 1}, {"size": 1, "fast": False}]),
            "colour": (TEXT | {"enum": ["red", "blue"]}, ["red", "green"]),
            "code": (TEXT | {"pattern": "^[a-z]+$", "minLength": 2}, ["ab", "a", "A1"]),
            "count": (NUMBER | {"minimum": 1, "maximum": 5}, [1, 0, 6, "1"]),
            "either": (
                struct(a=TEXT, b=TEXT) | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
                [{"a": "1"}, {"b": "1"}],
            ),
            "free": (
                {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
                [{"a": {"b": [1]}}, {"a": 1}, {"c": {}}],
            ),
            "stray": (None, [True]),
        },
    ),
    "Group": (
        [],
        {
            "zones": (fixed(listing(TEXT, "set")), LISTS),
            "ordered": (fixed(listing(TEXT)), LISTS),
            "members": (ruled(listing(TEXT, "set"), "oldSelf.all(m, m in self)"), LISTS),
            "peers": (fixed(listing(entry(disk=TEXT), "map")), ENTRIES),
            "pools": (listing(entry(disk=fixed(TEXT | {"default": "ssd"})), "map"), ENTRIES),
            "labels": (fixed(mapping(TEXT)), MAPS),
            "tags": (mapping(fixed(TEXT)), MAPS),
            "whole": (fixed(mapping(TEXT) | {"x-kubernetes-map-type": "atomic"}), MAPS),
        },
    ),
    "Guard": (
        [
            "!has(oldSelf.key) || has(self.key)",
            "!has(oldSelf.locked) || !oldSelf.locked || self.key == oldSelf.key",
            "!has(oldSelf.__namespace__) || self.__namespace__ == oldSelf.__namespace__",
            "self.?disk__dash__type.orValue('ssd') == 'ssd' || has(oldSelf.disk__dash__type)",
            "!(has(self.low) && has(self.high)) || self.low <= self.high",
            "has(self.maybe) == has(oldSelf.maybe)",
        ],
        {
            "key": (TEXT, ["a", "b"]),
            "locked": (FLAG, [True, False]),
            "namespace": (TEXT, ["a", "b"]),
            "disk-type": (TEXT, ["ssd", "hdd"]),
            "low": (NUMBER, [1, 5]),
            "high": (NUMBER, [3, 9]),
            "maybe": (TEXT | {"nullable": True}, ["a"]),
            "id": (
                ruled(TEXT, "!oldSelf.hasValue() || self == oldSelf.value()", optionalOldSelf=True),
                ["a", "b"],
            ),
            "level": (ruled(NUMBER, "self >= oldSelf.orValue(2)", optionalOldSelf=True), [1, 2, 3]),
        },
    ),
    "Measure": (
        [],
        {
            "size": (
                ruled(TEXT, "!quantity(self).isLessThan(quantity(oldSelf))"),
                ["1Gi", "1024Mi", "1G", "big"],
            ),
            "keep": (ruled(TEXT, "duration(self) >= duration(oldSelf)"), ["1h", "60m", "30s", "soon"]),
            "until": (
                ruled({"type": "string", "format": "date-time"}, "self >= oldSelf"),
                ["2024-01-01T01:00:00+02:00", "2024-01-01T00:00:00Z"],
            ),
            "major": (
                ruled(TEXT, "int(self.split('.')[0]) - int(oldSelf.split('.')[0]) in [0, 1]"),
                ["9.6", "10.0", "11", "x"],
            ),
            "site": (
                ruled(TEXT, "url(self).getHost() == 'a' || url(oldSelf).getHost() == 'b'"),
                ["https://a/x", "https://a/y", "https://b", "a"],
            ),
            "build": (ruled(TEXT, "self.find('[0-9]+') == oldSelf.find('[0-9]+')"), ["a1", "b1", "a2", "a"]),
            "steps": (
                ruled(listing(NUMBER), "self.isSorted()", "self.sum() >= oldSelf.sum()"),
                [[1, 2], [2, 1], [3], [1]],
            ),
            "roles": (ruled(listing(TEXT), "sets.contains(self, oldSelf)", "self.indexOf('b') != 0"), LISTS),
        },
    ),
}


def definitions(version):
    """Before 1.30 a server takes no rule with `optionalOldSelf` or `sets`, so those fields go without."""

    def usable(schema):
        rules = str(schema.get("x-kubernetes-validations"))
        too_new = version < (1, 30) and ("optionalOldSelf" in rules or "sets." in rules)
        return ruled(schema) if too_new else schema

    for name, (rules, fields) in KINDS.items():
        spec = struct(**{field: usable(schema) for field, (schema, _) in fields.items() if schema})
        yield crd_with_status(name, ruled(spec, *rules))


SUBJECTS = [
    kind(
        f"{GROUP}/v1",
        name,
        {"spec": {}},
        {"spec": [], **under("spec", {field: options for field, (_, options) in fields.items()})},
        statuses=[{"phase": "Ready"}],
        weight=4,
    )
    for name, (_, fields) in KINDS.items()
]
