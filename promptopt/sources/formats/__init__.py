"""The formats that hold prompts. Each reads a file's text as plain values, and drafts edits to that text."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from promptopt.errors import InputError
from promptopt.sources.formats import markdown_edits, python_edits
from promptopt.spec import documents
from promptopt.spec.documents import KeyPath
from promptopt.spec.space import Braces

JINJA = (".j2", ".jinja", ".jinja2")
MARKDOWN = (".md", ".markdown", ".mdx", ".prompt", ".prompty", *JINJA)
TEXT = (*MARKDOWN, ".txt", ".text", ".rst", ".xml", ".tmpl", ".tpl", ".template", ".mustache", ".hbs")
NOT_TEXT = (".env", ".ipynb", ".csv", ".tsv", ".json5", ".jsonc")


@dataclass(frozen=True)
class Format:
    name: str
    parse: Callable[[str], Any]
    with_value: Callable[[str, KeyPath, Any], Iterable[str]]
    """Drafts of the text with a value at a key, the most natural first. The caller reads each back."""
    with_items: Callable[[str, KeyPath, slice, list[Any]], Iterable[str]] = lambda *_: ()
    """The same, with a slice of a list replaced."""
    braces: Braces | None = None
    """How its prompts write variables, if the format says."""


def format_of(path: Path, text: str) -> Format:
    suffix = path.suffix.lower()
    if (name := documents.format_of(path)) != "text":
        edits = import_module(f"{__name__}.{name}_edits")
        with_items = getattr(edits, "with_items", Format.with_items)
        return Format(name, partial(documents.parse, path=path), edits.with_value, with_items)
    if suffix == ".py":
        return Format("python", partial(python_edits.parse, path=path), python_edits.with_value)
    braces: Braces | None = "jinja" if suffix in JINJA else None
    if suffix in MARKDOWN and markdown_edits.applies(text, path):
        parse, with_value = (partial(f, path=path) for f in (markdown_edits.parse, markdown_edits.with_value))
        return Format("markdown", parse, with_value, braces=braces or markdown_edits.braces_in(text, path))
    if suffix not in TEXT and _is_source(path, text):
        raise InputError(
            f"{path} is source code or data, which is never read or written as a prompt. Keep the prompt "
            "in a text, Markdown, YAML, JSON, TOML or Python file, and have the application read that."
        )
    return Format("text", str, lambda _, __, value: [value], braces=braces)


def _is_source(path: Path, text: str) -> bool:
    from pygments.lexers import find_lexer_class_for_filename

    is_listed = path.suffix.lower() in NOT_TEXT or path.name.startswith(".env")
    languages = map(find_lexer_class_for_filename, (path.name, path.name.lower()))
    return is_listed or text.startswith("#!") or any(languages)
