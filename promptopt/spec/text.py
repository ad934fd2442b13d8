"""Text files."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from promptopt.errors import InputError
from promptopt.spec import limits

SAVE_AS_UTF8 = "Save it as UTF-8."


def encoding_of(path: Path) -> str:
    with path.open("rb") as stream:
        return json.detect_encoding(stream.read(4))


@contextmanager
def open_text(path: Path, encoding: str | None = None, fix: str = SAVE_AS_UTF8) -> Iterator[TextIO]:
    """Every kind of line end is read as a line feed."""
    try:
        encoding = encoding or encoding_of(path)
        with path.open(encoding=encoding) as stream:
            yield stream
    except UnicodeError:
        raise InputError(f"{path} is not {str(encoding).upper()} text. {fix}") from None
    except PermissionError:
        raise InputError(f"{path} cannot be read. Check its permissions, or close it elsewhere.") from None


def read_text(path: Path) -> str:
    """The whole of a space, a prompt or a config file."""
    limits.check_file(path, limits.DOCUMENT_BYTES, "Keep the prompt in a smaller file.")
    with open_text(path) as stream:
        return stream.read()


def decoded(content: bytes, name: object) -> str:
    """As `read_text` would give these bytes."""
    try:
        return io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content[:4])).read()
    except UnicodeError:
        raise InputError(f"{name} is not UTF-8 or UTF-16 text.") from None


def lines_of(stream: TextIO, path: Path) -> Iterator[str]:
    number = 0
    while line := stream.readline(limits.LINE_CHARACTERS + 1):
        number += 1
        if number > limits.LINES:
            raise limits.past_limit(path, limits.LINES, "lines")
        if len(line) > limits.LINE_CHARACTERS:
            where = f"{path}, line {number},"
            raise limits.past_limit(where, limits.LINE_CHARACTERS, "characters a line", "Shorten it.")
        # Files that were joined end to end keep a byte-order mark each.
        yield line.removeprefix("\ufeff")
