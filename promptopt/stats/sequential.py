"""A test of wins, ties and losses that may be looked at after every pair.

It bets on each pair at the odds that are fair when the mean score is `even`. At fair odds, the chance
that a bettor's capital ever grows twentyfold is at most 5% (Ville's inequality), whenever one looks.
"""

import math
from collections.abc import Sequence

import numpy as np

ALPHA = 0.05
DECISIVE = math.log(1 / ALPHA)

# The capital is spread over bettors who risk these shares of it, for or against. Few are bold.
_STAKES = np.linspace(-1, 1, 202)[1:-1]
_SHARES = (1 - _STAKES**2) / (1 - _STAKES**2).sum()


def evidence(scores: Sequence[float], even: float = 0.5) -> float:
    """The log of the capital's growth. Scores are 1, 0.5 or 0."""
    bets = _STAKES / np.where(_STAKES > 0, even, 1 - even)
    growth = np.log(_SHARES)
    for score in (0.0, 0.5, 1.0):
        growth = growth + scores.count(score) * np.log1p(bets * (score - even))
    return float(np.logaddexp.reduce(growth))


def direction(scores: Sequence[float], even: float = 0.5) -> int:
    """1 when the mean score is shown to be above `even`, -1 when below, and 0 while undecided."""
    if evidence(scores, even) < DECISIVE:
        return 0
    return 1 if sum(scores) > even * len(scores) else -1
