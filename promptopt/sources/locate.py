"""A prompt as an application keeps it: a text, or chat messages, in a file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from promptopt.errors import InputError
from promptopt.records import Message
from promptopt.spec import documents
from promptopt.spec.documents import KeyPath, dotted
from promptopt.spec.names import listed, quoted, suggestion
from promptopt.spec.space import Turn
from promptopt.spec.text import read_text

Prompt = list[Message] | str

MESSAGES = "messages"
ROLES = get_args(Turn.model_fields["role"].annotation)


def locate_prompt(file: Path, key: str | None) -> tuple[Prompt, str | None]:
    """The prompt as it is written, and its key."""
    document = documents.parse(read_text(file), file)
    path = prompt_path(document, file, key)
    known, value = documents.known_part(document, path)
    if known != path:
        hint = suggestion(str(path[len(known)]), value if isinstance(value, dict) else (), "keys there")
        raise InputError(f"{file} has no key {quoted(dotted(path[: len(known) + 1]))}. {hint}")
    where = f"{file}: {quoted(dotted(path))}" if path else str(file)
    if not value or (isinstance(value, str) and not value.strip()):
        raise InputError(f"{where} is empty. It must hold the prompt.")
    if isinstance(value, str):
        return value, dotted(path) or None
    if not is_messages(value):
        raise InputError(
            f"{where} must hold a text, or a list of messages that each have a `role` "
            f"({', '.join(ROLES)}) and a text as `content`.{likely_keys(value, path)}"
        )
    return [{"role": turn["role"], "content": turn["content"]} for turn in value], dotted(path) or None


def prompt_path(document: Any, file: Path, key: str | None) -> KeyPath:
    """The key's steps. A mapping with `messages` stands for those."""
    if key and documents.format_of(file) == "text":
        raise InputError(f"{file} is read as plain text, which has no keys. Leave out --key.")
    path = documents.key_path(document, key)
    inner = (*path, MESSAGES)
    return inner if is_messages(documents.value_at(document, inner)) else path


def is_messages(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(turn, dict) and turn.get("role") in ROLES and isinstance(turn.get("content"), str)
        for turn in value
    )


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
