import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptopt.errors import InputError
from promptopt.scorers.checks import is_right, with_wrong_numbers
from promptopt.spec.space import Check


def right(kind, expected, text):
    return is_right(Check(kind=kind, expected="{{answer}}"), {"answer": expected}, text)


@pytest.mark.parametrize(
    ("kind", "expected", "good", "bad"),
    [
        ("exact", "Billing", " billing.\n", "billing or sales"),
        ("number", "30", "A 30-day window.", "It is 30 days, or 14 days."),
        ("number", "1200.5", "$1,200.50", "1,200"),
        ("number", "2.5", "2,5 кг", "25"),
        ("number", "-4", "It is −4.", "3-4"),
        ("number", "7", "3 + 4 = 7", "7 + 1 = 8"),
        ("number", "7", "Take 3, then 4. The answer is 7.", "Of 7, the answer is 3."),
        ("pattern", r"\bA\d\b", "Gate A4.", "Gate A44."),
        ("json_schema", '{"required": ["id"]}', '{"id": 1}', '{"id": NaN}'),
    ],
)
def test_right_and_wrong(kind, expected, good, bad):
    assert right(kind, expected, good) and not right(kind, expected, bad)


@given(st.integers(-(10**12), 10**12))
def test_a_number_is_found_and_its_spoiled_form_is_not(number):
    text = f"That makes {number:,} in all."
    assert right("number", str(number), text)
    assert not right("number", str(number), with_wrong_numbers(text))


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("number", "many"),
        ("pattern", "("),
        ("json_schema", "{"),
        ("json_schema", '{"$ref": "http://127.0.0.1:9/s"}'),
    ],
)
def test_an_expectation_that_cannot_be_checked_is_bad_input(kind, expected):
    with pytest.raises(InputError):
        right(kind, expected, "1")
