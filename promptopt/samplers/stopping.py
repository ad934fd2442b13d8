"""When a search has learned enough, and whether its leader is worth a test."""

import math

from promptopt.records import Choices
from promptopt.samplers.acquisition import Acquisition

UNCONFIRMABLE = 0.045
UNCONFIRMABLE_ERRORS = 1.5
"""A worth that the holdout would not show: this over the root of the budget's pairs, or the above if less."""
SETTLED_SHARE = 0.15
SETTLING_PAIRS, SETTLING_PAIRS_AN_OPTION = 60, 8
PATIENCE = 2.0
"""Real options combine in ways that an early model cannot foresee, so it is sure too soon.

It must stay sure of one leader while the pairs grow by this factor.
"""

LEAST_UTILITY = 0.005
LEAST_DOUBT = 0.04
WORTH_A_TEST = 0.05
SHORT_SEARCH = 500
"""Under this many pairs the bar is lower: estimates are shrunk hard, and the holdout is the better test."""


class Stopping:
    """Its state changes only in `notice`, so a replay of that restores it."""

    def __init__(self, planned_pairs: int, scale: float) -> None:
        """`scale` is the goal's: with no judge, ten points of accuracy are five of win rate."""
        self._unconfirmable = scale * min(
            UNCONFIRMABLE, UNCONFIRMABLE_ERRORS / math.sqrt(max(planned_pairs, 1))
        )
        self.settled = False
        self._sure_since = 0
        self._sure_of: Choices | None = None

    def notice(self, acquisition: Acquisition, pairs: int) -> None:
        """More calls are unlikely to pay once the pick is near the best, or the best is slight."""
        regret = acquisition.attainable - float(acquisition.utility[acquisition.best])
        sure_of = None
        if acquisition.attainable < self._unconfirmable:
            sure_of = acquisition.choices[0]
        elif regret < SETTLED_SHARE * self._unconfirmable:
            sure_of = acquisition.choices[acquisition.best]
        if sure_of is None or sure_of != self._sure_of:
            self._sure_of, self._sure_since = sure_of, pairs
        least = SETTLING_PAIRS + SETTLING_PAIRS_AN_OPTION * sum(acquisition.model.design.sizes)
        self.settled = pairs >= max(least, PATIENCE * self._sure_since)


def is_worth_a_test(acquisition: Acquisition, pairs: int, scale: float) -> bool:
    """Whether the leader is expected to gain clearly, or is nearly sure to gain a little."""
    utility = acquisition.utility[acquisition.best] / scale
    if not pairs or utility < LEAST_UTILITY:
        return False
    doubt = (acquisition.gains[:, acquisition.best] <= 0).mean()
    return bool(utility >= WORTH_A_TEST * min(pairs / SHORT_SEARCH, 1) ** 0.5 or doubt <= LEAST_DOUBT)
