"""What a row says a right answer is."""

import json
import re
from collections.abc import Mapping
from typing import Any

from promptopt.records import ToolCall
from promptopt.spec.space import Check
from promptopt.spec.template import VARIABLE, fill

_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_TOOL_NAME = re.compile(r"[\w.:/-]+")


def expected_for(check: Check, row: Mapping[str, str]) -> str:
    """Inside a JSON string, a value's quotes and line breaks are escaped."""
    if check.kind not in ("json_fields", "tool_call"):
        return fill(check.expected, row)
    strings = [found.span() for found in _JSON_STRING.finditer(check.expected)]

    def value(variable: re.Match[str]) -> str:
        text = row.get(variable[1], variable[0])
        return (
            json.dumps(text)[1:-1] if any(start < variable.start() < end for start, end in strings) else text
        )

    return VARIABLE.sub(value, check.expected)


def parsed(text: str) -> Any:
    """None unless it is JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def expected_fields(expected: str) -> dict[str, Any] | None:
    fields = parsed(expected)
    return fields if isinstance(fields, dict) else None


def expected_calls(expected: str) -> list[ToolCall] | None:
    """From a name, a call as JSON, or a list of calls. An empty text or `none` expects no call."""
    text = expected.strip()
    if text.casefold() in ("", "none", "null"):
        return []
    if _TOOL_NAME.fullmatch(text):
        return [ToolCall(text, {})]
    value = parsed(text)
    try:
        calls = [ToolCall.of(dict(call)) for call in (value if isinstance(value, list) else [value])]
    except (KeyError, TypeError, ValueError):
        return None
    return [call for call in calls if str(call.name).casefold() not in ("", "none")]
