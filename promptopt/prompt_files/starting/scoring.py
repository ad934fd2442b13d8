"""What scores a new space's answers: a column of labels, or a judge."""

import os
import re
from collections.abc import Collection, Mapping
from typing import Any

from promptopt.data.tables import Table
from promptopt.errors import InputError
from promptopt.prompt_files.starting.baseline import as_variable
from promptopt.spec.code import is_reference
from promptopt.spec.expected import expected_fields
from promptopt.spec.families import family_of
from promptopt.spec.names import loosely, quoted, suggestion
from promptopt.spec.space import Model, Space

MODELS = {
    "ANTHROPIC_API_KEY": "anthropic/claude-haiku-4-5",
    "OPENAI_API_KEY": "openai/gpt-5.4-mini",
    "GEMINI_API_KEY": "gemini/gemini-3.5-flash",
}
RUBRIC = (
    "Does what the input asks, correctly.",
    "Invents no facts, and says so when it does not know.",
    "Is clear, and in the language of the input.",
)
LABEL_NAMES = (
    *("label", "expected", "expectedoutput", "expectedanswer", "expectedresponse", "ideal", "gold"),
    *("groundtruth", "correctanswer", "answer", "target", "reference", "метка", "ответ"),
)
MAYBE_LABEL_NAMES = ("category", "class", "intent", "sentiment", "категория")
"""These may as well describe the input, so they are offered and not taken."""
LABEL_WORDS = 4
NUMBER = re.compile(r"\s*-?\d[\d,.]*\s*")
ONE_KEY = "--label COLUMN scores by right answers, and --allow-same-family lets the target's family judge"


def scoring(
    table: Table,
    used: Collection[str],
    target: Model,
    judge: Mapping[str, Any],
    metric: str | None,
    label: str | None,
) -> tuple[dict[str, Any], list[str]]:
    """The space's `metric` or `judge` or both, and notes."""
    free = {loosely(name): name for name in table.columns if name not in used}
    found = next((free[name] for name in (*LABEL_NAMES, *MAYBE_LABEL_NAMES) if name in free), None)
    kind = _kind_of(table, found) if found else None
    fields, notes = dict[str, Any](), []
    if metric or label:
        fields["metric"] = _metric(table, metric, label or found)
    elif found and kind and not judge and loosely(found) in LABEL_NAMES:
        fields["metric"] = _metric(table, kind, found)
        notes.append(
            f"Answers are scored against {quoted(found)}. If it holds no right answers, give --judge."
        )
    elif found and kind:
        notes.append(f"To score answers against the column {quoted(found)}, add --label {found}.")
    elif found:
        reference = f'`reference: "{{{{{as_variable(found)}}}}}"`'
        notes.append(f"If {quoted(found)} holds right answers, show them to the judge with {reference}.")
    if judge or not fields:
        fields["judge"] = _judge(target, judge, notes)
    return fields, notes


def _kind_of(table: Table, column: str) -> str | None:
    """None for a column of prose, which no answer would match word for word, or one with gaps."""
    cells = [row.get(column, "") for _, row in table.rows]
    if not all(map(str.strip, cells)):
        return None
    if all(expected_fields(cell) for cell in cells):
        return "json_fields"
    if all(map(NUMBER.fullmatch, cells)):
        return "number"
    return "exact" if all(len(cell.split()) <= LABEL_WORDS for cell in cells) else None


def _metric(table: Table, metric: str | None, column: str | None) -> dict[str, str]:
    if metric and is_reference(metric):
        return {"function": metric}
    if column is None:
        raise InputError(f"--metric {metric} needs the column of right answers. Give --label COLUMN.")
    if column not in table.columns:
        raise InputError(
            f"{table.name} has no column {quoted(column)}. {suggestion(column, table.columns, 'columns')}"
        )
    return {
        "kind": metric or _kind_of(table, column) or "exact",
        "expected": f"{{{{{as_variable(column)}}}}}",
    }


def _judge(target: Model, given: Mapping[str, Any], notes: list[str]) -> dict[str, Any]:
    judge = {**given, "rubric": list(given.get("rubric") or RUBRIC)}
    if "model" in judge:
        return judge
    if judge.keys() - {"rubric", "allow_same_family"}:
        raise InputError("The judge has settings but no model. Give --judge.")
    others = [name for name, model in MODELS.items() if family_of(Model(model=model)) != family_of(target)]
    allowed = [*others, *(MODELS if judge.get("allow_same_family") else ())]
    needed = next((name for name in allowed if os.environ.get(name)), others[0])
    if not os.environ.get(needed):
        notes.append(
            f"The judge needs {needed}, which is not set. With one provider's key, run this again with "
            f"--force and a flag: {ONE_KEY}."
        )
    return {"model": MODELS[needed], **judge}


def check_families(space: Space, *, is_named: bool) -> list[str]:
    """In the words of the flags, since the space is not written yet. `is_named`: a flag gave the target."""
    judge = space.judge
    if judge is None or judge.allow_same_family:
        return []
    if not is_named and family_of(space.target) is None:
        return [f"The name {quoted(space.target.model)} tells no family. Set `target.family`, such as gpt."]
    for role, model in (("target", space.target), ("judge", judge)):
        if family_of(model) is None:
            raise InputError(
                f"The name {quoted(model.model)} does not tell the model's family, and a judge must not be "
                f"of its target's. Add --{role}-family, such as qwen."
            )
    if family_of(judge) == family_of(space.target):
        raise InputError(
            f"The judge and the target are of the same family, {family_of(judge)}, and a judge favours its "
            f"own family's answers. Give another --judge. Or, with one provider's key: {ONE_KEY}."
        )
    return []
