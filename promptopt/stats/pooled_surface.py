"""One measure, such as the score, as a function of the options: a Gaussian process over every pair.

    value = option effects + pairwise interactions + the candidate's own effect
            + the row's effect + slope * covariate + noise

The baseline's value is zero. Working with candidates, not weights, keeps the thousands of interactions
of a large space implicit.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]

BACKFITS = 4
PRIOR_WEIGHT = 2.0
"""How many well-measured effects the starting guess of a variance is worth."""
SLOPE_VARIANCE = 0.25
LEAST_NOISE = 1e-3


@dataclass(frozen=True)
class Scales:
    """Prior variances, learned from the data, and the slope."""

    option: float
    interaction: float
    candidate: float
    row: float
    noise: float
    slope: float = 0.0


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

    def one_hot(self, choices: Ints) -> Floats:
        hot = np.zeros((len(choices), self.starts[-1]))
        np.put_along_axis(hot, choices + self.starts[:-1], 1.0, axis=1)
        return hot

    @cached_property
    def options(self) -> Floats:
        return self.one_hot(self.choices)

    @cached_property
    def pairs(self) -> Ints:
        """For each candidate but the baseline."""
        return np.bincount(self.candidate, minlength=len(self.choices))[1:]

    @cached_property
    def row_pairs(self) -> Ints:
        return np.bincount(self.row)

    @cached_property
    def kernels(self) -> Floats:
        kernels = self.likeness(self.options @ self.options.T)
        return kernels[:, 1:, 1:] - kernels[:, :1, 1:] - kernels[:, 1:, :1] + kernels[:, :1, :1]

    def likeness(self, shared: Floats) -> Floats:
        """From counts of shared options: shared options, shared pairs of them, and being the same."""
        return np.stack([shared, shared * (shared - 1) / self.pair_norm, shared == len(self.sizes)])

    @property
    def pair_norm(self) -> int:
        """Keeps the interactions' share of the variance the same for any number of slots."""
        return max(len(self.sizes) - 1, 1)

    def candidate_means(self, values: Floats) -> Floats:
        return np.bincount(self.candidate, values, len(self.choices))[1:] / self.pairs


@dataclass(frozen=True)
class Surface:
    design: Design
    scales: Scales
    precision: Floats
    """The inverse covariance of the candidates' means."""
    weights: Floats
    """One for each candidate. They sum to zero, which pins the baseline."""
    slope: float
    learned: Scales
    """Better scales, for the next fit."""

    def _covariance(self, shared: Floats) -> Floats:
        scales, design = self.scales, self.design
        pairwise = scales.interaction / design.pair_norm
        return shared * (scales.option - pairwise + pairwise * shared) + scales.candidate * (
            shared == len(design.sizes)
        )

    def _with_tried(self, hot: Floats) -> Floats:
        covariance = self._covariance(np.vstack([self.design.options[0], hot]) @ self.design.options.T)
        return covariance[1:] - covariance[0]

    def mean(self, hot: Floats) -> Floats:
        return self._with_tried(hot) @ self.weights

    def covariance(self, hot: Floats) -> Floats:
        points = np.vstack([self.design.options[0], hot])
        prior = self._covariance(points @ points.T)
        cross = self._with_tried(hot)
        cross = cross[:, 1:] - cross[:, :1]
        anchored = prior[1:, 1:] - prior[:1, 1:] - prior[1:, :1] + prior[0, 0]
        return anchored - cross @ self.precision @ cross.T

    def variance(self, hot: Floats) -> Floats:
        own = self._covariance(np.array(float(len(self.design.sizes))))
        prior = 2 * (own - self._covariance(hot @ self.design.options[0]))
        cross = self._with_tried(hot)
        cross = cross[:, 1:] - cross[:, :1]
        return np.maximum(prior - (cross @ self.precision * cross).sum(axis=1), 0)

    @cached_property
    def option_effects(self) -> Floats:
        """Each option's effect on average over the other slots, up to a constant for each slot."""
        return self.scales.option * self.weights @ self.design.options

    def interactions(self, shared: Floats, slot: int) -> Floats:
        """What each option of a slot adds, given the other options shared with each candidate."""
        design = self.design
        options = design.options[:, design.starts[slot] : design.starts[slot + 1]]
        return 2 * self.scales.interaction / design.pair_norm * (shared * self.weights) @ options

    def doubts(self, count: int, rng: np.random.Generator) -> Floats:
        """Draws of the error in `option_effects`."""
        scales, design = self.scales, self.design
        changes = design.options[1:] - design.options[0]
        spread = np.sqrt(scales.option + scales.interaction)
        prior = spread * rng.standard_normal((count, changes.shape[1]))
        noise = np.sqrt(scales.noise / design.pairs) * rng.standard_normal((count, len(changes)))
        return prior - scales.option * (prior @ changes.T + noise) @ self.precision @ changes


def fit_surface(design: Design, values: Floats, covariate: Floats, scales: Scales, guess: Scales) -> Surface:
    """Fits with `scales`, and learns better ones that stay near `guess` while there is little data."""
    variances = np.array([scales.option, scales.interaction, scales.candidate])
    between = design.candidate_means(covariate)
    within = covariate - between[design.candidate - 1]
    slope_variance = 1 / (1 / SLOPE_VARIANCE + within @ within / scales.noise)
    noise = scales.noise / design.pairs
    # The rows' luck is centred below, so its mean is an error that all candidates share.
    offset = scales.row * (design.row_pairs**2).sum() / max(len(values), 1) ** 2
    covariance = np.tensordot(variances, design.kernels, 1) + offset + np.diag(noise)
    precision = np.linalg.inv(covariance + slope_variance * np.outer(between, between))

    trust = design.row_pairs / (design.row_pairs + scales.noise / scales.row)
    slope, luck = scales.slope, np.zeros(len(trust))
    for _ in range(BACKFITS):
        adjusted = values - luck[design.row]
        slope = max(slope_variance * (within @ adjusted) / scales.noise, 0)
        means = design.candidate_means(adjusted) - slope * between
        weights = precision @ means
        left = values - (means - noise * weights)[design.candidate - 1] - slope * covariate
        luck = trust * np.bincount(design.row, left) / np.maximum(design.row_pairs, 1)
        luck -= luck @ design.row_pairs / max(len(values), 1)
    slope = max(slope + slope_variance * between @ weights, 0)

    # MacKay's update: the sum of an effect's squares over the number of its well-measured values.
    squares = variances**2 * (design.kernels @ weights @ weights)
    measured = variances * (design.kernels * precision).sum(axis=(1, 2))
    guessed = np.array([guess.option, guess.interaction, guess.candidate])
    option, interaction, candidate = (squares + PRIOR_WEIGHT * guessed) / (measured + PRIOR_WEIGHT)
    residuals = left - luck[design.row]
    freedom = max(len(values) - trust.sum() - measured.sum(), 0)
    learned = replace(
        scales,
        option=option,
        interaction=interaction,
        candidate=candidate,
        row=(luck @ luck + PRIOR_WEIGHT * guess.row) / (trust.sum() + PRIOR_WEIGHT),
        noise=max(
            (residuals @ residuals + PRIOR_WEIGHT * guess.noise) / (freedom + PRIOR_WEIGHT), LEAST_NOISE
        ),
        slope=slope,
    )
    return Surface(design, scales, precision, np.append(-weights.sum(), weights), float(slope), learned)
