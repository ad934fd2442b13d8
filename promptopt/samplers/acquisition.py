"""The candidates that might be the best, and which of them is most telling to judge next."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from promptopt.decision.holdout_plan import Outlook
from promptopt.records import Choices
from promptopt.samplers.utility import utility
from promptopt.spec.goal import Goal
from promptopt.stats.gaussian_process import Floats, Ints
from promptopt.stats.pooled import Pooled

CLIMBS = 48
SWEEPS = 2
NEIGHBOURS = 32
TRIED = 12
FUTURES = 192
NUDGE = 1e-4
JITTER = 1e-9
CAUTION = 0.15
"""The chance that the leader is less far ahead than its outlook says."""


class Acquisition:
    """A pure function of the model and the generator's seed. Entry 0 is the user's own prompt."""

    def __init__(self, model: Pooled, goal: Goal, start: Choices, rng: np.random.Generator) -> None:
        self.model = model
        self._goal, self._start = goal, np.array(start, dtype=np.intp)
        tried = np.maximum(model.design.choices, self._start)
        tried = tried[np.argsort(-utility(goal, model.forecast(tried)), kind="stable")[:TRIED]]
        peaks = self._climb(tried, rng)
        best = peaks[np.argmax(utility(goal, model.forecast(peaks)))]
        points = np.maximum(
            np.vstack([model.design.choices[0], tried, peaks, self._neighbours(best, rng)]), self._start
        )
        self.choices: list[Choices] = list(dict.fromkeys(map(tuple, points.tolist())))
        points = np.array(self.choices, dtype=np.intp)
        self._means = model.means(points)
        self.forecast = model.forecast_from(*self._means)
        self.covariance = model.quality.covariance(model.design.one_hot(points))
        root = np.linalg.cholesky(self.covariance + JITTER * np.eye(len(self.choices)))
        errors = rng.standard_normal((FUTURES // 2, len(root))) @ root.T
        self._qualities = self._means[0] + np.vstack([errors, -errors])
        self.futures = self._utility_at(self._qualities)
        """Each candidate's worth (columns) in draws from the posterior (rows)."""
        self.gains = self.futures - self.futures[:, :1]
        """Over the user's own prompt, which on a new model is not the baseline."""
        self.utility = self.gains.mean(axis=0)

    def _utility_at(self, qualities: Floats) -> Floats:
        return utility(self._goal, self.model.forecast_from(qualities, *self._means[1:]))

    def _climb(self, starts: Ints, rng: np.random.Generator) -> Ints:
        """Thompson samples, each found by changing one slot at a time. The first few have no noise."""
        model, design = self.model, self.model.design
        points = rng.integers(self._start, design.sizes, size=(CLIMBS, len(design.sizes)))
        points[::2] = starts[np.arange(CLIMBS // 2) % len(starts)]
        boldness = np.linspace(-0.3, 1.5, CLIMBS).clip(0)[:, None]
        qualities = model.quality.option_effects + boldness * model.quality.doubts(CLIMBS, rng)
        effects = np.stack(
            np.broadcast_arrays(qualities, model.cost.option_effects, model.length.option_effects)
        )
        hot, every = design.one_hot(points), np.arange(CLIMBS)
        shared = hot @ design.options.T
        totals = model.means(points)
        totals[0] += ((qualities - model.quality.option_effects) * (hot - design.options[0])).sum(axis=1)
        for slot in list(range(len(design.sizes))) * SWEEPS:
            shared -= points[:, [slot]] == design.choices[:, slot]
            options = effects[:, :, design.starts[slot] : design.starts[slot + 1]].copy()
            options[0] += model.quality.interactions(shared, slot)
            options += (totals - options[:, every, points[:, slot]])[:, :, None]
            first = self._start[slot]
            points[:, slot] = first + utility(self._goal, model.forecast_from(*options[:, :, first:])).argmax(
                axis=1
            )
            totals = options[:, every, points[:, slot]]
            shared += points[:, [slot]] == design.choices[:, slot]
        return points

    def _neighbours(self, point: Ints, rng: np.random.Generator) -> Ints:
        design = self.model.design
        options = rng.permutation(design.starts[-1])[:NEIGHBOURS]
        slots = np.searchsorted(design.starts, options, side="right") - 1
        points = np.tile(point, (len(options), 1))
        points[np.arange(len(options)), slots] = options - design.starts[slots]
        return points

    @cached_property
    def best(self) -> int:
        return int(self.utility.argmax())

    @cached_property
    def attainable(self) -> float:
        """The expected worth of the pick, were the truth known."""
        return float(self.gains.max(axis=1).mean())

    @cached_property
    def outlook(self) -> Outlook:
        best = self.best
        futures = self.model.forecast_from(self._qualities[:, best], *self._means[1:, best])
        leads = futures.strict_edge - self._goal.cost_weight * np.maximum(futures.cost_ratio - 1, 0)
        return Outlook(float(np.quantile(leads, CAUTION)), float(self._means[2, best]))

    @cached_property
    def _contrasts(self) -> Floats:
        """Each contender's worth against the field's, as a linear function of the qualities."""
        chances = np.bincount(self.futures.argmax(axis=1), minlength=len(self.choices)) / FUTURES
        slopes = (self._utility_at(self._qualities + NUDGE) - self.futures).mean(axis=0) / NUDGE
        return (np.sqrt(chances)[:, None] * (np.diag(slopes) - chances * slopes))[chances > 0]

    def most_telling(self, pairs: int, pending: Iterable[tuple[Choices, int]]) -> list[Choices]:
        """Candidates by how well `pairs` more would separate the contenders, given the trials not yet in."""
        noise = self.model.quality.scales.noise
        places = {choices: place for place, choices in enumerate(self.choices)}
        known = [(places[choices], noise / count) for choices, count in pending if choices in places]
        covariance = self.covariance
        if known:
            where, noises = map(list, zip(*known, strict=True))
            seen = covariance[where]
            covariance = covariance - seen.T @ np.linalg.solve(seen[:, where] + np.diag(noises), seen)
        telling = ((self._contrasts @ covariance) ** 2).sum(axis=0) / (covariance.diagonal() + noise / pairs)
        return [self.choices[place] for place in np.argsort(-telling, kind="stable")]
