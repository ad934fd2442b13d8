"""What goes into MLflow: metrics, parameters, tags, tables and plots."""

import functools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from promptopt.report import plots
from promptopt.report.figures import audit_rates, flattened, holdout_pairs, largest_effects, wins_by_length
from promptopt.report.formats import code_block
from promptopt.results import EditResult, Estimate, Result, Spend, Trial
from promptopt.store.folder import RunFolder, StoredPair
from promptopt.store.stops import Stop
from promptopt.text import shorten

DESCRIPTION = "mlflow.note.content"
KIND = "promptopt.kind"
MOST_PAIRS = 5000
LONGEST_CELL = 2000
LONGEST_OPENING = 5000
LIMITS = (
    f"pairs.json holds at most {MOST_PAIRS:,} pairs, held-out ones first, with texts cut at {LONGEST_CELL:,} "
    "characters. All of them are in pairs.jsonl, in the run's folder."
)

TAGS = {"decision", "reason", "winner", "review", "got_worse", "stopped", "anchor_labels", "judge_verdict"}
"""Those that a later ending may lack. Any other tag is the user's."""
FILES = {
    *("edits.json", "untested.json", "still_failing.json", "confusions.json", "disagreements.json"),
    *("option_effects.png", "quality_against_cost.png", "better_or_longer.png", "audit.png"),
}
"""The same for files."""

Files = dict[str, Callable[[], bytes]]
"""Each is made only when its turn comes, since a plot takes time."""


class Ending(NamedTuple):
    metrics: dict[str, float]
    tags: dict[str, str]
    files: Files


def ending(
    folder: RunFolder, result: Result | None, stop: Stop | None, so_far: Mapping[str, float]
) -> Ending:
    """What the parent run holds. With no result, it keeps the figures that it has `so_far`."""
    audit = (stop and stop.audit) or (result and result.audit) or {}
    metrics, tags, files = audit_metrics(audit), audit_tags(audit), audit_files(audit)
    if stop:
        tags |= {"stopped": stop.reason, DESCRIPTION: code_block(stop.reason)}
    if result is None:
        return Ending({**so_far, **metrics}, tags, files)
    metrics |= progress_metrics(result.trials, result.spent) | holdout_metrics(result)
    return Ending(metrics, tags | _result_tags(folder, result), files | _result_files(folder, result))


def _numbers(values: Mapping[str, Any], prefix: str = "") -> dict[str, float]:
    numeric = ((name, value) for name, value in values.items() if isinstance(value, int | float))
    return {prefix + name: round(float(value), 6) for name, value in numeric}


def _estimate_metrics(estimate: Estimate, prefix: str = "") -> dict[str, float]:
    low, high = estimate.interval
    return _numbers({**dict(estimate), "objective_low": low, "objective_high": high}, prefix)


def trial_metrics(trial: Trial) -> dict[str, float]:
    return {name: round(value, 4) for name, value in _estimate_metrics(trial).items() if name != "number"}


def progress_metrics(trials: Sequence[Trial], spent: Spend) -> dict[str, float]:
    best = trials[0].objective if trials else None
    return _numbers({"candidates": len(trials), "best_objective": best}) | _numbers(dict(spent), "spent.")


def holdout_metrics(result: Result) -> dict[str, float]:
    metrics = _estimate_metrics(result.holdout, "holdout.") if result.holdout else {}
    if result.accuracy:
        metrics |= _numbers(dict(result.accuracy), "accuracy.")
    if metric := result.metric:
        low, high = metric.interval
        change = {"change_low": low, "change_high": high}
        metrics |= _numbers(metric.model_dump(include={"baseline", "winner", "n"}) | change, "metric.")
    return {name: round(value, 4) for name, value in metrics.items()}


def _result_tags(folder: RunFolder, result: Result) -> dict[str, str]:
    report = folder.path / "report.md"
    opening = report.read_text(encoding="utf-8").partition("\n###")[0] if report.is_file() else ""
    # Whole lines only: a cut inside quoted text would turn it into Markdown.
    opening = opening[:LONGEST_OPENING].rpartition("\n")[0]
    tags = {
        "decision": result.decision,
        "reason": result.reason,
        "winner": result.winner.id if result.winner else "",
        "review": result.review.summary if result.review else "",
        "got_worse": " ".join(guard.summary for guard in result.guards if guard.status != "held"),
        DESCRIPTION: f"{opening}\n\n{LIMITS}",
    }
    return {name: text for name, text in tags.items() if text}


def audit_metrics(audit: Mapping[str, Any]) -> dict[str, float]:
    """Searches and audits use the same names, so that one chart follows a judge over both."""
    return _numbers({name: value for name, value in flattened(audit).items() if name != "format_version"})


def audit_tags(audit: Mapping[str, Any]) -> dict[str, str]:
    if not audit:
        return {}
    sources = ", ".join(f"{count} {source}" for source, count in audit["anchors"]["sources"].items())
    return {"anchor_labels": sources or "none", "judge_verdict": "\n".join(audit["verdict"])}


def audit_files(audit: Mapping[str, Any]) -> Files:
    files = _tables({"disagreements.json": audit.get("disagreements", [])[:MOST_PAIRS]})
    if rates := audit_rates(audit):
        files["audit.png"] = lambda: plots.rendered(plots.audit_plot(rates), "png")
    return files


def _result_files(folder: RunFolder, result: Result) -> Files:
    reports = (folder.path / name for name in ("report.html", "report.md"))
    files: Files = {path.name: path.read_bytes for path in reports if path.is_file()}
    trials = {trial.prompt.id: trial.number for trial in result.trials}
    tables = {"pairs.json": [_pair_row(pair, trials) for pair in _pairs_to_show(folder.pairs())]}
    if writing := result.writing:
        tables["edits.json"] = list(map(_edit_row, writing.edits))
        tables["untested.json"] = [{"sentence": sentence} for sentence in writing.untested]
        tables["still_failing.json"] = list(map(dict, writing.remaining))
    if result.metric:
        tables["confusions.json"] = list(map(dict, result.metric.confusions))
    if largest_effects(result.effects, 1):
        files["option_effects.png"] = lambda: plots.rendered(plots.effects_plot(result), "png")
    if result.trials:
        files["quality_against_cost.png"] = lambda: plots.rendered(plots.cost_plot(result), "png")
    if result.audit and (bands := wins_by_length(holdout_pairs(folder))):
        files["better_or_longer.png"] = lambda: plots.rendered(plots.length_plot(bands), "png")
    return files | _tables(tables)


def _tables(tables: Mapping[str, Sequence[Mapping[str, Any]]]) -> Files:
    return {name: functools.partial(_table, rows) for name, rows in tables.items() if rows}


def _edit_row(edit: EditResult) -> dict[str, Any]:
    shown = dict(edit.example or ())
    return {
        **edit.model_dump(include={"kept", "text", "old", "new", "why"}),
        **{f"search_{name}": getattr(edit, name) for name in ("effect", "share", "rows", "wins", "losses")},
        **{f"example_{name}": shown.get(name) for name in ("input", "before", "after")},
    }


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
        "value": judged.value,
        "baseline_value": judged.baseline_value,
        "context": judged.context,
        "baseline_context": judged.baseline_context,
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
