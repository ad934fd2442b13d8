import csv
import io
import json
import random
import zipfile
from datetime import datetime

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptopt import InputError, render
from promptopt.data.split import split
from promptopt.loading import load_task
from promptopt.spec import limits

HEADER = ["question", "code"]
ROWS = [['Say "hi", please', "007"], ["One\ntwo; three", "NA"], ["Привет 😀", "1.10"], ["=1+1", "no"]]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
TWO_COLUMNS = [{"role": "user", "content": "{{question}} {{code}}"}]


def as_csv(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def as_workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


SAVED = {
    "clean.csv": as_csv(),
    "bom-and-quoted-header.csv": as_csv(quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "crlf.csv": as_csv().replace("\n", "\r\n"),
    "old-mac.csv": as_csv().replace("\n", "\r"),
    "semicolons.CSV": as_csv(delimiter=";"),
    "hint.csv": "sep=;\n" + as_csv(delimiter=";"),
    "tabs.tsv": as_csv(delimiter="\t"),
    "excel-unicode.txt": as_csv(delimiter="\t").replace("\n", "\r\n").encode("utf-16"),
    "header-case.csv": as_csv([[" QUESTION ", "Code"], *ROWS]),
    "empty-rows.csv": as_csv([[], HEADER, ["", ""], *ROWS, [], [" ", ""]]),
    "title.csv": as_csv([["Question"], ["Exported, today", ""], [], HEADER, *ROWS]),
    "joined.csv": as_csv([HEADER, *ROWS[:2]]) + "\ufeff" + as_csv([HEADER, *ROWS[2:]]),
    "fenced.csv": f"```csv\n{as_csv()}```\n",
    "list.json": json.dumps(RECORDS, indent=1).replace('"1.10"', "1.10").encode("utf-8-sig"),
    "wrapped.json": json.dumps({"version": 1, "rows": RECORDS}),
    "lines.json": "\n".join(map(json.dumps, RECORDS)),
    "powershell.jsonl": "\r\n\r\n".join(map(json.dumps, RECORDS)).encode("utf-16"),
    "book.xlsx": as_workbook(Notes=[["Read me"]], Data=[["Tickets"], [], ["Question", "Code"], *ROWS]),
    "frame.parquet": pd.DataFrame(RECORDS).set_index("code").to_parquet(),
}


@pytest.fixture
def load(fields):
    return lambda data, **changes: load_task(fields(**{"prompt": TWO_COLUMNS, "data": data, **changes}))


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_rows(name, load, write, fields):
    clean = load_task(fields(prompt=TWO_COLUMNS), RECORDS)
    task = load(write(name, SAVED[name]))
    assert task.examples == clean.examples
    assert sorted([row.values[name] for name in HEADER] for row in task.examples) == sorted(ROWS)
    assert not task.notes


CELLS = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\r\0\ufeff"), max_size=12)


@given(rows=st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=6), separator=st.sampled_from(",;\t|"))
def test_any_cells_survive_a_csv_file(rows, separator, load, write):
    rows = {(f"{first}?", f"{second}!") for first, second in rows}
    task = load(write("rows.csv", as_csv([HEADER, *sorted(rows)], delimiter=separator)))
    assert {(row.values["question"], row.values["code"]) for row in task.examples} == rows


def test_one_column_keeps_its_commas(fields, write):
    task = load_task(fields(), write("rows.csv", 'question\nHi, you\nWell; no, thanks\n"A, b"\n'))
    assert {row.values["question"] for row in task.examples} == {"Hi, you", "Well; no, thanks", "A, b"}


def test_a_frame_has_no_nan_in_its_text(fields):
    frame = pd.DataFrame({"question": ["a", "b"], "code": pd.array([7, None], dtype="Int64")})
    task = load_task(fields(prompt=TWO_COLUMNS), frame)
    assert {row.values["code"] for row in task.examples} == {"7", ""}
    assert task.notes == ("data: 1 row (first at row 2) with nothing in `code`.",)


def test_a_sheet_is_read_as_it_is_shown(load):
    book = openpyxl.Workbook()
    book.active.append(HEADER)
    shown = [(7, "000"), (1.1, "0.00"), (0.25, "0%"), (0.1 + 0.2, "General"), (datetime(2024, 3, 5), "d-mmm")]
    for number, (value, style) in enumerate(shown, 2):
        book.active.append([f"q{number}", value])
        book.active.cell(number, 2).number_format = style
    book.save("rows.xlsx")
    codes = {row.values["code"] for row in load("rows.xlsx").examples}
    assert codes == {"007", "1.10", "25%", "0.3", "2024-03-05"}


def test_the_key_that_a_message_names_settles_it(load, write):
    write("old.csv", "question;code\nПривет;1\n", "cp1251")
    with pytest.raises(InputError, match=r"old\.csv is not UTF-8.*`data\.encoding`"):
        load("old.csv")
    assert load({"path": "old.csv", "encoding": "cp1251"}).examples[0].values["question"] == "Привет"

    write("two.xlsx", as_workbook(May=[HEADER, ["a", "1"]], June=[HEADER, ["b", "2"]]))
    with pytest.raises(InputError, match=r"`May`, `June`\. Set `data\.sheet`"):
        load("two.xlsx")
    assert load({"path": "two.xlsx", "sheet": "June"}).examples[0].values["question"] == "b"

    write("odd.csv", "question:code\nold:0\nquestion:code\na:1\n")
    [row] = load({"path": "odd.csv", "separator": ":", "header_row": 3}).examples
    assert row.values == {"question": "a", "code": "1"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.csv",
            "question,code\nHi, you,1\n",
            "line 2 has 3 cells, but the header has 2. Put double quotes",
        ),
        ("a.csv", 'question,code\nok,1\n"Hi,1\nsay "no",2\n', "line 3: a cell starts with a double quote"),
        (
            "a.csv",
            "questoin,code\na,1\n",
            "no column `question`, which `prompt` uses. Did you mean `questoin`",
        ),
        ("a.csv", "question,code,code\na,1,2\n", "two columns are named `code`"),
        ("a.csv", "question,CODE,Code\na,1,2\n", "`CODE`, `Code` could each be `code`"),
        ("a.csv", "question,code\n,1\n", "`question` is empty in every row"),
        ("a.csv", "body,kind\nWhy?,question\nHi,code\n", "are `body`, `kind`. If that is not its header"),
        ("a.csv", "question,code\n", "no rows"),
        ("a.csv", "", "is empty"),
        ("a.csv", as_workbook(Data=[HEADER]), "save it as .xlsx"),
        ("a.jsonl", '{"question": "a", "code": 1}\n{"question": }\n', "line 2, column 14: not valid JSON"),
        ("a.jsonl", '{"question": "a", "question": "b"}\n', "line 1: `question` is set twice"),
        ("a.json", '["a", "b"]', "row 1: a row must name its columns"),
        ("a.xlsx", "question,code\n", "not a readable workbook"),
        ("a.parquet", "question,code\n", "not a readable Parquet file"),
        ("a.pkl", "question,code\n", "not a known kind of table"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_a_bad_table_is_named_with_its_row_and_the_fix(name, content, message, load, write):
    with pytest.raises(InputError) as refusal:
        load(write(name, content))
    assert name in str(refusal.value)
    assert message in str(refusal.value)


def zipped(xml):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", xml)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "unit"),
    [
        ("cell.csv", lambda: "question,code\n" + "x" * (limits.CELL_CHARACTERS + 1) + ",1", "characters"),
        ("cell.jsonl", lambda: json.dumps({"question": "x" * (limits.CELL_CHARACTERS + 1)}), "characters"),
        ("line.csv", lambda: "question,code\n" + "," * (limits.LINE_CHARACTERS + 1), "characters a line"),
        ("wide.csv", lambda: "question,code," + ",".join(map(str, range(limits.COLUMNS))), "columns"),
        ("rows.jsonl", lambda: "{}\n" * (limits.ROWS + 1), "rows"),
        ("deep.json", lambda: "[" * 100_000, "levels"),
        ("deep.jsonl", lambda: '{"question": ' + "[" * 60 + "]" * 60 + "}", "levels"),
        ("deep.xlsx", lambda: zipped("<a>" * 1000), "levels"),
        ("rows.xlsx", lambda: zipped("<row></row>" * 2 * limits.ROWS), "rows"),
        ("rows.parquet", lambda: pd.DataFrame({"a": [0] * (limits.ROWS + 1)}).to_parquet(), "rows"),
    ],
)
def test_a_table_past_a_limit_is_refused(name, content, unit, load, write):
    with pytest.raises(InputError, match=rf"{name}.* past the limit of [\d,]+ {unit}"):
        load(write(name, content()))


def test_a_cell_that_looks_like_a_template_reaches_the_model_unchanged(load, write):
    [row] = load(write("rows.csv", "question,code\n{{code}},{% x %}\n")).examples
    assert render(TWO_COLUMNS, row.values) == [{"role": "user", "content": "{{code}} {% x %}"}]


def test_shuffled_rows_give_the_same_examples_and_split(fields):
    rows = [{"id": number, "question": f"Question {number % 40}?"} for number in range(50)]
    first, second = (load_task(fields(), random.Random(seed).sample(rows, 50)) for seed in (1, 2))
    assert len(first.examples) == 40
    assert first.examples == second.examples
    assert split(first, 10) == split(second, 10)
    assert "10 rows" in first.notes[0]


def test_half_an_emoji_is_replaced(fields, write):
    [row] = load_task(fields(), write("rows.jsonl", '{"question": "cut \\ud83d"}')).examples
    assert row.values["question"] == "cut \ufffd"
