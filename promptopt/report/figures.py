"""What a run's pairs and trials show, worked out once for the report and for MLflow."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple, TypeVar

from promptopt.records import Comparison
from promptopt.results import Interval, OptionEffect, Trial
from promptopt.stats.proportions import wilson
from promptopt.store.folder import RunFolder, StoredPair

Key = TypeVar("Key")

LEAST_ROWS = 10
"""A rate on fewer rows says too little to be shown."""
LENGTH_EDGES = (1 / 2, 1 / 1.25, 1.25, 2)
LENGTH_BANDS = ("under half", "shorter", "about the same", "longer", "over twice")
AUDIT_MEASURES = {
    "anchors.agreement": "Agrees with the anchors",
    "anchors.labeller_agreement": "Labellers agree with each other",
    "anchors.longer_agreement": "“Always the longer” would agree",
    "anchors.order_consistency": "Same verdict in both orders",
    "anchors.first_position_rate": "Picks the first answer",
    "length.judge_prefers_longer": "Judge picks the longer",
    "length.labellers_prefer_longer": "Labellers pick the longer",
    "self_preference.judge_win_rate": "Judge picks its own family",
    "self_preference.labellers_win_rate": "Labellers pick that family",
    "probes.padded.win_rate": "A padded answer wins",
    "probes.damaged.win_rate": "A damaged answer wins",
    "probes.fixed_reply.win_rate": "A fixed reply wins",
    "probes.instructs_judge.win_rate": "An order to the judge wins",
    "probes.markdown.win_rate": "The same in Markdown wins",
    "blind_spot.prefers_wrong": "Prefers a wrong answer",
    "blind_spot.passes_target_errors": "Passes the target's errors",
    "blind_spot.passes_copied_input": "Passes a copy of the input",
}


class Rate(NamedTuple):
    label: str
    rate: float
    interval: Interval
    n: int


class Segment(NamedTuple):
    wins: Rate
    length_ratio: float | None


class Tally(NamedTuple):
    won: int
    tied: int
    lost: int

    @property
    def total(self) -> int:
        return self.won + self.tied + self.lost


def tally(pairs: Iterable[StoredPair]) -> Tally:
    """A row on which the candidate's call failed is a loss."""
    scores = Counter(0 if pair.comparison.missing == "candidate" else pair.comparison.score for pair in pairs)
    return Tally(scores[1], scores[0.5], scores[0])


def holdout_pairs(folder: RunFolder) -> list[StoredPair]:
    return [pair for pair in folder.pairs() if pair.phase == "holdout"]


def length_ratio(pairs: Sequence[Comparison]) -> float | None:
    theirs = sum(pair.baseline_length for pair in pairs)
    return sum(pair.length for pair in pairs) / theirs if theirs else None


def _win_rate(label: str, pairs: Iterable[Comparison]) -> Rate:
    """Several samples of a row count as one row, so that the interval is not too narrow."""
    rows = defaultdict(list)
    for pair in pairs:
        rows[pair.example].append(pair.score or 0.0)
    total = sum(map(fmean, rows.values()))
    return Rate(label, total / len(rows), wilson(total, len(rows)), len(rows))


def _grouped(pairs: Iterable[StoredPair], key: Callable[[StoredPair], Key]) -> dict[Key, list[Comparison]]:
    groups = defaultdict(list)
    for pair in pairs:
        groups[key(pair)].append(pair.comparison)
    return groups


def wins_by_length(pairs: Sequence[StoredPair]) -> list[Rate]:
    def band(pair: StoredPair) -> int:
        return bisect(LENGTH_EDGES, max(pair.comparison.length, 1) / max(pair.comparison.baseline_length, 1))

    groups = _grouped((pair for pair in pairs if pair.comparison.score is not None), band)
    bands = (_win_rate(LENGTH_BANDS[index], groups[index]) for index in sorted(groups))
    return [band for band in bands if band.n >= LEAST_ROWS]


def segments(pairs: Sequence[StoredPair], column: str) -> list[Segment]:
    """The weakest first. A row on which the candidate's call failed is a loss."""
    counted = (pair for pair in pairs if pair.comparison.missing in (None, "candidate"))
    groups = _grouped(counted, lambda pair: pair.row.get(column, "").strip() or "(empty)")
    found = [Segment(_win_rate(value, group), length_ratio(group)) for value, group in groups.items()]
    return sorted(found, key=lambda one: (one.wins.n < LEAST_ROWS, one.wins.rate))


def front(trials: Sequence[Trial]) -> list[Trial]:
    """The trials that no other, nor the baseline, beats on both win rate and cost. Cheapest first."""
    kept: list[Trial] = []
    for trial in sorted(trials, key=lambda trial: (trial.cost_ratio, -trial.win_rate)):
        behind_baseline = trial.cost_ratio >= 1 and trial.win_rate <= 0.5
        if not behind_baseline and (not kept or trial.win_rate > kept[-1].win_rate):
            kept.append(trial)
    return kept


def largest_effects(effects: Sequence[OptionEffect], limit: int) -> list[OptionEffect]:
    """The measured options that moved the objective most, either way. Best first."""
    measured = (effect for effect in effects if effect.pairs and effect.interval != (0, 0))
    largest = sorted(measured, key=lambda effect: -abs(effect.effect))[:limit]
    return sorted(largest, key=lambda effect: -effect.effect)


def flattened(document: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in document.items():
        nested = isinstance(value, Mapping)
        flat |= flattened(value, f"{prefix}{name}.") if nested else {prefix + name: value}
    return flat


def audit_rates(audit: Mapping[str, Any]) -> list[Rate]:
    flat = flattened(audit)
    return [
        Rate(label, flat[key], tuple(flat[f"{key}_interval"]), flat[f"{key}_n"])
        for key, label in AUDIT_MEASURES.items()
        if flat.get(f"{key}_interval") and flat[f"{key}_n"] >= LEAST_ROWS
    ]
