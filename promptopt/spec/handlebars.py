"""Messages of a .prompt file that use Handlebars' logic, rendered by Dotprompt's own engine."""

import functools
import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from dotpromptz_handlebars import Handlebars

from promptopt.records import Message

TAG = re.compile(r"\{\{~?!--.*?--~?\}\}|\{\{\{?~?\s*([#/^>!]?)(.*?)~?\}?\}\}", re.DOTALL)
NOT_NAMES = re.compile(r"""\"[^"]*"|'[^']*'|\bas\s*\|[^|]*\||\w+=|[()]""")
ROOT_NAME = re.compile(r"(@root\.|(?:\.\./)+)?([^\W\d][\w-]*)")
SCOPES = ("each", "with")
HELPERS = ("if", "unless", "else", "lookup", "json", "ifEquals", "unlessEquals", *SCOPES)
WORDS = (*HELPERS, "this", "true", "false", "null")


def problem(text: str) -> str | None:
    for mark, words in _tags(text):
        if mark == ">" or ((mark == "#" or words[1:]) and words[0] not in HELPERS):
            return f"uses the partial or helper `{words[0]}`, which only your application has"
    try:
        _compiled(text)
    except ValueError as error:
        return f"is not valid Handlebars within one message: {error}"
    return None


@functools.lru_cache(maxsize=1024)
def variables(text: str) -> tuple[str, ...]:
    """Inside `each` and `with`, a plain name is a field of the item."""
    names, depth = [], 0
    for mark, words in _tags(text):
        found = filter(None, map(ROOT_NAME.match, words))
        names += [name[2] for name in found if name[2] not in WORDS and (name[1] or not depth)]
        depth += {"#": 1, "/": -1}.get(mark, 0) if words[0] in SCOPES else 0
    return tuple(dict.fromkeys(names))


def optional(text: str) -> set[str]:
    """The variables that the template is written to do without."""
    return {words[1] for mark, words in _tags(text) if mark == "#" and words[0] == "if" and words[1:]}


def render(message: Message, engine: str, values: Mapping[str, Any]) -> list[Message]:
    content = _compiled(message["content"])(dict(values))
    return [message | {"content": content}] if content.strip() else []


def _tags(text: str) -> Iterator[tuple[str, list[str]]]:
    for mark, inside in TAG.findall(text):
        if mark != "!" and (words := NOT_NAMES.sub(" 0 ", inside).split()):
            yield mark, words


def _json(given: list[Any], options: Any) -> str:
    indent = int(options.hash_value("indent") or 0)
    return json.dumps(given[0], indent=indent) if indent else json.dumps(given[0], separators=(",", ":"))


@functools.lru_cache(maxsize=1024)
def _compiled(text: str) -> Callable[..., str]:
    engine = Handlebars(escape_html=False)
    engine.register_helper("json", _json)
    engine.register_helper(
        "ifEquals", lambda pair, block: block.fn() if pair[0] == pair[1] else block.inverse()
    )
    engine.register_helper(
        "unlessEquals", lambda pair, block: block.inverse() if pair[0] == pair[1] else block.fn()
    )
    return engine.compile(text)
