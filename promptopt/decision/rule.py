"""The rule that turns a finalist's holdout pairs into a decision."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from promptopt.decision import doubts
from promptopt.decision.bounds import Evidence, Rate
from promptopt.decision.holdout_plan import ALPHA, FULL_ALPHA_PAIRS, alpha_on, margin_for_power, may_cut
from promptopt.records import Comparison
from promptopt.results import Decision
from promptopt.spec.space import Space

EARLY_SHARE = 0.1
"""Of alpha, for all early looks together."""
EARLIEST_LOOK = 60
MOST_EARLY_LOOKS = 4
HOPELESS = 0.1
"""A finalist that is behind at this one-sided level is not worth more pairs."""

Finding = Literal[
    "holds",
    "one_reply",
    "mostly_one_reply",
    "not_cheaper",
    "only_longer",
    "only_full_length",
    "length_unclear",
    "only_with_credit",
    "noisy_judge",
    "failed_rows",
    "within_noise",
    "behind",
]
DECISIONS: dict[Finding, Decision] = {
    "holds": "confirmed",
    "one_reply": "keep_baseline",
    "mostly_one_reply": "needs_review",
    "not_cheaper": "keep_baseline",
    "only_longer": "keep_baseline",
    "only_full_length": "needs_review",
    "length_unclear": "needs_review",
    "only_with_credit": "needs_review",
    "noisy_judge": "needs_review",
    "failed_rows": "keep_baseline",
    "within_noise": "inconclusive",
    "behind": "keep_baseline",
}


def alpha_for(use: int) -> float:
    """Each further finalist on the same rows faces a stricter test, so that retries cannot fish."""
    return ALPHA / use**2


class Level(NamedTuple):
    """The one-sided errors that one look may spend."""

    alpha: float
    cut_alpha: float
    """At equal length. Padding passes the search and the full-length test, so this one stands alone."""

    def after(self, pairs: int) -> "Level":
        """A test that the budget cut short is held to the level of one that was planned so small."""
        return self if pairs >= FULL_ALPHA_PAIRS else self._replace(alpha=self.cut_alpha)


def schedule(pairs: int, alpha: float, *, stop_early: bool) -> list[tuple[int, Level]]:
    """How many pairs each look sees, and its share of alpha. The shares add up to alpha at most."""
    whole = alpha_on(pairs, alpha)
    halves = (pairs >> step for step in range(MOST_EARLY_LOOKS, 0, -1))
    early = [size for size in halves if stop_early and size >= EARLIEST_LOOK]
    shares = [*((size, EARLY_SHARE / len(early)) for size in early), (pairs, 1 - EARLY_SHARE if early else 1)]
    return [(size, Level(share * whole, share * alpha / 2)) for size, share in shares]


@dataclass(frozen=True)
class Look:
    """The holdout so far, held against the space's goal."""

    space: Space
    pairs: Sequence[Comparison]
    evidence: Evidence
    alpha: float
    cut_alpha: float
    cut: Evidence | None = None
    """The same pairs with both answers cut to equal length."""

    @property
    def for_savings(self) -> bool:
        return self.space.objective.goal == "cheaper"

    @property
    def floor(self) -> float:
        """What the finalist must be shown to exceed."""
        return 0.5 - self.space.objective.margin if self.for_savings else 0.5

    @cached_property
    def strict_floor(self) -> float:
        margin = self.space.objective.margin
        return 0.5 - doubts.visible_margin(self.pairs, margin) if self.for_savings else 0.5

    @cached_property
    def credited(self) -> Rate:
        """With full credit for being shorter and cheaper."""
        return self._charged(self.evidence, self.evidence.controlled, credit=True)

    @cached_property
    def raw(self) -> Rate:
        return self._charged(self.evidence, self.evidence.raw, credit=False)

    @cached_property
    def controlled(self) -> Rate:
        return self._charged(self.evidence, self.evidence.controlled, credit=False)

    @property
    def strict(self) -> Rate:
        return min(self.controlled, self.raw, key=lambda rate: rate.value)

    @property
    def leads_strictly(self) -> bool:
        return self.strict.value > self.strict_floor

    @cached_property
    def strict_bound(self) -> float:
        """Length control may lower the bound, and never raise it."""
        return min(self.controlled.lower(self.alpha), self.strict.lower(self.alpha))

    @cached_property
    def at_equal_length(self) -> Rate | None:
        return self._charged(self.cut, self.cut.raw, credit=False) if self.cut else None

    @cached_property
    def equal_length_bound(self) -> float | None:
        return self.at_equal_length.lower(self.cut_alpha) if self.at_equal_length else None

    @cached_property
    def needs_cut(self) -> bool:
        """Whether it holds at full length, and length could be the reason."""
        lead = max(self.raw.lower(self.alpha), self.strict_bound) - self.strict_floor
        if lead <= 0 or self._ruled_out or not may_cut(self.space):
            return False
        much_longer = self.evidence.length_ratio > doubts.MUCH_LONGER
        return much_longer or lead <= doubts.most_bought_by_length(self.pairs)

    @cached_property
    def finding(self) -> Finding:
        if self._ruled_out:
            return self._ruled_out
        if self.for_savings and self.evidence.cost_ratio.upper(self.alpha) >= 1:
            return self._unproven
        holds_cut = self.equal_length_bound is not None and self.equal_length_bound > self.strict_floor
        if self.strict_bound > self.strict_floor:
            if self.needs_cut and not holds_cut:
                return "only_full_length"
            return "mostly_one_reply" if doubts.mostly_one_reply(self.pairs) else "holds"
        if holds_cut and self.evidence.length_ratio > doubts.MUCH_LONGER:
            return "length_unclear"
        if self.strict_bound > self.floor:
            return "noisy_judge"
        if self.credited.value > self.strict.value and self.credited.lower(self.alpha) > self.floor:
            return "only_with_credit"
        return self._unproven

    @property
    def is_settled(self) -> bool:
        """Whether an early look may end the test. Giving up early never adds a false confirmation."""
        hopeless = max(self.credited.upper(HOPELESS), self.raw.upper(HOPELESS)) < self.floor
        return self.finding == "holds" or (hopeless and DECISIONS[self.finding] == "keep_baseline")

    @property
    def rows_to_settle(self) -> int | None:
        """About how many more rows would show the present lead four times in five."""
        if self.finding != "within_noise":
            return None
        rate, floor = (self.strict, self.strict_floor) if self.leads_strictly else (self.credited, self.floor)
        if self.at_equal_length:
            rate, floor = self.at_equal_length, self.strict_floor
        growth = (margin_for_power(self.alpha) * float(rate.lows.std()) / (rate.value - floor)) ** 2
        more = self.evidence.rows * min(max(growth - 1, 0.5), 1e4)
        return math.ceil(float(f"{more:.2g}"))

    @cached_property
    def _ruled_out(self) -> Finding | None:
        if doubts.gives_one_reply(self.pairs):
            return "one_reply"
        return "not_cheaper" if self.for_savings and self.evidence.cost_ratio.value >= 1 else None

    @property
    def _unproven(self) -> Finding:
        if self.at_equal_length and self.at_equal_length.value <= self.strict_floor + 1e-9:
            return "only_longer"
        if self.credited.value > self.floor + 1e-9:
            return "within_noise"
        lost_to_failures = self.evidence.controlled.value * (1 - self.evidence.answered.value)
        return "failed_rows" if self.credited.value + lost_to_failures > self.floor + 1e-9 else "behind"

    def _charged(self, evidence: Evidence, win_rate: Rate, *, credit: bool) -> Rate:
        weight = 0.0 if self.for_savings else self.space.objective.cost_weight
        return win_rate * evidence.answered - evidence.cost_penalty(weight, credit=credit)
