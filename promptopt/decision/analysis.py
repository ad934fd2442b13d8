"""What the pairs show, as they are and under each control. The rules read their answers from here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from promptopt.decision.controls import length_controls
from promptopt.decision.evidence import Evidence, too_many_missing
from promptopt.decision.judge_noise import visible_margin
from promptopt.decision.length import (
    BY_THE_JUDGE,
    length_shift,
    length_terms,
    most_bought,
    shared_slope,
)
from promptopt.decision.metric import MetricValues
from promptopt.decision.settings import SETTINGS
from promptopt.models.prices import price_of
from promptopt.records import Comparison, Control
from promptopt.results import Estimate
from promptopt.stats.agreement import order_effects
from promptopt.stats.bootstrap import Bootstrap, Mean
from promptopt.stats.length import Floats, Slope, rate_at_equal_length

SLOPE_VALUES = 25


class Test(NamedTuple):
    control: Control | None
    pairs: Sequence[Comparison]
    score: Mean
    """With unanswered rows as losses and, where the goal is `better`, extra cost taken off."""
    alpha: float
    floor: float

    @property
    def bound(self) -> float:
        return self.score.lower(self.alpha)

    @property
    def holds(self) -> bool:
        return self.bound > self.floor + 1e-6

    @property
    def is_ahead(self) -> bool:
        return self.score.value > self.floor + 1e-6

    @property
    def loses(self) -> bool:
        return self.score.upper(self.alpha) < self.floor - 1e-6


class Formatting(NamedTuple):
    """One sample of pairs, judged with their markup and without."""

    as_written: Test
    plain: Test


@dataclass(frozen=True)
class Analysis:
    """At least one pair must have a score."""

    evidence: Evidence
    is_early: bool = False
    """A look before the planned end, which gets little of the error level."""

    @property
    def confirms(self) -> bool:
        return self.evidence.question == "confirm"

    @property
    def further_alpha(self) -> float:
        # Each new finalist on the same rows faces a stricter test, so that retries cannot fish.
        return SETTINGS.further_alpha / self.evidence.use**2

    @property
    def alpha(self) -> float:
        if not self.confirms:
            return SETTINGS.regression_alpha
        return self.further_alpha if self.is_early else SETTINGS.main_alpha / self.evidence.use**2

    @property
    def floor(self) -> float:
        return self.evidence.goal.floor if self.confirms else 0.5

    @cached_property
    def without_blanks(self) -> "Analysis | None":
        """Leaves out the baseline's empty answers, which a provider in trouble can send.

        None if too few pairs are then left to go by.
        """
        pairs = self.evidence.pairs
        left = replace(self.evidence, pairs=[pair for pair in pairs if not pair.baseline_is_empty])
        if not left.scored or too_many_missing(len(pairs) - len(left.pairs), len(pairs)):
            return None
        return Analysis(left, self.is_early) if len(left.pairs) < len(pairs) else self

    @cached_property
    def bootstrap(self) -> Bootstrap:
        rows = (pair.example for pair in self.evidence.pairs)
        return Bootstrap(rows, self.further_alpha, self.evidence.space.seed)

    @cached_property
    def metric(self) -> MetricValues | None:
        return MetricValues.of(self.evidence.space.metric, self.evidence.pairs)

    @property
    def deciding_metric(self) -> MetricValues | None:
        """With no judge, the size of each change counts, and not only its sign."""
        return None if self.evidence.space.judge else self.metric

    @cached_property
    def cost_ratio(self) -> Mean:
        pairs = self.evidence.scored
        costs = np.array([(pair.cost, pair.baseline_cost) for pair in pairs], dtype=float).T
        return self.bootstrap.ratio([pair.example for pair in pairs], *costs)

    @cached_property
    def shift(self) -> int:
        """1 for answers that are longer beyond chance, -1 for shorter. 0 too with length control off."""
        shift = length_shift(self.evidence.scored)
        return shift if length_controls(self.evidence.space, shift) else 0

    @cached_property
    def controls(self) -> tuple[Control, ...]:
        leaning = int(np.sign(length_terms(self.evidence.scored).sum()))
        controls = length_controls(self.evidence.space, self.shift or leaning)
        return controls if self.shift else controls[:1]

    @property
    def is_for_controls(self) -> bool:
        """Whether a control may speak for it. A cut can hide a harmful ending, and is a second chance."""
        return self.shift < 0 or (self.as_is.is_ahead if self.shift else self.as_is.holds)

    @cached_property
    def slope(self) -> Slope:
        evidence = self.evidence
        return (
            shared_slope(evidence.pairs, evidence.search_pairs) if evidence.goal.length_control else Slope()
        )

    @cached_property
    def as_is(self) -> Test:
        """With no regard to length."""
        return self._test(None, self.evidence.pairs, self.alpha)

    @cached_property
    def fitted(self) -> Test:
        """Less what the fitted slope puts down to length."""
        return self.as_is._replace(score=self.as_is.score - self._bought)

    @cached_property
    def strict(self) -> Test:
        """Less all that length could have bought, and with no credit for what it may have cost."""
        return self.as_is._replace(
            score=self.as_is.score - most_bought(self.evidence.scored) * bool(self.controls)
        )

    @cached_property
    def controlled(self) -> list[Test]:
        """One for each length control that has judged some pair."""
        # The content question shares the main level, unless the judge finds no difference by it at all.
        is_shared = any(pair.score not in (0.5, None) for pair in self.evidence.controls.get("content", ()))
        tests = []
        for control in self.controls:
            if self.evidence.has_run(control):
                alpha = self.further_alpha if control == "keep_end" else self.alpha / (1 + is_shared)
                tests.append(self._test(control, self.evidence.under(control), alpha))
        return tests

    @cached_property
    def deciding(self) -> Test:
        """The test that holds, or else the one that says most."""
        trusted = self.controlled if self.is_for_controls else []
        holding = (test for test in (*trusted, self.strict) if test.holds)
        return next(holding, trusted[0] if trusted else self.strict)

    @cached_property
    def formatting(self) -> Formatting | None:
        if not self.evidence.has_run("as_written"):
            return None
        pairs = self.evidence.under("as_written")
        plain = self.evidence.pairs[: len(pairs)]
        return Formatting(self._test("as_written", pairs, self.alpha), self._test(None, plain, self.alpha))

    @property
    def loses_as_written(self) -> bool:
        """Clearly, and by more than in plain form: length can cost both forms alike."""
        if self.formatting is None:
            return False
        as_written, plain = self.formatting
        floor = min(self.floor, plain.score.value)
        return as_written._replace(alpha=SETTINGS.guard_alpha, floor=floor).loses

    def win_rate(self, pairs: Sequence[Comparison]) -> Mean:
        scored = [pair for pair in pairs if pair.score is not None]
        scores = np.array([pair.score for pair in scored], dtype=float)
        return self.bootstrap.mean([pair.example for pair in scored], scores, 0, 1, _weights(scored, pairs))

    def score(self, pairs: Sequence[Comparison]) -> Mean:
        """On the scale of a win rate. Some pair must have a score."""
        # An outage strikes both prompts alike, so only the candidate's failures beyond the baseline's count.
        excused = sum(pair.missing == "baseline" for pair in pairs)
        failed = [replace(pair, score=0.0) for pair in pairs if pair.missing == "candidate"][excused:]
        counted = [*(pair for pair in pairs if pair.score is not None), *failed]
        leads, reach = np.array([pair.score for pair in counted], dtype=float) - 0.5, 0.5
        if metric := self.deciding_metric:
            reach = metric.largest_change / metric.span / 2
            leads *= [metric.size_of(pair) / metric.span for pair in counted]
        rows = [pair.example for pair in counted]
        return self.bootstrap.mean(rows, 0.5 + leads, 0.5 - reach, 0.5 + reach, _weights(counted, pairs))

    def controlled_win_rate(self, test: Test) -> Mean:
        """What a control measured outranks what the fitted slope makes of it."""
        # The content question gives no win rate. It shows that the lead as it stands is not from length.
        win_rate = self.win_rate(self.evidence.pairs if test.control == "content" else test.pairs)
        return win_rate if test.control else (win_rate - self._bought).clip(0, 1)

    def estimate(self, test: Test) -> Estimate:
        pairs, win_rate = self.evidence.scored, self.controlled_win_rate(test)
        objective = win_rate - (self.cost_ratio - 1) * self.evidence.goal.cost_weight
        return Estimate(
            raw_win_rate=self.win_rate(self.evidence.pairs).value,
            win_rate=win_rate.value,
            length_ratio=self.length_ratio,
            cost_ratio=self.cost_ratio.value,
            objective=objective.value,
            interval=objective.interval(self.alpha),
            **order_effects([pair.votes for pair in pairs if pair.votes]),
        )

    @property
    def rows(self) -> int:
        return len({pair.example for pair in self.evidence.scored})

    @property
    def length_ratio(self) -> float:
        pairs = self.evidence.scored
        return max(sum(pair.length for pair in pairs), 1) / max(
            sum(pair.baseline_length for pair in pairs), 1
        )

    @property
    def saving_per_thousand(self) -> float | None:
        """In dollars. Costs are in token units when the target has no price."""
        if not (price := price_of(self.evidence.space.target)) or not price.input + price.output:
            return None
        return 1000 * float(np.mean([pair.baseline_cost - pair.cost for pair in self.evidence.scored]))

    def _test(self, control: Control | None, pairs: Sequence[Comparison], alpha: float) -> Test:
        goal, score, floor = self.evidence.goal, self.score(pairs), 0.5
        if self.confirms and goal.kind == "better":
            # Being cheaper earns nothing, or a cheap and slightly worse prompt would be called better.
            score -= (self.cost_ratio - 1).clip(0) * goal.cost_weight
        elif self.confirms and control != "content":
            # A judge that cannot answer the content question ties every pair, so that one gets no margin.
            floor -= visible_margin(pairs, goal.margin)
        return Test(control, pairs, score, alpha, floor)

    @cached_property
    def _bought(self) -> Mean:
        """What the fitted slope puts down to length. A taste for short answers earns no credit."""
        judged = [pair for pair in self.evidence.scored if pair.stage == "judge"]
        share, terms = len(judged) / len(self.evidence.scored), length_terms(judged)
        raw = sum(pair.score or 0.0 for pair in judged) / max(len(judged), 1)

        def at(slope: float) -> float:
            bought = share * (raw - float(rate_at_equal_length(raw, terms, slope)))
            return bought if slope > 0 else max(bought, 0.0)

        draws = np.resize([at(slope) for slope in self.slope.spread(SLOPE_VALUES)], self.bootstrap.draws)
        return Mean(at(self.slope.centre), draws, draws)


def _weights(counted: Sequence[Comparison], pairs: Sequence[Comparison]) -> Floats:
    """Only pairs that needed the judge can lack its verdict, so those that got one stand in for the rest."""
    asked = np.array([pair.stage in BY_THE_JUDGE for pair in counted], dtype=float)
    return 1 + asked * sum(pair.missing == "judge" for pair in pairs) / max(asked.sum(), 1)
