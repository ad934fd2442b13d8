"""Whether length could explain a result."""

from collections.abc import Sequence

import numpy as np

from promptopt.decision.settings import SETTINGS
from promptopt.records import Comparison
from promptopt.stats.length import Floats, Slope, fit_slope, length_term

BY_THE_JUDGE = ("must", "judge")
"""The stages whose verdict length could sway."""


def length_terms(pairs: Sequence[Comparison]) -> Floats:
    """Zero for a pair that the judge did not settle."""
    terms = length_term([pair.length for pair in pairs], [pair.baseline_length for pair in pairs])
    return terms * np.array([pair.stage in BY_THE_JUDGE for pair in pairs], dtype=float)


def length_shift(pairs: Sequence[Comparison]) -> int:
    """1 when the candidate's answers are longer beyond chance, in size or in number; -1 when shorter."""
    terms = length_terms(pairs)
    for values in (terms, np.sign(terms)):
        if abs(values.sum()) > SETTINGS.clear_shift * np.linalg.norm(values):
            return int(np.sign(values.sum()))
    return 0


def shared_slope(tested: Sequence[Comparison], others: Sequence[Comparison] = ()) -> Slope:
    """The slope from all pairs. The tested pairs get a quality of their own, free of the search's luck."""
    named = [(None, pair) for pair in tested] + [(pair.candidate, pair) for pair in others]
    names = [name for name, pair in named if pair.stage == "judge"]
    judged = [pair for _, pair in named if pair.stage == "judge"]
    scores = np.array([pair.score for pair in judged], dtype=float)
    return fit_slope(names, [pair.example for pair in judged], scores, length_terms(judged))


def most_bought(scored: Sequence[Comparison]) -> float:
    """The most win rate that a taste for long answers, or for short ones, could have given away.

    That is half of the mean length term: 30 points for twice the length. Where the shift is clear, the judge
    may also be one that picks by length however small the difference. A fitted slope cannot stand in for
    this. A target that rambles when it is wrong hides a taste for long answers, and one whose fuller
    answers are longer hides a taste for short ones.
    """
    terms = length_terms(scored)
    return float(max(abs(terms.mean()), length_shift(scored) * np.sign(terms).mean())) / 2
