"""Conversations in the OpenAI layout, as columns."""

import json
from dataclasses import replace
from typing import Any

from promptopt.data.tables import Table
from promptopt.errors import InputError
from promptopt.records import Message

INPUT, HISTORY, ANSWER = LOG_COLUMNS = ("input", "history", "logged_answer")
HOLDERS = ("messages", "body", "request")
"""A log's own column, then those under which batch files and gateways keep the request."""
INSTRUCTION_ROLES = ("system", "developer")
ROLES = (*INSTRUCTION_ROLES, "user", "assistant")


def turns_in(cell: str) -> list[Message] | None:
    """A cell's chat messages; None unless it holds a list of them, all of plain text."""
    try:
        turns = json.loads(cell.strip() or "[]")
    except (ValueError, RecursionError):
        return None
    if isinstance(turns, dict):
        turns = turns.get("messages")
    if not isinstance(turns, list) or not all(isinstance(turn, dict) for turn in turns):
        return None
    messages = [{"role": turn.get("role"), "content": _text_of(turn)} for turn in turns]
    return messages if all(m["role"] in ROLES and m["content"] is not None for m in messages) else None


def _text_of(turn: dict[str, Any]) -> str | None:
    content = turn.get("content")
    if isinstance(content, list):
        parts = [part.get("text") if isinstance(part, dict) else None for part in content]
        content = "\n".join(parts) if all(isinstance(part, str) for part in parts) else None  # type: ignore[arg-type]
    return content if isinstance(content, str) and not turn.get("tool_calls") else None


def log_column(table: Table) -> str | None:
    """The column that holds whole conversations, if the table is a chat log."""
    for name in HOLDERS:
        if name in table.columns and any(turns_in(row.get(name, "")) for _, row in table.rows[:100]):
            return name
    return None


def unfold(table: Table, column: str) -> tuple[Table, list[str]]:
    """Each conversation as its last user message, the turns before it and the answer to it; and notes."""
    rows, skipped = [], []
    for number, row in table.rows:
        turns = [t for t in turns_in(row.get(column, "")) or [] if t["role"] not in INSTRUCTION_ROLES]
        asked = max((index for index, turn in enumerate(turns) if turn["role"] == "user"), default=None)
        if asked is None:
            skipped.append(number)
            continue
        unfolded = {
            INPUT: turns[asked]["content"],
            HISTORY: json.dumps(turns[:asked], ensure_ascii=False) if asked else "",
            ANSWER: "\n".join(turn["content"] for turn in turns[asked + 1 :]),
        }
        rows.append((number, unfolded | {name: text for name, text in row.items() if name != column}))
    if not rows:
        raise InputError(f"{table.name}: no conversation has a user message. Give logs that hold the inputs.")
    why = "they have no user message, or hold tool calls or images"
    notes = [f"{table.counted(skipped)} left out: {why}."] if skipped else []
    columns = [*LOG_COLUMNS, *(name for name in table.columns if name not in (column, *LOG_COLUMNS))]
    return replace(table, columns=columns, rows=rows), notes
