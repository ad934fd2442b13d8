"""What a finalist changes, and what the writer's edits did, in brief."""

from collections.abc import Sequence
from typing import NamedTuple

from promptopt.report.diff import DiffLine
from promptopt.report.figures import LEAST_ROWS
from promptopt.results import EditResult, Result
from promptopt.text import counted, percent, points

LEAD_IN = 25
"""Characters kept before the first changed word, where a line has to be cut."""


class Change(NamedTuple):
    sign: str
    """ "+" for new text, "-" for removed text, "~" for text that replaces other text."""
    text: str
    effect: str = ""


def kept_edits(result: Result) -> list[EditResult]:
    return [edit for edit in result.writing.edits if edit.kept] if result.writing and result.winner else []


def what_changed(result: Result, diff: Sequence[DiffLine]) -> tuple[str, list[Change]]:
    """A sentence, then the writer's edits and whatever else differs from the baseline."""
    edits = kept_edits(result)
    changes = [
        Change(
            "~" if edit.old and edit.new else "+" if edit.new else "-", edit.new or edit.old, _effect(edit)
        )
        for edit in edits
    ]
    edited = " ".join(" ".join(f"{edit.old} {edit.new}".split()) for edit in edits)
    changes += [
        Change(line.sign, _from_the_change(line))
        for line in diff
        if line.sign in "+-" and " ".join(line.text.split(" […] ")[0].split()) not in edited
    ]
    names = list(dict.fromkeys(line.text for line in diff if line.sign == "@"))
    places = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
    if edits:
        return (
            f"{counted(len(edits), 'edit')} in {places}. Points are each one's gain on the search rows.",
            changes,
        )
    return f"In {places}:" if names else "Only spacing.", changes


def _effect(edit: EditResult) -> str:
    return f"{points(edit.effect)} points" if edit.rows else ""


def _from_the_change(line: DiffLine) -> str:
    start, is_changed = line.parts[0]
    if len(line.parts) == 1 or is_changed or len(start) <= 2 * LEAD_IN:
        return line.text.strip()
    return "…" + line.text[len(start) - LEAD_IN :]


def edit_evidence(edit: EditResult) -> str:
    if not edit.rows:
        return "It was not tried on any row."
    tried = f"Tried on {counted(edit.rows, 'row')}: better on {edit.wins}, worse on {edit.losses}."
    if not edit.kept:
        return tried
    rough = ", roughly" if edit.rows < LEAST_ROWS else ""
    return f"{tried} It bears on about {percent(edit.share)} of rows, and is worth {_effect(edit)}{rough}."
