import json

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from promptopt import Answer, ToolCall
from promptopt.scorers.checks import is_right
from promptopt.spec.space import Check

words = st.text("abcxyz", min_size=1, max_size=4)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=6,
)
objects = st.dictionaries(words, values, min_size=1, max_size=4)
calls = st.lists(st.builds(ToolCall, words, objects), min_size=1, max_size=3)


def right(kind, expected, answer, **row):
    return is_right(
        Check(kind=kind, expected="{{cell}}" if not row else expected), row or {"cell": expected}, answer
    )


def as_cell(wanted):
    return json.dumps([call._asdict() for call in wanted])


@given(objects, st.dictionaries(words.map(str.upper), values, max_size=2))
def test_the_expected_fields_pass_in_any_order_and_beside_others(fields, others):
    assert right("json_fields", json.dumps(fields), json.dumps(others | dict(reversed(fields.items()))))


@given(objects, st.data())
def test_one_wrong_or_absent_field_fails(fields, data):
    name = data.draw(st.sampled_from(sorted(fields)))
    assert not right("json_fields", json.dumps(fields), json.dumps(fields | {name: ["wrong"] * 4}))
    assume(fields[name] is not None and str(fields[name]).strip())
    without = {key: value for key, value in fields.items() if key != name}
    assert not right("json_fields", json.dumps(fields), json.dumps(without))


@given(st.text())
def test_any_text_in_a_cell_stays_one_value(text):
    assert right("json_fields", '{"note": "{{note}}"}', json.dumps({"note": text}), note=text)
    assert not right("json_fields", '{"note": "{{note}}"}', json.dumps({"note": f"x{text}x"}), note=text)


@given(st.text() | values.map(json.dumps), objects)
def test_no_answer_makes_a_check_raise(text, fields):
    assert right("json_fields", json.dumps(fields), text) in (True, False)
    answer = Answer(tool_calls=[ToolCall.of(("a", text))])
    assert right("tool_call", as_cell([ToolCall("a", fields)]), answer) in (True, False)


@given(calls, st.randoms())
def test_the_expected_calls_pass_in_any_order_and_no_more_or_fewer(wanted, random):
    made = random.sample(wanted, len(wanted))
    assert right("tool_call", as_cell(wanted), Answer(tool_calls=made))
    for other in (made[1:], [*made, made[0]], [made[0]._replace(name="other"), *made[1:]]):
        assert not right("tool_call", as_cell(wanted), Answer(tool_calls=other))


@pytest.mark.parametrize(
    ("expected", "good", "bad"),
    [
        ('{"n": "3"}', '{"n": 3.0}', '{"n": 30}'),
        ('{"paid": "TRUE"}', '{"paid": true}', '{"paid": 1}'),
        ('{"n": 1}', '{"n": "1"}', '{"n": true}'),
        ('{"city": "Oslo"}', '{"city": " oslo"}', 'It is {"city": "Oslo"}'),
        ('{"note": ""}', '{"note": null}', '{"note": 0}'),
    ],
)
def test_a_cells_text_matches_the_value_that_it_spells(expected, good, bad):
    assert right("json_fields", expected, good) and not right("json_fields", expected, bad)


def test_a_name_alone_leaves_the_arguments_free_and_none_expects_no_call():
    call = Answer(tool_calls=[ToolCall("refund", {"order": 7})])
    assert right("tool_call", "refund", call) and not right("tool_call", "refund", Answer("refund"))
    assert right("tool_call", "none", Answer("Hello.")) and not right("tool_call", "none", call)


@pytest.mark.parametrize("text", [r"\boxed{9{,}500}", r"So 95 \times 100 gives $\boxed{9,\!500}$."])
def test_a_number_in_latex_is_read(text):
    assert right("number", "9500", text) and not right("number", "500", text)
