"""Inputs and answers laid out for a person: chats as turns, tool calls indented, text in its direction."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from promptopt.records import Answer, ToolCall

_TOOL_CALL = re.compile(r"^Tool call: (\S+?)\((.*)\)$", re.MULTILINE)


class Turn(NamedTuple):
    speaker: str
    """Empty for a part of the input that is no chat."""
    text: str


def turns(shown_input: str, row: Mapping[str, str]) -> list[Turn]:
    """The input, with each column that holds a chat as JSON unfolded in its place."""
    for column, value in row.items():
        if value in shown_input and (chat := _chat(value)) is not None:
            before, _, after = shown_input.partition(value)
            return [*turns(before.removesuffix(f"{column}: "), row), *chat, *turns(after, row)]
    return [Turn("", shown_input.strip())] if shown_input.strip() else []


def transcript(shown_input: str, row: Mapping[str, str]) -> str:
    return "\n\n".join(f"{who}: {text}" if who else text for who, text in turns(shown_input, row))


def _chat(value: str) -> list[Turn] | None:
    try:
        return [_turn(message) for message in json.loads(value)] or None
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return None


def _turn(message: Mapping[str, Any]) -> Turn:
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "\n".join(part.get("text", f"({part.get('type')})") for part in content)
    calls = [ToolCall.of(call) for call in message.get("tool_calls") or ()]
    return Turn(str(message["role"]), Answer(str(content), tool_calls=calls).shown)


def indented_json(text: str) -> str | None:
    """None unless the text is a JSON object or array."""
    try:
        value = json.loads(text)
        return json.dumps(value, indent=2, ensure_ascii=False) if isinstance(value, dict | list) else None
    except (ValueError, RecursionError):
        return None


def split_tool_calls(answer: str) -> tuple[str, list[str]]:
    """The text of an answer as it is stored, and each of its tool calls with one argument a line."""
    calls = [f"{name}({indented_json(given) or given})" for name, given in _TOOL_CALL.findall(answer)]
    return (_TOOL_CALL.sub("", answer).rstrip(), calls) if calls else (answer, [])


def laid_out(answer: str) -> str:
    text, calls = split_tool_calls(answer)
    return "\n".join(filter(None, [text, *(f"Tool call: {call}" for call in calls)]))


def direction(text: str) -> str:
    """By most of the words. A browser goes by the first letter, which may start a Latin product name."""
    letters = (next(filter(str.isalpha, word), "") for word in text.split())
    kinds = Counter(unicodedata.bidirectional(letter) for letter in letters if letter)
    right_to_left = kinds["R"] + kinds["AL"]
    return "rtl" if right_to_left and right_to_left >= kinds["L"] else "ltr"
