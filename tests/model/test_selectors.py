import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from presync.model.selectors import LabelIndex, Selector, SelectorIndex

KEYS, VALUES = st.sampled_from("abc"), st.sampled_from("xyz")
LABELS = st.dictionaries(KEYS, VALUES)
EXPRESSIONS = st.fixed_dictionaries(
    {
        "key": KEYS,
        "operator": st.sampled_from(["In", "NotIn", "Exists", "DoesNotExist"]),
        "values": st.lists(VALUES, max_size=2),
    }
)
SELECTORS = st.fixed_dictionaries(
    {"matchLabels": LABELS, "matchExpressions": st.lists(EXPRESSIONS, max_size=2)}
).map(Selector.parse)


@settings(deadline=None, derandomize=True, database=None)
@given(st.lists(LABELS, max_size=8), st.lists(SELECTORS, max_size=8))
def test_both_indexes_find_what_trying_every_pair_finds(label_sets, selectors):
    by_labels = LabelIndex((labels, labels) for labels in label_sets)
    by_selector = SelectorIndex((selector, selector) for selector in selectors)
    for selector in selectors:
        assert by_labels.select(selector) == [labels for labels in label_sets if selector.matches(labels)]
    for labels in label_sets:
        assert by_selector.matching(labels) == [each for each in selectors if each.matches(labels)]


@pytest.mark.parametrize(
    ("operator", "matched"),
    [("In", ["x"]), ("NotIn", ["y", None]), ("Exists", ["x", "y"]), ("DoesNotExist", [None]), ("Near", [])],
)
def test_what_each_operator_matches(operator, matched):
    selector = Selector.parse({"matchExpressions": [{"key": "a", "operator": operator, "values": ["x"]}]})
    assert [value for value in ("x", "y", None) if selector.matches({"a": value} if value else {})] == matched


def test_an_empty_label_selector_matches_all_and_an_empty_map_is_no_selector():
    assert Selector.parse({}).matches({"a": "x"})
    assert Selector.parse(None) is None
    assert Selector.of_labels({}) is None
