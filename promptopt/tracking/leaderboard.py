"""A search's leaderboard: its rows, and the saved view that shows them, in MLflow's internal format."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from promptopt.report.diff import prompt_diff, prompt_text
from promptopt.report.formats import code_block
from promptopt.results import Prompt, Result, Trial
from promptopt.tracking import content

TRIAL_OF = "promptopt.trial_of"
RANK = "rank"
METRICS = (
    *("metric.baseline", "metric.winner", "holdout.win_rate", "holdout.cost_ratio"),
    *("objective", "pairs", "win_rate", "raw_win_rate", "length_ratio", "cost_ratio"),
)
MOST_SLOTS = 16


@dataclass(frozen=True)
class Row:
    key: str
    name: str
    metrics: Mapping[str, float]
    params: Mapping[str, str] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)


def trial_row(trial: Trial, rank: int) -> Row:
    metrics = content.trial_metrics(trial) | {RANK: rank}
    tags = {content.KIND: "trial"}
    return Row(trial.prompt.id, f"trial {trial.number}", metrics, _params(trial.prompt), tags)


def state_row(state: str, search: str, reason: str) -> Row:
    """Leads while there is no decision, so that no trial is taken for a winner."""
    tags = {content.KIND: "state", "decision": f"none: {state}", content.DESCRIPTION: code_block(reason)}
    return Row("state", f"{state}: {search}", {RANK: 0}, tags=tags)


def final_rows(result: Result, description: str) -> list[Row]:
    """The prompt that the decision is about comes first. It may be a combination that no trial had."""
    prompt = result.winner or result.baseline
    rows = {trial.prompt.id: trial_row(trial, rank) for rank, trial in enumerate(result.trials, 1)}
    tried = rows.pop(prompt.id, None)
    metrics = {**(tried.metrics if tried else {}), **content.holdout_metrics(result), RANK: 0}
    params, name = _params(prompt), "baseline (keep it)"
    if result.winner:
        changes = (str(line) for line in prompt_diff(result.baseline, prompt) if line.sign in "+-")
        params["changes"] = "\n".join(changes)
        name = "★ winner (confirmed)" if result.decision == "confirmed" else "finalist (do not ship)"
    tags = {
        content.KIND: "trial" if tried else "winner" if result.winner else "baseline",
        content.DESCRIPTION: description,
        "decision": result.decision,
        "reason": result.reason,
    }
    return [Row(prompt.id, name, metrics, params, tags), *rows.values()]


def _params(prompt: Prompt) -> dict[str, str]:
    slots = {"slot." + re.sub(r"[^\w .-]", "_", slot)[:200]: option for slot, option in prompt.slots.items()}
    return {**slots, "prompt": prompt_text(prompt)}


def page(experiment: str, search: str) -> str:
    return f"/#/experiments/{experiment}/runs?workflowType=machine_learning&viewStateShareKey={search}"


def save(client: Any, experiment: str, search: str, rows: Sequence[Row]) -> None:
    """MLflow reads the view once, when the page opens. So one with no decision has every trial's column."""
    decided = rows[0].metrics if rows[0].key != "state" else None
    known = {name for row in rows for name in row.metrics}
    if decided and "metric.winner" in decided:
        known.discard("holdout.win_rate")
    metrics = [name for name in METRICS if name in known or (decided is None and "." not in name)]
    slots = dict.fromkeys(name for row in rows for name in row.params if name.startswith("slot."))
    widths = {
        "tags.`decision`": 120,
        **{f"metrics.`{name}`": 40 + 7 * len(name) for name in metrics if "." in name},
        **({"params.`changes`": 300} if "changes" in rows[0].params else {}),
        **{f"metrics.`{name}`": max(96, 40 + 7 * len(name)) for name in metrics if "." not in name},
        **{f"params.`{name}`": 180 for name in list(slots)[:MOST_SLOTS]},
        "params.`prompt`": 420,
    }
    view = {
        "searchFilter": f"tags.`{TRIAL_OF}` = '{search}'",
        "orderByKey": f"metrics.`{RANK}`",
        "orderByAsc": True,
        "selectedColumns": list(widths),
        "columnOrder": list(widths),
        "columnWidths": widths,
    }
    client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{search}", json.dumps(view))
