"""The pooled model: quality, cost and length as functions of the options, from every pair so far."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from promptopt.stats.gaussian_process import (
    Design,
    Floats,
    Ints,
    Observed,
    Posterior,
    Prior,
    Scales,
    fit_posterior,
)

# Quality is a quarter of the log-odds, so that near the baseline it reads as points of win rate.
QUALITY = Scales(option=0.035**2, interaction=0.025**2, candidate=0.02**2, row=0.2**2, noise=0.36**2)
FURTHEST_LEAD = 0.6
"""Where the logistic curve is linearised at most: about 92%."""
SIZE = Scales(option=0.15**2, interaction=0.02**2, candidate=0.02**2, row=0.2**2, noise=0.2**2)
LEAST_COST = 1e-3
"""As a share of the usual cost, so that a free model still has a logarithm."""
FEW_SLOTS_VARIANCE = 0.08**2
"""Shared between the slots, it is the starting guess for an option where that is more than `QUALITY`'s."""
LENGTH_TREND = 0.3
"""Options that lengthen answers may all be truly better, or all worse. Without room for that, it is taken
for the judge's taste. This is the prior's standard deviation, in the slope's units.
"""
TREND_PAIRS = 500
"""With fewer, the trend gets less room: they cannot tell it from the judge's taste, the likelier cause."""
FEW_PAIRS, FEW_PAIRS_PASSES = 150, 3
"""A fit takes one step towards the scales and the logistic curve. Early on, one is not enough."""
MOST_CANDIDATES = 800
"""Bounds the time and memory of a fit. Past it, the least measured candidates are left out."""


class Pairs(NamedTuple):
    """One entry for each scored pair."""

    candidate: Ints
    row: Ints
    score: Floats
    length: Floats
    """The length term, which is zero unless the judge settled the pair."""
    cost: Floats
    baseline_cost: Floats


class Prediction(NamedTuple):
    edge: Floats
    """The controlled win rate, less the baseline's 0.5."""
    cost_ratio: Floats
    raw_edge: Floats
    """The same, with the judge's taste for length left in."""

    @property
    def strict_edge(self) -> Floats:
        """With no credit for being shorter."""
        return np.minimum(self.edge, self.raw_edge)


@dataclass(frozen=True)
class Pooled:
    quality: Posterior
    cost: Posterior
    length: Posterior

    @property
    def design(self) -> Design:
        return self.quality.design

    def means(self, choices: Ints) -> Floats:
        """Rows of quality, log cost ratio and length term."""
        hot = self.design.one_hot(choices)
        return np.stack([posterior.mean(hot) for posterior in (self.quality, self.cost, self.length)])

    def forecast(self, choices: Ints) -> Prediction:
        return self.forecast_from(*self.means(choices))

    def forecast_from(self, quality: Floats, log_cost: Floats, length: Floats) -> Prediction:
        return Prediction(
            self.edge(quality), np.exp(log_cost), self.edge(quality + self.quality.slope * length)
        )

    def edge(self, quality: Floats) -> Floats:
        """Averaged over the rows' luck, which flattens the curve."""
        return np.tanh(2 * quality / math.sqrt(1 + 2 * math.pi * self.quality.scales.row)) / 2

    def edge_range(self, choices: Ints, errors: float) -> Floats:
        """Rows of the edge this many standard errors below, and above."""
        hot = self.design.one_hot(choices)
        reach = errors * np.sqrt(self.quality.variance(hot))
        return self.edge(self.quality.mean(hot) + np.stack([-reach, reach]))


def fit_pooled(sizes: tuple[int, ...], choices: Ints, pairs: Pairs, earlier: Pooled | None) -> Pooled:
    """`choices` has a row for each candidate, the baseline first. Scales carry over from `earlier`."""
    counts = np.bincount(pairs.candidate, minlength=len(choices))
    kept = np.zeros(len(choices), dtype=bool)
    kept[np.argsort(counts, kind="stable")[-MOST_CANDIDATES:]] = True
    kept &= counts > 0
    pairs = Pairs(*(column[kept[pairs.candidate]] for column in pairs))  # type: ignore[arg-type]
    kept[0] = True
    design = Design(sizes, choices[kept], (np.cumsum(kept) - 1)[pairs.candidate], pairs.row)
    model = _step(design, pairs, earlier)
    for _ in range(FEW_PAIRS_PASSES - 1 if len(pairs.score) < FEW_PAIRS else 0):
        model = _step(design, pairs, model)
    return model


def _step(design: Design, pairs: Pairs, earlier: Pooled | None) -> Pooled:
    guess = QUALITY._replace(option=max(QUALITY.option, FEW_SLOTS_VARIANCE / max(len(design.sizes), 1)))
    quality, cost, length = Prior(guess), Prior(SIZE), Prior(SIZE)
    if earlier:
        quality, cost, length = earlier.quality.learned, earlier.cost.learned, earlier.length.learned
    ones, zeros = np.ones(len(pairs.score)), np.zeros(len(pairs.score))
    leads = _leads(earlier, design, pairs) if earlier else zeros
    lengths = fit_posterior(design, Observed(pairs.length, ones, zeros), length, SIZE)
    trend = LENGTH_TREND * min(len(pairs.score) / TREND_PAIRS, 1) * lengths.option_effects
    return Pooled(
        fit_posterior(design, _linearised(pairs, leads), quality, guess, trend),
        fit_posterior(design, Observed(_log_cost_ratios(design, pairs), ones, zeros), cost, SIZE),
        lengths,
    )


def _leads(earlier: Pooled, design: Design, pairs: Pairs) -> Floats:
    """What the earlier fit expects of each pair."""
    quality = earlier.quality
    row_effects = np.append(quality.row_effects, 0)[np.minimum(pairs.row, len(quality.row_effects))]
    leads = quality.mean(design.options)[design.candidate] + row_effects + quality.slope * pairs.length
    return leads.clip(-FURTHEST_LEAD, FURTHEST_LEAD)


def _linearised(pairs: Pairs, leads: Floats) -> Observed:
    """One step of reweighted least squares, so that successive fits solve the logistic model."""
    expected = np.tanh(2 * leads) / 2
    weight = 1 - 4 * expected**2
    return Observed(leads + (pairs.score - 0.5 - expected) / weight, weight, pairs.length)


def _log_cost_ratios(design: Design, pairs: Pairs) -> Floats:
    """Values whose mean for a candidate is the log of its ratio of totals, which is what a bill shows."""
    least = LEAST_COST * pairs.baseline_cost.sum() / max(len(pairs.cost), 1) or np.finfo(float).eps
    counts = design.candidate_sums(np.ones(len(pairs.cost)))

    def logged(costs: Floats) -> Floats:
        means = (design.candidate_sums(costs + least) / counts)[design.candidate - 1]
        return np.log(means) + (costs + least) / means

    return logged(pairs.cost) - logged(pairs.baseline_cost)
