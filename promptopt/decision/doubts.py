"""Ways in which a judge's scores can mislead, whatever their interval."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from promptopt.decision.bounds import judged_terms
from promptopt.records import Comparison
from promptopt.stats.length import Floats

MUCH_LONGER = 1.25
STEEPEST_TASTE = 0.5
"""Win rate for a unit of the length term: 30 points at twice the length, the most that is reported."""


def length_shift(pairs: Sequence[Comparison]) -> int:
    """1 when the candidate's judged answers are longer beyond chance, -1 when shorter, else 0."""
    return _clear_sign(judged_terms(pairs))


def most_bought_by_length(pairs: Sequence[Comparison]) -> float:
    """The win rate that length alone could explain, whatever slope was fitted.

    The fitted slope cannot be trusted for this: a target that rambles on its worse answers flattens it.
    """
    terms = judged_terms(pairs)
    longer = np.sign(terms)
    # Some judges pick the longer answer however small the difference.
    by_any_margin = 0.5 * longer.sum() if _clear_sign(longer) > 0 else 0.0
    scored = sum(pair.score is not None for pair in pairs)
    return float(max(0.0, STEEPEST_TASTE * terms.sum(), by_any_margin)) / scored


def gives_one_reply(pairs: Sequence[Comparison]) -> bool:
    """Whether the candidate says the same to every input while the baseline does not."""
    ours, theirs = _commonest_shares(pairs)
    return ours == 1 > theirs


def mostly_one_reply(pairs: Sequence[Comparison]) -> bool:
    """A fixed reply with a few slips. A right answer to lopsided inputs can look the same."""
    ours, theirs = _commonest_shares(pairs)
    return ours >= 0.8 and theirs < 0.3


def visible_share(pairs: Sequence[Comparison]) -> float:
    """At least about how much of a true difference shows through the judge's noise.

    The two orders are two readings of one pair, so that share is the root of their correlation.
    """
    votes = np.array([pair.votes for pair in pairs if pair.votes is not None]).reshape(-1, 2) * 2 - 1
    decisive = (votes**2).sum() / 2
    if not decisive:
        return 1.0
    correlation = votes.prod(axis=1).sum() / decisive
    return math.sqrt(max(0.0, correlation - math.sqrt((1 - correlation**2) / decisive)))


def visible_margin(pairs: Sequence[Comparison], margin: float) -> float:
    """How large a true loss of `margin` looks through this judge.

    Noise pulls every win rate towards 0.5, which is safe for "better" and unsafe for "no worse".
    """
    return margin - (1 - visible_share(pairs)) * min(margin, _judged_share(pairs) / 2)


def loss_behind(pairs: Sequence[Comparison], visible: float) -> float:
    """The largest true loss that looks like `visible` through this judge: `visible_margin` in reverse."""
    share = visible_share(pairs)
    return min(0.5, visible / max(share, 1e-9), visible + (1 - share) * _judged_share(pairs) / 2)


def _commonest_shares(pairs: Sequence[Comparison]) -> tuple[float, float]:
    """The share of the candidate's answers that are its commonest one, and the same for the baseline."""
    answered = [pair for pair in pairs if pair.answer.strip() and pair.baseline_answer.strip()]
    if len({pair.example for pair in answered}) < 2:
        return 0.0, 0.0

    def share(texts: Iterable[str]) -> float:
        return max(Counter(" ".join(text.casefold().split()) for text in texts).values()) / len(answered)

    return share(pair.answer for pair in answered), share(pair.baseline_answer for pair in answered)


def _judged_share(pairs: Sequence[Comparison]) -> float:
    return sum(pair.stage == "judge" for pair in pairs) / sum(pair.score is not None for pair in pairs)


def _clear_sign(values: Floats) -> int:
    return int(np.sign(values.sum())) if abs(values.sum()) > 2 * np.linalg.norm(values) else 0
