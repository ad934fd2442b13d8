"""What `compare` found."""

from promptopt.decision.regression import Outcome
from promptopt.decision.settings import SETTINGS
from promptopt.results import FORMAT_VERSION, Estimate, Guard, Interval, MetricResult, Spend


class CompareResult(Estimate):
    """What `compare --json` prints."""

    format_version: int = FORMAT_VERSION
    decision: Outcome
    reason: str
    n: int
    """Rows with a score."""
    pairs: int
    missing: int = 0
    win_rate_interval: Interval
    level: float = round(1 - 2 * SETTINGS.regression_alpha, 3)
    """Of both intervals."""
    equal_length_win_rate: float | None = None
    undetectable_loss: float
    """In win rate. A smaller loss would be caught less than four times in five."""
    saving_per_thousand: float | None = None
    metric: MetricResult | None = None
    guards: tuple[Guard, ...] = ()
    spent: Spend = Spend()
    notes: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return self.decision == "no_regression"


UNCHANGED = CompareResult(
    decision="no_regression",
    reason="The candidate is the baseline, word for word, so no call was made.",
    n=0,
    pairs=0,
    raw_win_rate=0.5,
    win_rate=0.5,
    win_rate_interval=(0.5, 0.5),
    length_ratio=1,
    cost_ratio=1,
    objective=0.5,
    interval=(0.5, 0.5),
    undetectable_loss=0,
)
