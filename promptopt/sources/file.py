"""A user's file of any format: reading its values, and changing some of them and nothing else."""

import codecs
import copy
import difflib
import re
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from typing import Any

from promptopt.errors import InputError
from promptopt.files import rewrite
from promptopt.sources.formats import format_of, yaml_edits
from promptopt.spec.documents import KeyPath, dotted, known_part, value_at
from promptopt.spec.names import quoted
from promptopt.spec.redaction import redact_settings
from promptopt.spec.text import encoding_of, read_text

Reader = Callable[[Path], str]
"""Gives a file's text: from the disk, or from a git revision."""

LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
LINE_END = re.compile(r"\r\n|\r|\n")


def text_if_any(path: Path) -> str:
    return read_text(path) if path.exists() else ""


class PromptFile:
    """Edits are made in the text, and each is read back before it is accepted. `save` writes them."""

    def __init__(self, path: Path, read: Reader = text_if_any) -> None:
        self.path = path
        self._original = self._text = read(path)
        self.format = format_of(path, self._text)
        self.document = self._read = self.format.parse(self._text)
        self.is_new = not self._text.strip()
        self.has_keys = self.format.name != "text"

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
        # Some formats strip a prompt, and so cannot hold space around it.
        values = [value, value.strip()] if isinstance(value, str) else [value]
        self._accept(key, values, lambda one: self.format.with_value(self._text, key, one))

    def diff(self) -> list[str]:
        """Of the changed values alone, since anything beside them in the file may be a secret."""
        is_whole = self.is_new or not self.has_keys
        if is_whole:
            before, after = self._original, self._text
        else:
            before, after = (_shown(part) for part in _differing(self._read, self.document))
        old, new = (text.split("\n") if self._original else text.splitlines() for text in (before, after))
        lines = list(difflib.unified_diff(old, new, lineterm="", n=0))[2:]
        # Line numbers within the changed values would pass for the file's.
        return [f"@@ {self.path.name} @@" if line[:2] == "@@" and not is_whole else line for line in lines]

    def save(self) -> None:
        if self._text == self._original and self.path.exists():
            return
        saved = self.path.read_bytes() if self.path.exists() else b""
        encoding = encoding_of(self.path) if saved else "utf-8"
        text = _with_line_ends(self._text, like=saved.decode(encoding))
        # Python writes a byte-order mark in this machine's order, whatever the file had.
        if saved.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
            text, encoding = f"\ufeff{text}", f"{encoding}-be"
        rewrite(self.path, text.encode(encoding))

    def _update_list(self, key: KeyPath, old: list[Any], new: list[Any]) -> None:
        start = end = 0
        shorter = min(len(old), len(new))
        # Runs stored in format 1 do not know the messages' names.
        is_named = any(isinstance(item, dict) and "name" in item for item in new)
        for alike in (_is_kept, _has_same_speaker if is_named else _has_same_role):
            while start + end < shorter and alike(old[-1 - end], new[-1 - end]):
                end += 1
            while start + end < shorter and alike(old[start], new[start]):
                start += 1
        stop, added = len(old) - end, new[start : len(new) - end]
        if added or stop > start:
            spliced = [*old[:start], *added, *old[stop:]]
            drafts = chain(
                self.format.with_items(self._text, key, slice(start, stop), added),
                self.format.with_value(self._text, key, spliced),
            )
            self._accept(key, [spliced], lambda _: drafts)
        for index, item in enumerate(new):
            self.update((*key, index), item)

    def _accept(self, key: KeyPath, values: list[Any], drafts: Callable[[Any], Iterable[str]]) -> None:
        for value in values:
            expected = _with_value(self.document, key, value)
            for draft in drafts(value):
                if self._reads_as(draft, expected):
                    self._text, self.document = draft, expected
                    return
        shared = (
            "If a YAML alias shares it, write it out there; or export"
            if self.format.name == "yaml"
            else "Export"
        )
        raise InputError(
            f"{self.path}: {quoted(dotted(key))} cannot take this value without a change to something else. "
            f"{shared} to another key or file."
        )

    def _reads_as(self, text: str, expected: Any) -> bool:
        try:
            return _same(self.format.parse(text), expected)
        except InputError:
            return False


def _differing(old: Any, new: Any) -> tuple[Any, Any]:
    """Both values, without the keys and items that they share."""
    if isinstance(old, list) and isinstance(new, list):
        if len(old) != len(new):
            return old, new
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return old, new
    pairs = {key: _differing(old.get(key), new[key]) for key in new if not _same(old.get(key), new[key])}
    return {key: pairs[key][0] for key in pairs if key in old}, {key: pairs[key][1] for key in pairs}


def _shown(value: Any) -> str:
    return yaml_edits.block(redact_settings(value)) if value else ""


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    # Not-a-number equals nothing, itself included.
    return bool(one == other or (one != one and other != other))


def _is_kept(old: Any, new: Any) -> bool:
    return bool(old == new or (_has_same_role(old, new) and old.get("content") == new.get("content")))


def _has_same_speaker(old: Any, new: Any) -> bool:
    return _has_same_role(old, new) and old.get("name") == new.get("name")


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
