"""Noise pulls every win rate towards 0.5, which is safe for "better" and unsafe for "no worse"."""

import math
from collections.abc import Sequence

import numpy as np

from promptopt.records import Comparison


def visible_margin(pairs: Sequence[Comparison], margin: float) -> float:
    """How large a true loss of `margin` looks through this judge."""
    return margin - (1 - _visible_share(pairs)) * min(margin, _judged_share(pairs) / 2)


def loss_behind(pairs: Sequence[Comparison], visible: float) -> float:
    """The largest true loss that looks like `visible` through this judge: `visible_margin` in reverse."""
    share = _visible_share(pairs)
    return min(0.5, visible / max(share, 1e-9), visible + (1 - share) * _judged_share(pairs) / 2)


def _visible_share(pairs: Sequence[Comparison]) -> float:
    """At least about how much of a true difference shows through the judge's noise.

    The two orders are two readings of one pair, so that share is the root of their correlation.
    """
    votes = np.array([pair.votes for pair in pairs if pair.votes is not None]).reshape(-1, 2) * 2 - 1
    decisive = (votes**2).sum() / 2
    if not decisive:
        return 1.0
    correlation = votes.prod(axis=1).sum() / decisive
    return math.sqrt(max(0.0, correlation - math.sqrt((1 - correlation**2) / decisive)))


def _judged_share(pairs: Sequence[Comparison]) -> float:
    return sum(pair.stage == "judge" for pair in pairs) / sum(pair.score is not None for pair in pairs)
