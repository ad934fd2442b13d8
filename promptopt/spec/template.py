"""Templates: `{{name}}` is a variable and all else is literal, unless a message names a `template` engine."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from promptopt.records import Message

VARIABLE = re.compile(r"\{\{\s*(\w(?:[\w .-]*\w)?)\s*\}\}")
ENGINE = "template"


def variables(*texts: str) -> list[str]:
    """The names used, each once, in order of first use."""
    return list(dict.fromkeys(name for text in texts for name in VARIABLE.findall(text)))


def message_variables(*messages: Message) -> list[str]:
    """The same for whole messages. A Jinja loop's own names are not among them."""
    names: list[str] = []
    for message in messages:
        if ENGINE in message:
            from promptopt.spec import jinja

            names += jinja.variables(message["content"])
        else:
            names += variables(message["content"])
    return list(dict.fromkeys(names))


def template_problem(message: Message) -> str | None:
    """Why a message cannot be rendered for any row, if so."""
    if ENGINE not in message:
        return None
    from promptopt.spec import jinja

    return jinja.problem(message["content"])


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
            from promptopt.spec import jinja

            fields = {name: value for name, value in message.items() if name != ENGINE}
            rendered += jinja.render(fields, message[ENGINE], {name: _as_text(row[name]) for name in row})
        else:
            rendered.append({**message, "content": fill(message["content"] or "", row)})
    return rendered
