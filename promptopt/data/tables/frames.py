"""DataFrames, and Parquet through them."""

from pathlib import Path
from typing import Any

from promptopt.data.tables.table import Records, check_counts
from promptopt.errors import InputError
from promptopt.spec.names import listed


def frame_records(frame: Any, where: object) -> Records:
    import pandas as pd

    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()]
        raise InputError(f"{where}: two columns are named {listed(twice)}. Rename one.")
    check_counts(where, len(frame), frame.size)
    names = list(frame.columns)
    for number, values in enumerate(frame.itertuples(index=False, name=None), 1):
        known = (None if value is pd.NA or value is pd.NaT else value for value in values)
        yield number, dict(zip(names, known, strict=True))


def parquet_records(path: Path) -> Records:
    import pandas as pd
    import pyarrow
    from pyarrow import parquet

    try:
        about = parquet.read_metadata(path)
        groups = [about.row_group(index) for index in range(about.num_row_groups)]
        chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
        cells = sum(chunk.num_values for chunk in chunks)
        check_counts(path, about.num_rows, cells, sum(chunk.total_uncompressed_size for chunk in chunks))
        # A long text that many rows repeat is stored once, and must stay so until it has been counted.
        leaves = list({chunk.path_in_schema for chunk in chunks})
        frame = pd.read_parquet(path, dtype_backend="pyarrow", read_dictionary=leaves, use_threads=False)
    except (pyarrow.ArrowException, OSError, ValueError):
        raise InputError(f"{path} is not a readable Parquet file. Write it again.") from None
    return frame_records(frame, path)
