"""One measure, such as the score, as a function of the options: a Gaussian process over every pair.

    value = option effects + pairwise interactions + the candidate's own effect
            + the row's effect + slope * covariate + noise

The baseline's value is zero. Working with candidates, not weights, keeps the thousands of interactions
of a large space implicit.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]

BACKFITS = 4
PRIOR_WEIGHT = 2.0
"""How many well-measured effects the starting guess of a variance is worth."""
TAIL_WEIGHT = 3.0
"""The degrees of freedom of the options' heavy-tailed prior."""
SLOPE_VARIANCE = 0.4**2
STEEPEST_SLOPE = 0.7
"""Over 30 points for being twice as long. A greater lead is not put down to length."""
BLOCK = 128


class Scales(NamedTuple):
    """Prior variances, learned from the data."""

    option: float
    interaction: float
    candidate: float
    row: float
    noise: float


@dataclass(frozen=True)
class Design:
    """Which candidate met which row. Candidate 0 is the baseline, and has no pairs."""

    sizes: tuple[int, ...]
    """The number of options in each slot."""
    choices: Ints
    candidate: Ints
    row: Ints

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum((0, *self.sizes))

    @cached_property
    def numbers(self) -> list[tuple[int, int]]:
        """The (slot, option) of each column."""
        return [(slot, option) for slot, size in enumerate(self.sizes) for option in range(size)]

    def one_hot(self, choices: Ints) -> Floats:
        hot = np.zeros((len(choices), self.starts[-1]))
        np.put_along_axis(hot, choices + self.starts[:-1], 1.0, axis=1)
        return hot

    @cached_property
    def options(self) -> Floats:
        return self.one_hot(self.choices)

    @cached_property
    def changes(self) -> Floats:
        return self.options[1:] - self.options[0]

    @cached_property
    def kernels(self) -> Floats:
        """How alike candidates are in their pairs of options, and in being the same."""
        shared = self.options @ self.options.T
        kernels = np.stack([shared * (shared - 1) / self.pair_norm, shared == len(self.sizes)])
        return kernels[:, 1:, 1:] - kernels[:, :1, 1:] - kernels[:, 1:, :1] + kernels[:, :1, :1]

    @property
    def pair_norm(self) -> int:
        """Keeps the interactions' share of the variance the same for any number of slots."""
        return max(len(self.sizes) - 1, 1)

    def candidate_sums(self, values: Floats) -> Floats:
        """For each candidate but the baseline."""
        return np.bincount(self.candidate, values, len(self.choices))[1:].astype(float)


class Observed(NamedTuple):
    """One entry for each pair."""

    value: Floats
    weight: Floats
    covariate: Floats


class Prior(NamedTuple):
    scales: Scales
    stretch: Mapping[tuple[int, int], float] = {}
    """Each (slot, option)'s own factor on the variance, so that one large effect does not loosen the rest."""


@dataclass(frozen=True)
class Posterior:
    design: Design
    scales: Scales
    option_variances: Floats
    trend: Floats
    precision: Floats
    """The inverse covariance of the candidates' means."""
    weights: Floats
    """One for each candidate. They sum to zero, which pins the baseline."""
    noise: Floats
    """The variance of each candidate's mean."""
    row_effects: Floats
    """Each row's effect."""
    slope: float
    learned: Prior
    """For the next fit."""

    def _joint(self, shared: Floats) -> Floats:
        """The covariance, option effects aside, of points that share this many options."""
        pairwise = self.scales.interaction / self.design.pair_norm
        return pairwise * shared * (shared - 1) + self.scales.candidate * (shared == len(self.design.sizes))

    def _times_option_covariance(self, hot: Floats) -> Floats:
        return hot * self.option_variances + np.multiply.outer(hot @ self.trend, self.trend)

    def _prior(self, hot: Floats, others: Floats) -> Floats:
        baseline = self.design.options[0]
        hot, others = np.vstack([baseline, hot]), np.vstack([baseline, others])
        prior = self._times_option_covariance(hot) @ others.T + self._joint(hot @ others.T)
        return prior[1:, 1:] - prior[:1, 1:] - prior[1:, :1] + prior[0, 0]

    def mean(self, hot: Floats) -> Floats:
        options = self.design.options
        hot = np.vstack([options[0], hot])
        means = hot @ self.option_effects + self._joint(hot @ options.T) @ self.weights
        return means[1:] - means[0]

    def covariance(self, hot: Floats) -> Floats:
        cross = self._prior(hot, self.design.options[1:])
        return self._prior(hot, hot) - cross @ self.precision @ cross.T

    def variance(self, hot: Floats) -> Floats:
        """The diagonal of `covariance`, for any number of points."""
        parts = np.array_split(hot, len(hot) // BLOCK + 1)
        return np.concatenate([self.covariance(part).diagonal() for part in parts]).clip(0)

    @cached_property
    def option_effects(self) -> Floats:
        """Each option's effect, up to a constant for each slot."""
        return self._times_option_covariance(self.weights @ self.design.options)

    def interactions(self, shared: Floats, slot: int) -> Floats:
        """What each option of a slot adds, given the other options shared with each candidate."""
        design = self.design
        options = design.options[:, design.starts[slot] : design.starts[slot + 1]]
        return 2 * self.scales.interaction / design.pair_norm * (shared * self.weights) @ options

    def doubts(self, count: int, rng: np.random.Generator) -> Floats:
        """Draws of the error in `option_effects`, widened a little to stand for the interactions'."""
        changes = self.design.changes
        spread = np.sqrt(self.option_variances + self.scales.interaction)
        prior = spread * rng.standard_normal((count, changes.shape[1]))
        prior += rng.standard_normal((count, 1)) * self.trend
        noise = np.sqrt(self.noise) * rng.standard_normal((count, len(changes)))
        return prior - self._times_option_covariance((prior @ changes.T + noise) @ self.precision @ changes)


def fit_posterior(
    design: Design, observed: Observed, prior: Prior, guess: Scales, trend: Floats | None = None
) -> Posterior:
    """Fits under `prior`, and learns a better one that stays near `guess` while there is little data.

    The options' effects hold an unknown, standard normal multiple of `trend`, beside their own parts.
    """
    trend = np.zeros(design.starts[-1]) if trend is None else trend
    along = design.changes @ trend
    (values, weight, covariate), scales = observed, prior.scales
    pairs, row_pairs = design.candidate_sums(weight), np.bincount(design.row, weight)
    between = design.candidate_sums(weight * covariate) / pairs
    within = covariate - between[design.candidate - 1]
    variances = scales.option * np.array([prior.stretch.get(option, 1.0) for option in design.numbers])
    noise = scales.noise / pairs
    trust = row_pairs / (row_pairs + scales.noise / scales.row)
    precision = np.linalg.inv(
        design.changes * variances @ design.changes.T
        + np.outer(along, along)
        + np.tensordot([scales.interaction, scales.candidate], design.kernels, 1)
        # The rows' luck is centred below, so its mean is an error that all candidates share.
        + scales.row / max(trust.sum(), 1)
        + np.diag(noise)
    )
    across = precision @ between
    slope_variance = 1 / (1 / SLOPE_VARIANCE + weight @ within**2 / scales.noise + across @ between)
    row_effects = np.zeros(len(trust))
    for _ in range(BACKFITS):
        adjusted = weight * (values - row_effects[design.row])
        means = design.candidate_sums(adjusted) / pairs
        free_slope = slope_variance * (within @ adjusted / scales.noise + across @ means)
        slope = float(np.clip(free_slope, 0, STEEPEST_SLOPE))
        means -= slope * between
        weights = precision @ means
        left = values - (means - noise * weights)[design.candidate - 1] - slope * covariate
        row_effects = np.bincount(design.row, weight * left) / (row_pairs + scales.noise / scales.row)
        row_effects -= trust * row_effects.sum() / max(trust.sum(), 1)
    if slope == free_slope:
        precision -= slope_variance * np.outer(across, across)
    rest = Spread(
        np.array([row_effects @ row_effects, weight @ (left - row_effects[design.row]) ** 2]),
        np.array([trust.sum(), len(values) - trust.sum()]),
    )
    learned = _learn(design, scales, variances, precision, weights, rest, guess)
    pinned = np.append(-weights.sum(), weights)
    return Posterior(design, scales, variances, trend, precision, pinned, noise, row_effects, slope, learned)


class Spread(NamedTuple):
    """MacKay's update of a variance is the first of these over the second."""

    squares: Floats
    """Of the estimated effects."""
    measured: Floats
    """How many of the effects the data, not the prior, has settled."""

    def shrunk(self, guess: Floats | float, weight: float) -> Floats:
        return (self.squares + weight * guess) / (self.measured.clip(0) + weight)


def _learn(
    design: Design,
    scales: Scales,
    variances: Floats,
    precision: Floats,
    weights: Floats,
    rest: Spread,
    guess: Scales,
) -> Prior:
    changes, joint = design.changes, np.array([scales.interaction, scales.candidate])
    options = Spread(
        (variances * (weights @ changes)) ** 2, variances * (precision @ changes * changes).sum(axis=0)
    )
    spread = Spread(
        np.r_[
            scales.option * options.squares @ (1 / variances),
            joint**2 * (design.kernels @ weights @ weights),
            rest.squares,
        ],
        np.r_[options.measured.sum(), joint * (design.kernels * precision).sum(axis=(1, 2)), rest.measured],
    )
    spread.measured[-1] -= spread.measured[:3].sum()
    learned = Scales(*spread.shrunk(np.array(guess), PRIOR_WEIGHT).tolist())
    stretch = options.shrunk(learned.option, TAIL_WEIGHT) / learned.option
    return Prior(learned, dict(zip(design.numbers, stretch.tolist(), strict=True)))
