"""What a finalist changes, and what the writer's edits did, in brief."""

from typing import NamedTuple

from promptopt.records import Message
from promptopt.report.diff import SETTINGS, DiffLine, prompt_diff
from promptopt.report.figures import LEAST_ROWS
from promptopt.results import EditResult, Prompt, Result
from promptopt.text import counted, percent, points

LEAD_IN = 25
"""Characters kept before the first changed word, where a line has to be cut."""


class Change(NamedTuple):
    sign: str
    """For new text "+", for removed text "-", and for text that replaces other text "~"."""
    text: str
    effect: str = ""


def kept_edits(result: Result) -> list[EditResult]:
    """With no share or effect where too few rows were read to estimate them."""
    if result.writing is None or result.winner is None:
        return []
    unknown = {"share": 0.0, "effect": 0.0} if result.writing.rows_graded < LEAST_ROWS else {}
    return [edit.model_copy(update=unknown) for edit in result.writing.edits if edit.kept]


def what_changed(result: Result, winner: Prompt) -> tuple[str, list[Change]]:
    """A sentence, then the writer's edits and whatever else differs from the baseline."""
    edits = kept_edits(result)
    winner, examples = _without_examples(result.baseline, winner)
    diff = prompt_diff(result.baseline, winner)
    changes = [
        Change(
            "~" if edit.old and edit.new else "+" if edit.new else "-", edit.new or edit.old, _effect(edit)
        )
        for edit in edits
    ]
    edited = " ".join(" ".join(f"{edit.old} {edit.new}".split()) for edit in edits)
    settings: list[Change] = []
    place = ""
    for line in diff:
        if line.sign == "@":
            place = line.text
        elif line.sign != " " and " ".join(line.text.split(" […] ")[0].split()) not in edited:
            (settings if place == SETTINGS else changes).append(Change(line.sign, _from_the_change(line)))
    # Another model is the largest change of all, and must not be among those that a short list leaves out.
    shown = [Change("+", counted(examples, "worked example"))] if examples else []
    changes = settings + shown + changes
    names = list(dict.fromkeys(line.text for line in diff if line.sign == "@"))
    names += ["examples"] if examples else []
    places = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
    if edits:
        source = " Gains are rough, from the search rows." if any(edit.share for edit in edits) else ""
        return f"{counted(len(edits), 'edit')} in {places}.{source}", changes
    return f"The finalist differs from your prompt in {places}:" if names else "Only spacing.", changes


def _without_examples(baseline: Prompt, winner: Prompt) -> tuple[Prompt, int]:
    """Worked examples are one run of added turns, two for each, and are counted in place of being listed."""
    before, after = baseline.messages, winner.messages
    added = len(after) - len(before)
    if added <= 0 or added % 2:
        return winner, 0
    rests = [after[:start] + after[start + added :] for start in range(len(before) + 1)]

    def likeness(rest: list[Message]) -> int:
        return sum((old["role"] == new["role"]) + (old == new) for old, new in zip(before, rest, strict=True))

    return winner.model_copy(update={"messages": max(rests, key=likeness)}), added // 2


def _effect(edit: EditResult) -> str:
    return f"about {points(edit.effect, 0)} points" if edit.share else ""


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
    worth = f"It bears on about {percent(edit.share)} of rows, and is worth {_effect(edit)}."
    return f"{tried} {worth}" if edit.share else tried
