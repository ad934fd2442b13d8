"""The default Optuna sampler: one model over every pair, asked which candidate would be most telling."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, RandomSampler
from optuna.trial import FrozenTrial

from promptopt.records import Choices, Comparison, Proposal
from promptopt.samplers.acquisition import Acquisition
from promptopt.samplers.observations import Observations, Tally
from promptopt.samplers.schedule import Schedule
from promptopt.samplers.study import distributions_of
from promptopt.spec.goal import Goal
from promptopt.stats.pooled import Pooled, fit_pooled

REFIT_GROWTH = 1.08
"""Refitting when the data has grown by this factor keeps the cost of a pair level."""
REFIT_PAIRS = 16


class PooledSampler(BaseSampler):
    """Its state changes only in `expect`, `observe` and `refit`, so a replay of those restores it."""

    def __init__(self, schedule: Schedule, trial_size: Callable[[], int]) -> None:
        self._schedule = schedule
        self._trial_size = trial_size
        self._space = schedule.variants.space
        self._goal = Goal.of(self._space)
        self.observations = Observations(len(schedule.variants.dimensions), self._goal.length_control)
        self._unfitted: dict[int, tuple[Choices, int]] = {}
        self._observed: list[int] = []
        self._offered = Counter((slot, 0) for slot, first in enumerate(schedule.variants.start) if first)
        self._fitted_pairs = 0
        self.acquisition = self._acquisition_from(None)

    def _acquisition_from(self, earlier: Pooled | None) -> Acquisition:
        sizes = tuple(map(len, self._schedule.variants.dimensions.values()))
        model = fit_pooled(sizes, self.observations.choices(), self.observations.pairs(), earlier)
        rng = np.random.default_rng([self._space.seed, len(self.observations)])
        return Acquisition(model, self._goal, self._schedule.variants.start, rng)

    def latest(self) -> Acquisition:
        """From every pair so far, without a change to what is proposed next."""
        if self._fitted_pairs == len(self.observations):
            return self.acquisition
        return self._acquisition_from(self.acquisition.model)

    def refit(self) -> None:
        self.acquisition = self._acquisition_from(self.acquisition.model)
        self._fitted_pairs = len(self.observations)
        while self._observed:
            self._unfitted.pop(self._observed.pop(), None)

    def expect(self, proposal: Proposal) -> None:
        self._unfitted[proposal.number] = proposal.choices, len(proposal.draws)
        self._offered.update(enumerate(proposal.choices))

    def observe(self, proposal: Proposal, comparisons: Sequence[Comparison]) -> Tally:
        trial = self.observations.add(proposal, comparisons)
        self._observed.append(proposal.number)
        if len(self.observations) >= max(self._fitted_pairs * REFIT_GROWTH, self._fitted_pairs + REFIT_PAIRS):
            self.refit()
        return trial

    def _suggestions(self, number: int) -> Iterator[Choices]:
        telling = self.acquisition.most_telling(self._trial_size(), self._unfitted.values())
        sizes = self.acquisition.model.design.sizes
        if len(self._offered) < sum(sizes):
            # An option's cost is unknown until it has been tried.
            rng = np.random.default_rng([self._space.seed, number, 1])
            untried = (
                [o for o in range(size) if not self._offered[slot, o]] for slot, size in enumerate(sizes)
            )
            yield tuple(
                int(rng.choice(left or [usual])) for left, usual in zip(untried, telling[0], strict=True)
            )
        yield from telling

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return distributions_of(self._schedule.variants)

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        choices = next(filter(self._schedule.is_open, self._suggestions(trial.number)), ())
        return dict(zip(search_space, choices, strict=False))

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        """Reached when every shortlisted candidate has met every row."""
        seed = np.random.default_rng([self._space.seed, trial.number, len(trial.params)]).integers(2**32)
        return RandomSampler(int(seed)).sample_independent(study, trial, param_name, param_distribution)
