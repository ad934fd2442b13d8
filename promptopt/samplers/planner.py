"""What to judge next, when to stop, and which candidate goes to the holdout."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, product

import numpy as np
from optuna.samplers import BaseSampler
from threadpoolctl import ThreadpoolController

from promptopt.decision.holdout_plan import Outlook, pair_noise
from promptopt.records import Choices, Comparison, Proposal
from promptopt.results import OptionEffect, Prompt, Trial
from promptopt.samplers import leaderboard
from promptopt.samplers.acquisition import Acquisition
from promptopt.samplers.observations import Tally
from promptopt.samplers.pooled import PooledSampler
from promptopt.samplers.schedule import Schedule
from promptopt.samplers.stopping import Stopping, is_worth_a_test
from promptopt.samplers.study import Study, named_sampler
from promptopt.samplers.utility import objective_gain
from promptopt.spec.goal import Goal
from promptopt.spec.variants import Variants

POOLED_TRIAL = 4
OTHER_TRIAL = 16
"""Optuna's own samplers see only a trial's value, so it must be less noisy."""
TRIAL_SHARE = 150
"""A trial has at least one part in this many of the pairs so far, so a long search has few trials."""
PAIRS_IN_FLIGHT = 96
BUDGET_IN_FLIGHT = 1 / 12
ASKS = 8
WALK = 20_000


_THREAD_POOLS = ThreadpoolController()


@contextmanager
def _one_thread() -> Iterator[None]:
    """On matrices this small, BLAS threads mostly wait for each other: ten times slower on a busy machine."""
    with _THREAD_POOLS.limit(limits=1, user_api="blas"):
        yield


class Planner:
    """The same calls give the same proposals, and `propose` may be skipped for a stored trial."""

    @_one_thread()
    def __init__(self, variants: Variants, rows: Sequence[str], pairs: int) -> None:
        self._space = space = variants.space
        self._goal = Goal.of(space)
        self._schedule = Schedule(variants, rows)
        self._pooled = PooledSampler(self._schedule, self._trial_size)
        self._study = Study(variants, self._sampler())
        self._asked: tuple[int, Choices] | None = None
        self.asked = 0
        self._tickets: dict[int, int] = {}
        self._prompts: dict[Choices, Prompt] = {}
        self._latest: tuple[int, Acquisition] | None = None
        self._stopping = Stopping(pairs, self._goal.scale)
        most = max(PAIRS_IN_FLIGHT, 1.5 * space.concurrency)
        self.lag = max(math.ceil(min(most, pairs * BUDGET_IN_FLIGHT) / self._trial_size()), 2)

    def _sampler(self) -> BaseSampler:
        if self._space.sampler == "pooled":
            return self._pooled
        return named_sampler(self._space.sampler, self._space.seed)

    def _trial_size(self) -> int:
        least = POOLED_TRIAL if self._space.sampler == "pooled" else OTHER_TRIAL
        return max(least, self._schedule.pairs // TRIAL_SHARE)

    def propose(self, number: int) -> Proposal | None:
        """None when every candidate has met every row."""
        if (asked := self._ask()) is None:
            return None
        rng = np.random.default_rng([self._space.seed, number, 2])
        return Proposal(number, asked[1], self._schedule.draws(asked[1], self._trial_size(), rng))

    def _ask(self) -> tuple[int, Choices] | None:
        self._asked = self._asked or self._ask_for_open()
        return self._asked

    @_one_thread()
    def _ask_for_open(self) -> tuple[int, Choices] | None:
        # Equal texts make equal candidates, except in the dimensions that are not slots.
        variants = self._schedule.variants
        distinct = (
            sorted(map(texts.index, set(texts))) if name in self._space.slots else range(first, len(texts))
            for (name, texts), first in zip(variants.dimensions.items(), variants.start, strict=True)
        )
        for _ in range(ASKS):
            ticket, choices = self._study.ask()
            if self._schedule.is_open(choices):
                return ticket, choices
            known = self._value(self._pooled.observations.tallies.get(choices, Tally()))
            self._study.tell(ticket, 0.5 if self._schedule.is_baseline(choices) else known)
        left = next(filter(self._schedule.is_open, islice(product(*distinct), WALK)), None)
        return None if left is None else self._study.ask(left)

    def expect(self, proposal: Proposal) -> None:
        ticket, choices = self._ask() or self._study.ask(proposal.choices)
        if choices != proposal.choices:
            # The stored trial was planned under another budget.
            self._study.tell(ticket, None)
            ticket, _ = self._study.ask(proposal.choices)
        self._asked = None
        self._tickets[proposal.number] = ticket
        self.asked += 1
        self._schedule.book(proposal)
        self._pooled.expect(proposal)

    @_one_thread()
    def tell(self, proposal: Proposal, comparisons: Sequence[Comparison]) -> None:
        trial = self._pooled.observe(proposal, comparisons)
        self._study.tell(self._tickets.pop(proposal.number), self._value(trial))
        self._stopping.notice(self._pooled.acquisition, len(self._pooled.observations))

    def _value(self, tally: Tally) -> float | None:
        """The objective as measured, with nothing pooled but the length slope."""
        if not tally.pairs:
            return None
        model = self._pooled.acquisition.model
        bias = model.edge(np.array(model.quality.slope * tally.length_term / tally.pairs))
        win_rate = tally.score / tally.pairs - float(bias)
        if self._goal.kind == "cheaper":
            return 0.5 + min(win_rate - 0.5, 0) + self._goal.margin * (1 - tally.cost_ratio)
        return self._goal.objective(win_rate, tally.cost_ratio)

    def reason_to_stop(self) -> str | None:
        return (
            "more calls were unlikely to pay" if self._space.stop_early and self._stopping.settled else None
        )

    def outlook(self, *, final: bool = False) -> Outlook:
        """What the holdout would have to show: for the leader at the last fit, or for the finalist."""
        acquisition = self._acquisition() if final else self._pooled.acquisition
        scores = self._pooled.observations.scores(acquisition.choices[acquisition.best])
        return acquisition.outlook._replace(noise=pair_noise(scores))

    @_one_thread()
    def _acquisition(self) -> Acquisition:
        pairs = len(self._pooled.observations)
        if self._latest is None or self._latest[0] != pairs:
            self._latest = pairs, self._pooled.latest()
        return self._latest[1]

    def finalist(self) -> Choices | None:
        """The candidate of most expected worth, or None when nothing is likely to beat the baseline."""
        acquisition = self._acquisition()
        is_clear = is_worth_a_test(acquisition, len(self._pooled.observations), self._goal.scale)
        best = acquisition.choices[acquisition.best if is_clear else 0]
        return None if self._schedule.is_baseline(best) else best

    def leader(self) -> tuple[dict[str, str], float | None]:
        """Where the best candidate at the last fit differs from the baseline, and its objective."""
        acquisition = self._pooled.acquisition
        best = acquisition.choices[acquisition.best]
        if not self._pooled.observations or self._schedule.is_baseline(best):
            return {}, None
        options = zip(self._schedule.variants.dimensions.items(), best, strict=True)
        gain = objective_gain(self._goal, acquisition.forecast)[acquisition.best]
        return {name: labels[choice] for (name, labels), choice in options if choice}, 0.5 + float(gain)

    def _prompt(self, choices: Choices) -> Prompt:
        if choices not in self._prompts:
            self._prompts[choices] = Prompt.of(self._schedule.variants.candidate(choices))
        return self._prompts[choices]

    @_one_thread()
    def trials(self) -> list[Trial]:
        """One for each distinct candidate, best first."""
        model = self._acquisition().model
        return leaderboard.trials_of(model, self._pooled.observations, self._goal, self._prompt)

    @_one_thread()
    def effects(self) -> list[OptionEffect]:
        return leaderboard.effects_of(
            self._acquisition().model, self._pooled.observations, self._schedule.variants
        )

    @_one_thread()
    def overturned(self) -> Trial | None:
        choices = leaderboard.overturned_in(self._acquisition().model, self._pooled.observations, self._goal)
        if choices is None:
            return None
        return next(trial for trial in self.trials() if trial.prompt.id == self._prompt(choices).id)

    def publish(self, storage_url: str, study_name: str) -> None:
        self._study.publish(storage_url, study_name)
