"""Telling a right answer from a wrong one, where the space says how."""

import functools
import json
import re
from collections.abc import Callable, Mapping
from decimal import Decimal

from promptopt.errors import InputError
from promptopt.scorers.formats import json_checker
from promptopt.spec.space import Check
from promptopt.spec.template import fill

# A hyphen after a letter or digit joins words or gives a range. It is no minus sign.
NUMBER = re.compile(r"(?:(?<!\w)[-−])?(?:\d{1,3}(?:[,\u00a0\u202f]\d{3})+(?!\d)(?:\.\d+)?|\d+(?:[.,]\d+)?)")
_THOUSANDS = re.compile(r"(?<!^0)[,\u00a0\u202f](?=\d{3}(?!\d))")
_RESULT_FOLLOWS = re.compile(r"\b(?:answer|result|ответ)\**\s*(?:is\b|:)|####|\\boxed|=", re.IGNORECASE)


def is_right(check: Check, row: Mapping[str, str], text: str) -> bool:
    expected = fill(check.expected, row)
    if check.kind == "exact":
        return _plain(text) == _plain(expected)
    if check.kind == "number":
        return _gives_number(text, expected)
    try:
        if check.kind == "pattern":
            return re.search(expected, text) is not None
        return _schema_checker(expected)(text) is None
    except (re.error, json.JSONDecodeError) as error:
        raise InputError(f"check.expected: {expected[:80]!r} is not a valid {check.kind}: {error}") from None


def with_wrong_numbers(text: str) -> str:
    """The same words, with the last digit of every number changed."""
    return NUMBER.sub(lambda number: number[0][:-1] + str((int(number[0][-1]) + 3) % 10), text)


def _plain(text: str) -> str:
    return " ".join(text.casefold().split()).strip("\"'`*«»“” ").rstrip(".!。")


def _numbers(text: str) -> list[Decimal]:
    written = (_THOUSANDS.sub("", number) for number in NUMBER.findall(text))
    return [Decimal(number.replace(",", ".").replace("−", "-")) for number in written]


def _gives_number(text: str, expected: str) -> bool:
    """The number and no other, so that a list of guesses is wrong. Working may lead up to a stated result."""
    wanted = set(_numbers(expected))
    if not wanted:
        raise InputError(f"check.expected: {expected[:80]!r} holds no number. Fix that row, or check.kind.")
    result_line = _RESULT_FOLLOWS.split(text)[-1].strip().partition("\n")[0]
    stated = _numbers(result_line) if _RESULT_FOLLOWS.search(text) else []
    return set(stated or _numbers(text)) == wanted


@functools.lru_cache(maxsize=64)
def _schema_checker(schema: str) -> Callable[[str], str | None]:
    return json_checker(json.loads(schema))
