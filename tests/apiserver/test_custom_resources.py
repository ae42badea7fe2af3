import pytest

from tests.support.differential.custom import NUMBER, TEXT, crd_with_status, fixed, listing, ruled, struct
from tests.support.predictions import (
    CLIENT,
    faults,
    make,
    predict,
    server,
    stored,
)


def widget(**spec):
    return make("example.com/v1", "Widget", spec=spec)


def widget_crd(spec):
    return crd_with_status("Widget", spec, "example.com")


def update(schema, old, new, method=CLIENT, version="1.34"):
    on = server(version=version, live=[widget_crd(schema)])
    return predict(widget(**new), stored(widget(**old), method, on=on), method, on=on)


def test_a_transition_rule_names_the_smallest_change_and_its_own_message():
    schema = ruled(struct(engine=TEXT, note=TEXT), "self.engine == oldSelf.engine", message="engine is fixed")
    (refusal,) = update(schema, {"note": "a", "engine": "pg"}, {"note": "b", "engine": "my"}).refusals
    assert (refusal.cause, refusal.path, refusal.old, refusal.new) == (
        "immutable",
        ("spec", "engine"),
        "pg",
        "my",
    )
    assert refusal.detail == "engine is fixed"


def test_a_transition_rule_runs_only_where_both_objects_have_the_field():
    assert faults(update(struct(zone=fixed(TEXT)), {"zone": "a"}, {})) == []
    assert faults(update(struct(zone=fixed(TEXT | {"default": "b"})), {"zone": "a"}, {})) == [
        ("immutable", "spec.zone")
    ]


@pytest.mark.parametrize(("list_type", "refused"), [("set", False), ("atomic", True)])
def test_order_matters_only_in_an_atomic_list(list_type, refused):
    schema = struct(zones=fixed(listing(TEXT, list_type)))
    assert bool(update(schema, {"zones": ["a", "b"]}, {"zones": ["b", "a"]}).refusals) == refused


def test_the_crd_that_the_sync_brings_counts_and_not_the_live_one():
    loose, strict = widget_crd(struct(zone=TEXT)), widget_crd(struct(zone=fixed(TEXT)))
    live = stored(widget(zone="a"))
    assert faults(predict(widget(zone="b"), live, on=server(live=[strict], rendered=[loose]))) == []
    assert faults(predict(widget(zone="b"), live, on=server(live=[loose], rendered=[strict]))) == [
        ("immutable", "spec.zone")
    ]


@pytest.mark.parametrize(("version", "expected"), [("1.29", [("invalid", "spec.size")]), ("1.30", [])])
def test_an_unchanged_value_that_the_schema_has_since_ruled_out_passes_from_1_30(version, expected):
    schema = struct(size=NUMBER | {"maximum": 5}, note=TEXT)
    assert faults(update(schema, {"size": 9}, {"size": 9, "note": "a"}, version=version)) == expected


def test_a_missing_crd_is_unchecked():
    prediction = predict(widget(zone="b"), stored(widget(zone="a")))
    assert (prediction.refusals, prediction.object["spec"]) == ((), {"zone": "b"})
    assert "CRD" in prediction.unchecked[0]


@pytest.mark.parametrize("rule", ["self.neverHeardOf()", "self > 1", "(("])
def test_a_rule_that_cannot_be_evaluated_is_unchecked(rule):
    prediction = update(struct(zone=ruled(TEXT, rule)), {"zone": "a"}, {"zone": "b"})
    assert not prediction.refusals
    assert rule in prediction.unchecked[0]


def test_a_pattern_that_would_make_a_backtracking_engine_hang_is_answered():
    schema = struct(zone={"type": "string", "pattern": "^(a+)+$"})
    assert faults(update(schema, {}, {"zone": "a" * 500 + "b"})) == [("invalid", "spec.zone")]


@pytest.mark.parametrize(
    ("rule", "passes", "fails"),
    [
        ("quantity(self).add(quantity('1Ki')) == quantity('2Ki')", "1024", "1k"),
        ("isQuantity(self) && quantity(self).isInteger()", "1k", "1m"),
        ("semver(self).isGreaterThan(semver('1.10.0-rc.2'))", "1.10.0-rc.10", "1.9.0"),
        ("isURL(self) && url(self).getPort() == '8443'", "https://a:8443/x", "a:8443"),
        ("cidr('10.0.0.0/8').containsIP(self)", "10.1.2.3", "fd00::1"),
        ("ip(self).family() == 6", "fd00::1", "no address"),
        ("self.split(',').all(i, part, size(part) == i + 1 && part != ')')", "a,bb", "a,b"),
        ("{'k': self}.existsOne(key, value, key == value)", "k", "v"),
        ("self.findAll('[0-9]+').size() == 2", "1a22", "122"),
        ("self.split(',').lastIndexOf('a') == 1", "a,a", "a,b"),
    ],
)
def test_kubernetes_own_functions_are_evaluated(rule, passes, fails):
    schema = struct(value=ruled(TEXT, rule))
    good = update(schema, {}, {"value": passes})
    assert (good.refusals, good.unchecked) == ((), ())
    assert faults(update(schema, {}, {"value": fails})) == [("invalid", "spec.value")]
