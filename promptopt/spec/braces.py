"""The ways in which applications write a prompt's variables, and ours: `{{name}}`."""

import re
from collections.abc import Collection, Iterable, Sequence
from string import Formatter
from typing import get_args

from promptopt.spec.space import Braces, Engine
from promptopt.spec.template import VARIABLE, variables

ENGINES = get_args(Engine)
JINJA = re.compile(
    r"\{%[-+]?\s*(?:if|for|set|with|include|extends|macro|block|filter|raw)\b"
    r"|\{\{-?\s*[^\W\d][\w.]*\s*(?:\|\s*\w|\[|\(|if\b)[^{}\n]*\}\}"
)
SINGLE = re.compile(r"(?<!\{)\{([^\W\d]\w*)\}")
FORMAT_PIECE = re.compile(r"\{\{|\}\}|\{([^\W\d]\w*)\}")


def single_names(texts: Iterable[str]) -> list[str]:
    """The names in single braces, each once."""
    return list(dict.fromkeys(name for text in texts for name in SINGLE.findall(text)))


def single_style(texts: Iterable[str]) -> Braces:
    """For texts with `{name}` variables: `format` unless str.format would choke on their other braces."""
    try:
        fields = [field for text in texts for _, field, _, _ in Formatter().parse(text) if field is not None]
    except ValueError:
        return "single"
    return "format" if all(field.isidentifier() for field in fields) else "single"


def is_jinja(text: str) -> bool:
    """Whether it has Jinja's logic or filters."""
    return bool(JINJA.search(text))


def braces_of(texts: Sequence[str], names: Collection[str], usual: Braces = "double") -> Braces:
    """How texts write the variables `names`. Where they do not show it, it is the `usual` way."""
    if usual in ENGINES or (usual == "double" and any(map(is_jinja, texts))):
        return usual if usual in ENGINES else "jinja"
    if set(names) & set(variables(*texts)):
        return "double"
    return single_style(texts) if usual == "double" and set(names) & set(single_names(texts)) else usual


def from_braces(text: str, braces: Braces, names: Collection[str] | None = None) -> str:
    """Our template for an application's text. With `single`, only `names` are variables, if given."""
    if braces == "format":
        return FORMAT_PIECE.sub(lambda piece: f"{{{piece[0]}}}" if piece[1] else piece[0][0], text)
    if braces == "single":
        return SINGLE.sub(
            lambda piece: f"{{{piece[0]}}}" if names is None or piece[1] in names else piece[0], text
        )
    return text


def to_braces(template: str, braces: Braces) -> str:
    """The application's text for our template."""
    if braces not in ("format", "single"):
        return template
    pieces = VARIABLE.split(template)
    if braces == "format":
        pieces[::2] = [piece.replace("{", "{{").replace("}", "}}") for piece in pieces[::2]]
    pieces[1::2] = [f"{{{name}}}" for name in pieces[1::2]]
    return "".join(pieces)
