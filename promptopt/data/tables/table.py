"""What every kind of table becomes."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, time
from pathlib import Path
from typing import Any

from promptopt.errors import InputError
from promptopt.spec import limits
from promptopt.spec.names import listed, loosely, quoted
from promptopt.spec.template import Spelled

Records = Iterable[tuple[int, Any]]
"""Each row's number in its file, and its values by column."""

HALF_CHARACTER = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Table:
    name: str
    unit: str
    """What its rows' numbers count: lines or rows."""
    columns: list[str]
    rows: list[tuple[int, dict[str, str]]]
    """A row of JSON may lack some of the columns."""

    def where(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"

    def counted(self, numbers: list[int]) -> str:
        """The start of a note about some rows."""
        rows = "1 row" if len(numbers) == 1 else f"{len(numbers):,} rows"
        return f"{Path(self.name).name}: {rows} (first at {self.unit} {numbers[0]})"


def collect(name: str, unit: str, records: Records, wanted: Collection[str]) -> Table:
    table = Table(name, unit, [], [])
    layouts: dict[tuple[Any, ...], list[tuple[Any, str]]] = {}
    columns: dict[str, None] = {}
    for number, record in _within_limits(table, records):
        keys = tuple(record)
        if keys not in layouts:
            layouts[keys] = _spellings(keys, wanted, table.where(number))
            columns.update((column, None) for _, column in layouts[keys])
            if len(columns) > limits.COLUMNS:
                raise limits.past_limit(name, limits.COLUMNS, "columns", "Keep the columns that you use.")
        row = {column: record[key] for key, column in layouts[keys]}
        if any(map(str.strip, row.values())):
            table.rows.append((number, row))
    check_counts(name, len(table.rows), len(table.rows) * len(columns))
    table.columns.extend(columns)
    return table


def _within_limits(table: Table, records: Records) -> Iterator[tuple[int, dict[Any, str]]]:
    cells = characters = 0
    for count, (number, record) in enumerate(records, 1):
        if not isinstance(record, dict | Mapping):
            raise InputError(f'{table.where(number)}: a row must name its columns, as {{"input": "…"}} does.')
        try:
            row = {key: cell_text(value) for key, value in record.items()}
        except RecursionError:
            raise limits.too_deep(table.where(number)) from None
        size = sum(map(len, row.values()))
        if size > limits.CELL_CHARACTERS and max(map(len, row.values())) > limits.CELL_CHARACTERS:
            raise cell_too_long(table.where(number))
        cells, characters = cells + len(row), characters + size
        check_counts(table.name, count, cells, characters)
        yield number, row


def check_counts(where: object, rows: int, cells: int = 0, size: int = 0) -> None:
    if rows > limits.ROWS:
        raise limits.past_limit(where, limits.ROWS, "rows")
    if cells > limits.CELLS:
        raise limits.past_limit(where, limits.CELLS, "cells")
    if size > limits.TABLE_BYTES:
        raise limits.past_limit(where, limits.TABLE_BYTES // limits.MEGABYTE, "MB, unpacked")


def cell_too_long(where: str) -> InputError:
    fix = "Shorten it, or close its quote."
    return limits.past_limit(f"{where}: a cell", limits.CELL_CHARACTERS, "characters", fix)


def cell_text(value: Any) -> str:
    """A list or a mapping becomes JSON. One nested past the limit raises RecursionError."""
    if type(value) is str and value.isascii():
        return value
    if isinstance(value, str):
        # A log that was cut in the middle of an emoji holds a character that cannot be stored or sent.
        return HALF_CHARACTER.sub("\ufffd", str(value))
    if isinstance(value, Spelled):
        return value.text
    if value is None or (isinstance(value, float) and value != value):
        return ""
    if isinstance(value, datetime) and value.time() == time() and value.tzinfo is None:
        return value.date().isoformat()
    if hasattr(value, "tolist"):
        return cell_text(value.tolist())
    if isinstance(value, dict | list | tuple | bool):
        if limits.is_too_deep(value):
            raise RecursionError
        return cell_text(json.dumps(value, ensure_ascii=False, default=_as_json))
    return str(value)


def _as_json(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _spellings(keys: Iterable[Any], wanted: Collection[str], where: str) -> list[tuple[Any, str]]:
    """Each key with the name or names under which a row holds it. An exact match comes first."""
    names = {key: str(key).strip() for key in keys}
    renamed = []
    for name in wanted:
        exact = [key for key, own in names.items() if own == name]
        matches = exact or [key for key, own in names.items() if loosely(own) == loosely(name)]
        if len(matches) > 1:
            raise InputError(f"{where}: {listed(matches)} could each be {quoted(name)}. Rename all but one.")
        renamed += [(key, name) for key in matches]
    spelled = {key: [name for match, name in renamed if match == key] or [own] for key, own in names.items()}
    return [(key, name) for key, spellings in spelled.items() for name in spellings]
