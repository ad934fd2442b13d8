"""Finding the header among the rows of a CSV file or a sheet."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from promptopt.errors import InputError
from promptopt.spec import limits
from promptopt.spec.names import loosely, quoted

Line = tuple[int, list[str]]

CODE_FENCE = "```"
"""It ends a table that was copied from a chat."""
HEAD = 50
"""The header is looked for in this many rows."""


class Header(NamedTuple):
    """Of two ways to read a file, the greater is the likelier."""

    matches: int
    """How many of the wanted names it holds."""
    width: int
    number: int


def find_header(head: Sequence[Line], wanted: Collection[str], number: int | None) -> Header:
    """The first row that names the most wanted columns; failing that, the first as wide as the table."""
    names = {loosely(name) for name in wanted}
    filled = [(at, cells) for at, cells in head if _width(cells) and number in (None, at)]
    headers = [Header(len(names & set(map(_as_name, cells))), _width(cells), at) for at, cells in filled]
    if not headers:
        return Header(0, 0, number or 1)
    # A row right under one as wide is data, even if a cell of it says "question".
    above = {at: _width(cells) for (_, cells), (at, _) in pairwise(head)}
    tops = [header for header in headers if number or not 1 < header.width <= above.get(header.number, 0)]
    # A title of one cell may well repeat a column's name.
    best = max(tops, key=lambda header: (header.matches, header.width > 1))
    if best.matches or number:
        return best
    [(usual, count)] = Counter(len(cells) for _, cells in filled).most_common(1)
    wide = (h for h, (_, cells) in zip(headers, filled, strict=True) if len(cells) == usual and h.width > 1)
    return next(wide, headers[0]) if count >= 0.7 * len(filled) else headers[0]


def named_rows(
    lines: Iterable[Line], header_row: int, wanted: Collection[str], where: str, spill_fix: str | None
) -> Iterator[tuple[int, dict[str, str]]]:
    """Rows under the header. With `spill_fix`, a cell to the right of the last column is an error."""
    header: list[str] = []
    columns: dict[str, int] = {}
    for number, cells in lines:
        if number == header_row:
            header, columns = cells, _columns(cells, wanted, f"{where} {number}")
            end = max(columns.values(), default=0) + 1
            yield number, dict.fromkeys(columns, "")
        elif columns and any(cells) and cells not in (header, [CODE_FENCE]):
            if spill_fix and len(cells) > len(header) and _width(cells[end:]):
                counts = f"{len(cells)} cells, but the header has {len(header)}"
                raise InputError(f"{where} {number} has {counts}. {spill_fix}")
            cells = cells + [""] * (end - len(cells))
            yield number, {name: cells[index] for name, index in columns.items()}


def _columns(cells: list[str], wanted: Collection[str], where: str) -> dict[str, int]:
    if _width(cells) > limits.COLUMNS:
        raise limits.past_limit(where, limits.COLUMNS, "columns", "Keep the columns that you use.")
    needed = {loosely(name) for name in wanted}
    columns: dict[str, int] = {}
    for index, cell in enumerate(cells):
        if name := cell.strip():
            if name in columns and loosely(name) in needed:
                raise InputError(f"{where}: two columns are named {quoted(name)}. Rename one.")
            columns.setdefault(name, index)
    return columns


def _width(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _as_name(cell: str) -> str:
    return loosely(cell) if len(cell) < 200 else ""
