"""How a judge's verdicts relate to known labels. Each figure comes with its 95% interval."""

from collections.abc import Iterable, Sequence
from itertools import permutations
from math import inf, sqrt
from statistics import fmean
from typing import NamedTuple

import numpy as np

from promptopt.stats.proportions import wilson

_RESAMPLES = 2000


class Measure(NamedTuple):
    value: float | None = None
    interval: tuple[float, float] | None = None
    n: int = 0

    @property
    def low(self) -> float:
        return self.interval[0] if self.interval else -inf

    @property
    def high(self) -> float:
        return self.interval[1] if self.interval else inf


def share(outcomes: Iterable[float | None]) -> Measure:
    """The mean of independent outcomes between 0 and 1. None is missing data."""
    known = [outcome for outcome in outcomes if outcome is not None]
    return Measure(fmean(known), wilson(sum(known), len(known)), len(known)) if known else Measure()


def gap(pairs: Sequence[tuple[float, float]]) -> Measure:
    """The mean of first minus second, for two outcomes of each item."""
    if not pairs:
        return Measure()
    differences = [first - second for first, second in pairs]
    # Bonett and Price's two made-up items keep a few equal differences from looking certain.
    padded = np.array([*differences, -1, 1])
    centre, half = float(padded.mean()), 1.96 * float(padded.std()) / sqrt(len(padded))
    return Measure(fmean(differences), (max(centre - half, -1), min(centre + half, 1)), len(pairs))


def first_position(votes: Sequence[tuple[float, float]]) -> Measure:
    """From each pair's votes for one answer, shown first and then second. A tied vote chose no position."""
    return share(vote for first, second in votes for vote in (first, 1 - second) if vote != 0.5)


def order_effects(votes: Sequence[tuple[float, float]]) -> dict[str, float | None]:
    return {
        "flip_rate": share(first != second for first, second in votes).value,
        "first_position_rate": first_position(votes).value,
    }


def credit(verdict: float, label: float) -> float | None:
    """Agreement with one label, where 1 is a, 0 is b and 0.5 a tie. A tied label tests nothing."""
    return None if label == 0.5 else 1 - abs(verdict - label)


def labeller_credit(labels: Sequence[float]) -> float | None:
    """How well one labeller agrees with another, scored as the judge is."""
    return share(credit(one, other) for one, other in permutations(labels, 2)).value


def kappa(pairs: Sequence[tuple[float, float]], rng: np.random.Generator) -> Measure:
    """Cohen's kappa of (verdict, label) over a, b and tie. It is undefined when all labels are alike."""
    if len({label for _, label in pairs}) < 2:
        return Measure()
    table = np.zeros((3, 3))
    for verdict, label in pairs:
        table[round(2 * verdict), round(2 * label)] += 1
    # A little weight in every cell, so that a perfect record on few anchors still has a spread.
    drawn = rng.dirichlet(table.ravel() + 0.25, _RESAMPLES).reshape(-1, 3, 3)
    value = float(_kappa_of(table / len(pairs)))
    low, high = np.quantile(_kappa_of(drawn), [0.025, 0.975])
    return Measure(value, (min(float(low), value), max(float(high), value)), len(pairs))


def _kappa_of(shares: np.ndarray) -> np.ndarray:
    by_chance = (shares.sum(-1) * shares.sum(-2)).sum(-1)
    return (np.trace(shares, axis1=-2, axis2=-1) - by_chance) / (1 - by_chance)
