"""Length control: logit P(win) = quality[candidate] + slope * tanh(log(length / baseline length))."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit, ndtri

from promptopt.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

Floats = NDArray[np.float64]

QUALITY_PRIOR_SD = 1.0
SLOPE_PRIOR_SD = 3.0
COLUMNS = ("candidate", "example", "score", "length", "baseline_length")


@dataclass(frozen=True)
class Slope:
    """The judge's taste for length: a normal estimate, which is below zero for a taste for short answers."""

    centre: float = 0.0
    error: float = 0.0

    @property
    def value(self) -> float:
        """What a length-controlled win rate uses, so that padding never earns credit."""
        return max(self.centre, 0.0)

    def spread(self, count: int) -> Floats:
        """Equally likely values."""
        return self.centre - self.error * ndtri((np.arange(count) + 0.5) / count)


def length_term(length: ArrayLike, baseline_length: ArrayLike) -> Floats:
    """Between -1 and 1, so that cutting an answer to a few words earns only a bounded credit."""
    return np.tanh(np.log(np.maximum(length, 1) / np.maximum(baseline_length, 1)))


def numbered(names: Sequence[object]) -> NDArray[np.intp]:
    """Equal names get equal numbers, counted from zero."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], dtype=np.intp)


def fit_slope(
    candidates: Sequence[object], examples: Sequence[object], scores: Floats, terms: Floats
) -> Slope:
    """One slope for all candidates, from judged pairs, by Newton's method."""
    if not len(scores):
        return Slope()
    group = numbered(candidates)
    quality, slope = np.zeros(group.max() + 1), 0.0
    for _ in range(50):
        chance = expit(quality[group] + slope * terms)
        residual, weight = scores - chance, chance * (1 - chance)
        quality_precision = np.bincount(group, weight) + QUALITY_PRIOR_SD**-2
        quality_step = (np.bincount(group, residual) - quality / QUALITY_PRIOR_SD**2) / quality_precision
        mean_term = np.bincount(group, weight * terms) / quality_precision
        centred = terms - mean_term[group]
        precision = (weight * centred) @ terms + SLOPE_PRIOR_SD**-2
        step = ((residual - weight * quality_step[group]) @ terms - slope / SLOPE_PRIOR_SD**2) / precision
        quality_step -= mean_term * step
        size = max(abs(step), np.abs(quality_step).max())
        quality += quality_step / max(size, 1)
        slope += step / max(size, 1)
        if size < 1e-8:
            break
    # Pairs on one input share its baseline answer, so they can say less than their number suggests.
    by_input = np.linalg.norm(np.bincount(numbered(examples), residual * centred)) / precision
    return Slope(float(slope), float(max(by_input, precision**-0.5)))


def rate_at_equal_length(raw_rate: ArrayLike, terms: Floats, slope: float) -> Floats:
    """The rate with no length term, of a candidate whose judged pairs average `raw_rate`."""
    rates = expit(np.linspace(-8, 8, 65))
    rates[[0, -1]] = 0, 1
    raw_rates = expit(logit(rates)[:, None] + slope * terms).mean(axis=1) if len(terms) else rates
    return np.asarray(np.interp(np.asarray(raw_rate), raw_rates, rates))


def length_controlled(frame: "pd.DataFrame") -> "pd.DataFrame":
    """Each candidate's `raw_win_rate`, length-controlled `win_rate`, `length_ratio` and `pairs`.

    `frame` has one judged pair a row: `candidate`, `example`, `score` (0 to 1; empty when missing),
    `length` and `baseline_length`. The shared slope is in the result's `attrs["length_slope"]`.
    """
    pairs = _scored(frame)
    terms = length_term(pairs["length"].to_numpy(), pairs["baseline_length"].to_numpy())
    slope = fit_slope(
        pairs["candidate"].tolist(), pairs["example"].tolist(), pairs["score"].to_numpy(), terms
    )
    groups = pairs.groupby("candidate", observed=True)
    table = groups["score"].mean().to_frame("raw_win_rate")
    table["win_rate"] = [
        float(rate_at_equal_length(raw, terms[groups.indices[name]], slope.value))
        for name, raw in table["raw_win_rate"].items()
    ]
    table["length_ratio"] = groups["length"].sum() / groups["baseline_length"].sum().clip(lower=1)
    table["pairs"] = groups.size()
    table.attrs["length_slope"] = slope.value
    return table


def _scored(frame: "pd.DataFrame") -> "pd.DataFrame":
    if absent := [name for name in COLUMNS if name not in getattr(frame, "columns", ())]:
        raise InputError(f"The frame lacks {', '.join(absent)}. It needs the columns {', '.join(COLUMNS)}.")
    pairs = frame.loc[frame["score"].notna().to_numpy(), list(COLUMNS)]
    longest = np.finfo(float).max
    for name, most, rule in (
        ("score", 1, "numbers from 0 to 1"),
        ("length", longest, "numbers of characters"),
        ("baseline_length", longest, "numbers of characters"),
    ):
        try:
            pairs[name] = pairs[name].astype(float)
        except (TypeError, ValueError) as error:
            raise InputError(f"The column {name} must hold {rule}: {error}") from None
        if len(wrong := pairs[name][~pairs[name].between(0, most)]):
            raise InputError(f"The column {name} must hold {rule}; row {wrong.index[0]} has {wrong.iloc[0]}.")
    return pairs
