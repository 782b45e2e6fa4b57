import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetcrew import JobError
from fleetcrew.kube import quantity, resources

FACTORS = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate([*"num", "", *"kMGTPE"], -3)},
    **{f"{letter}i": Fraction(1024) ** power for power, letter in enumerate("KMGTPE", 1)},
    **{f"e{power}": Fraction(10) ** power for power in range(-60, 60, 7)},
}
digits = st.text("0123456789", min_size=1, max_size=130)
spellings = st.tuples(st.sampled_from("+-"), digits, digits, st.sampled_from(list(FACTORS)))


def spelt(parts):
    sign, whole, fraction, suffix = parts
    return f"{sign}{whole}.{fraction}{suffix}"


@given(spellings)
def test_parsing_is_exact_up_to_the_nano_and_the_cap(parts):
    sign, whole, fraction, suffix = parts
    exact = Fraction(f"{whole}.{fraction}") * FACTORS[suffix]
    nanos = math.ceil(min(exact, 2**63 - 1) * 10**9)

    assert quantity.parse(spelt(parts)).nanos == (nanos if sign == "+" else -nanos)


@given(spellings)
def test_the_canonical_spelling_keeps_the_value(parts):
    value = quantity.parse(spelt(parts))

    assert quantity.parse(str(value)).nanos == value.nanos


@pytest.mark.parametrize(
    ("written", "canonical"),
    [
        ("2.25", "2250m"),
        ("3000m", "3"),
        ("2.5Gi", "2560Mi"),
        ("2048Ki", "2Mi"),
        ("0.25Ki", "256"),
        ("1025", "1025"),
        ("5E6", "5e6"),
        ("25e+2", "2500"),
        ("25e-4", "2500e-6"),
        ("3E", "3E"),
        (" 7. ", "7"),
        ("-0Gi", "0"),
        (0.3, "300m"),
        (1e21, "9223372036854775807"),
        (2e-7, "200n"),
        ("7e" + "9" * 5000, "9223372036854775807"),
        ("7e-" + "9" * 5000, "1e-9"),
        ("1." + "0" * 5000 + "1", "1000000001n"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_canonical_spellings(written, canonical):
    assert str(quantity.parse(written)) == canonical


@pytest.mark.parametrize(
    "written",
    ["", ".", "-", "Mi", "2K", "2mi", "2 Mi", "2e", "2e3m", "2_0", "\u0663", True, [], math.nan],
)
def test_what_is_no_quantity_is_refused(written):
    with pytest.raises(JobError, match="is not a quantity"):
        quantity.parse(written)


def test_a_sum_takes_the_format_of_its_first_operand_that_is_not_zero():
    operands = [quantity.parse(text) for text in ("0", "2000Ki", "2048k")]

    assert str(quantity.total(operands)) == "4000Ki"
    assert str(quantity.total(reversed(operands))) == "4096k"


def test_a_resource_list_is_stored_in_whole_thousandths():
    stored = resources.read({"cpu": "100u", "memory": None})

    assert {name: str(value) for name, value in stored.items()} == {"cpu": "1m", "memory": "0"}
