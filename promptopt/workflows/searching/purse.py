"""Keeps enough of the budget back that a search always ends in a decision."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from promptopt.spec.space import Budget
from promptopt.store.ledger import Ledger
from promptopt.workflows.searching.allowance import Allowance

MARGIN = 1.3
"""On observed dollars and minutes a call, since the finalist may be wordier than the average."""
MOST_KEPT = 0.5


@dataclass
class Purse:
    """The search counts each distinct request once, whether or not the cache answered it.

    So neither a warm cache nor the timing of replies moves the trial at which it stops. The ledger,
    which counts what was really paid, is the backstop when failed calls eat into the budget.
    """

    ledger: Ledger
    budget: Budget
    allowance: Allowance
    _seen: set[str] = field(default_factory=set)
    _usd: float = 0.0

    def charge(self, charges: Mapping[str, float]) -> None:
        self._usd += sum(usd for key, usd in charges.items() if key not in self._seen)
        self._seen.update(charges)

    @property
    def spare_calls(self) -> int:
        return self.allowance.search_calls - len(self._seen)

    def limit_for(self, pairs: int) -> str | None:
        """The limit that this many more pairs might pass."""
        calls = pairs * self.allowance.pair_calls
        if len(self._seen) + calls > self.allowance.search_calls:
            return "calls"
        if self.budget.usd and self._usd + calls * self._usd_a_call + self._usd_kept > self.budget.usd:
            return "usd"
        return None

    def keep_back(self, pairs_in_flight: int) -> None:
        spent = self.ledger.spent()
        allowance = self.allowance
        planned = allowance.audit_calls + allowance.writer_calls + pairs_in_flight * allowance.pair_calls
        attempts_a_call = max(1.0, spent.calls / (len(self._seen) + planned + 1))
        calls = math.ceil(allowance.holdout.calls * min(attempts_a_call, 2.0))
        minutes = calls * MARGIN * spent.minutes / max(spent.calls, 1)
        self.ledger.keep_back(
            calls=calls, usd=self._usd_kept, minutes=min(minutes, MOST_KEPT * (self.budget.minutes or 0))
        )

    def release(self) -> None:
        self.ledger.keep_back()

    def pairs_affordable(self) -> int:
        """How many pairs can be begun at once without leaving them all half judged."""
        spent = self.ledger.spent()
        calls = float(self.budget.calls - spent.calls)
        if self.budget.usd and self._usd_a_call:
            calls = min(calls, (self.budget.usd - spent.usd) / (MARGIN * self._usd_a_call))
        return int(calls // self.allowance.pair_calls)

    @property
    def _usd_a_call(self) -> float:
        return self._usd / max(len(self._seen), 1)

    @property
    def _usd_kept(self) -> float:
        wanted = self.allowance.holdout.calls * self._usd_a_call * MARGIN
        return min(wanted, MOST_KEPT * (self.budget.usd or 0))
