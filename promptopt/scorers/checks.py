"""Telling a right answer from a wrong one, where the space says how."""

import functools
import json
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from promptopt.errors import InputError
from promptopt.records import Answer, Grade, ToolCall
from promptopt.scorers.formats import json_checker
from promptopt.spec.expected import expected_calls, expected_fields, expected_for, parsed
from promptopt.spec.space import Check

# A hyphen after a letter or digit joins words or gives a range. It is no minus sign.
NUMBER = re.compile(r"(?:(?<!\w)[-−])?(?:\d{1,3}(?:[,\u00a0\u202f]\d{3})+(?!\d)(?:\.\d+)?|\d+(?:[.,]\d+)?)")
_THOUSANDS = re.compile(r"(?<!^0)[,\u00a0\u202f](?=\d{3}(?!\d))")
_LATEX_SEPARATOR = re.compile(r"(?<=\d)(?:\{,\}|,?\\[,!])(?=\d)")
_SHOWN_CALL = re.compile(r"^Tool call: ([^(\n]+)\(", re.MULTILINE)
_WANTED = {
    "pattern": "The answer must match the pattern",
    "json_schema": "The answer must be JSON of the schema",
    "json_fields": "The answer must be JSON with the fields",
    "tool_call": "The right tool call is",
}
_RESULT_FOLLOWS = re.compile(r"\b(?:answer|result|ответ)\**\s*(?:is\b|:)|####|\\boxed|=", re.IGNORECASE)


def graded(check: Check, row: Mapping[str, str], answer: Answer) -> Grade:
    if is_right(check, row, answer):
        return Grade(1.0)
    return Grade(
        0.0, f"{_WANTED.get(check.kind, 'The right answer is')}: {expected_for(check, row) or 'none'}"
    )


def label_of(check: Check, text: str) -> str | None:
    """A shown answer or an expected one as a class's name, for the kinds that have classes."""
    if check.kind == "tool_call":
        names = _SHOWN_CALL.findall(text) or [call.name for call in expected_calls(text) or ()]
        return ", ".join(sorted(names)) or "none"
    return _plain(text) if check.kind == "exact" else None


def is_right(check: Check, row: Mapping[str, str], answer: Answer | str) -> bool:
    answer = Answer(answer) if isinstance(answer, str) else answer
    expected, text = expected_for(check, row), answer.text
    if check.kind == "tool_call":
        return _makes_calls(answer.tool_calls, expected_calls(expected) or [])
    if check.kind == "json_fields":
        return _holds(parsed(text), expected_fields(expected))
    if check.kind == "exact":
        return _plain(text) == _plain(expected)
    if check.kind == "number":
        return _gives_number(text, expected)
    try:
        if check.kind == "pattern":
            return re.search(expected, text) is not None
        return _schema_checker(expected)(text) is None
    except (re.error, json.JSONDecodeError) as error:
        raise InputError(f"`expected`: {expected[:80]!r} is not a valid {check.kind}: {error}") from None


def with_wrong_numbers(text: str) -> str:
    """The same words, with the last digit of every number changed."""
    return NUMBER.sub(lambda number: number[0][:-1] + str((int(number[0][-1]) + 3) % 10), text)


def _holds(given: Any, wanted: Any) -> bool:
    """Fields that are not expected are free. Single values are compared as `exact` does, or as numbers."""
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(_holds(given.get(name), wanted[name]) for name in wanted)
    if isinstance(wanted, list):
        return isinstance(given, list) and len(given) == len(wanted) and all(map(_holds, given, wanted))
    if isinstance(given, str) == isinstance(wanted, str):
        is_text = isinstance(given, str)
        same_kind = isinstance(given, bool) == isinstance(wanted, bool)
        return _plain(given) == _plain(wanted) if is_text else same_kind and given == wanted
    # A table's cell is always text.
    text, value = (given, wanted) if isinstance(given, str) else (wanted, given)
    read = parsed(text.casefold())
    return not text.strip() if value is None else not isinstance(read, str | None) and _holds(read, value)


def _makes_calls(given: Sequence[ToolCall], wanted: Sequence[ToolCall]) -> bool:
    """The same calls, in any order."""
    if len(given) != len(wanted) or not wanted:
        return len(given) == len(wanted)
    from scipy.optimize import linear_sum_assignment

    wrong = [[not (a.name == b.name and _holds(a.arguments, b.arguments)) for a in given] for b in wanted]
    return not any(wrong[row][column] for row, column in zip(*linear_sum_assignment(wrong), strict=True))


def _plain(text: str) -> str:
    return " ".join(text.casefold().split()).strip("\"'`*«»“” ").rstrip(".!。")


def _numbers(text: str) -> list[Decimal]:
    written = (_THOUSANDS.sub("", number) for number in NUMBER.findall(text))
    return [Decimal(number.replace(",", ".").replace("−", "-")) for number in written]


def _gives_number(text: str, expected: str) -> bool:
    """The number and no other, so that a list of guesses is wrong. Working may lead up to a stated result."""
    wanted = set(_numbers(expected))
    if not wanted:
        raise InputError(f"`expected`: {expected[:80]!r} holds no number. Fix that row, or `kind`.")
    text = _LATEX_SEPARATOR.sub(",", text)
    result_line = _RESULT_FOLLOWS.split(text)[-1].strip().partition("\n")[0]
    stated = _numbers(result_line) if _RESULT_FOLLOWS.search(text) else []
    return set(stated or _numbers(text)) == wanted


@functools.lru_cache(maxsize=64)
def _schema_checker(schema: str) -> Callable[[str], str | None]:
    return json_checker(json.loads(schema))
