"""Markdown with front matter, .prompty and .prompt: the front matter's keys, and the prompt as `body`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from promptopt.errors import InputError
from promptopt.records import Message
from promptopt.sources.formats import yaml_edits
from promptopt.spec import documents
from promptopt.spec.documents import KeyPath
from promptopt.spec.space import Braces

BODY = "body"
FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)[ \t]*\n(?P<keys>.*?)^\1[ \t]*$", re.DOTALL | re.MULTILINE)
COMMENTS = re.compile(r"(?:(?:#.*)?\n)*")
"""Dotprompt allows them above the front matter."""
MARKER = re.compile(r"""\{\{\s*(?:role\s+["'](\w+)["']|history)\s*\}\}""")
HANDLEBARS = re.compile(r"\{\{(?!\s*\w[\w.-]*\s*\}\})[^}]*\}\}")


class Section(NamedTuple):
    """One message of the body, without its content, and where that content is."""

    fields: Message
    start: int
    end: int


def applies(text: str, path: Path) -> bool:
    """Otherwise the file is plain text."""
    suffix = path.suffix.lower()
    has_markers = suffix == ".prompt" and (any(found[1] for found in MARKER.finditer(text)) or "{{#" in text)
    return suffix == ".prompty" or has_markers or _front_matter(text, path)[0] is not None


def braces_in(text: str, path: Path) -> Braces | None:
    suffix = path.suffix.lower()
    if suffix == ".prompt" and HANDLEBARS.search(MARKER.sub("", text)):
        return "handlebars"
    return "prompty" if suffix == ".prompty" else None


def parse(text: str, path: Path) -> dict[str, Any]:
    found, keys = _front_matter(text, path)
    sections = _sections(text, path, found)
    messages = [fields | {"content": text[start:end]} for fields, start, end in sections]
    return keys | {BODY: messages if all(fields for fields, _, _ in sections) else messages[0]["content"]}


def with_value(text: str, key: KeyPath, value: Any, path: Path) -> Iterator[str]:
    found, _ = _front_matter(text, path)
    sections = _sections(text, path, found)
    if key[:1] != (BODY,):
        for keys in yaml_edits.with_value(found["keys"], key, value) if found and found[1] == "---" else ():
            yield text[: found.start("keys")] + keys + text[found.end("keys") :]  # type: ignore[union-attr]
    elif isinstance(value, str) and sections:
        _, start, end = sections[int(key[1]) if key[1:] else 0]
        yield text[:start] + value + text[end:]
    elif isinstance(value, list):
        head = f"{text[: found.end()]}\n" if found else ""
        yield head + "".join(_written(turn, path) for turn in value).removesuffix("\n\n") + "\n"


def _written(turn: Message, path: Path) -> str:
    if path.suffix.lower() == ".prompty":
        name = f'[name="{turn["name"]}"]' if "name" in turn else ""
        return f"{turn['role']}{name}:\n{turn['content']}\n\n"
    role = turn["role"].replace("assistant", "model")
    return ("" if role == "placeholder" else f'{{{{role "{role}"}}}}') + turn["content"]


def _front_matter(text: str, path: Path) -> tuple[re.Match[str] | None, dict[str, Any]]:
    comments = COMMENTS.match(text) if path.suffix.lower() == ".prompt" else None
    found = FRONT_MATTER.match(text, comments.end() if comments else 0)
    if found is None:
        if re.match(r"\s*---[ \t]*\n[\w-]+:", text):
            raise InputError(f"{path}: the front matter never ends. Close it with a line of ---.")
        return None, {}
    # Empty lines in front, so that a mistake is reported on its line of the file.
    keys = "\n" * text.count("\n", 0, found.start("keys")) + found["keys"]
    value = documents.parse(keys, path, "yaml" if found[1] == "---" else "toml")
    # Prose between two rules is part of the prompt.
    return (found, value or {}) if isinstance(value, dict | None) else (None, {})


def _sections(text: str, path: Path, front: re.Match[str] | None) -> list[Section]:
    start, end = _stripped(text, front.end(), len(text)) if front else (0, len(text))
    if path.suffix.lower() == ".prompty":
        return list(_prompty_sections(text, start))
    if path.suffix.lower() == ".prompt":
        return [s for s in _dotprompt_sections(text, start, end) if text[s.start : s.end].strip()]
    return [Section({}, start, end)]


def _stripped(text: str, start: int, end: int, characters: str | None = None) -> tuple[int, int]:
    part = text[start:end].lstrip(characters)
    return end - len(part), end - len(part) + len(part.rstrip(characters))


def _prompty_sections(text: str, start: int) -> Iterator[Section]:
    from promptopt.spec import jinja

    fields: Message = {"role": "system"}
    for line in jinja.ROLE_LINE.finditer(text, start):
        # A role line inside a loop or a condition is found when the template is rendered.
        if not jinja.problem(text[start : line.start()]):
            if text[start : line.start()].strip():
                yield Section(fields, *_stripped(text, start, line.start(), "\n"))
            fields, start = jinja.opened_by(line[1], line[2]), line.end()
    if text[start:].strip():
        yield Section(fields, *_stripped(text, start, len(text), "\n"))


def _dotprompt_sections(text: str, start: int, end: int) -> Iterator[Section]:
    role = "user"
    for marker in MARKER.finditer(text, start, end):
        yield Section({"role": role}, start, marker.start())
        if marker[1] is None:
            yield Section({"role": "placeholder"}, *marker.span())
        role, start = (marker[1] or "model").replace("model", "assistant"), marker.end()
    yield Section({"role": role}, start, end)
