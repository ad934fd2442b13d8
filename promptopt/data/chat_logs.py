"""Whole conversations, as columns."""

import json
from collections.abc import Collection
from dataclasses import replace

from promptopt.data.chat_turns import INSTRUCTION_ROLES, LISTS, turns_in
from promptopt.data.tables import Table
from promptopt.errors import InputError

INPUT, HISTORY, ANSWER = LOG_COLUMNS = ("input", "history", "logged_answer")
CALLS = "logged_tool_calls"
HOLDERS = (*LISTS, "body", "request", "params", "request_body")
"""A log's own column, then those under which batch files and gateways keep the request."""


def as_inputs(table: Table, used: Collection[str]) -> tuple[Table, list[str]]:
    """A chat log is unfolded, unless the columns that are `used` show that it is wanted as it is."""
    column = _log_column(table)
    is_complete = used and all(name in table.columns for name in used)
    if column is None or (is_complete and not column == INPUT in used):
        return table, []
    return _unfolded(table, column)


def _log_column(table: Table) -> str | None:
    names = {name.lower(): name for name in table.columns}
    for name in (names[holder] for holder in HOLDERS if holder in names):
        if any(turns_in(row.get(name, "")) for _, row in table.rows[:100]):
            return name
    return None


def _unfolded(table: Table, column: str) -> tuple[Table, list[str]]:
    """Each conversation as its last user message, the turns before it and the answer to it; and notes."""
    rows, skipped = [], []
    for number, row in table.rows:
        turns = [t for t in turns_in(row.get(column, "")) or [] if t["role"] not in INSTRUCTION_ROLES]
        asked = max((index for index, turn in enumerate(turns) if turn["role"] == "user"), default=None)
        if asked is None:
            skipped.append(number)
            continue
        answers = [turn for turn in turns[asked + 1 :] if turn["role"] == "assistant"]
        unfolded = {
            INPUT: turns[asked]["content"],
            HISTORY: json.dumps(turns[:asked], ensure_ascii=False) if asked else "",
            ANSWER: "\n".join(turn["content"] for turn in answers if turn["content"]),
        }
        if answers and "tool_calls" in answers[0]:
            calls = [call["function"] for call in answers[0]["tool_calls"]]
            unfolded[CALLS] = json.dumps(calls, ensure_ascii=False)
        rows.append((number, unfolded | {name: text for name, text in row.items() if name != column}))
    if not rows:
        raise InputError(f"{table.name}: no conversation has a user message. Give logs that hold the inputs.")
    why = "they have no user message, or hold an image, a file or an unknown role"
    notes = [f"{table.counted(skipped)} left out: {why}."] if skipped else []
    own = [*LOG_COLUMNS, *([CALLS] if any(CALLS in row for _, row in rows) else [])]
    columns = [*own, *(name for name in table.columns if name not in (column, *own))]
    return replace(table, columns=columns, rows=rows), notes
