"""Messages that are Jinja templates, rendered in Jinja's sandbox."""

import functools
import re
from collections.abc import Mapping
from typing import Any

from jinja2 import ChainableUndefined, Template, TemplateSyntaxError, meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from promptopt.records import Message

ROLE_LINE = re.compile(
    r"^[^\S\n]*#?[^\S\n]*(system|developer|user|assistant)(?:\[(.*)\])?[^\S\n]*:[^\S\n]*$", re.I | re.M
)
"""Starts a message in a .prompty file."""
_NAME = re.compile(r'\bname\s*=\s*"?([^",]*)')
_GUARDS = ("default", "d", "defined", "undefined")
_OPTIONS: dict[str, dict[str, Any]] = {
    "jinja": {},
    "jinja-trim": {"trim_blocks": True, "lstrip_blocks": True},
    "prompty": {"keep_trailing_newline": True},
}


def problem(text: str) -> str | None:
    try:
        _compiled(text, "jinja")
        if next(_parsed(text).find_all((nodes.Include, nodes.Extends, nodes.Import, nodes.FromImport)), None):
            return "takes in another template, which is not read. Put that text in this one"
    except TemplateSyntaxError as error:
        return f"is not valid Jinja at its line {error.lineno}: {str(error.message).rstrip('.')}"
    return None


@functools.lru_cache(maxsize=1024)
def variables(text: str) -> tuple[str, ...]:
    """What the template takes from a row, in order of first use."""
    if problem(text):
        return ()
    tree = _parsed(text)
    outer = meta.find_undeclared_variables(tree)
    return tuple(dict.fromkeys(name.name for name in tree.find_all(nodes.Name) if name.name in outer))


def optional(text: str) -> set[str]:
    """The variables that the template is written to do without."""
    calls: list[Any] = [*_parsed(text).find_all((nodes.Filter, nodes.Test))]
    return {call.node.name for call in calls if call.name in _GUARDS and isinstance(call.node, nodes.Name)}


def render(message: Message, engine: str, values: Mapping[str, Any]) -> list[Message]:
    content = _compiled(message["content"], engine).render(values)
    if engine != "prompty":
        return [message | {"content": content}]
    # Prompty looks for role lines after rendering, so a loop can write earlier turns.
    first, *rest = ROLE_LINE.split(content)
    turns = [message | {"content": first}] if first or not rest else []
    for role, attributes, said in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        turns.append(opened_by(role, attributes) | {"content": said})
    return [turn | {"content": turn["content"].strip("\n")} for turn in turns]


def opened_by(role: str, attributes: str | None) -> Message:
    """The message that a role line starts, without its content."""
    named = _NAME.search(attributes or "")
    return {"role": role.lower(), **({"name": named[1].strip()} if named else {})}


@functools.cache
def _environment(engine: str) -> ImmutableSandboxedEnvironment:
    return ImmutableSandboxedEnvironment(undefined=ChainableUndefined, **_OPTIONS[engine])


def _parsed(text: str) -> nodes.Template:
    return _environment("jinja").parse(text)


@functools.lru_cache(maxsize=1024)
def _compiled(text: str, engine: str) -> Template:
    return _environment(engine).from_string(text)
