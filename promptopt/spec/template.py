"""Templates: `{{name}}` is a variable and all else is literal, unless a message names a `template` engine."""

import json
import re
from collections.abc import Iterable, Mapping
from importlib import import_module
from itertools import chain
from typing import Any

from promptopt.errors import InputError
from promptopt.records import Message

VARIABLE = re.compile(r"\{\{\s*(\w(?:[\w .-]*\w)?)\s*\}\}")
ENGINE = "template"
_TRUTH = {"true": True, "false": False}
_AS_WRITTEN: dict[type, Any] = {
    kind: type(kind.__name__, (kind,), {"__str__": lambda self: self._cell})
    for kind in (dict, list, int, float)
}


def variables(*texts: str) -> list[str]:
    """The names used, each once, in order of first use."""
    return list(dict.fromkeys(name for text in texts for name in VARIABLE.findall(text)))


def message_variables(*messages: Message) -> list[str]:
    """The same for whole messages. A Jinja loop's own names are not among them."""
    names = (
        _engine(one).variables(one["content"]) if ENGINE in one else variables(one["content"])
        for one in messages
    )
    return list(dict.fromkeys(chain(*names)))


def optional_variables(*messages: Message) -> set[str]:
    return {name for one in messages if ENGINE in one for name in _engine(one).optional(one["content"])}


def template_problem(message: Message) -> str | None:
    """Why a message cannot be rendered for any row, if so."""
    return _engine(message).problem(message["content"]) if ENGINE in message else None


def _engine(message: Message) -> Any:
    """A module with `problem`, `variables`, `optional` and `render`."""
    return import_module(f"promptopt.spec.{'handlebars' if message[ENGINE] == 'handlebars' else 'jinja'}")


def nested_value(row: Mapping[str, Any], name: str) -> str | None:
    """The text at `column.field.0`, where the column holds JSON. None if there is no such field."""
    column = next(
        (name[: dot.start()] for dot in re.finditer(r"\.", name) if name[: dot.start()] in row), None
    )
    if column is None:
        return None
    value = row[column]
    for step in name[len(column) + 1 :].split("."):
        try:
            value = json.loads(value, parse_float=Spelled) if isinstance(value, str) else value
            value = value[int(step) if isinstance(value, list) else step]
        except (ValueError, LookupError, TypeError, RecursionError):
            return None
    return _as_text(value)


class Spelled(float):
    """A number that remembers how it was written, so that `1.10` stays `1.10`."""

    def __init__(self, text: str) -> None:
        self.text = text


def _as_text(value: Any) -> str:
    if isinstance(value, dict | list | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value.text if isinstance(value, Spelled) else "" if value is None else str(value)


def fill(text: str, values: Mapping[str, Any]) -> str:
    """Put values in, in one pass, so that a value is never read as a template. Other names stay."""

    def value(found: re.Match[str]) -> str:
        known = _as_text(values[found[1]]) if found[1] in values else nested_value(values, found[1])
        return found[0] if known is None else known

    return VARIABLE.sub(value, text)


def render(messages: Iterable[Message], row: Mapping[str, Any]) -> list[Message]:
    """The messages that a model receives for one data row."""
    rendered: list[Message] = []
    for message in messages:
        if message["role"] == "placeholder":
            rendered += json.loads(fill(message["content"], row).strip() or "[]")
        elif ENGINE in message:
            rendered += _by_engine(message, row)
        else:
            rendered.append({**message, "content": fill(message["content"] or "", row)})
    return rendered


def _by_engine(message: Message, row: Mapping[str, Any]) -> list[Message]:
    """An empty cell is undefined, so that `default` and `if` treat it as they would a missing value."""
    cells = {name: _as_text(row.get(name)) for name in message_variables(message)}
    fields = {name: value for name, value in message.items() if name != ENGINE}
    try:
        return _engine(message).render(fields, message[ENGINE], {n: _typed(c) for n, c in cells.items() if c})
    except Exception as error:
        raise InputError(f"The template failed: {type(error).__name__}: {error}") from None


def _typed(cell: str) -> Any:
    """A cell of JSON can be looped over, indexed and compared, and still prints as it is written."""
    try:
        value = json.loads(cell, parse_constant=str)
    except (ValueError, RecursionError):
        return _TRUTH.get(cell.lower(), cell)
    if type(value) not in _AS_WRITTEN:
        return value if isinstance(value, bool) else cell
    spelled = _AS_WRITTEN[type(value)](value)
    spelled._cell = cell
    return spelled
