"""Keeps enough of the budget back that a search always ends in a decision."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from promptopt.budget.plan import BudgetPlan
from promptopt.decision.holdout_plan import Outlook
from promptopt.results import Spend
from promptopt.spec.space import Space
from promptopt.store.ledger import Ledger

MARGIN = 1.3
"""On observed dollars and minutes a call, since the finalist may be wordier than the average."""
HIDDEN_FAILURES = 4
"""A margin on the failures seen, most of which are hidden while calls in flight count as made."""
MOST_KEPT = 0.5
"""Of the dollars and minutes that the first calls and the audit left."""


@dataclass
class HoldoutReserve:
    """The search counts each distinct request once, whether or not the cache answered it.

    So neither a warm cache nor the timing of replies moves the trial at which it stops. The ledger,
    which counts what was really paid, is the backstop when failed calls eat into the budget.
    """

    ledger: Ledger
    space: Space
    plan: BudgetPlan
    forecast_usd_a_call: float
    """Stands in until the first trial has shown what a call costs."""
    before: Spend
    """What was spent when the trials first began."""
    holdout_calls: int
    """What the present leader's test would need."""
    abandoned_calls: int = 0
    """Paid for by trials that are not replayed."""
    set_aside: float = 0.0
    """The share of the search's calls and dollars that is kept for the writer's edits."""
    _seen: set[str] = field(default_factory=set)
    _usd: float = 0.0
    _failures: float = 0.0
    """Attempts that were paid for and brought nothing, for each call."""
    _kept: tuple[float, float] = (0.0, 0.0)
    """Dollars and minutes."""

    def charge(self, charges: Mapping[str, float]) -> None:
        self._usd += sum(usd for key, usd in charges.items() if key not in self._seen)
        self._seen.update(charges)

    def expect(self, outlook: Outlook) -> None:
        self.holdout_calls = self.plan.holdout.calls_for(self.space, outlook)

    @property
    def _unspent_calls(self) -> int:
        """Of those that the search and the holdout share."""
        return self.space.budget.calls - self.plan.audit_calls - self.abandoned_calls - len(self._seen)

    def calls_for_holdout(self) -> int:
        """Failed and lost calls are paid for too, so the ledger may have fewer left."""
        return min(self._unspent_calls, int(self._calls_payable(self.ledger.spent())))

    def reason_to_stop(self, trials: int, calls: int) -> str | None:
        """Why a search that has run these trials may not make this many more calls."""
        if self.space.budget.trials is not None and trials >= self.space.budget.trials:
            return "the `trials` budget was reached"
        limit = self.limit_for(calls)
        return limit and f"its share of the `{limit}` budget was spent"

    def limit_for(self, calls: int) -> str | None:
        """The limit that this many more calls might pass."""
        if calls + self.holdout_calls + self.set_aside * self.plan.search_calls > self._unspent_calls:
            return "calls"
        usd = (self._usd_to_share - self._usd_kept(self.holdout_calls * self._usd_a_call)) * (
            1 - self.set_aside
        )
        if self.space.budget.usd and self._seen and self._usd + calls * self._usd_a_call > usd:
            return "usd"
        return None

    def has_room_for(self, calls: int) -> bool:
        """Whether the search's dollars and minutes would see this many calls through, if all began now."""
        if not (self.space.budget.usd or self.space.budget.minutes):
            return True
        return calls <= self._calls_left(self.ledger.spent(), *self._kept)

    def keep_back(self, calls_in_flight: int) -> None:
        spent = self.ledger.spent()
        # The calls before the trials were only estimated, so an excess there is no sign of failures.
        planned = self.before.calls + len(self._seen) + calls_in_flight
        self._failures = max(spent.calls / (planned + 1) - 1, 0)
        # A trial that has begun may finish though the holdout's need grows, or timing would decide its fate.
        needed = min(self.holdout_calls, max(self._unspent_calls - calls_in_flight, 0))
        calls = math.ceil(needed * (1 + min(HIDDEN_FAILURES * self._failures, 1)))
        minutes = min(calls * MARGIN * _minutes_an_attempt(spent), MOST_KEPT * self._minutes_to_share)
        self._kept = self._usd_kept(calls * self._usd_an_attempt(spent)), minutes
        self.ledger.keep_back(calls, *self._kept)

    def release(self) -> None:
        self.ledger.keep_back()

    def pairs_affordable(self) -> int:
        """How many pairs can be begun at once without leaving them all half judged."""
        spent = self.ledger.spent()
        calls = min(self._calls_payable(spent), self._calls_left(spent, 0, 0) / MARGIN)
        return int(calls // self.plan.pair_calls)

    def _calls_payable(self, spent: Spend) -> float:
        return (self.space.budget.calls - spent.calls) / (1 + min(MARGIN * self._failures, 1))

    def _calls_left(self, spent: Spend, usd_kept: float, minutes_kept: float) -> float:
        """As far as dollars and minutes go."""
        calls = math.inf
        if self.space.budget.usd and (usd := self._usd_an_attempt(spent)):
            calls = (self.space.budget.usd - usd_kept - spent.usd) / usd
        if self.space.budget.minutes and spent.calls:
            minutes = self.space.budget.minutes - minutes_kept - spent.minutes
            calls = min(calls, minutes / _minutes_an_attempt(spent))
        return calls

    def _usd_an_attempt(self, spent: Spend) -> float:
        """With a share of what is assumed for lost calls, which can dwarf the rest."""
        return self._usd_a_call + spent.assumed_usd / max(spent.calls, 1)

    @property
    def _usd_a_call(self) -> float:
        return self._usd / len(self._seen) if self._seen else self.forecast_usd_a_call

    def _usd_kept(self, holdout_usd: float) -> float:
        return min(holdout_usd * MARGIN, MOST_KEPT * self._usd_to_share)

    @property
    def _usd_to_share(self) -> float:
        return max((self.space.budget.usd or 0) - self.before.usd, 0)

    @property
    def _minutes_to_share(self) -> float:
        return max((self.space.budget.minutes or 0) - self.before.minutes, 0)


def _minutes_an_attempt(spent: Spend) -> float:
    return spent.minutes / max(spent.calls, 1)
