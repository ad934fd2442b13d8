"""Edits to TOML text."""

import tomllib
from collections.abc import Iterator
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, String

from promptopt.spec.documents import KeyPath


def with_value(text: str, key: KeyPath, value: Any) -> Iterator[str]:
    """Only the key's last step may be new."""
    if value is None:
        return
    parent = _item_at(tomlkit.parse(text), key[:-1])
    old = parent.get(key[-1]) if isinstance(parent, dict) else parent[key[-1]]
    # A value that stays on its own line keeps that line's place and comment.
    forms = (value, _inline(value)) if old is None else (_inline(value), value)
    for item in _spellings(value, old) if isinstance(value, str) else forms:
        document = tomlkit.parse(text)
        _item_at(document, key[:-1])[key[-1]] = item
        yield from _if_valid(document)


def with_items(text: str, key: KeyPath, replaced: slice, items: list[Any]) -> Iterator[str]:
    document = tomlkit.parse(text)
    array = _item_at(document, key)
    for index in reversed(range(replaced.start, replaced.stop)):
        del array[index]
    for index, item in enumerate(items, replaced.start):
        array.insert(index, item if isinstance(array, AoT) else _inline(item))
    yield from _if_valid(document)


def _item_at(item: Any, key: KeyPath) -> Any:
    for step in key:
        item = item[step]
    return item


def _if_valid(document: tomlkit.TOMLDocument) -> Iterator[str]:
    """tomlkit can write, and read back, forms that Python's own reader refuses."""
    text = document.as_string()
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return
    yield text


def _spellings(text: str, old: Any) -> Iterator[Any]:
    """The old kind of quotes first."""
    written = old.as_string() if isinstance(old, String) else ""
    if "\n" in text or written.startswith(("'''", '"""')):
        # TOML drops a line break that follows the opening quotes.
        lead = "\n" if written[3:4] == "\n" or "\n" in text else ""
        if written.startswith("'"):
            yield from _parsed(f"'''{lead}{text}'''")
        escaped = text.replace("\\", "\\\\").replace('"""', '""\\"').replace("\r", "\\r")
        yield from _parsed(f'"""{lead}{escaped}"""')
    elif written.startswith("'"):
        yield from _parsed(f"'{text}'")
    yield from _parsed(tomlkit.string(text).as_string().replace("\\e", "\\u001b"))
    yield text


def _parsed(source: str) -> Iterator[Any]:
    try:
        yield tomlkit.value(source)
    except TOMLKitError:
        return


def _inline(value: Any) -> Any:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({name: _inline(item) for name, item in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array.multiline(any(isinstance(item, dict) for item in value))
    return value
