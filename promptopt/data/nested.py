"""Fields inside a column of JSON, as columns named like `input.tone`."""

from collections.abc import Iterable
from dataclasses import replace

from promptopt.data.tables import Table
from promptopt.errors import InputError
from promptopt.spec.expected import parsed
from promptopt.spec.names import quoted
from promptopt.spec.template import nested_value

ROWS_LOOKED_AT = 100


def with_fields(table: Table, names: Iterable[str]) -> Table:
    """Adds those of `names` that some row holds. A row without the field has an empty cell."""
    for name in names:
        if "." not in name or name in table.columns:
            continue
        cells = [nested_value(row, name) for _, row in table.rows]
        if any(cell is not None for cell in cells):
            _check_is_json(table, name, cells)
            rows = [(at, row | {name: cell or ""}) for (at, row), cell in zip(table.rows, cells, strict=True)]
            table = replace(table, columns=[*table.columns, name], rows=rows)
    return table


def _check_is_json(table: Table, name: str, cells: list[str | None]) -> None:
    """A broken cell must not pass for one that merely lacks the field."""
    column = name.partition(".")[0]
    for (number, row), cell in zip(table.rows, cells, strict=True):
        if cell is None and row.get(column, "").strip() not in ("", "null") and parsed(row[column]) is None:
            raise InputError(
                f"{table.where(number)}: {quoted(column)} is not valid JSON. Mend it, or remove that row."
            )


def field_names(table: Table) -> list[str]:
    """The fields one level down, to offer to a user."""
    cells = ((name, parsed(cell)) for _, row in table.rows[:ROWS_LOOKED_AT] for name, cell in row.items())
    return list(dict.fromkeys(f"{name}.{key}" for name, cell in cells if type(cell) is dict for key in cell))
