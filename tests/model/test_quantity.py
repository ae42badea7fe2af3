import pytest

from presync.model.quantity import Quantity


@pytest.mark.parametrize(
    ("written", "canonical"),
    [
        ("1024Mi", "1Gi"),
        ("1.5Gi", "1536Mi"),
        ("0.5Ki", "512"),
        (1073741824, "1073741824"),
        (0.5, "500m"),
        ("2000m", "2"),
        ("1000", "1k"),
        ("12e6", "12e6"),
        ("1e4", "10e3"),
        ("-.25", "-250m"),
        ("0.0000000001", "1n"),
        ("0Gi", "0"),
    ],
)
def test_a_quantity_is_spelled_as_the_server_spells_it(written, canonical):
    assert str(Quantity.parse(written)) == canonical


def test_quantities_compare_by_amount():
    assert Quantity.parse("1Gi") == Quantity.parse(1073741824)
    assert Quantity.parse("1G") < Quantity.parse("1Gi")
    assert str(Quantity.parse("0.0001").rounded_up(3)) == "1m"


@pytest.mark.parametrize(
    "value", ["", "1GB", "1 Gi", "1K", "1e999999999", "9" * 5000, True, None, [], float("nan")]
)
def test_anything_else_is_no_quantity(value):
    assert Quantity.parse(value) is None
