"""Tables of inputs or anchors, with every cell as text."""

import zipfile
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from promptopt.data.tables import delimited, frames, json_rows, traces, workbook
from promptopt.data.tables.table import Records, Table, collect
from promptopt.errors import InputError
from promptopt.spec import limits
from promptopt.spec.space import DataFile

__all__ = ["Table", "read_table", "table_of"]

DELIMITED = (".csv", ".tsv", ".tab", ".txt")
JSON_LINES = (".jsonl", ".ndjson")
SET_ENCODING = 'Save it as "CSV UTF-8", or set `data.encoding`, such as cp1252 or cp1251.'


def read_table(file: DataFile, wanted: Collection[str] = (), encoding_fix: str = SET_ENCODING) -> Table:
    """`wanted` names help to find the header, and a column that matches one takes its spelling."""
    # The column of a nested name, such as input.tone, shows where the header is as well.
    wanted = list(dict.fromkeys([*wanted, *(name.partition(".")[0] for name in wanted)]))
    if file.experiment:
        return collect(file.path.as_posix(), "trace", traces.records(file.experiment), wanted)
    limits.check_file(file.path, limits.TABLE_BYTES)
    unit, records = _records(file, wanted, encoding_fix)
    return collect(str(file.path), unit, records, wanted)


def table_of(rows: Any, wanted: Collection[str] = ()) -> Table:
    """From a DataFrame or a list of mappings."""
    if hasattr(rows, "itertuples"):
        return collect("data", "row", frames.frame_records(rows, "data"), wanted)
    if not isinstance(rows, Iterable) or isinstance(rows, Mapping | bytes):
        raise InputError("`data` must be a path, a DataFrame or a list of mappings.")
    return collect("data", "row", enumerate(rows, 1), wanted)


def _records(file: DataFile, wanted: Collection[str], encoding_fix: str) -> tuple[str, Records]:
    path = file.path
    suffix = path.suffix.lower()
    if suffix in JSON_LINES:
        return "line", json_rows.line_records(file, encoding_fix)
    if suffix == ".json":
        return "row", json_rows.list_records(file, encoding_fix)
    if suffix in (".xlsx", ".xlsm"):
        return "row", workbook.records(file, wanted)
    if suffix in (".parquet", ".pq"):
        return "row", frames.parquet_records(path)
    if zipfile.is_zipfile(path):
        raise InputError(f"{path} is an archive or a workbook. Unpack it, or save it as .xlsx.")
    if suffix in DELIMITED or file.separator:
        return "line", delimited.records(file, wanted, encoding_fix)
    raise InputError(
        f"{path} is not a known kind of table. Save it as .csv, .tsv, .json, .jsonl, .xlsx or .parquet."
    )
