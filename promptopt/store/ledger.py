"""The budget. A call is written down at its worst case before it is sent, and corrected when it ends."""

import asyncio
import contextlib
import math
import time
import uuid
from collections import defaultdict
from collections.abc import Callable
from typing import Literal

from promptopt.errors import BudgetSpent, PromptoptError
from promptopt.results import Spend
from promptopt.spec.space import Budget
from promptopt.store.account import Account, Bill, Hold, Unbilled
from promptopt.store.base import Store
from promptopt.store.batches import Batches

_ACCOUNTS = "accounts"
_POLL_SECONDS = 0.1
# Calls in flight may hold only this share of what is left, in case their worst cases are too low.
_SHARE_AT_RISK = 0.5
_DELAY_SHARE, _LONGEST_DELAY = 0.03, 0.02
_FEWEST_TO_GROUP = 8

Cap = Literal["calls", "usd", "minutes"]
_Entry = Hold | tuple[Hold, Bill] | None


class Ledger:
    """One account's spend, shared by its workers and carried across resumes. `clock` gives seconds."""

    def __init__(
        self, database: Store, account: str, budget: Budget, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.account = account
        self.budget = budget
        self._database = database
        self._clock = clock
        self._capped = budget.usd is not None
        self._worker = uuid.uuid4().hex
        self._in_flight: dict[int, Hold] = {}
        self._batches = Batches(database, self._write, self._commit_delay)
        self._queue = asyncio.Lock()
        self._settled = asyncio.Event()
        self._broken: PromptoptError | None = None
        self.keep_back()
        database.join(self._worker)
        stored = Account.of(database.get(_ACCOUNTS, account))
        self.began_in_format = stored.began_in_format
        # Workers share one clock, which runs only while one of them does.
        self._began = clock() - stored.seconds

    def keep_back(self, calls: int = 0, usd: float = 0.0, minutes: float = 0.0) -> None:
        """Until changed, this process's reservations must leave that much unspent."""
        self._most_calls = self.budget.calls - calls
        self._most_usd = (self.budget.usd or math.inf) - usd
        self._most_seconds = ((self.budget.minutes or math.inf) - minutes) * 60

    def spent(self) -> Spend:
        account = Account.of(self._database.get(_ACCOUNTS, self.account))
        self._forget_dead(account)
        estimated = account.estimated_usd(self._capped)
        return Spend(
            calls=account.calls,
            usd=round(account.usd + estimated, 12),
            assumed_usd=round(account.assumed_usd + estimated, 12),
            assumed_calls=account.assumed_calls,
            minutes=max(account.seconds, self._seconds()) / 60,
            input_tokens=account.input_tokens,
            output_tokens=account.output_tokens,
            unpriced_calls=account.unpriced_calls,
            calls_by_purpose=account.calls_by_purpose,
        )

    def seconds_to_start(self) -> float:
        """For how much longer a call may begin."""
        return self._most_seconds - self._seconds()

    def seconds_to_finish(self) -> float:
        """For how much longer a call that has begun may run."""
        return (self.budget.minutes or math.inf) * 60 - self._seconds()

    def refusal(self, cap: Cap) -> BudgetSpent:
        limit = getattr(self.budget, cap)
        return BudgetSpent(f"The next call does not fit in budget.{cap}, which is {limit:.10g}.")

    async def reserve(self, hold: Hold) -> None:
        """Waits while only calls in flight are in the way. Raises BudgetSpent. Follow it with `settle`."""
        try:
            if not self._queue.locked() and await self._granted(hold):
                return
            async with self._queue:
                self._settled.clear()
                while not await self._granted(hold):
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout(_POLL_SECONDS):
                            await self._settled.wait()
                    self._settled.clear()
        except asyncio.CancelledError:
            self._batches.submit((hold, Bill("unsent"))).cancel()
            raise

    async def settle(self, hold: Hold, bill: Bill) -> None:
        written = self._batches.submit((hold, bill))
        self._settled.set()
        await written

    def halt(self, error: PromptoptError) -> None:
        """Refuse all further calls: nothing may be paid for once it cannot be written down."""
        self._broken = error

    async def save(self) -> None:
        """Write the clock, after everything that is waiting to be written."""
        await self._batches.submit(None)

    async def _granted(self, hold: Hold) -> bool:
        if cap := await self._batches.submit(hold):
            raise self.refusal(cap)
        return hold.granted

    def _seconds(self) -> float:
        return self._clock() - self._began

    def _commit_delay(self) -> float:
        """A small share of a call's time. Calls then start in groups, with one write for each group."""
        oldest = next(iter(self._in_flight.values()), None)
        if oldest is None or len(self._in_flight) < _FEWEST_TO_GROUP:
            return 0.0
        return min(_LONGEST_DELAY, _DELAY_SHARE * (self._clock() - oldest.granted_at))

    def _write(self, entries: list[_Entry]) -> list[Cap | None]:
        if self._broken:
            raise PromptoptError(str(self._broken))
        try:
            with self._database.editing(_ACCOUNTS, self.account) as document:
                account = Account.of(document)
                outcomes = [self._enter(account, entry) for entry in entries]
                if any(isinstance(entry, Hold) and not entry.granted for entry in entries):
                    self._forget_dead(account)
                account.in_flight[self._worker] = self._held(account)
                account.seconds = max(account.seconds, self._seconds())
                document.clear()
                document.update(account.document())
        except PromptoptError as error:
            self.halt(error)
            raise
        return outcomes

    def _enter(self, account: Account, entry: _Entry) -> Cap | None:
        if isinstance(entry, Hold):
            return self._grant(account, entry)
        if entry and self._in_flight.pop(id(entry[0]), None):
            account.settle(*entry, self._capped)
        return None

    def _grant(self, account: Account, hold: Hold) -> Cap | None:
        """The cap that refuses it for good, if any. A hold that is neither refused nor granted must wait."""
        if account.calls >= self._most_calls:
            return "calls"
        if self.seconds_to_start() <= 0:
            return "minutes"
        if self._capped and hold.usd:
            left = self._most_usd - account.usd - account.estimated_usd(capped=True)
            others = (kinds for worker, kinds in account.in_flight.items() if worker != self._worker)
            at_risk = sum(held.most_usd for kinds in others for held in kinds.values())
            at_risk += sum(map(account.at_risk, self._in_flight.values()))
            # A bill that is on its way may yet lower what is assumed for lost calls.
            if at_risk and at_risk + account.at_risk(hold) > left * _SHARE_AT_RISK:
                return None
            if account.most_usd(hold) > left:
                return "usd"
        hold.granted, hold.granted_at = True, self._clock()
        account.count(hold, 1)
        self._in_flight[id(hold)] = hold
        return None

    def _held(self, account: Account) -> dict[str, Unbilled]:
        kinds: defaultdict[str, list[Hold]] = defaultdict(list)
        for hold in self._in_flight.values():
            kinds[hold.kind].append(hold)
        return {
            kind: Unbilled(len(held), sum(one.input_usd for one in held), sum(map(account.most_usd, held)))
            for kind, held in kinds.items()
        }

    def _forget_dead(self, account: Account) -> None:
        for worker in account.in_flight.keys() - {self._worker}:
            if not self._database.is_living(worker):
                account.lose(worker)
