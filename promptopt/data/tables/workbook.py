"""Excel workbooks, read a row at a time and as each cell is shown."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any
from xml.parsers import expat

from promptopt.data.tables.grid import HEAD, Header, Line, find_header, named_rows
from promptopt.data.tables.table import Records, cell_text, check_counts
from promptopt.errors import InputError
from promptopt.spec import limits
from promptopt.spec.names import listed, quoted, suggestion
from promptopt.spec.space import DataFile

DIGITS_FORMAT = re.compile(r"(0+)(?:\.(0+))?(%?)")
DAMAGE = (zipfile.BadZipFile, zlib.error, expat.ExpatError, SyntaxError, LookupError, ValueError, TypeError)


def records(file: DataFile, wanted: Collection[str]) -> Records:
    import openpyxl

    try:
        _check_size(file.path)
        with file.path.open("rb") as stream, warnings.catch_warnings():
            # They are about styles and extensions, which hold no data.
            warnings.filterwarnings("ignore", module="openpyxl")
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
            sheet, header = _choose_sheet(book, file, wanted)
            yield from named_rows(_lines(sheet, file), header.number, wanted, f"{file.path}, row", None)
    except (*DAMAGE, OSError, RuntimeError):
        raise InputError(
            f"{file.path} is not a readable workbook. Save it again as .xlsx, with no password."
        ) from None


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        check_counts(path, 0, size=sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            if member.filename.endswith((".xml", ".rels")):
                _check_part(archive.read(member), path)


def _check_part(xml: bytes, path: Path) -> None:
    # A cell takes at most six tags.
    check_counts(path, xml.count(b"</row>") - HEAD, max(xml.count(b"</c>"), xml.count(b"<") // 6))
    depth = 0

    def enter(*_: object) -> None:
        nonlocal depth
        depth += 1
        if depth > limits.DEPTH:
            raise limits.too_deep(path)

    def leave(_: str) -> None:
        nonlocal depth
        depth -= 1

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = enter, leave
    parser.Parse(xml, True)


def _choose_sheet(book: Any, file: DataFile, wanted: Collection[str]) -> tuple[Any, Header]:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if file.sheet is not None and file.sheet not in sheets:
        hint = suggestion(file.sheet, sheets, "sheets")
        raise InputError(f"{file.path} has no sheet {quoted(file.sheet)}. {hint}")
    visible = [name for name, sheet in sheets.items() if sheet.sheet_state == "visible"]
    headers = {}
    for name in [file.sheet] if file.sheet is not None else visible:
        head = list(islice(_lines(sheets[name], file), HEAD + (file.header_row or 0)))
        headers[name] = find_header(head, wanted, file.header_row)
    ranks = {name: (header.matches, header.width > 0) for name, header in headers.items()}
    best = [name for name in ranks if ranks[name] == max(ranks.values())]
    if len(best) > 1 and headers[best[0]].width:
        raise InputError(f"{file.path}: the rows could be on {listed(best)}. Set `data.sheet` to one.")
    return sheets[best[0]], headers[best[0]]


def _lines(sheet: Any, file: DataFile) -> Iterator[Line]:
    # Some programs state a wrong size, and formatting alone can stretch it to a million rows.
    sheet.reset_dimensions()
    cells = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells += len(row) or 1
        check_counts(file.path, 0, cells)
        yield number, [_shown(cell) for cell in row]


def _shown(cell: Any) -> str:
    from openpyxl.utils.escape import unescape

    value = cell.value
    if isinstance(value, str):
        return str(unescape(value)).replace("\r\n", "\n")
    if type(value) not in (int, float):
        return cell_text(value)
    if digits := DIGITS_FORMAT.fullmatch(cell.number_format):
        whole, decimals, percent = digits.groups("")
        width = len(whole) + len(decimals) + bool(decimals)
        return f"{value * (100 if percent else 1):0{width}.{len(decimals)}f}{percent}"
    # Excel keeps 15 digits.
    return f"{value:.15g}" if isinstance(value, float) else str(value)
