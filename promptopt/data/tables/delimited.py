"""CSV and TSV. pandas would join two rows at a stray quote without a word, so this uses `csv`."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

from promptopt.data.tables.grid import HEAD, Line, find_header, named_rows
from promptopt.data.tables.table import Records, cell_too_long
from promptopt.errors import InputError
from promptopt.spec import limits
from promptopt.spec.space import DataFile
from promptopt.spec.text import lines_of, open_text

SEPARATORS = ",;\t|"
ONE_COLUMN = "\x1f"
"""A separator that no text holds, so that a comma in a file of one column stays in its cell."""
EXCEL_HINT = re.compile(r'"?sep=(.)"?\n')
HEAD_CHARACTERS = 100_000
SPILL_FIX = "Put double quotes around a cell that holds the separator, or set `data.separator`."


def records(file: DataFile, wanted: Collection[str], encoding_fix: str) -> Records:
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    with open_text(file.path, file.encoding, encoding_fix) as stream:
        head = stream.read(HEAD_CHARACTERS).removeprefix("\ufeff")
        if "\0" in head:
            line = head.count("\n", 0, head.index("\0")) + 1
            raise InputError(f"{file.path}, line {line}: a NUL character is not text. {encoding_fix}")
        separator, header_row, padded = _layout(head, file, wanted)
        stream.seek(0)
        lines = _cells(lines_of(stream, file.path), separator, padded, header_row, file)
        yield from named_rows(lines, header_row, wanted, f"{file.path}, line", SPILL_FIX)


def _layout(head: str, file: DataFile, wanted: Collection[str]) -> tuple[str, int, bool]:
    """The separator, the header's line, and whether a space follows each separator."""
    hint = EXCEL_HINT.match(head)
    stated = file.separator or (hint[1] if hint else None)
    lines = head.split("\n")
    readings = {}
    for separator in stated or SEPARATORS:
        rows = islice(_numbered(lines, separator), bool(hint), HEAD + (file.header_row or 0))
        readings[separator] = find_header(list(rows), wanted, file.header_row)
    separator = max(readings, key=lambda name: (readings[name].matches, readings[name].width))
    header = readings[separator]
    text = "".join(lines[header.number - 1 : header.number])
    if separator not in text and not stated:
        return ONE_COLUMN, header.number, False
    return separator, header.number, text.count(separator) == text.count(f"{separator} ") > 0


def _numbered(lines: Iterable[str], separator: str) -> Iterator[Line]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 1
    for cells in reader:
        yield start, cells
        start = reader.line_num + 1


def _cells(lines: Iterator[str], separator: str, padded: bool, first: int, file: DataFile) -> Iterator[Line]:
    # What stands above the header need not be valid CSV.
    body = chain(["\n"] * (first - 1), islice(lines, first - 1, None))
    reader = csv.reader(body, delimiter=separator, skipinitialspace=padded, strict=True)
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        where = f"{file.path}, line {start}"
        if "field limit" in str(error):
            raise cell_too_long(where) from None
        raise InputError(
            f"{where}: a cell starts with a double quote and does not end with one. "
            "Put quotes around the whole cell, and double each quote inside it."
        ) from None
