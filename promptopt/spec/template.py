"""Templates: `{{name}}` is a variable, and all else is literal."""

import json
import re
from collections.abc import Iterable, Mapping

from promptopt.records import Message

VARIABLE = re.compile(r"\{\{\s*(\w(?:[\w .-]*\w)?)\s*\}\}")


def variables(*texts: str) -> list[str]:
    """The names used, each once, in order of first use."""
    return list(dict.fromkeys(name for text in texts for name in VARIABLE.findall(text)))


def fill(text: str, values: Mapping[str, str]) -> str:
    """Put values in, in one pass, so that a value is never read as a template. Other names stay."""
    return VARIABLE.sub(lambda match: values.get(match[1], match[0]), text)


def render(messages: Iterable[Message], row: Mapping[str, str]) -> list[Message]:
    """The messages that a model receives for one data row."""
    rendered: list[Message] = []
    for message in messages:
        content = fill(message["content"], row)
        if message["role"] == "placeholder":
            turns = json.loads(content.strip() or "[]")
            rendered += turns
        else:
            rendered.append({**message, "content": content})
    return rendered
