"""A prompt as an application keeps it: a text, or chat messages, in a file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from promptopt.errors import InputError
from promptopt.records import Message
from promptopt.sources.file import PromptFile
from promptopt.sources.formats.markdown_edits import BODY
from promptopt.sources.formats.python_edits import Computed
from promptopt.spec import documents
from promptopt.spec.documents import KeyPath, dotted
from promptopt.spec.names import listed, quoted, suggestion
from promptopt.spec.space import Turn

Written = list[Message] | str
"""A prompt in the file's own form."""

MESSAGES, PROMPTS, TOOLS = "messages", "prompts", "tools"
ROLES = get_args(Turn.model_fields["role"].annotation)


def prompt_in(file: PromptFile, key: str | None) -> Written:
    path = prompt_path(file, key)
    value, where = value_in(file, path), place_name(file.path, path)
    if not value or (isinstance(value, str) and not value.strip()):
        raise InputError(f"{where} is empty. It must hold the prompt.")
    if not (isinstance(value, str) or is_messages(value)):
        raise InputError(
            f"{where} must hold a text, or a list of messages that each have a `role` "
            f"({', '.join(ROLES)}) and a text as `content`.{likely_keys(value, path)}"
        )
    return value


def value_in(file: PromptFile, path: KeyPath) -> Any:
    """The value at a key that must be there."""
    known, value = documents.known_part(file.document, path)
    if computed := next(_computed(value) if path else iter(()), None):
        raise InputError(
            f"{place_name(file.path, known)} is {computed.why}, and the file is never run. "
            "Give the name of a plain string, with {name} for each variable."
        )
    if known != path:
        hint = suggestion(str(path[len(known)]), value if isinstance(value, dict) else (), "keys there")
        raise InputError(f"{file.path} has no key {quoted(dotted(path[: len(known) + 1]))}. {hint}")
    return value


def _computed(value: Any) -> Iterator[Computed]:
    turns = value if isinstance(value, list) else ()
    parts = (part for turn in turns for part in (turn.values() if isinstance(turn, dict) else [turn]))
    return (part for part in (value, *parts) if isinstance(part, Computed))


def prompt_path(file: PromptFile, key: str | None) -> KeyPath:
    """The key's steps. A mapping with `messages` stands for those, and Markdown for its body."""
    if key and not file.has_keys:
        raise InputError(f"{file.path} is read as plain text, which has no keys. Leave out --key.")
    path = documents.key_path(file.document, key or (BODY if file.format.name == "markdown" else None))
    inner = (*path, MESSAGES)
    return inner if is_messages(documents.value_at(file.document, inner)) else path


def tools_in(file: PromptFile, key: str | None) -> tuple[KeyPath, list[dict[str, Any]]]:
    path = documents.key_path(file.document, key)
    if isinstance(value_in(file, path), dict):
        path = (*path, TOOLS)
    tools = documents.value_at(file.document, path)
    if not is_tools(tools):
        where = place_name(file.path, documents.key_path(file.document, key))
        raise InputError(f"`target.tools`: {where} must hold a list of tools in OpenAI's layout.")
    return path, tools


def place_name(file: Path, path: KeyPath) -> str:
    return f"{file} at {quoted(dotted(path))}" if path and path != (BODY,) else str(file)


def is_tools(value: Any) -> bool:
    return bool(value) and isinstance(value, list) and all(isinstance(tool, dict) for tool in value)


def is_messages(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(turn, dict)
        and turn.get("role") in ROLES
        and (isinstance(turn.get("content"), str) or (turn.get("content") is None and "tool_calls" in turn))
        for turn in value
    )


def is_prompt(value: Any) -> bool:
    return bool(value) and (isinstance(value, str) or is_messages(value))


def texts_in(prompt: Written) -> list[str]:
    return [prompt] if isinstance(prompt, str) else [turn.get("content") or "" for turn in prompt]


def likely_keys(value: Any, path: KeyPath) -> str:
    """A sentence that offers the keys with the most text under them."""
    longest = sorted(_texts(value, path), key=lambda found: -found[1])[:5]
    return f" Give --key, such as {listed(dotted(key) for key, _ in longest)}." if longest else ""


def _texts(value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, int]]:
    if isinstance(value, str) or (value and is_messages(value)):
        yield path, len(str(value))
    elif isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(item, (*path, step))
