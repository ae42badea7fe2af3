"""presync refuses the CRDs that a real API server refuses, and no others."""

import base64

import pytest

from presync.model.paths import spell
from tests.support.crds import (
    INTEGER,
    ROOT,
    TEXT,
    VERSION,
    answers,
    array,
    definition,
    install,
    mapping,
    ruled,
    struct,
    x,
)
from tests.support.predictions import CLIENT, REPLACE, SERVER, edit, faults, predict

OPEN = {"type": "object"} | x(preserve_unknown_fields=True)
EMBEDDED = OPEN | x(embedded_resource=True)
EITHER = x(int_or_string=True)
NAMED = struct(name=TEXT, port=INTEGER)
KEYED = x(list_type="map", list_map_keys=["name"])
SCALE = {"specReplicasPath": ".spec.n", "statusReplicasPath": ".status.n"}
COLUMN = {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}
COLUMNS, SELECTABLE = f"{VERSION}.additionalPrinterColumns", f"{VERSION}.selectableFields"
STATUS = {f"{VERSION}.subresources": {"status": {}}}
META = f"{ROOT}.properties.metadata"


def webhook(versions=("v1",), **client):
    service = {"service": {"namespace": "shop", "name": "convert"}}
    hook = {"clientConfig": service | client, "conversionReviewVersions": list(versions)}
    return {"spec.conversion": {"strategy": "Webhook", "webhook": hook}}


def in_group(group, approval=None):
    annotations = approval and {"api-approved.kubernetes.io": approval}
    return {"spec.group": group, "metadata.name": f"widgets.{group}", "metadata.annotations": annotations}


def selectable(*paths):
    return {f"{ROOT}.properties.spec": NAMED, SELECTABLE: [{"jsonPath": path} for path in paths]}


def two_versions(first, second):
    """Each has these keywords at its root, and the second has a status subresource."""
    one = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": OPEN | first}}
    two = one | {"name": "v2", "storage": False, "schema": {"openAPIV3Schema": OPEN | second}}
    return {"spec.versions": [one, two | {"subresources": {"status": {}}}]}


GOOD_CHANGES = [
    two_versions({}, {"enum": []}),
    two_versions({"maxProperties": 9}, {}),
    {"spec.names.shortNames": ["wd"], "spec.names.categories": ["all"], "spec.preserveUnknownFields": False},
    in_group("x-k8s.io"),
    in_group("a.k8s.io", "unapproved, experimental"),
    in_group("a.kubernetes.io", "https://example.com/pull/1"),
    {f"{VERSION}.deprecated": True, f"{VERSION}.deprecationWarning": "use v2 – soon"},  # noqa: RUF001
    {COLUMNS: [COLUMN | {"format": "date-time", "priority": -1}]},
    {f"{VERSION}.subresources": {"scale": SCALE | {"labelSelectorPath": ""}}},
    {"spec.conversion": {"strategy": "None", "webhook": {"conversionReviewVersions": []}}},
    webhook(("v2", "v1beta1"), caBundle="Cg=="),
    selectable(".spec.name", ".spec.port"),
    {META: struct(name=TEXT | {"maxLength": 9})},
    {ROOT: x(preserve_unknown_fields=True)},
    {f"{ROOT}.anyOf": [{"required": ["spec"]}, {"properties": {"spec": {"minLength": 1}}}]},
    STATUS | {f"{ROOT}.required": ["spec"], f"{ROOT}.description": "A widget."},
]
BAD_CHANGES = [
    two_versions({"enum": []}, {}),
    two_versions({"title": "One"}, {"enum": []}),
    {"spec.scope": "Namespace"},
    {"spec.names.shortNames": ["WD"]},
    {"spec.names.categories": [""]},
    {"spec.names.singular": "Widget"},
    {"spec.names.kind": "My_Widget"},
    {"spec.names.listKind": "Widget"},
    {"spec.preserveUnknownFields": True},
    in_group("nodot"),
    in_group("a.k8s.io"),
    in_group("a.kubernetes.io", "yes"),
    in_group("a.k8s.io", "example.com/pull/1"),
    {f"{VERSION}.name": "1"},
    {f"{VERSION}.schema": None},
    {f"{VERSION}.deprecationWarning": "use v2"},
    {f"{VERSION}.deprecated": True, f"{VERSION}.deprecationWarning": "use v2\n"},
    {COLUMNS: [COLUMN | {"type": "int"}]},
    {COLUMNS: [COLUMN | {"format": "name"}]},
    {COLUMNS: [COLUMN | {"jsonPath": "spec.size"}]},
    {f"{VERSION}.subresources": {"scale": SCALE | {"specReplicasPath": ".status.n"}}},
    {f"{VERSION}.subresources": {"scale": SCALE | {"labelSelectorPath": ".selector"}}},
    {"spec.conversion": {"strategy": "webhook"}},
    {"spec.conversion": {"strategy": "Webhook"}},
    webhook() | {"spec.conversion.strategy": "None"},
    webhook(()),
    webhook(("v2",)),
    webhook(("v1", "v1")),
    selectable(".spec"),
    selectable(".spec.size"),
    selectable(".spec['name']"),
    selectable(".spec.name", ".spec.name"),
    {META: struct(labels=OPEN)},
    {META: {"type": "object", "description": "Standard."}},
    {META: struct(name=TEXT | {"default": "a"})},
    {f"{ROOT}.properties.kind": INTEGER},
    {ROOT: TEXT},
    {ROOT: mapping(TEXT)},
    {f"{ROOT}.nullable": True},
    {f"{ROOT}.anyOf": [{"properties": {"other": {"minLength": 1}}}]},
    STATUS | {f"{ROOT}.anyOf": [{"required": ["spec"]}]},
    *(STATUS | {f"{ROOT}.{name}": []} for name in ("enum", "oneOf", "x-kubernetes-list-map-keys")),
]
GOOD_SCHEMAS = [
    EITHER | {"anyOf": [INTEGER, TEXT]},
    EITHER | {"allOf": [{"anyOf": [INTEGER, TEXT]}, {"minLength": 1}]},
    TEXT | {"nullable": False, "uniqueItems": False, "default": None, "enum": [], "format": "anything"},
    TEXT | {"pattern": r"^(?i)[\w-.]+\pL(?P<end>\z)"},
    NAMED | {"additionalProperties": True, "oneOf": [{"properties": {"other": {"minLength": 1}}}]},
    NAMED | {"items": "ignored"},
    array(NAMED | {"required": ["name"]}) | KEYED,
    array(struct(name=TEXT | {"default": "a"})) | KEYED,
    array(NAMED | x(map_type="atomic")) | x(list_type="set"),
    array(TEXT, default=["a", "a"]) | x(list_type="set"),
    mapping(INTEGER | {"default": "not validated"}),
    OPEN | {"default": {"any": 1}},
    EITHER | {"default": True},
    EMBEDDED | {"default": {"apiVersion": "v1", "kind": "Pod"}},
    ruled(INTEGER, "self > 0") | {"default": 1},
    ruled(NAMED, "true", fieldPath=".name", reason="FieldValueForbidden", messageExpression="'no'"),
    ruled(mapping(NAMED), "true", fieldPath="['a.b'].port"),
    ruled(TEXT, "self != ''\n&& true", message="one line\n"),
    array(ruled(NAMED | {"required": ["name"]}, "self == oldSelf")) | KEYED,
    mapping(ruled(INTEGER, "self >= oldSelf")),
    ruled(INTEGER, "self >= oldSelf.orValue(0)", optionalOldSelf=True),
    array(ruled(TEXT | {"maxLength": 99}, "self.matches('^a+$')"), maxItems=99),
]
BAD_SCHEMAS = [
    {},
    "string",
    {"type": "str"},
    {"type": ["string", "null"]},
    {"type": "array"},
    array([TEXT]),
    struct(name=None),
    TEXT | {"required": True},
    TEXT | {"maxLength": "9"},
    TEXT | {"maxLength": 1.5},
    TEXT | {"description": 1},
    TEXT | {"enum": "a"},
    TEXT | {"$ref": "#/a"},
    TEXT | {"$schema": "http://json-schema.org/schema#"},
    TEXT | {"pattern": "^(?!a)"},
    TEXT | {"pattern": "*.a"},
    TEXT | {"anyOf": [TEXT]},
    TEXT | {"not": {"description": "a"}},
    TEXT | x(preserve_unknown_fields=False),
    TEXT | x(list_type="set"),
    INTEGER | {"exclusiveMinimum": 1},
    EITHER | {"anyOf": [TEXT, INTEGER]},
    EITHER | x(preserve_unknown_fields=True),
    mapping("string"),
    NAMED | {"additionalProperties": False},
    NAMED | {"patternProperties": {"a": TEXT}},
    NAMED | x(map_type="merge"),
    {"type": "object"} | x(embedded_resource=True),
    array(TEXT, uniqueItems=True),
    array(TEXT) | x(list_map_keys=["name"]),
    array(TEXT) | KEYED,
    array(NAMED) | KEYED,
    array(NAMED) | x(list_type="map"),
    array(NAMED) | x(list_type="set"),
    array(struct(id=TEXT)) | KEYED,
    array(struct(name=OPEN) | {"required": ["name"]}) | KEYED,
    array(TEXT | {"nullable": True}) | x(list_type="set"),
    TEXT | {"default": 1},
    TEXT | {"default": "c", "enum": ["a", "b"]},
    TEXT | {"default": "", "format": "date-time"},
    NAMED | {"default": {"other": 1}},
    NAMED | {"default": {"name": None}},
    struct(name=TEXT | {"default": "a"}) | {"default": {}, "required": ["name"]},
    EMBEDDED | {"default": {"apiVersion": "v1"}},
    ruled(INTEGER, "self > 0") | {"default": 0},
    ruled(NAMED, "self.port > 0") | {"default": {}},
    ruled(TEXT, " "),
    ruled(TEXT, "true\n&& true"),
    ruled(TEXT, "true", message="two\nlines"),
    ruled(TEXT, "true", reason="Invalid"),
    ruled(TEXT, "true", messageExpression="1"),
    ruled(TEXT, "true", messageExpression="it is wrong"),
    ruled(TEXT, "true", optionalOldSelf=False),
    ruled(TEXT, "self == oldSelf", optionalOldSelf=True),
    ruled(NAMED, "true", fieldPath="name"),
    ruled(NAMED, "true", fieldPath=".size"),
    ruled(x(preserve_unknown_fields=True), "true"),
    ruled(OPEN, "has(self.any)"),
    array(ruled(INTEGER, "self == oldSelf")),
    array(ruled(TEXT, "self.matches('^a+$')")),
    ruled(array(INTEGER), "self.all(a, self.exists_one(b, a == b))"),
    struct(**{f"f{n}": ruled(array(INTEGER), "self.all(a, a > 0)") for n in range(20)}),
]

SHORT = TEXT | {"maxLength": 20}
SUBJECT = struct(
    name=SHORT,
    size=INTEGER,
    ratio={"type": "number"},
    port=EITHER | {"maxLength": 20},
    since=TEXT | {"format": "date-time"},
    wait=TEXT | {"format": "duration"},
    tags=array(SHORT, maxItems=9),
    labels=mapping(SHORT, maxProperties=9),
    first=struct(id=INTEGER),
    second=struct(id=INTEGER),
    free=x(preserve_unknown_fields=True),
    **{"max-age": INTEGER, "namespace": SHORT},
)
GOOD_RULES = [
    "self.size < self.ratio && -self.size % 2 == -1 && self.max__dash__age > 0x1F // remark",
    "has(self.namespace) == has(self.__namespace__)",
    "type(self.port) == int ? self.port > 0 : self.port.endsWith('%')",
    "self.since + self.wait > self.since - duration('1.5h')",
    "self.first == oldSelf.first && self.first != null",
    "self.?first.id.orValue(0) in [1, 2,] && self.labels[?'a'].hasValue()",
    "self.tags.all(a, self.tags.exists_one(b, a == b)) && self.tags.map(t, t != '', size(t)).sum() > 0",
    "self.labels.all(k, v, k != v) && 'a' in self.labels && self.labels.a == ''",
    r"""self.name.matches(r'^\d+\.$') || self.name == "\x41\n" || self.name == '''a'b'''""",
    "quantity(self.name).add(1).isLessThan(quantity('1Gi')) && url(self.name).getHost() != ''",
    "cidr(self.name).containsIP('10.0.0.1') && sets.contains(self.tags, [])",
    "!format.dns1123Label().validate(self.name).hasValue() && isSemver(self.name)",
    "(self.size > 0 ? [] : self.tags).size() == {'a': 1}['a']",
]
BAD_RULES = [
    "self.size >",
    "self.size = 1",
    "self.size > 0 and true",
    "(self.size > 0",
    "self.name == 'a",
    r"self.name.matches('\d')",
    "self.name.matches('(')",
    "self.size > 9223372036854775808",
    "self.size",
    "self.port",
    "self.sise > 0",
    "self.max-age > 0",
    "has(self.free)",
    "has(self)",
    "has(self.labels['a'])",
    "size > 0",
    "self.size == '1'",
    "self.size == self.ratio",
    "self.size + 1.0 > 0",
    "self.name == null",
    "self.name.length > 0",
    "self.name.length() > 0",
    "self.since != ''",
    "self.wait > duration('1d')",
    "self.first == self.second",
    "self.size in [1, 'a']",
    "self.size > 0 ? true : 'no'",
    "self.tags.contains('a')",
    "self.tags.all(t, t)",
    "self.name.all(c, true)",
    "self.tags.all(t, true) && t == ''",
    "self.?size > 0",
    "self.tags.distinct() == self.tags",
    "cel.bind(a, 1, a > 0)",
]


def cases():
    for refused, changes, schemas, rules in (
        (False, GOOD_CHANGES, GOOD_SCHEMAS, GOOD_RULES),
        (True, BAD_CHANGES, BAD_SCHEMAS, BAD_RULES),
    ):
        yield from ((refused, each, definition(changes=each)) for each in changes)
        yield from ((refused, each, definition(each)) for each in schemas)
        yield from ((refused, each, definition(ruled(SUBJECT, each))) for each in rules)


def test_a_new_crd_gets_the_servers_answer(plane):
    wrong = []
    for refused, case, obj in cases():
        said, prediction = answers(plane.client, plane.version, obj)
        if (bool(said), bool(prediction.refusals), prediction.unchecked) != (refused, refused, ()):
            wrong.append((case, said, prediction.refusals, prediction.unchecked))
    assert wrong == []


@pytest.mark.parametrize(
    ("method", "flag"),
    [(CLIENT, "--validate=strict"), (CLIENT, "--validate=false"), (SERVER, "--server-side")],
)
def test_an_unknown_keyword_is_refused_where_the_server_reads_strictly(plane, method, flag):
    odd, strict = TEXT | {"readOnly": True}, flag != "--validate=false"
    for schema, is_read_strictly in (
        (odd, True),
        (ruled(TEXT, "true", text="a"), True),
        (array(odd), False),
        (mapping(odd), False),
    ):
        done = plane.apply([definition(schema)], "--dry-run=server", flag, check=False)
        prediction = predict(definition(schema), method=method, strict=strict)
        assert bool(done.returncode) == bool(prediction.refusals) == (strict and is_read_strictly), (
            done.stderr
        )


def test_an_update_gets_the_servers_answer(plane):
    certificate = base64.b64encode(plane.ca.read_bytes()).decode()
    choice = {f"{ROOT}.anyOf": [{"required": ["spec"]}]}
    updates = [
        (False, webhook(caBundle="Cg=="), webhook(caBundle="YQ==")),
        (False, webhook(), webhook(caBundle=certificate)),
        (True, webhook(), webhook(caBundle="Cg==")),
        (True, webhook(caBundle=certificate), webhook(caBundle="Cg==")),
        (True, choice, choice | STATUS),
        (True, {}, {f"{ROOT}.properties.spec.default": 1}),
    ]
    for refused, old, new in updates:
        live = install(plane.client, TEXT, old)
        said, prediction = answers(plane.client, plane.version, edit(live, new), live)
        plane.kubectl("delete", "crd", live["metadata"]["name"], "--wait=false")
        assert (bool(said), bool(prediction.refusals)) == (refused, refused), (new, said)


@pytest.mark.parametrize(
    "schema",
    [{"type": "str"}, array(NAMED) | KEYED, array(NAMED) | x(list_type="set"), NAMED | {"default": {"a": 1}}],
)
def test_a_fault_that_an_older_server_stored_lets_more_of_its_kind_through(schema):
    new = definition(struct(old=schema, new=schema))
    assert faults(predict(new, definition(struct(old=schema)), REPLACE)) == []
    assert faults(predict(new, definition(struct(old=TEXT)), REPLACE)) != []


def test_a_crd_that_does_not_prune_needs_a_structural_schema_only_once_it_does():
    partial = {"spec.preserveUnknownFields": True}
    live = definition({}, partial)
    assert faults(predict(definition({"minLength": 1}, partial), live, REPLACE)) == []
    assert faults(predict(definition({}), live, REPLACE)) == [("invalid", spell_of("type"))]


def spell_of(*path):
    return spell(("spec", "versions", 0, "schema", "openAPIV3Schema", "properties", "spec", *path))


def test_a_stored_rule_may_use_a_library_that_a_new_rule_may_not_yet():
    tags = ruled(array(INTEGER, maxItems=9), "self.distinct() == self")
    new = definition(struct(tags=tags, note=TEXT))
    assert faults(predict(new, definition(struct(tags=tags)), REPLACE)) == []
    assert "1.35" in predict(new, definition(), REPLACE).refusals[0].detail


def test_a_cost_that_rests_on_the_size_of_a_computed_value_is_unchecked_until_it_is_stored():
    new = definition(ruled(SUBJECT, "true", messageExpression="'size ' + string(self.size)"))
    created = predict(new)
    assert (created.refusals, len(created.unchecked)) == ((), 1)
    assert "cost" in created.unchecked[0]
    assert predict(edit(new, {"spec.names.shortNames": ["wd"]}), created.object).unchecked == ()


def test_a_schema_that_differs_only_in_what_the_server_drops_is_no_change():
    live = predict(definition(TEXT), method=REPLACE).object
    assert predict(definition(TEXT | {"nullable": False, "enum": []}), live, REPLACE).object is live
