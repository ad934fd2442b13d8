"""Changing values in a user's config file, and nothing else in it."""

import codecs
import copy
import difflib
import re
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

from promptopt.errors import InputError
from promptopt.files import write_atomically
from promptopt.spec import documents
from promptopt.spec.documents import KeyPath, dotted, known_part, value_at
from promptopt.spec.names import quoted
from promptopt.spec.text import encoding_of, read_text

LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
LINE_END = re.compile(r"\r\n|\r|\n")


class ConfigFile:
    """Edits are made in the text, and each is read back before it is accepted. `save` writes them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.format = documents.format_of(path)
        self._original = self._text = read_text(path) if path.exists() else ""
        self._bytes = path.read_bytes() if path.exists() else b""
        self.document = documents.parse(self._text, path)

    def update(self, key: KeyPath, value: Any) -> None:
        """Change as little as gives this value. A mapping keeps the keys that `value` does not name."""
        old = value_at(self.document, key)
        if isinstance(old, dict) and old and isinstance(value, dict):
            for name, item in value.items():
                self.update((*key, name), item)
        elif isinstance(old, list) and old and isinstance(value, list) and value:
            self._update_list(key, old, value)
        else:
            self.replace(key, value)

    def replace(self, key: KeyPath, value: Any) -> None:
        known, old = known_part(self.document, key)
        if known == key and old == value:
            return
        if known != key and not isinstance(old, dict | None):
            name = quoted(key[len(known)])
            raise InputError(f"{self.path}: {quoted(dotted(known))} has no place for {name}. Check the key.")
        for step in reversed(key[len(known) + (old is not None) :]):
            key, value = key[:-1], {step: value}
        self._accept(key, value, lambda editor: editor.with_value(self._text, key, value))

    def diff(self) -> list[str]:
        """With no lines of context, since a neighbouring line may hold a secret."""
        before, after = self._original.split("\n"), self._text.split("\n")
        if not self._original:
            before, after = [], self._text.splitlines()
        return list(difflib.unified_diff(before, after, lineterm="", n=0))[2:]

    def save(self) -> None:
        if self._text == self._original and self.path.exists():
            return
        encoding = encoding_of(self.path) if self._bytes else "utf-8"
        text = _with_line_ends(self._text, like=self._bytes.decode(encoding))
        # Python writes a byte-order mark in this machine's order, whatever the file had.
        if self._bytes.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
            text, encoding = f"\ufeff{text}", f"{encoding}-be"
        write_atomically(self.path, text.encode(encoding))

    def _update_list(self, key: KeyPath, old: list[Any], new: list[Any]) -> None:
        start = end = 0
        shorter = min(len(old), len(new))
        for alike in (_is_kept, _has_same_role):
            while start + end < shorter and alike(old[-1 - end], new[-1 - end]):
                end += 1
            while start + end < shorter and alike(old[start], new[start]):
                start += 1
        stop, added = len(old) - end, new[start : len(new) - end]
        if added or stop > start:
            spliced = [*old[:start], *added, *old[stop:]]

            def drafts(editor: Any) -> Iterable[str]:
                if hasattr(editor, "with_items"):
                    yield from editor.with_items(self._text, key, slice(start, stop), added)
                yield from editor.with_value(self._text, key, spliced)

            self._accept(key, spliced, drafts)
        for index, item in enumerate(new):
            self.update((*key, index), item)

    def _accept(self, key: KeyPath, value: Any, drafts: Callable[[Any], Iterable[str]]) -> None:
        expected = _with_value(self.document, key, value)
        is_text = self.format == "text"
        for draft in [value] if is_text else drafts(import_module(f"{__name__}.{self.format}_edits")):
            if self._reads_as(draft, expected):
                self._text, self.document = draft, expected
                return
        raise InputError(
            f"{self.path}: {quoted(dotted(key))} cannot take this value without a change to something else. "
            "If a YAML alias shares it, write it out there; or export to another key or file."
        )

    def _reads_as(self, text: str, expected: Any) -> bool:
        try:
            return _same(documents.parse(text, self.path), expected)
        except InputError:
            return False


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    # Not-a-number equals nothing, itself included.
    return bool(one == other or (one != one and other != other))


def _is_kept(old: Any, new: Any) -> bool:
    return bool(old == new or (_has_same_role(old, new) and old.get("content") == new.get("content")))


def _has_same_role(old: Any, new: Any) -> bool:
    return isinstance(old, dict) and isinstance(new, dict) and old.get("role", False) == new.get("role")


def _with_value(document: Any, key: KeyPath, value: Any) -> Any:
    if not key:
        return value
    changed = copy.copy(document)
    changed[key[0]] = _with_value(value_at(document, key[:1]), key[1:], value)
    return changed


def _with_line_ends(text: str, like: str) -> str:
    """Unchanged lines keep their own ends, and new ones get the file's first."""
    first = LINE_END.search(like)
    old = LINE.findall(like)
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    written = [line.replace("\n", first[0]) for line in lines] if first else list(lines)
    if len(set(LINE_END.findall(like))) > 1:
        matcher = difflib.SequenceMatcher(None, [LINE_END.sub("\n", line) for line in old], lines)
        for before, after, size in matcher.get_matching_blocks():
            written[after : after + size] = old[before : before + size]
    return "".join(written)
