"""Reading anchors, and keeping the labels that a person adds."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from promptopt.data import anchor_layouts
from promptopt.data.tables import Table, read_table
from promptopt.errors import InputError
from promptopt.files import write_atomically
from promptopt.records import Anchor
from promptopt.spec.bundled import example_space
from promptopt.spec.names import quoted
from promptopt.spec.space import DataFile, Space
from promptopt.spec.text import SAVE_AS_UTF8, encoding_of


def read_anchors(path: str | Path) -> tuple[Anchor, ...]:
    """In the file's order. Rows with one id and one pair of answers are several labellers' votes."""
    table = _table(Path(path))
    if not table.rows:
        return ()
    read = anchor_layouts.reader_for(table)
    anchors: dict[str, Anchor] = {}
    for number, row in table.rows:
        try:
            anchor = read(row)
        except ValueError as error:
            raise InputError(f"{table.where(number)}: {error}") from None
        if earlier := anchors.get(anchor.id):
            if replace(anchor, labels=earlier.labels) != earlier:
                problem = f"the id {quoted(anchor.id)} already names another pair. Give each its own."
                raise InputError(f"{table.where(number)}: {problem}")
            anchor = replace(anchor, labels=earlier.labels + anchor.labels)
        anchors[anchor.id] = anchor
    return tuple(anchors.values())


def anchors_of(space: Space) -> tuple[Anchor, ...]:
    """The space's own anchors, then the labels that `review` has kept apart from them."""
    if space.judge is None:
        return ()
    own = read_anchors(space.judge.anchors) if space.judge.anchors else ()
    apart = _labels_apart(space)
    known = {anchor.id for anchor in own}
    added = read_anchors(apart) if apart.is_file() else ()
    return (*own, *(anchor for anchor in added if anchor.id not in known))


def labels_file(space: Space, project: Path = Path()) -> Path:
    """Where `review` adds labels to the anchors of a space that is searched from the folder `project`."""
    own = space.judge.anchors if space.judge else None
    return own if own and _takes_labels(own) else _labels_apart(space, project)


def append_anchor(path: Path, anchor: Anchor) -> None:
    fields = {name: value for name, value in asdict(anchor).items() if value is not None}
    line = json.dumps(fields, ensure_ascii=False).encode(errors="replace")
    with _locked(path):
        before = path.read_bytes() if path.exists() else b""
        newline = b"\r\n" if b"\r\n" in before else b"\n"
        gap = newline if before and not before.endswith(b"\n") else b""
        write_atomically(path, before + gap + line + newline)


def remove_anchor(path: Path, id: str) -> None:
    """Remove the last line with this id, and leave every other byte as it is."""
    with _locked(path):
        rows = _table(path).rows if path.exists() else []
        if numbers := [number for number, row in rows if row.get("id") == id]:
            lines = path.read_bytes().splitlines(keepends=True)
            del lines[numbers[-1] - 1]
            write_atomically(path, b"".join(lines))


def _table(path: Path) -> Table:
    return read_table(DataFile(path=path), anchor_layouts.COLUMNS, SAVE_AS_UTF8)


def _labels_apart(space: Space, project: Path = Path()) -> Path:
    name = re.sub(r"[^\w-]+", "-", space.name)[:100]
    return Path(project, "anchors", f"{name}.labels.jsonl").resolve()


def _takes_labels(path: Path) -> bool:
    bundled = example_space().parents[1] / "anchors"
    if path.suffix.lower() != ".jsonl" or path.resolve().parent == bundled:
        return False
    if not path.exists():
        return True
    table = _table(path)
    is_ours = not table.rows or "answer_a" in table.columns
    return is_ours and encoding_of(path).startswith("utf-8") and os.access(path, os.W_OK)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    from filelock import FileLock

    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        yield
