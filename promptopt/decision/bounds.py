"""One candidate's win rate, with bounds that hold for few rows and many ties.

Rows get random (Dirichlet) weights, so that the pairs of one input move together. One imagined row joins
them: lost for a lower bound, won for an upper. With only wins and losses that is the Clopper-Pearson bound,
and against 0.5 it is the exact sign test whatever the number of ties.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from promptopt.errors import PromptoptError
from promptopt.records import Comparison, Draw
from promptopt.results import Estimate
from promptopt.stats.agreement import order_effects
from promptopt.stats.length import Floats, Slope, fit_slope, length_term, numbered, rate_at_equal_length

MOST_MISSING = 0.5
STRAY_MISSING = 4
FEWEST_DRAWS, MOST_DRAWS = 8000, 400_000
SLOPE_VALUES = 50
WEIGHTS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Rate:
    """An estimate, with resampled values for each of its two bounds."""

    value: float
    lows: Floats
    highs: Floats

    def lower(self, alpha: float) -> float:
        return min(self.value, float(np.quantile(self.lows, alpha, method="lower")))

    def upper(self, alpha: float) -> float:
        return max(self.value, float(np.quantile(self.highs, 1 - alpha, method="higher")))

    def __sub__(self, other: "Rate") -> "Rate":
        return Rate(self.value - other.value, self.lows - other.highs, self.highs - other.lows)

    def __mul__(self, other: "Rate") -> "Rate":
        return Rate(self.value * other.value, self.lows * other.lows, self.highs * other.highs)


@dataclass(frozen=True)
class Evidence:
    """What a candidate's pairs say about it."""

    scored: Sequence[Comparison]
    raw: Rate
    controlled: Rate
    cost_ratio: Rate
    answered: Rate
    """The share of pairs left when those that the candidate failed to answer count as lost."""

    @property
    def rows(self) -> int:
        return len({pair.example for pair in self.scored})

    @property
    def length_ratio(self) -> float:
        lengths = sum(pair.length for pair in self.scored), sum(pair.baseline_length for pair in self.scored)
        return max(lengths[0], 1) / max(lengths[1], 1)

    def cost_penalty(self, weight: float, *, credit: bool) -> Rate:
        """What the objective takes off for cost. Without `credit`, being cheaper earns nothing."""
        least = -math.inf if credit else 0.0
        draws = weight * np.maximum(self.cost_ratio.lows - 1, least)
        return Rate(weight * max(self.cost_ratio.value - 1, least), draws, draws)

    def estimate(self, cost_weight: float, alpha: float) -> Estimate:
        objective = self.controlled - self.cost_penalty(cost_weight, credit=True)
        return Estimate(
            raw_win_rate=self.raw.value,
            win_rate=self.controlled.value,
            length_ratio=self.length_ratio,
            cost_ratio=self.cost_ratio.value,
            objective=objective.value,
            interval=(objective.lower(alpha), objective.upper(alpha)),
            **order_effects([pair.votes for pair in self.scored if pair.votes]),
        )


def require_enough(pairs: Sequence[Comparison]) -> None:
    """Raise when so much is missing that the rest cannot stand for the whole."""
    missing = [pair for pair in pairs if pair.score is None]
    unread = sum(pair.missing == "judge" for pair in pairs)
    # Ties between identical answers need no judge, and must not hide one that gives no verdicts.
    asked = unread + sum(pair.stage in ("must", "judge") for pair in pairs)
    if len(missing) > MOST_MISSING * len(pairs) or unread > max(MOST_MISSING * asked, STRAY_MISSING):
        cause = next((f" The first cause: {pair.reason}" for pair in missing if pair.reason), "")
        raise PromptoptError(
            f"{len(missing)} of {len(pairs)} pairs have no verdict, which is too many to decide on.{cause}"
        )


def judged_terms(pairs: Sequence[Comparison]) -> Floats:
    """The length term of each pair that the rubric settled."""
    judged = [pair for pair in pairs if pair.stage == "judge"]
    return length_term([pair.length for pair in judged], [pair.baseline_length for pair in judged])


def shared_slope(tested: Sequence[Comparison], others: Sequence[Comparison] = ()) -> Slope:
    """The slope from all pairs. The tested pairs get a quality of their own, free of the search's luck."""
    named = [(None, pair) for pair in tested] + [(pair.candidate, pair) for pair in others]
    names = [name for name, pair in named if pair.stage == "judge"]
    judged = [pair for _, pair in named if pair.stage == "judge"]
    scores = np.array([pair.score for pair in judged], dtype=float)
    return fit_slope(names, [pair.example for pair in judged], scores, judged_terms(judged))


def weigh(pairs: Sequence[Comparison], slope: Slope, alpha: float, rng: np.random.Generator) -> Evidence:
    """Resample the rows, often enough for bounds at `alpha`. At least one pair must have a score."""
    pairs = sorted(pairs, key=lambda pair: (pair.example, pair.sample))
    terms = judged_terms(pairs)
    row = numbered([pair.example for pair in pairs])
    by_row = np.array([np.bincount(row, column) for column in _per_pair(pairs, terms, slope)], dtype=float).T
    draws = min(max(math.ceil(25 / alpha), FEWEST_DRAWS), MOST_DRAWS)
    # The first value of each series is the estimate itself: every row once, and no imagined row.
    sums = _Sums(*np.vstack([by_row.sum(axis=0), _resampled(by_row, draws, rng)]).T)
    imagined = np.append(0, rng.standard_exponential(draws)) * sums.pairs[0] / np.count_nonzero(by_row[:, 0])
    count = sums.pairs + imagined

    def controlled(outcome: int) -> Floats:
        judged = sums.judged + imagined
        raw_rates = (sums.judged_points + outcome * imagined) / np.maximum(judged, np.finfo(float).tiny)
        return (sums.other_points + judged * _at_equal_length(raw_rates, terms, slope)) / count

    cost_ratio = sums.cost / sums.baseline_cost if sums.baseline_cost[0] else np.ones(draws + 1)
    answered = count / (count + sums.failed)
    return Evidence(
        scored=[pair for pair in pairs if pair.score is not None],
        raw=_rate(sums.points / count, (sums.points + imagined) / count),
        controlled=_rate(controlled(0), controlled(1)),
        cost_ratio=_rate(cost_ratio, cost_ratio),
        answered=_rate(answered, answered),
    )


def weigh_cut(
    pairs: Sequence[Comparison], cut: Sequence[Comparison], alpha: float, rng: np.random.Generator
) -> Evidence | None:
    """The evidence at equal length, where there is no slope to fit."""
    if all(pair.score is None for pair in cut):
        return None
    return weigh([*cut, *(pair for pair in pairs if pair.missing == "candidate")], Slope(), alpha, rng)


def not_yet_cut(pairs: Sequence[Comparison], cut: Sequence[Comparison]) -> list[Draw]:
    done = {Draw(pair.example, pair.sample) for pair in cut}
    answered = (Draw(pair.example, pair.sample) for pair in pairs if pair.missing in (None, "judge"))
    return [draw for draw in answered if draw not in done]


class _Sums(NamedTuple):
    pairs: Floats
    points: Floats
    judged: Floats
    judged_points: Floats
    other_points: Floats
    cost: Floats
    baseline_cost: Floats
    failed: Floats


def _rate(lows: Floats, highs: Floats) -> Rate:
    return Rate(float(lows[0]), lows[1:], highs[1:])


def _per_pair(pairs: Sequence[Comparison], terms: Floats, slope: Slope) -> _Sums:
    stage = np.array([pair.stage for pair in pairs])
    scored, judged = stage != "missing", stage == "judge"
    # Only pairs that needed the judge can lack its verdict, so those that got one stand in for the rest.
    asked = judged | (stage == "must")
    unread = sum(pair.missing == "judge" for pair in pairs)
    weight = scored + asked * unread / max(asked.sum(), 1)
    scores = np.array([pair.score or 0.0 for pair in pairs])
    # A resample that holds more of the long answers wins more for that reason alone, which is not noise.
    by_length = np.zeros(len(pairs))
    if judged.any():
        quality = logit(rate_at_equal_length(scores[judged].mean(), terms, slope.value))
        expected = expit(quality + slope.value * terms)
        by_length[judged] = expected - expected.mean()
    return _Sums(
        pairs=weight,
        points=weight * scores,
        judged=weight * judged,
        judged_points=weight * judged * (scores - by_length),
        other_points=weight * ~judged * scores,
        cost=weight * [pair.cost for pair in pairs],
        baseline_cost=weight * [pair.baseline_cost for pair in pairs],
        failed=np.array([pair.missing == "candidate" for pair in pairs], dtype=float),
    )


def _resampled(by_row: Floats, draws: int, rng: np.random.Generator) -> Floats:
    at_once = max(1, WEIGHTS_AT_ONCE // len(by_row))
    sizes = (min(at_once, draws - done) for done in range(0, draws, at_once))
    return np.vstack([rng.standard_exponential((size, len(by_row))) @ by_row for size in sizes])


def _at_equal_length(raw_rates: Floats, terms: Floats, slope: Slope) -> Floats:
    """The estimate uses the fitted slope, and the resamples take turns among its likely values."""
    rates = np.empty_like(raw_rates)
    rates[0] = rate_at_equal_length(raw_rates[0], terms, slope.value)
    for start, value in enumerate(slope.spread(SLOPE_VALUES), 1):
        turn = slice(start, None, SLOPE_VALUES)
        rates[turn] = rate_at_equal_length(raw_rates[turn], terms, value)
    return rates
