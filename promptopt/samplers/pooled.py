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
from promptopt.samplers.acquisition import Shortlist
from promptopt.samplers.observations import Evidence, Tally
from promptopt.samplers.schedule import Schedule
from promptopt.samplers.study import distributions_of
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
        self.evidence = Evidence(len(schedule.variants.dimensions), self._space.objective.length_control)
        self._unfitted: dict[int, tuple[Choices, int]] = {}
        self._observed: list[int] = []
        self._offered: Counter[tuple[int, int]] = Counter()
        self._fitted_pairs = 0
        self.shortlist = self._shortlist_from(None)

    def _shortlist_from(self, earlier: Pooled | None) -> Shortlist:
        sizes = tuple(map(len, self._schedule.variants.dimensions.values()))
        model = fit_pooled(sizes, self.evidence.choices(), self.evidence.pairs(), earlier)
        rng = np.random.default_rng([self._space.seed, len(self.evidence)])
        return Shortlist(model, self._space.objective, rng)

    def latest(self) -> Shortlist:
        """From every pair so far, without a change to what is proposed next."""
        if self._fitted_pairs == len(self.evidence):
            return self.shortlist
        return self._shortlist_from(self.shortlist.model)

    def refit(self) -> None:
        self.shortlist = self._shortlist_from(self.shortlist.model)
        self._fitted_pairs = len(self.evidence)
        while self._observed:
            self._unfitted.pop(self._observed.pop(), None)

    def expect(self, proposal: Proposal) -> None:
        self._unfitted[proposal.number] = proposal.choices, len(proposal.draws)
        self._offered.update(enumerate(proposal.choices))

    def observe(self, proposal: Proposal, comparisons: Sequence[Comparison]) -> Tally:
        trial = self.evidence.add(proposal, comparisons)
        self._observed.append(proposal.number)
        if len(self.evidence) >= max(self._fitted_pairs * REFIT_GROWTH, self._fitted_pairs + REFIT_PAIRS):
            self.refit()
        return trial

    def _suggestions(self, number: int) -> Iterator[Choices]:
        telling = self.shortlist.most_telling(self._trial_size(), self._unfitted.values())
        sizes = self.shortlist.model.design.sizes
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
