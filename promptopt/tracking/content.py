"""What goes into MLflow: metrics, parameters, tags, tables and plots."""

import functools
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from promptopt.report import plots
from promptopt.report.diff import prompt_text
from promptopt.report.figures import (
    audit_rates,
    flattened,
    holdout_pairs,
    largest_effects,
    wins_by_length,
)
from promptopt.results import Estimate, Result, Spend, Trial
from promptopt.store.folder import RunFolder, StoredPair
from promptopt.text import shorten

KIND = "promptopt.kind"
MOST_PAIRS = 5000
LONGEST_CELL = 2000
LIMITS = (
    f"pairs.json holds at most {MOST_PAIRS:,} pairs, held-out ones first, with texts cut at {LONGEST_CELL:,} "
    "characters. All of them are in pairs.jsonl, in the run's folder."
)

Files = Iterator[tuple[str, bytes]]


def _numbers(values: Mapping[str, Any], prefix: str = "") -> dict[str, float]:
    numeric = ((name, value) for name, value in values.items() if isinstance(value, int | float))
    return {prefix + name: round(float(value), 6) for name, value in numeric}


def _estimate_metrics(estimate: Estimate, prefix: str = "") -> dict[str, float]:
    low, high = estimate.interval
    return _numbers({**dict(estimate), "objective_low": low, "objective_high": high}, prefix)


def slot_param(slot: str) -> str:
    return "slot." + re.sub(r"[^\w .-]", "_", slot)[:200]


def trial_metrics(trial: Trial) -> dict[str, float]:
    return {name: round(value, 4) for name, value in _estimate_metrics(trial).items() if name != "number"}


def trial_params(trial: Trial) -> dict[str, str]:
    slots = {slot_param(slot): option for slot, option in trial.prompt.slots.items()}
    return {**slots, "prompt": prompt_text(trial.prompt)}


def progress_metrics(trials: Sequence[Trial], spent: Spend) -> dict[str, float]:
    best = trials[0].objective if trials else None
    return _numbers({"candidates": len(trials), "best_objective": best}) | _numbers(dict(spent), "spent.")


def search_metrics(result: Result) -> dict[str, float]:
    metrics = progress_metrics(result.trials, result.spent)
    if result.holdout:
        metrics |= _estimate_metrics(result.holdout, "holdout.")
    if result.accuracy:
        metrics |= _numbers(dict(result.accuracy), "accuracy.")
    return metrics | audit_metrics(result.audit or {})


def search_tags(result: Result) -> dict[str, str]:
    tags = {"decision": result.decision, "reason": result.reason, "mlflow.note.content": LIMITS}
    if result.winner:
        tags["winner"] = result.winner.id
    if result.review:
        tags["review"] = result.review.summary
    return tags | audit_tags(result.audit or {})


def audit_metrics(audit: Mapping[str, Any]) -> dict[str, float]:
    """Searches and audits use the same names, so that one chart follows a judge over both."""
    return _numbers({name: value for name, value in flattened(audit).items() if name != "format_version"})


def audit_tags(audit: Mapping[str, Any]) -> dict[str, str]:
    if not audit:
        return {}
    sources = ", ".join(f"{count} {source}" for source, count in audit["anchors"]["sources"].items())
    return {"anchor_labels": sources or "none", "judge_verdict": "\n".join(audit["verdict"])}


def audit_files(audit: Mapping[str, Any]) -> Files:
    if rates := audit_rates(audit):
        yield "audit.png", plots.rendered(plots.audit_plot(rates), "png")
    if audit.get("disagreements"):
        yield "disagreements.json", _table(audit["disagreements"][:MOST_PAIRS])


def search_files(folder: RunFolder, result: Result) -> Files:
    for name in ("report.html", "report.md"):
        if (folder.path / name).is_file():
            yield name, (folder.path / name).read_bytes()
    if pairs := _pairs_to_show(folder.pairs()):
        trials = {trial.prompt.id: trial.number for trial in result.trials}
        yield "pairs.json", _table([_pair_row(pair, trials) for pair in pairs])
    if largest_effects(result.effects, 1):
        yield "option_effects.png", plots.rendered(plots.effects_plot(result), "png")
    if result.trials:
        yield "quality_against_cost.png", plots.rendered(plots.cost_plot(result), "png")
    if bands := wins_by_length(holdout_pairs(folder)):
        yield "better_or_longer.png", plots.rendered(plots.length_plot(bands), "png")
    yield from audit_files(result.audit or {})


def _pairs_to_show(pairs: Iterable[StoredPair]) -> list[StoredPair]:
    held_out: list[StoredPair] = []
    searched: list[StoredPair] = []
    for pair in pairs:
        group = searched if pair.phase == "search" else held_out
        if len(group) < MOST_PAIRS:
            group.append(pair)
    return [*held_out, *searched][:MOST_PAIRS]


def _pair_row(pair: StoredPair, trials: Mapping[str, int]) -> dict[str, Any]:
    judged = pair.comparison
    shown_first, shown_second = judged.votes or (None, None)
    return {
        "phase": pair.phase,
        "trial": trials.get(judged.candidate),
        "score": judged.score,
        "input": pair.input,
        "answer": judged.answer,
        "baseline_answer": judged.baseline_answer,
        "reason": judged.reason,
        "stage": judged.stage,
        "vote_when_first": shown_first,
        "vote_when_second": shown_second,
        "length": judged.length,
        "baseline_length": judged.baseline_length,
        "candidate": judged.candidate,
    }


def _table(rows: Sequence[Mapping[str, Any]]) -> bytes:
    shortened = functools.cache(shorten)

    def cell(value: Any) -> Any:
        return shortened(value, LONGEST_CELL) if isinstance(value, str) else value

    columns = list(rows[0])
    data = [[cell(row.get(column)) for column in columns] for row in rows]
    return json.dumps({"columns": columns, "data": data}).encode()
