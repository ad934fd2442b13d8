"""A metric's values, in its own units and on the scale of a win rate."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from promptopt.records import Comparison
from promptopt.results import MetricResult
from promptopt.spec.space import Metric
from promptopt.stats.bootstrap import Bootstrap, Mean
from promptopt.stats.length import Floats


@dataclass(frozen=True)
class MetricValues:
    """Over the pairs in which both answers have a value."""

    name: str
    rows: list[str]
    ours: Floats
    theirs: Floats

    @classmethod
    def of(cls, metric: Metric | None, pairs: Sequence[Comparison]) -> Self | None:
        valued = [pair for pair in pairs if pair.value is not None and pair.baseline_value is not None]
        if metric is None or not valued:
            return None
        name = "accuracy" if metric.kind else (metric.function or "").rpartition(":")[2]
        values = np.array([(pair.value, pair.baseline_value) for pair in valued], dtype=float).T
        return cls(name if name.isidentifier() else "the metric", [pair.example for pair in valued], *values)

    @cached_property
    def span(self) -> float:
        """The range: 1 for values from 0 to 1, or else the baseline's, which no candidate can move."""
        both = np.append(self.ours, self.theirs)
        if both.min() >= 0 and both.max() <= 1:
            return 1.0
        return float(np.ptp(self.theirs) or abs(self.theirs[0]) or np.abs(both).max())

    @cached_property
    def largest_change(self) -> float:
        return float(np.abs(self.ours - self.theirs).max()) or self.span

    def size_of(self, pair: Comparison) -> float:
        """By how much a pair was won or lost. An answer that fails a gate has the lowest value seen."""
        if pair.value is None or pair.baseline_value is None or pair.stage not in ("metric", "gate"):
            return self.largest_change
        if pair.stage == "metric":
            return abs(pair.value - pair.baseline_value)
        lowest = float(min(self.ours.min(), self.theirs.min()))
        return min((pair.value if pair.score == 1 else pair.baseline_value) - lowest, self.largest_change)

    def change(self, bootstrap: Bootstrap) -> Mean:
        return bootstrap.mean(self.rows, self.ours - self.theirs, -self.largest_change, self.largest_change)

    def result(self, bootstrap: Bootstrap, alpha: float) -> MetricResult:
        return MetricResult(
            name=self.name,
            is_share=self.is_share,
            baseline=float(self.theirs.mean()),
            winner=float(self.ours.mean()),
            interval=self.change(bootstrap).interval(alpha),
            n=len(set(self.rows)),
        )

    @property
    def is_share(self) -> bool:
        return {*self.ours, *self.theirs} <= {0, 1}

    def amount(self, change: float) -> str:
        return f"{100 * change:.1f} points" if self.is_share else f"{change:.3g}"

    def movement(self) -> str:
        """Such as "accuracy rose from 61% to 74%"."""
        before, after = float(self.theirs.mean()), float(self.ours.mean())
        name = self.name if self.name in ("accuracy", "the metric") else f"the mean of {self.name}"
        return f"{name} {moved(before, after, self.is_share)}"


def moved(before: float, after: float, is_share: bool = True) -> str:
    """With as many digits as it takes to tell the two apart."""
    for form in (".0%", ".1%", ".2%") if is_share else (",.4g", ",.6g", ",.9g"):
        if f"{before:{form}}" != f"{after:{form}}":
            return f"{'rose' if after > before else 'fell'} from {before:{form}} to {after:{form}}"
    return f"stayed at {before:{'.0%' if is_share else ',.4g'}}"
