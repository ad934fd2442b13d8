"""How many rows and calls the confirmation gets."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

from promptopt.errors import InputError
from promptopt.spec.space import Space

ALPHA = 0.05
"""The chance of confirming a finalist that is no better, over all looks at the holdout."""
FULL_ALPHA_PAIRS = 200
"""A smaller holdout is tested at half of alpha. It follows a small search, which lets most through."""
POWER = 0.8
GAIN_THAT_MATTERS = 0.1
VISIBLE_SHARE = 0.6
"""Of a true difference, through a judge that is right 72% of the time."""
PAIR_SD = 0.42
"""Of a pair's score when about three pairs in ten tie."""
ROW_SHARE_OF_VARIANCE = 0.25
"""What more samples of the same row are assumed not to average out."""

FEWEST_ROWS = 6
"""Fewer straight wins than this are too likely by chance."""
FEWEST_SEARCH_ROWS = 2
FEWEST_SEARCH_PAIRS = 12
SMALL_HOLDOUT = 16
AMPLE_SEARCH_ROWS = 75
MOST_SAMPLES = 4
MOST_PAIRS = 2000
CLEAR_CASE_PAIRS, CLEAR_CASE_SHARE = 60, 1 / 3
"""However far ahead the leader looks, it keeps this much of its holdout, for an interval worth quoting."""
SAME_LENGTH, LONG_LEADER = 0.03, 0.2
"""Length terms: about 3% and 25% longer."""
SPARE = 1.05
"""Room for second asks and retries."""


@dataclass(frozen=True)
class PairCalls:
    """The calls that one pair takes on a row that is new to both prompts."""

    whole: int
    cut: int
    """To judge it again at equal length, or none where the space has no use for that."""

    @classmethod
    def of(cls, space: Space, calls_per_pair: int) -> "PairCalls":
        return cls(2 + calls_per_pair, calls_per_pair if may_cut(space) else 0)

    @property
    def without_cut(self) -> float:
        return self.whole * SPARE

    @property
    def with_cut(self) -> float:
        return (self.whole + self.cut) * SPARE


class Outlook(NamedTuple):
    """What the search expects of its leader on the holdout."""

    lead: float
    """A cautious estimate, with no credit for being shorter or cheaper."""
    length: float
    """Its mean length term."""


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
        # A much longer leader's lead hangs on the slope, whose error more pairs must also outweigh.
        is_forecastable = outlook.lead > 1e-3 and outlook.length < LONG_LEADER
        needed = _pairs_to_show(outlook.lead, ALPHA / 2) if is_forecastable else self.pairs
        pairs = min(max(math.ceil(needed), self._fewest_pairs(space)), self.pairs)
        each = self.each.with_cut if outlook.length > -SAME_LENGTH else self.each.without_cut
        return min(math.ceil(pairs * each), self.calls)

    def pairs_for(self, space: Space, outlook: Outlook, calls_left: int) -> int:
        """The size of a finalist's test, given the calls that the search left."""
        # At about the same length the cut is seldom needed, so pairs come first.
        each = self.each.with_cut if outlook.length > SAME_LENGTH else self.each.without_cut
        pairs = min(max(int(calls_left / each), self._fewest_pairs(space)), 2 * self.pairs)
        return min(pairs, _pairs_on(space, self.rows, pairs))

    def _fewest_pairs(self, space: Space) -> int:
        if space.holdout is not None or space.objective.goal == "cheaper":
            return self.pairs
        return min(max(CLEAR_CASE_PAIRS, int(CLEAR_CASE_SHARE * self.pairs)), self.pairs)


def plan_holdout(space: Space, rows: int, calls: int, calls_per_pair: int) -> HoldoutPlan:
    """Split `rows` and `calls` between the search and its confirmation."""
    each = PairCalls.of(space, calls_per_pair)
    pairs = _pairs_worth_buying(space, calls / each.with_cut)
    if space.holdout is None:
        most = _most_rows(rows)
        fewest = min(SMALL_HOLDOUT, most)
        held = min(max(pairs, fewest), most)
    else:
        fewest = held = _stated_rows(space.holdout, rows)
    pairs = _pairs_on(space, held, pairs)
    search_calls = FEWEST_SEARCH_PAIRS * each.whole
    # On a tight budget the equal-length check goes short, which can only withhold a confirmation.
    room = max(held * each.whole, min(calls - search_calls, calls * 2 // 3))
    return HoldoutPlan(
        rows=held,
        pairs=pairs,
        calls=min(math.ceil(pairs * each.with_cut), room),
        detectable=_detectable(held, pairs),
        least_calls=fewest * each.whole + search_calls,
        each=each,
    )


def may_cut(space: Space) -> bool:
    """Whether a longer prompt is judged a second time, at equal length."""
    return space.objective.length_control and space.judge is not None and not space.judge.equal_length


def alpha_on(pairs: int, alpha: float) -> float:
    """The level of a holdout with this many pairs."""
    return alpha if pairs >= FULL_ALPHA_PAIRS else alpha / 2


def margin_for_power(alpha: float) -> float:
    """How many standard errors away an effect must be, to be shown four times in five."""
    return NormalDist().inv_cdf(1 - alpha) + NormalDist().inv_cdf(POWER)


def _pairs_to_show(lead: float, alpha: float) -> float:
    return (margin_for_power(alpha) * PAIR_SD / lead) ** 2


def _pairs_worth_buying(space: Space, affordable: float) -> int:
    """A large share of the budget until the gain that matters would show, and a small one beyond."""
    cheaper = space.objective.goal == "cheaper"
    gain, share = (space.objective.margin, 0.5) if cheaper else (GAIN_THAT_MATTERS, 0.4)
    needed = _pairs_to_show(gain * VISIBLE_SHARE, ALPHA)
    return int(max(min(needed, share * affordable), min(0.2 * affordable, MOST_PAIRS)))


def _pairs_on(space: Space, rows: int, wanted: int) -> int:
    return min(max(wanted, rows), rows * MOST_SAMPLES) if space.target.is_random else rows


def _most_rows(rows: int) -> int:
    if rows < FEWEST_ROWS + FEWEST_SEARCH_ROWS:
        raise InputError(
            f"The data has {rows} distinct inputs, and a search with its confirmation needs at least "
            f"{FEWEST_ROWS + FEWEST_SEARCH_ROWS}. Add rows: a few hundred are best."
        )
    return max(FEWEST_ROWS, rows // 2, min(rows - AMPLE_SEARCH_ROWS, rows * 3 // 4))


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


def _detectable(rows: int, pairs: int) -> float:
    variance = ROW_SHARE_OF_VARIANCE + (1 - ROW_SHARE_OF_VARIANCE) * rows / pairs
    margin = margin_for_power(alpha_on(pairs, ALPHA))
    # The second term is the imagined lost row that every bound carries.
    return min(0.5, margin * PAIR_SD * math.sqrt(variance / rows) + 0.5 / rows)
