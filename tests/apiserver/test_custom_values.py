"""presync refuses the values in a custom resource that a real API server refuses, and no others."""

import pytest

from tests.support.crds import (
    INTEGER,
    ROOT,
    TEXT,
    VERSION,
    answers,
    array,
    definition,
    install,
    ruled,
    struct,
    x,
)
from tests.support.objects import manifest
from tests.support.predictions import edit, faults, make, predict, server

UUID = "123e4567-e89b-42d3-a456-426614174000"
#: For each format, texts that pass and texts that do not.
FORMATS = {
    "bsonobjectid": (["507f1f77bcf86cd799439011"], ["507f"]),
    "byte": (["YQ==", "YWJj"], ["", "YQ", "YQ==\n", "a-_b"]),
    "cidr": (["10.0.0.1/8", "010.0.0.0/08", "::/0"], ["10.0.0.0", "10.0.0.0/33", "10.0.0/8"]),
    "creditcard": (["4111-1111-1111-1111", "378282246310005"], ["4111111111111112", "0000"]),
    "date": (["2024-02-29", "0000-01-01"], ["2023-02-29", "2024-1-1", "2024-01-01T00:00:00Z"]),
    "date-time": (
        ["2024-01-01T00:00:00Z", "2024-01-01t23:59:59,5+99:00"],
        ["", "2024-01-01", "2024-01-01T00:00:00", "2024-01-01 00:00:00Z", "2024-01-01T24:00:00Z"],
    ),
    "duration": (["0", "-1.5h", "1d", "in 3 Weeks", "P1D"], ["", "5", "1y", "soon"]),
    "email": (["a@b", "Ann <a@b.c>", " a+b@c.d "], ["", "a", "a@", "a b@c.d", "a@b@c", "a..b@c"]),
    "hexcolor": (["#fff", "FF8800"], ["#ffff"]),
    "hostname": (
        ["a", "a-b", "a-b.example", "bücher.de"],
        ["", "ab-c", "a.b", "a_b.com", "10.0.0.1", "a.com."],
    ),
    "ipv4": (["10.0.0.1", "010.0.0.1", "::ffff:10.0.0.1"], ["", "10.0.0.256", "::1", "10.0.0.1/8"]),
    "ipv6": (["::1", "::ffff:10.0.0.1"], ["10.0.0.1", "fe80::1%eth0", ":::"]),
    "isbn": (["0321751043", "978-0321751041"], ["0321751044", "978-0321751042"]),
    "mac": (["00:00:5e:00:53:01", "0000.5e00.5301"], ["00:00:5e:00:53", "00:00-5e:00:53:01"]),
    "rgbcolor": (["rgb(0, 105,255)"], ["rgb(0,0,256)", "rgb(01,0,0)"]),
    "ssn": (["123-45-6789"], ["123456789"]),
    "uri": (
        ["https://u:p@a.b:1/c d?%", "/a", "urn:a", "http://[::1]:80", "s3://", "*"],
        ["", "a.b/c", "http://a b", "http://a:b", "/%zz", "http://a#b", "://a", "/a\n"],
    ),
    "uuid": ([UUID, UUID.replace("-", "").upper()], [UUID[1:]]),
    "uuid4": ([UUID], [UUID.replace("-42", "-32")]),
    "url": (["stripped, like any unknown format"], []),
}
NUMBER = {"type": "number"}
POD = {"apiVersion": "v1", "kind": "Pod"}
#: A schema, values that pass and values that do not.
VALUES = [
    *((TEXT | {"format": name}, *texts) for name, texts in FORMATS.items()),
    (TEXT | {"format": "date"}, [["a list"]], [1, {}]),
    (TEXT | {"oneOf": [{"format": "ipv4"}, {"format": "ipv6"}]}, ["::1"], ["a", "::ffff:10.0.0.1"]),
    (TEXT | {"nullable": True, "enum": ["a", None]}, ["a"], [None, ""]),
    (TEXT | {"nullable": True, "not": {"maxLength": 1}}, [None, "ab"], ["a"]),
    (array(TEXT), [[], None], [[None]]),
    (x(preserve_unknown_fields=True) | {"enum": [1]}, [1, 1.5], [True, "1"]),
    (INTEGER, [2**63 - 1], [1.5, True, 2**63]),
    (NUMBER | {"minimum": 0.5}, [0, 0.5], [0.4]),
    (NUMBER | {"multipleOf": 0.1}, [0.3], [0.35, 1]),
    ({"type": "object", "additionalProperties": False}, [{}], [{"a": 1}]),
    (
        {"type": "object"} | x(embedded_resource=True, preserve_unknown_fields=True),
        [POD, POD | {"metadata": {"name": "A b"}}],
        [
            {"kind": "Pod"},
            POD | {"kind": "a_b"},
            POD | {"apiVersion": "a/b/c"},
            POD | {"metadata": {"name": "a/b"}},
            POD | {"metadata": {"labels": {"a": 1}}},
            POD | {"metadata": {"labels": {"a": "b c"}}},
        ],
    ),
]
SET = array(TEXT) | x(list_type="set")
SCHEMA = struct(replicas=INTEGER, **{f"f{index}": row[0] for index, row in enumerate(VALUES)})
CHANGES = {
    f"{VERSION}.subresources": {
        "scale": {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.n"}
    },
    f"{ROOT}.properties.metadata": struct(name=ruled(TEXT | {"maxLength": 5}, "self != 'bad'")),
}


def widget(of, spec, name="shop"):
    return manifest(f"{of['spec']['group']}/v1", "Widget", name, metadata={"namespace": "default"}, spec=spec)


def cases(of):
    for index, (_, good, bad) in enumerate(VALUES):
        yield from ((False, widget(of, {f"f{index}": value})) for value in good)
        yield from ((True, widget(of, {f"f{index}": value})) for value in bad)
    yield from ((count < 0, widget(of, {"replicas": count})) for count in (0, -1))
    yield from ((True, widget(of, {}, name)) for name in ("too-long", "bad"))


def test_a_value_gets_the_servers_answer(plane):
    of, wrong = install(plane.client, SCHEMA, CHANGES), []
    for refused, obj in cases(of):
        said, prediction = answers(plane.client, plane.version, obj, of=of)
        if (bool(said), bool(prediction.refusals)) != (refused, refused):
            wrong.append((obj["spec"], said, prediction.refusals))
    plane.kubectl("delete", "crd", of["metadata"]["name"], "--wait=false")
    assert wrong == []


def test_an_integer_is_not_held_to_a_bound_past_64_bits():
    of = definition(struct(huge=INTEGER | {"minimum": 1e40}, plain=INTEGER | {"minimum": 1e10}))
    prediction = predict(widget(of, {"huge": 1, "plain": 1}), on=server(live=[of]))
    assert faults(prediction) == [("invalid", "spec.plain")]


def test_a_definition_may_have_no_generate_name():
    of = definition(struct(size=INTEGER))
    assert faults(predict(edit(of, {"metadata.generateName": "a"}))) == [("invalid", "metadata.generateName")]


def test_a_repeat_anywhere_in_the_live_object_lets_new_repeats_through():
    of = definition(struct(old=SET, new=SET))
    new, on = widget(of, {"old": ["a"], "new": ["b", "b"]}), server(live=[of])
    assert faults(predict(new, edit(new, {"spec": {"old": ["a", "a"]}}), on=on)) == []
    assert faults(predict(new, edit(new, {"spec": {"old": ["a"]}}), on=on)) == [("invalid", "spec.new[1]")]


@pytest.mark.parametrize(
    ("schema", "value", "first_minor"),
    [
        (TEXT | {"format": "k8s-short-name"}, "a.b", 35),
        (INTEGER | {"format": "int32"}, 2**31, 36),
        (INTEGER | {"format": "int32", "maximum": 2**32}, 1, 36),
        (NUMBER | {"format": "float"}, 1e39, 36),
    ],
)
def test_a_format_is_checked_from_the_version_that_first_does(schema, value, first_minor):
    def refused(minor):
        on = server(version=f"1.{minor}", live=[definition(schema)])
        return bool(predict(make("crds.test/v1", "Widget", spec=value), on=on).refusals)

    assert (refused(first_minor - 1), refused(first_minor)) == (False, True)
