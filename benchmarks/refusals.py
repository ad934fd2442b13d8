"""How quickly files past the limits are refused under a memory cap, and how loading grows with the rows.

Run it with `python -m benchmarks.refusals`.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterable
from itertools import chain, repeat
from pathlib import Path
from typing import NamedTuple

from promptopt.spec import limits

MEMORY_CAP = 2 * 10**9
SECONDS = 5
SPACE = {
    "name": "limits",
    "target": {"model": "openai/target"},
    "judge": {"model": "openai/judge", "rubric": ["Is right."]},
    "prompt": [{"role": "user", "content": "{{question}}"}],
}
LOAD = """
import sys, time
from promptopt.errors import InputError
from promptopt.loading import load_task
began = time.process_time()
try:
    print(len(load_task(*sys.argv[1:]).examples), time.process_time() - began)
except InputError as error:
    print(error)
"""
SHEET = "xl/worksheets/sheet1.xml"

Maker = Callable[[Path], object]


class Outcome(NamedTuple):
    said: str
    seconds: float
    cpu_seconds: float
    megabytes: float


def text(start: str, piece: str, times: int, end: str = "") -> Maker:
    def make(path: Path) -> None:
        with path.open("w", encoding="utf-8") as stream:
            stream.writelines(pieces(start, piece, times, end))

    return make


def pieces(start: str, piece: str, times: int, end: str = "") -> Iterable[str]:
    return chain([start], repeat(piece * 1000, times // 1000 + 1), [end])


def workbook(piece: str, times: int) -> Maker:
    def make(path: Path) -> None:
        archive = zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
        with archive, archive.open(SHEET, "w") as sheet:
            sheet.writelines(part.encode() for part in pieces("<worksheet>", piece, times))

    return make


def parquet(rows: int, length: int) -> Maker:
    """In another process, as a child's peak memory counts its parent's."""
    script = (
        "import sys, pyarrow as a, pyarrow.parquet as p\n"
        f"column = a.DictionaryArray.from_arrays([0] * {rows}, ['x' * {length}])\n"
        "p.write_table(a.table({'question': column}), sys.argv[1], store_schema=False)"
    )
    return lambda path: subprocess.run([sys.executable, "-c", script, path], check=True)


def sparse(path: Path) -> None:
    with path.open("wb") as stream:
        stream.truncate(10**10)


def aliases(path: Path) -> None:
    levels = (f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 30))
    path.write_text("\n".join(["a0: &a0 x", *levels]))


TABLES: dict[str, Maker] = {
    "10-gigabytes.csv": sparse,
    "many-rows.csv": text("question,b\n", "a,b\n", 20_000_000),
    "many-long-rows.csv": text("question,b\n", "word " * 80 + ",b\n", limits.ROWS),
    "many-cells.csv": text("question," + ",".join(map(str, range(99))) + "\n", "ab," * 99 + "c\n", 400_000),
    "empty-lines.csv": text("question\n", "\n", 100_000_000),
    "one-line.csv": text("question\n", ",", 200_000_000),
    "open-quote.csv": text('question,b\n"', "word word\n", 10_000_000),
    "many-rows.jsonl": text("", '{"question": "a"}\n', 10_000_000),
    "many-cells.jsonl": text("", json.dumps(dict.fromkeys(["question", *range(19)], 1.5)) + "\n", 400_000),
    "deep.jsonl": text('{"question": ', "[", 4_000_000),
    "deep.json": text("", "[", 4_000_000),
    "many-lists.json": text("[", "[],", 16_000_000, "[]]"),
    "many-rows.json": text("[", '{"question":"a"},', 2_400_000, "{}]"),
    "zip-bomb.xlsx": workbook(" " * 1000, 1_000_000),
    "many-rows.xlsx": workbook("<row><c><v>1</v></c></row>", 1_000_000),
    "deep.xlsx": workbook("<a>", 10_000_000),
    "many-rows.parquet": parquet(5_000_000, 1),
    "repeated-cell.parquet": parquet(100_000, 900_000),
}
SPACES: dict[str, Maker] = {
    "10-gigabytes.yaml": sparse,
    "alias-bomb.yaml": aliases,
    "deep.yaml": text("", "[", 1_900_000),
    "deep-block.yaml": text("", "- ", 900_000),
    "many-values.yaml": text("[", "a,", 900_000, "]"),
    "deep-space.json": text("", '{"a":', 300_000),
    "deep.toml": text("a = ", "[", 1_900_000),
    "deep-key.toml": text("", "a.", 900_000, "a = 1"),
}


def load(*files: Path) -> Outcome:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))

    began = time.monotonic()
    process = subprocess.Popen([sys.executable, "-c", LOAD, *files], stdout=subprocess.PIPE, preexec_fn=cap)
    said = process.stdout.read().decode() if process.stdout else ""
    _, process.returncode, usage = os.wait4(process.pid, 0)
    return Outcome(said, time.monotonic() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def refusals(space: Path) -> bool:
    print("| File | Seconds | CPU seconds | Peak MB | Limit |\n|---|---|---|---|---|")
    passed = True
    for name, make in (TABLES | SPACES).items():
        path = space.with_name(name)
        make(path)
        said, seconds, cpu_seconds, megabytes = load(space, path) if name in TABLES else load(path)
        path.unlink()
        limit = said.partition("past the limit of ")[2].partition(". ")[0]
        passed &= bool(limit) and cpu_seconds < SECONDS
        print(
            f"| {name} | {seconds:.1f} | {cpu_seconds:.1f} | {megabytes:.0f} | {limit or f'NONE: {said}'} |"
        )
    return passed


def growth(space: Path) -> None:
    print("\n| File | Rows | CPU seconds to load | Peak MB |\n|---|---|---|---|")
    for suffix in ("csv", "jsonl"):
        for count in (10_000, 100_000):
            rows = ({"id": str(n), "question": f"Question {n} {'word ' * 60}"} for n in range(count))
            lines = map(json.dumps, rows) if suffix == "jsonl" else (",".join(row.values()) for row in rows)
            path = space.with_name(f"rows.{suffix}")
            with path.open("w") as stream:
                stream.write("id,question\n" if suffix == "csv" else "")
                stream.writelines(f"{line}\n" for line in lines)
            outcome = load(space, path)
            loaded, seconds = outcome.said.split()
            print(f"| {path.name} | {int(loaded):,} | {float(seconds):.2f} | {outcome.megabytes:.0f} |")


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        space = Path(folder, "space.json")
        space.write_text(json.dumps(SPACE))
        passed = refusals(space)
        growth(space)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
