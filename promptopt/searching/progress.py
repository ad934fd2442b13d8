"""How far a search has come."""

from dataclasses import dataclass, field
from pathlib import Path

from promptopt.budget.forecast import Forecast
from promptopt.results import Spend
from promptopt.spec.space import Budget

CALLS_BEFORE_A_FORECAST = 20


@dataclass(frozen=True)
class Progress:
    stage: str
    spent: Spend
    budget: Budget
    seconds_left: float | None
    """If the whole budget is spent at the pace so far. A search often stops sooner."""
    leader: dict[str, str] = field(default_factory=dict)
    """The options in which the best candidate so far differs from the baseline."""
    objective: float | None = None
    folder: Path | None = None
    """Where the run is stored."""
    forecast: Forecast | None = None
    """Once the first calls have shown what each model's replies cost."""


class Pace:
    """Measures from this command's start, since a resume replays earlier calls in no time."""

    def __init__(self, budget: Budget, before: Spend) -> None:
        self._budget, self._before = budget, before

    def seconds_left(self, spent: Spend) -> float | None:
        calls, usd = spent.calls - self._before.calls, spent.usd - self._before.usd
        if calls < CALLS_BEFORE_A_FORECAST:
            return None
        budget, seconds = self._budget, 60 * (spent.minutes - self._before.minutes)
        ends = [(budget.calls - spent.calls) * seconds / calls]
        if budget.usd and usd > 0:
            ends.append((budget.usd - spent.usd) * seconds / usd)
        if budget.minutes:
            ends.append((budget.minutes - spent.minutes) * 60)
        return max(0.0, min(ends))
