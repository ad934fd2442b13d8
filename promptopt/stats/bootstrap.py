"""Means with bounds that hold for few rows and many ties.

Rows get random (Dirichlet) weights, so that all values of one row move together. A pseudo-observation
joins them: the worst value for a lower bound, the best for an upper. With only wins and losses that is the
Clopper-Pearson bound, and against 0.5 it is the exact sign test whatever the number of ties.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from promptopt.stats.length import Floats

FEWEST_DRAWS, DRAWS_IN_THE_TAIL, MOST_WEIGHTS = 8000, 16, 20_000_000


@dataclass(frozen=True)
class Mean:
    """An estimate, with resampled values for each of its two bounds."""

    value: float
    lows: Floats
    highs: Floats

    def lower(self, alpha: float) -> float:
        return min(self.value, float(np.quantile(self.lows, alpha, method="lower")))

    def upper(self, alpha: float) -> float:
        return max(self.value, float(np.quantile(self.highs, 1 - alpha, method="higher")))

    def interval(self, alpha: float) -> tuple[float, float]:
        return self.lower(alpha), self.upper(alpha)

    def __sub__(self, other: "Mean | float") -> "Mean":
        if isinstance(other, Mean):
            return Mean(self.value - other.value, self.lows - other.highs, self.highs - other.lows)
        return Mean(self.value - other, self.lows - other, self.highs - other)

    def __mul__(self, factor: float) -> "Mean":
        """By a factor that is not negative."""
        return Mean(self.value * factor, self.lows * factor, self.highs * factor)

    def clip(self, least: float, most: float = math.inf) -> "Mean":
        return Mean(
            min(max(self.value, least), most), self.lows.clip(least, most), self.highs.clip(least, most)
        )


class Bootstrap:
    """One set of weights for these rows, so that the means of different things can be combined."""

    def __init__(self, rows: Iterable[str], alpha: float, seed: int) -> None:
        """`alpha` is the smallest level at which a bound will be asked for."""
        self._places = {row: place for place, row in enumerate(sorted(set(rows)))}
        size = len(self._places) + 1
        self.draws = min(
            max(FEWEST_DRAWS, math.ceil(DRAWS_IN_THE_TAIL / alpha)), max(MOST_WEIGHTS // size, 2000)
        )
        self._weights = np.random.default_rng(seed).standard_exponential((size, self.draws), np.float32)

    def mean(
        self, rows: Sequence[str], values: ArrayLike, worst: float, best: float, weights: ArrayLike = 1.0
    ) -> Mean:
        weights = np.broadcast_to(weights, len(rows))
        total, totals = self._sums(rows, weights * np.asarray(values, dtype=float))
        count, counts = self._sums(rows, weights)
        pseudo = self._weights[-1] * count / len(set(rows))
        return Mean(total / count, *((totals + end * pseudo) / (counts + pseudo) for end in (worst, best)))

    def ratio(self, rows: Sequence[str], over: ArrayLike, under: ArrayLike) -> Mean:
        """Of two sums. It is 1 where the second is zero."""
        (top, tops), (bottom, bottoms) = self._sums(rows, over), self._sums(rows, under)
        ratios = tops / np.maximum(bottoms, 1e-9 * bottom) if bottom else np.ones(self.draws)
        return Mean(top / bottom if bottom else 1.0, ratios, ratios)

    def _sums(self, rows: Sequence[str], values: ArrayLike) -> tuple[float, Floats]:
        by_row = np.bincount([self._places[row] for row in rows], np.asarray(values), len(self._weights))
        return float(by_row.sum()), (by_row.astype(np.float32) @ self._weights).astype(float)
