"""The pooled model: quality, cost and length as functions of the options, from every pair so far."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from promptopt.stats.pooled_surface import Design, Floats, Ints, Scales, Surface, fit_surface

QUALITY = Scales(option=0.03**2, interaction=0.015**2, candidate=0.01**2, row=0.15**2, noise=0.33**2)
SIZE = Scales(option=0.15**2, interaction=0.02**2, candidate=0.02**2, row=0.2**2, noise=0.2**2)
MOST_CANDIDATES = 800
"""Bounds the time and memory of a fit. Past it, the least measured candidates are left out."""


class Pairs(NamedTuple):
    """One entry for each scored pair."""

    candidate: Ints
    row: Ints
    score: Floats
    length: Floats
    """The length term, which is zero unless the judge settled the pair."""
    log_cost: Floats
    """Of the ratio to the baseline's."""


class Forecast(NamedTuple):
    edge: Floats
    """The controlled win rate, less the baseline's 0.5."""
    cost_ratio: Floats
    credit: Floats
    """The part of `edge` that is credit for being shorter."""


@dataclass(frozen=True)
class Pooled:
    quality: Surface
    cost: Surface
    length: Surface

    @property
    def design(self) -> Design:
        return self.quality.design

    def forecast(self, choices: Ints) -> Forecast:
        hot = self.design.one_hot(choices)
        return self.forecast_from(self.quality.mean(hot), self.cost.mean(hot), self.length.mean(hot))

    def forecast_from(self, edge: Floats, log_cost: Floats, length: Floats) -> Forecast:
        return Forecast(edge, np.exp(log_cost), self.quality.slope * np.maximum(-length, 0))


def fit_pooled(sizes: tuple[int, ...], choices: Ints, pairs: Pairs, earlier: Pooled | None) -> Pooled:
    """`choices` has a row for each candidate, the baseline first. Scales carry over from `earlier`."""
    counts = np.bincount(pairs.candidate, minlength=len(choices))
    kept = np.zeros(len(choices), dtype=bool)
    kept[np.argsort(counts, kind="stable")[-MOST_CANDIDATES:]] = True
    kept &= counts > 0
    pairs = Pairs(*(column[kept[pairs.candidate]] for column in pairs))  # type: ignore[arg-type]
    kept[0] = True
    design = Design(sizes, choices[kept], (np.cumsum(kept) - 1)[pairs.candidate], pairs.row)
    nothing = np.zeros(len(pairs.score))
    return Pooled(
        fit_surface(
            design, pairs.score - 0.5, pairs.length, earlier.quality.learned if earlier else QUALITY, QUALITY
        ),
        fit_surface(design, pairs.log_cost, nothing, earlier.cost.learned if earlier else SIZE, SIZE),
        fit_surface(design, pairs.length, nothing, earlier.length.learned if earlier else SIZE, SIZE),
    )
