"""YAML, JSON and TOML documents, and dotted keys into them."""

import json
from collections import Counter
from pathlib import Path
from typing import Any, Literal

from promptopt.errors import InputError
from promptopt.spec import limits, yaml_tree
from promptopt.spec.names import quoted

Format = Literal["yaml", "json", "toml", "text"]
KeyPath = tuple[str | int, ...]

FORMATS: dict[str, Format] = {".yaml": "yaml", ".yml": "yaml", ".json": "json", ".toml": "toml"}


def format_of(path: Path) -> Format:
    return FORMATS.get(path.suffix.lower(), "text")


def parse(text: str, path: Path, kind: Format | None = None) -> Any:
    """Plain values; None for an empty document."""
    kind = kind or format_of(path)
    if kind == "text":
        return text
    if kind == "yaml":
        return yaml_tree.typed(yaml_tree.value_of(yaml_tree.compose(text, path), path))
    try:
        document = _parse_json(text, path) if kind == "json" else _parse_toml(text, path)
    except RecursionError:
        raise limits.too_deep(path) from None
    if limits.is_too_deep(document):
        raise limits.too_deep(path)
    return document


def json_error(error: ValueError, path: object, line: int | None = None) -> InputError:
    if not isinstance(error, json.JSONDecodeError):
        return InputError(f"{path}{f', line {line}' if line else ''}: {error}")
    return InputError(
        f"{path}, line {line or error.lineno}, column {error.colno}: not valid JSON ({error.msg}). "
        "JSON needs double quotes, and allows no comment or trailing comma."
    )


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise ValueError(f"{quoted(name)} is set twice. Keep one.")
    return members


def _parse_json(text: str, path: Path) -> Any:
    try:
        return json.loads(text, object_pairs_hook=unique_keys) if text.strip() else None
    except ValueError as error:
        raise json_error(error, path) from None


def _parse_toml(text: str, path: Path) -> Any:
    import tomlkit

    try:
        return tomlkit.parse(text).unwrap()
    except tomlkit.exceptions.TOMLKitError as error:
        if "levels deep" in str(error):
            raise limits.too_deep(path) from None
        raise InputError(f"{path} is not valid TOML: {error}. Mend that line.") from None


def key_path(document: Any, key: str | None) -> KeyPath:
    """`a.b.0` or `a.b[0]` as steps. A name in the document may itself hold dots."""
    parts = key.replace("[", ".").replace("]", "").removeprefix(".").split(".") if key else []
    steps: list[str | int] = []
    while parts:
        names = (".".join(parts[:end]) for end in range(1, len(parts) + 1))
        name = next((name for name in names if isinstance(document, dict) and name in document), parts[0])
        if not name:
            raise InputError(f"The key {quoted(key)} has an empty part. Write it as `a.b`.")
        steps.append(int(name) if isinstance(document, list) and name.isdecimal() else name)
        document = value_at(document, (steps[-1],))
        parts = parts[name.count(".") + 1 :]
    return tuple(steps)


def known_part(document: Any, path: KeyPath) -> tuple[KeyPath, Any]:
    """The longest start of the path that is in the document, and the value there."""
    for depth, step in enumerate(path):
        in_list = isinstance(document, list) and isinstance(step, int) and step < len(document)
        if not in_list and not (isinstance(document, dict) and step in document):
            return path[:depth], document
        document = document[step]
    return path, document


def value_at(document: Any, path: KeyPath) -> Any:
    """None when the key is absent."""
    known, value = known_part(document, path)
    return value if known == path else None


def dotted(path: KeyPath) -> str:
    return ".".join(map(str, path))
