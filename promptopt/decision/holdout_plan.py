"""How many rows and calls the confirmation gets."""

import math
import sys
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, pvariance
from typing import NamedTuple

from promptopt.decision.controls import length_controls
from promptopt.decision.settings import FURTHER_CONTROLS, PLAN, SETTINGS
from promptopt.errors import InputError
from promptopt.spec.goal import Goal
from promptopt.spec.space import Space

FEWEST_ROWS = 6
"""Fewer straight wins than this are too likely by chance."""
FEWEST_SEARCH_ROWS = 2
FEWEST_SEARCH_PAIRS = 12


class Outlook(NamedTuple):
    """What the search expects of its leader on the holdout."""

    lead: float
    """A cautious estimate of its win rate above 0.5, at equal length and with extra cost taken off."""
    length: float
    """Its mean length term."""
    noise: float = PLAN.noise
    """The standard deviation of a pair's score."""


def pair_noise(scores: Sequence[float]) -> float:
    """As a leader's scores measure it. The usual noise counts as ten more, since a few ties prove little."""
    squares = len(scores) * pvariance(scores) if scores else 0.0
    return math.sqrt((squares + 10 * PLAN.noise**2) / (len(scores) + 10))


@dataclass(frozen=True)
class PairCalls:
    """The calls that pairs take on rows that are new to both prompts."""

    whole: int
    cut: int
    """To judge a pair again at equal length, or none where the space has no use for that."""
    as_written: int
    """The same, with its markup."""

    @classmethod
    def of(cls, space: Space, calls_per_pair: int) -> "PairCalls":
        again = bool(length_controls(space, shift=1)), Goal.of(space).format_control
        return cls(2 + calls_per_pair, *(calls_per_pair * is_needed for is_needed in again))

    def calls(self, pairs: int, further: int = 0) -> int:
        """With a length control on each, and the first samples of so many further ones."""
        again = pairs + further * min(pairs, SETTINGS.few_pairs)
        written = min(pairs, SETTINGS.written_pairs)
        return math.ceil(PLAN.spare * (pairs * self.whole + again * self.cut) + written * self.as_written)

    def pairs(self, calls: float, further: int = 0) -> int:
        """The most that these calls pay for."""
        sizes = range(1, int(calls) + 1)
        return bisect_right(sizes, calls, key=lambda pairs: self.calls(pairs, further))


@dataclass(frozen=True)
class HoldoutPlan:
    rows: int
    pairs: int
    """More than `rows` when the target is random, so that asking again tells more."""
    calls: int
    """The most that is kept back from the search."""
    detectable: float
    """The gain in win rate, as the judge sees it, that is confirmed four times in five."""
    least_calls: int
    """The smallest budget for a search and its confirmation."""
    each: PairCalls

    def calls_for(self, space: Space, outlook: Outlook) -> int:
        """What this leader's test needs of `calls`. The search may spend the rest."""
        needed = (margin_for_power(SETTINGS.main_alpha) * outlook.noise / max(outlook.lead, 1e-3)) ** 2
        pairs = min(max(math.ceil(needed), self._fewest_pairs(space)), self.pairs)
        return min(self.each.calls(pairs, _further_controls(outlook)), self.calls)

    def pairs_for(self, space: Space, outlook: Outlook, calls_left: int) -> int:
        """The size of a finalist's test, given the calls that the search left."""
        affordable = self.each.pairs(calls_left, _further_controls(outlook))
        # The further controls get only what the plan's own pairs leave.
        planned = min(self.each.pairs(calls_left), self.pairs) if calls_left >= self.calls else 0
        pairs = min(max(affordable, planned, self._fewest_pairs(space)), 2 * self.pairs)
        return min(pairs, _pairs_on(space, self.rows, pairs))

    def _fewest_pairs(self, space: Space) -> int:
        """Segments and a margin need rows however far ahead the leader is."""
        if space.holdout is not None or space.segment or Goal.of(space).kind != "better":
            return self.pairs
        return min(SETTINGS.few_pairs, self.pairs)


def _further_controls(outlook: Outlook) -> int:
    return FURTHER_CONTROLS if outlook.length > PLAN.same_length else 0


def plan_holdout(space: Space, rows: int, calls: int, calls_per_pair: int) -> HoldoutPlan:
    """Split `rows` and `calls` between the search and its confirmation."""
    each, goal = PairCalls.of(space, calls_per_pair), Goal.of(space)
    pairs = _pairs_worth_buying(goal, each.pairs(calls))
    if space.holdout is None:
        most = _most_rows(rows)
        fewest = min(PLAN.small_holdout, most)
        held = min(max(pairs, fewest), most)
    else:
        fewest = held = _stated_rows(space.holdout, rows)
    pairs = _pairs_on(space, held, pairs)
    search_calls = FEWEST_SEARCH_PAIRS * each.whole
    # On a tight budget the controls go short, which can only withhold a confirmation.
    room = max(held * each.whole, min(calls - search_calls, calls * 2 // 3))
    return HoldoutPlan(
        rows=held,
        pairs=pairs,
        calls=min(each.calls(pairs, further=FURTHER_CONTROLS), room),
        detectable=_detectable(held, pairs, PLAN.noise * math.sqrt(goal.scale)),
        least_calls=fewest * each.whole + search_calls,
        each=each,
    )


def plan_with_no_budget(space: Space, rows: int) -> HoldoutPlan:
    """The largest holdout that these rows could give."""
    return plan_holdout(space, rows, sys.maxsize, calls_per_pair=0)


def margin_for_power(alpha: float) -> float:
    """How many standard errors away an effect must be, to be shown four times in five."""
    return NormalDist().inv_cdf(1 - alpha) + NormalDist().inv_cdf(0.8)


def _pairs_worth_buying(goal: Goal, affordable: int) -> int:
    """A large share of the budget until a gain of ten points or the margin would show, and half beyond."""
    gain, share = (0.1, PLAN.share) if goal.kind == "better" else (goal.margin, PLAN.share_for_a_margin)
    enough = min(PLAN.enough_pairs * (0.1 / gain) ** 2, share * affordable)
    return int(max(enough, min(PLAN.share / 2 * affordable, PLAN.most_pairs)))


def _pairs_on(space: Space, rows: int, wanted: int) -> int:
    return min(max(wanted, rows), rows * PLAN.most_samples) if space.target.is_random else rows


def _most_rows(rows: int) -> int:
    if rows < FEWEST_ROWS + FEWEST_SEARCH_ROWS:
        raise InputError(
            f"The data has {rows} distinct inputs, and a search with its confirmation needs at least "
            f"{FEWEST_ROWS + FEWEST_SEARCH_ROWS}. Add rows: a few hundred are best."
        )
    return max(FEWEST_ROWS, rows // 2, min(rows - PLAN.ample_search_rows, rows * 3 // 4))


def _stated_rows(holdout: float, rows: int) -> int:
    held = round(holdout * rows if holdout < 1 else holdout)
    if held < FEWEST_ROWS:
        raise InputError(
            f"holdout: {holdout:g} keeps {held} of the data's {rows} distinct inputs, and fewer than "
            f"{FEWEST_ROWS} can never confirm a winner. Give more rows, a share below 1, or leave it out."
        )
    if rows - held < FEWEST_SEARCH_ROWS:
        raise InputError(
            f"holdout: {holdout:g} takes {held} of the data's {rows} distinct inputs, and the search needs "
            f"at least {FEWEST_SEARCH_ROWS}. Lower `holdout`, leave it out, or add rows."
        )
    return held


def _detectable(rows: int, pairs: int, noise: float) -> float:
    variance = PLAN.row_share + (1 - PLAN.row_share) * rows / pairs
    # The second term is the pseudo-observation that every bound carries.
    return min(0.5, margin_for_power(SETTINGS.main_alpha) * noise * math.sqrt(variance / rows) + 0.5 / rows)
