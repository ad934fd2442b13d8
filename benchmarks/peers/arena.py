"""What every optimiser is given, and the meter that counts its calls."""

import random
from collections.abc import Hashable, Sequence
from statistics import fmean

import numpy as np

from benchmarks.tasks import Truth, judge
from promptopt.records import Choices, Comparison
from promptopt.spec.space import Objective
from promptopt.stats.length import length_term
from tests.simulation.world import World

CALIBRATION_PROMPTS, CALIBRATION_ROWS = 25, 40
MOST_IDLE_EVALUATIONS = 150
"""A peer that asks only for cached pairs this many times running has finished."""


class OutOfCalls(BaseException):
    """Not an `Exception`, which some optimisers catch and score as zero."""


class Meter:
    """Counts calls as the product's cache would: the same request is paid for once."""

    def __init__(self, truth: Truth) -> None:
        self.truth = truth
        self.calls = 0
        self._pairs: dict[tuple[Choices, int], Comparison] = {}
        self._baseline_rows: set[int] = set()
        self._judged: set[Hashable] = set()

    def pair(self, choices: Choices, row: int) -> Comparison:
        if (choices, row) not in self._pairs:
            pair = self._pairs[choices, row] = judge(self.truth, choices, row)
            self.calls += 1 + (row not in self._baseline_rows)
            self._baseline_rows.add(row)
            answer = choices if isinstance(self.truth, World) else self.truth.answer(choices, row).text
            if pair.stage == "judge" and (answer, row) not in self._judged:
                self._judged.add((answer, row))
                self.calls += 2
        return self._pairs[choices, row]


class Help:
    """Our length control and cost penalty. The slope comes from 1,000 pairs that are free to the peer."""

    def __init__(self, truth: Truth, sizes: Sequence[int], rows: int) -> None:
        rng = random.Random(0)
        prompts = [tuple(map(rng.randrange, sizes)) for _ in range(CALIBRATION_PROMPTS)]
        pairs = [
            [judge(truth, choices, row) for row in rng.sample(range(rows), CALIBRATION_ROWS)]
            for choices in prompts
        ]
        terms = np.array([self._terms(own) for own in pairs])
        terms -= terms.mean(axis=1, keepdims=True)
        scores = np.array([[pair.score for pair in own] for own in pairs])
        self._slope = max((terms * scores).sum() / (terms**2).sum(), 0)
        self._cost_weight = Objective().cost_weight / fmean(
            pair.baseline_cost for own in pairs for pair in own
        )

    @staticmethod
    def _terms(pairs: Sequence[Comparison]) -> np.ndarray:
        lengths = np.array([(pair.length, pair.baseline_length) for pair in pairs])
        return length_term(*lengths.T) * [pair.stage == "judge" for pair in pairs]

    def deductions(self, pairs: Sequence[Comparison]) -> np.ndarray:
        extra_costs = np.array([pair.cost - pair.baseline_cost for pair in pairs])
        return self._slope * self._terms(pairs) + self._cost_weight * extra_costs


class Arena:
    """A peer's run. Its pick at any budget is the best candidate on its whole validation set."""

    def __init__(self, truth: Truth, seed: int, budget: int, validation_rows: int, *, helped: bool) -> None:
        self.seed = seed
        self.sizes = [len(options) for options in truth.space()["slots"].values()]
        self.rows = list(range(len(truth.rows())))
        random.Random(seed).shuffle(self.rows)
        self.validation = self.rows[:validation_rows]
        self._meter = Meter(truth)
        self._budget = budget
        self._help = Help(truth, self.sizes, len(self.rows)) if helped else None
        self._picks: list[tuple[int, Choices]] = [(0, truth.baseline)]
        self._best = 0.5
        self._idle = 0

    def scores(self, choices: Choices, rows: Sequence[int]) -> list[float]:
        """Both orders, against the baseline. An evaluation that starts within the budget may finish."""
        before = self._meter.calls
        if before >= self._budget or self._idle > MOST_IDLE_EVALUATIONS:
            raise OutOfCalls
        scores = np.full(len(rows), 0.5)
        if any(choices):
            pairs = [self._meter.pair(choices, row) for row in rows]
            scores = np.array([pair.score for pair in pairs]) - (
                self._help.deductions(pairs) if self._help else 0
            )
        self._idle = self._idle + 1 if self._meter.calls == before else 0
        if set(rows) == set(self.validation) and scores.mean() > self._best:
            self._best = scores.mean()
            self._picks.append((before, choices))
        return scores.tolist()  # type: ignore[no-any-return]

    def pick_at(self, calls: int) -> Choices:
        return [choices for started, choices in self._picks if started < calls][-1]
