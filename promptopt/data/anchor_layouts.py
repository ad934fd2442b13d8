"""Anchors from the rows of a table: our own layout, LLMBar's and MT-Bench's."""

import json
import re
from collections.abc import Callable
from typing import Any, cast, get_args

from promptopt.data.chat_turns import turns_in
from promptopt.data.tables import Table
from promptopt.data.tables.table import Spelled, cell_text
from promptopt.errors import InputError
from promptopt.records import Anchor, Side, Source, digest
from promptopt.spec.names import listed, loosely, quoted, suggestion

Row = dict[str, str]

OURS = ("input", "answer_a", "answer_b")
LLMBAR = ("input", "output_1", "output_2", "label")
MT_BENCH = ("conversation_a", "conversation_b", "winner", "model_a", "model_b")
COLUMNS = tuple({*OURS, *LLMBAR, *MT_BENCH, "id", "labels", "source", "row", "question_id", "judge", "turn"})

SIDES: dict[str, Side] = {"a": "a", "b": "b", "tie": "tie"}
SWAPPED: dict[Side, Side] = {"a": "b", "b": "a", "tie": "tie"}
ROW_PREFIX = "row."


def reader_for(table: Table) -> Callable[[Row], Anchor]:
    """A function that raises ValueError for a row that it cannot read."""
    layouts = {OURS: _ours, LLMBAR: _llmbar, MT_BENCH: _mt_bench}
    needed = max(layouts, key=lambda names: len(set(names) & set(table.columns)) / len(names))
    for name in needed:
        if name not in table.columns:
            raise InputError(
                f"{table.name} has no column `{name}`. {suggestion(name, table.columns, 'columns')} "
                f"Anchors need {listed(OURS)} and `labels`."
            )
    return layouts[needed]


def _ours(row: Row) -> Anchor:
    if absent := [name for name in OURS if name not in row]:
        raise ValueError(f"{listed(absent)} is missing. Add it.")
    shown, first, second = (row[name] for name in OURS)
    source = row.get("source", "").strip().lower() or "human"
    if source not in get_args(Source):
        raise ValueError(f"`source` must be human, model or constructed, not {quoted(source)}.")
    return Anchor(
        id=row.get("id", "").strip() or digest(shown, first, second, source)[:12],
        input=shown,
        answer_a=first,
        answer_b=second,
        labels=_labels(row),
        source=cast(Source, source),
        row=_data_row(row),
        model_a=row.get("model_a", "").strip() or None,
        model_b=row.get("model_b", "").strip() or None,
    )


def _labels(row: Row) -> tuple[Side, ...]:
    """From `labels`, `label`, or a column for each labeller: `label_1`, `label_2`."""
    cells = (text for name, text in row.items() if re.fullmatch(r"labels?\d*", loosely(name)))
    words = [word for cell in cells for word in re.findall(r"[^\s,;|/\[\]\"']+", cell.lower())]
    if not words:
        raise ValueError("`labels` is empty. Write a, b or tie, or delete the row.")
    return tuple(_side(word, SIDES, "labels") for word in words)


def _side(word: str, sides: dict[str, Side], column: str) -> Side:
    if word not in sides:
        raise ValueError(f"`{column}` holds {quoted(word)}. Write one of {listed(sides)}.")
    return sides[word]


def _data_row(row: Row) -> Row | None:
    try:
        values: Any = json.loads(row.get("row", "").strip() or "{}", parse_float=Spelled)
        nested = {name: cell_text(value) for name, value in values.items()}
    except (ValueError, AttributeError, RecursionError):
        raise ValueError('`row` must hold data columns as JSON, such as {"reference": "…"}.') from None
    flat = {name.removeprefix(ROW_PREFIX): text for name, text in row.items() if name.startswith(ROW_PREFIX)}
    return nested | flat or None


def _llmbar(row: Row) -> Anchor:
    side = _side(row.get("label", "").strip(), {"1": "a", "2": "b"}, "label")
    renamed = {"output_1": "answer_a", "output_2": "answer_b"}
    return _ours({renamed.get(name, name): text for name, text in row.items()} | {"label": side})


def _mt_bench(row: Row) -> Anchor:
    """One vote. Votes on one pair share an id, whichever answer each labeller saw first."""
    winner = row.get("winner", "")
    sides: dict[str, Side] = {"model_a": "a", "model_b": "b", "tie": "tie"}
    side = _side("tie" if winner.startswith("tie") else winner, sides, "winner")
    turn = row.get("turn", "1")
    first, second = ((row.get(f"model_{at}", ""), *_exchange(row, at, turn)) for at in "ab")
    if second < first:
        first, second, side = second, first, SWAPPED[side]
    (model_a, shown, answer_a), (model_b, _, answer_b) = first, second
    source: Source = "model" if "gpt" in row.get("judge", "").lower() else "human"
    name = f"{row.get('question_id', '')}-{turn}-{digest(first, second, source)[:8]}"
    return Anchor(name, shown, answer_a, answer_b, (side,), source, model_a=model_a, model_b=model_b)


def _exchange(row: Row, side: str, turn: str) -> tuple[str, str]:
    """The questions up to a turn, and the answers. A vote on a later turn saw the earlier answers too."""
    turns = turns_in(row.get(f"conversation_{side}", "")) or []
    asked, answered = ([t["content"] for t in turns if t["role"] == role] for role in ("user", "assistant"))
    if not turn.isdecimal() or not 1 <= int(turn) <= min(len(asked), len(answered)):
        raise ValueError(f"`conversation_{side}` must hold the chat messages up to turn {quoted(turn)}.")
    return _by_turn(asked[: int(turn)]), _by_turn(answered[: int(turn)])


def _by_turn(texts: list[str]) -> str:
    if len(texts) == 1:
        return texts[0]
    return "\n\n".join(f"Turn {number}: {text}" for number, text in enumerate(texts, 1))
