"""Edits to JSON text."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from promptopt.spec.documents import KeyPath

DECODER = json.JSONDecoder()
BETWEEN = re.compile(r"[\s,:]*")
INDENT = re.compile(r"^[ \t]+(?=\S)", re.MULTILINE)


class Member(NamedTuple):
    start: int
    """Of its name, or of the value in a list."""
    value_start: int
    end: int


def with_value(text: str, key: KeyPath, value: Any) -> Iterator[str]:
    """Only the key's last step may be new."""
    if not text.strip():
        yield json.dumps(value, indent=2, ensure_ascii=False) + "\n"
        return
    start = len(text) - len(text.lstrip())
    place = Member(start, start, len(text.rstrip()))
    for step in key:
        members = _members(text, place.value_start)
        if step not in members:
            yield _with_member(text, place, list(members.values()), str(step), value)
            return
        place = members[step]
    yield text[: place.value_start] + _written(value, text, place.start) + text[place.end :]


def _members(text: str, opening: int) -> dict[str | int, Member]:
    def next_item(at: int) -> int:
        return at + len(BETWEEN.match(text, at)[0])  # type: ignore[index]

    members: dict[str | int, Member] = {}
    start = next_item(opening + 1)
    while text[start] not in "]}":
        name, after = DECODER.raw_decode(text, start) if text[opening] == "{" else (len(members), start)
        _, end = DECODER.raw_decode(text, next_item(after))
        members[name] = Member(start, next_item(after), end)
        start = next_item(end)
    return members


def _with_member(text: str, parent: Member, members: list[Member], name: str, value: Any) -> str:
    if not members:
        return text[: parent.value_start] + _written({name: value}, text, parent.start) + text[parent.end :]
    last = members[-1]
    gap = text[len(text[: last.start].rstrip()) : last.start]
    member = f",{gap}{_written(name, text, last.start)}: {_written(value, text, last.start)}"
    return text[: last.end] + member + text[last.end :]


def _written(value: Any, text: str, at: int) -> str:
    """In the file's own indentation, and with escapes only if the file uses them."""
    unit = INDENT.search(text)
    margin = INDENT.match(text[text.rfind("\n", 0, at) + 1 : at + 1])
    escaped = text.isascii() and "\\u" in text
    written = json.dumps(value, indent=unit[0] if unit else None, ensure_ascii=escaped)
    return written.replace("\n", f"\n{margin[0]}") if margin else written
