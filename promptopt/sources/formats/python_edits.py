"""The constants of a Python file. It is parsed and never run."""

import ast
import difflib
import inspect
import io
import keyword
import pprint
import re
import textwrap
import tokenize
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from promptopt.errors import InputError
from promptopt.spec.documents import KeyPath

TIDIERS: dict[str, Callable[[str], str]] = {
    "dedent": textwrap.dedent,
    "cleandoc": inspect.cleandoc,
    **{name: getattr(str, name) for name in ("strip", "lstrip", "rstrip")},
}
OPENING = re.compile(r"""(\w*)('''|\"\"\"|'|")""")
SPELLING = re.compile(r"\\(?:N\{[^}]*\}|U\w{8}|u\w{4}|x\w\w|[0-7]{1,3}|[\n\\'\"abfnrtv])|.", re.DOTALL)
WORD = re.compile(r"\w+|\W")


@dataclass(frozen=True)
class Computed:
    """A value that only running the file would tell."""

    why: str


class Character(NamedTuple):
    """One character of a string's value, and where the source spells it."""

    value: str
    start: int
    end: int
    quote: str
    is_raw: bool


def parse(text: str, path: Path) -> dict[str, Any]:
    try:
        return dict(_value(_tree(text)))
    except (SyntaxError, ValueError, RecursionError) as error:
        line = f", line {error.lineno}" if isinstance(error, SyntaxError) and error.lineno else ""
        raise InputError(f"{path}{line}: not valid Python ({getattr(error, 'msg', error)}).") from None


def with_value(text: str, key: KeyPath, value: Any) -> Iterator[str]:
    node: Any = _tree(text)
    for step in key:
        node = _members(node).get(step) if isinstance(node, ast.AST) else None
    if node is None and len(key) == 1 and str(key[0]).isidentifier() and not keyword.iskeyword(str(key[0])):
        gap = "\n" if text and not text.endswith("\n") else ""
        yield f"{text}{gap}{key[0]} = {pprint.pformat(value, width=100, sort_dicts=False)}\n"
    if not isinstance(node, ast.expr):
        return
    literal, _ = _untidied(node)
    if isinstance(value, str) and isinstance(literal, ast.Constant) and isinstance(literal.value, str):
        start, end = _span(text, literal)
        for raw in _laid_out(value, literal.value, _value(node)):
            for source in (*_edited(text[start:end], raw), _triple_quoted(raw)):
                yield text[:start] + source + text[end:]
    start, end = _span(text, node)
    for source in (repr(value), ascii(value)):
        yield text[:start] + source + text[end:]


def _tree(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        # As bytes, so that a `coding` comment has the effect that it has on import.
        return ast.parse(text.encode())


def _members(node: ast.AST) -> dict[str | int, ast.AST | Computed]:
    if isinstance(node, ast.List | ast.Tuple):
        return dict(enumerate(node.elts))
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return {str(name.value): item for name, item in pairs if isinstance(name, ast.Constant)}
    members: dict[str | int, ast.AST | Computed] = {}
    for statement in node.body if isinstance(node, ast.Module | ast.ClassDef) else ():
        if isinstance(statement, ast.ClassDef):
            members[statement.name] = statement
        elif not isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
            if isinstance(statement, ast.AnnAssign) and statement.value is None:
                continue
            for name in _assigned(statement):
                item = _literal_for(name, statement) if name not in members else None
                members[name] = item or Computed("set more than once, or under a condition")
    return members


def _assigned(statement: ast.stmt) -> set[str]:
    stored = (node for node in ast.walk(statement) if isinstance(getattr(node, "ctx", None), ast.Store))
    return {name.id for node in stored for name in ast.walk(node) if isinstance(name, ast.Name)}


def _literal_for(name: str, statement: ast.stmt) -> ast.expr | None:
    if not isinstance(statement, ast.Assign | ast.AnnAssign):
        return None
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    return statement.value if name in (getattr(target, "id", None) for target in targets) else None


def _value(node: ast.AST | Computed) -> Any:
    if isinstance(node, Computed):
        return node
    if isinstance(node, ast.List | ast.Tuple):
        return [_value(item) for item in node.elts]
    if isinstance(node, ast.Module | ast.ClassDef) or (isinstance(node, ast.Dict) and all(node.keys)):
        return {name: _value(item) for name, item in _members(node).items()}
    literal, tidiers = _untidied(node)
    with suppress(ValueError, TypeError):
        value = ast.literal_eval(literal)
        for tidy in tidiers:
            value = tidy(value)
        return value
    return Computed("an f-string" if isinstance(literal, ast.JoinedStr) else "computed when the file runs")


def _untidied(node: ast.AST) -> tuple[ast.AST, list[Callable[[str], str]]]:
    """The literal inside calls such as dedent(…).strip(), and those calls from the innermost."""
    if isinstance(node, ast.Call) and not node.keywords and len(node.args) < 2:
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        inner = node.args[0] if node.args else getattr(node.func, "value", None)
        if name in TIDIERS and inner and name.endswith("strip") != bool(node.args):
            literal, tidiers = _untidied(inner)
            return literal, [*tidiers, TIDIERS[name]]
    return node, []


def _span(text: str, node: ast.expr) -> tuple[int, int]:
    lines = text.split("\n")

    def offset(line: int, column: int) -> int:
        return sum(map(len, lines[: line - 1])) + line - 1 + len(lines[line - 1].encode()[:column].decode())

    return offset(node.lineno, node.col_offset), offset(node.end_lineno or 0, node.end_col_offset or 0)


def _laid_out(value: str, raw: str, tidied: str) -> Iterator[str]:
    """The value with the margin and the outer space that the calls around the literal take off."""
    if raw != tidied:
        lead, trail = raw[: len(raw) - len(raw.lstrip())], raw[len(raw.rstrip()) :]
        last, kept = (text.rstrip().rpartition("\n")[2] for text in (raw, tidied))
        margin = last.removesuffix(kept) if last.endswith(kept) else ""
        yield lead + re.sub(r"\n(?=.)", f"\n{margin}", value.strip()) + trail
    yield value


def _edited(source: str, value: str) -> Iterator[str]:
    """Only the changed words are spelt anew, so line continuations and adjacent literals stay."""
    characters = list(_characters(source))
    old, new = WORD.findall("".join(one.value for one in characters)), WORD.findall(value)
    changes = difflib.SequenceMatcher(None, old, new).get_opcodes() if characters else []
    for kind, first, last, new_first, new_last in reversed(changes):
        if kind == "equal":
            continue
        start, end = len("".join(old[:first])), len("".join(old[:last]))
        for one in reversed(characters[start:end]):
            source = source[: one.start] + source[one.end :]
        beside = characters[min(start, len(characters) - 1)]
        at = beside.start if start < len(characters) else beside.end
        added = "".join(new[new_first:new_last])
        source = source[:at] + (added if beside.is_raw else _escaped(added, beside.quote)) + source[at:]
    yield source


def _characters(source: str) -> Iterator[Character]:
    starts = [0, *(found.end() for found in re.finditer("\n", f"({source})"))]
    for token in tokenize.generate_tokens(io.StringIO(f"({source})").readline):
        if token.type != tokenize.STRING or not (opening := OPENING.match(token.string)):
            continue
        quote, is_raw = opening[2], "r" in opening[1].lower()
        at = starts[token.start[0] - 1] + token.start[1] - 1 + opening.end()
        body = token.string[opening.end() : -len(quote)]
        for spelling in body if is_raw else SPELLING.findall(body):
            if value := spelling if len(spelling) == 1 else spelling.encode().decode("unicode_escape"):
                yield Character(value, at, at + len(spelling), quote, is_raw)
            at += len(spelling)


def _escaped(text: str, quote: str) -> str:
    plain = "\n" if len(quote) == 3 else ""
    text = "".join(c if c in plain or (c.isprintable() and c != "\\") else repr(c)[1:-1] for c in text)
    # Within triple quotes, only a run of quotes or the very last one could end the literal.
    ending = f"{quote[0]}(?={quote[0]}|\\Z)" if len(quote) == 3 else quote
    return re.sub(ending, lambda found: f"\\{found[0]}", text)


def _triple_quoted(text: str) -> str:
    quote = '"""'
    return quote + _escaped(text, quote) + quote
