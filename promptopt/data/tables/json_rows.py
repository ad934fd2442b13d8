"""JSON and JSON Lines. pandas would turn `1.10` into `1.1`, so this uses `json`."""

import json
from collections.abc import Iterable
from typing import Any

from promptopt.data.tables.table import Records, check_counts
from promptopt.errors import InputError
from promptopt.spec import limits
from promptopt.spec.documents import json_error, unique_keys
from promptopt.spec.names import listed
from promptopt.spec.space import DataFile
from promptopt.spec.template import Spelled
from promptopt.spec.text import lines_of, open_text

DECODER = json.JSONDecoder(parse_float=Spelled, object_pairs_hook=unique_keys)
USE_LINES = "Save it as JSON Lines (.jsonl), or use a sample of the rows."


def line_records(file: DataFile, encoding_fix: str) -> Records:
    with open_text(file.path, file.encoding, encoding_fix) as stream:
        _check_size(lines_of(stream, file.path), file)
        stream.seek(0)
        for number, line in enumerate(lines_of(stream, file.path), 1):
            if line.strip():
                yield number, _named(_decode(line, file, number))


def list_records(file: DataFile, encoding_fix: str) -> Records:
    limits.check_file(file.path, limits.WHOLE_JSON_BYTES, USE_LINES)
    with open_text(file.path, file.encoding, encoding_fix) as stream:
        text = stream.read().removeprefix("\ufeff")
    if sum(map(text.count, ",[{")) > limits.CELLS:
        raise limits.past_limit(file.path, limits.CELLS, "commas and brackets", USE_LINES)
    # pandas and Hugging Face write JSON Lines under the name .json.
    first, _, rest = text.strip().partition("\n")
    if first.startswith("{") and first.rstrip().endswith("}") and rest.lstrip().startswith("{"):
        return line_records(file, encoding_fix)
    rows = _rows_in(_decode(text, file), file) if first else []
    check_counts(file.path, len(rows))
    return enumerate(map(_named, rows), 1)


def _named(row: Any) -> Any:
    """Some logs have a bare list of messages for a row."""
    is_chat = isinstance(row, list) and row and all(isinstance(turn, dict) and "role" in turn for turn in row)
    return {"messages": row} if is_chat else row


def _check_size(lines: Iterable[str], file: DataFile) -> None:
    """Counting the keys is many times quicker than parsing them."""
    rows = keys = 0
    for line in lines:
        rows += not line.isspace()
        keys += line.count('":') - line.count('\\":')
        check_counts(file.path, rows, keys)


def _rows_in(document: Any, file: DataFile) -> list[Any]:
    if isinstance(document, list):
        return document
    members = document.items() if isinstance(document, dict) else ()
    lists = {key: rows for key, rows in members if isinstance(rows, list) and rows and type(rows[0]) is dict}
    if len(lists) == 1:
        return next(iter(lists.values()))
    found = f" It has lists under {listed(lists)}: keep one." if lists else ""
    raise InputError(f'{file.path} must hold a list of rows, such as [{{"input": "…"}}].{found}')


def _decode(text: str, file: DataFile, line: int | None = None) -> Any:
    try:
        return DECODER.decode(text)
    except RecursionError:
        raise limits.too_deep(f"{file.path}, line {line}," if line else file.path) from None
    except ValueError as error:
        if line and text.strip() in ("[", "{"):
            raise InputError(
                f"{file.path}, line {line}: JSON Lines needs one whole row a line. Name a JSON list .json."
            ) from None
        raise json_error(error, file.path, line) from None
