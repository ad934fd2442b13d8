"""The budget. A call is written down at its worst case before it is sent, and corrected when it ends."""

import asyncio
import contextlib
import math
import time
import uuid
from dataclasses import dataclass, field
from typing import Literal

from promptopt.errors import BudgetSpent, PromptoptError
from promptopt.results import Spend
from promptopt.spec.space import Budget
from promptopt.store.batches import Batches
from promptopt.store.database import Database, Documents, lock_number

_ACCOUNTS = "accounts"
_POLL_SECONDS = 0.1
# Calls in flight are lost in a kill at their worst case, so they may hold only this share of what is left.
_SHARE_AT_RISK = 0.5

Cap = Literal["calls", "usd", "minutes"]


@dataclass(slots=True)
class Hold:
    """One attempt's claim on the budget."""

    purpose: str
    usd: float
    """The most that it can cost."""
    priced: bool
    granted: bool = False


@dataclass(frozen=True, slots=True)
class _Bill:
    hold: Hold
    usd: float | None = 0.0
    input_tokens: int = 0
    output_tokens: int = 0
    sent: bool = True


@dataclass
class _Account:
    calls: int = 0
    usd: float = 0.0
    """With the calls in flight, and those lost, at their worst case."""
    assumed_usd: float = 0.0
    seconds: float = 0.0
    input_tokens: int = 0
    output_tokens: int = 0
    unpriced_calls: int = 0
    calls_by_purpose: dict[str, int] = field(default_factory=dict)
    held: dict[str, float] = field(default_factory=dict)
    """For each living worker, the part of `usd` that is in flight."""

    def count(self, hold: Hold, calls: int) -> None:
        self.calls += calls
        self.unpriced_calls += 0 if hold.priced else calls
        self.calls_by_purpose[hold.purpose] = self.calls_by_purpose.get(hold.purpose, 0) + calls


class Ledger:
    """One account's spend, shared by its workers and carried across resumes."""

    def __init__(self, database: Database, account: str, budget: Budget) -> None:
        self.account = account
        self.budget = budget
        self._database = database
        self._worker = uuid.uuid4().hex
        self._in_flight: dict[int, float] = {}
        self._batches = Batches(database, self._write)
        self._queue = asyncio.Lock()
        self._settled = asyncio.Event()
        self._broken: PromptoptError | None = None
        self.keep_back()
        if database.shared:
            with database.session() as session:
                session.exec_driver_sql(f"SELECT pg_advisory_lock({lock_number(self._worker)})").close()
        with database.documents() as documents:
            # Workers share one clock, which runs only while one of them does.
            self._began = time.monotonic() - self._read(documents).seconds

    def keep_back(self, calls: int = 0, usd: float = 0.0, minutes: float = 0.0) -> None:
        """Until changed, this process's reservations must leave that much unspent."""
        self._most_calls = self.budget.calls - calls
        self._most_usd = (self.budget.usd or math.inf) - usd
        self._most_seconds = ((self.budget.minutes or math.inf) - minutes) * 60

    def spent(self) -> Spend:
        with self._database.documents() as documents:
            account = self._read(documents)
            self._forget_dead(documents, account)
        return Spend(
            calls=account.calls,
            usd=max(0.0, round(account.usd - sum(account.held.values()), 12)),
            assumed_usd=account.assumed_usd,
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

    async def reserve(self, purpose: str, usd: float, priced: bool = True) -> Hold:
        """Waits while only calls in flight are in the way. Raises BudgetSpent. Follow it with `settle`."""
        hold = Hold(purpose, usd, priced)
        try:
            if not self._queue.locked() and await self._granted(hold):
                return hold
            async with self._queue:
                self._settled.clear()
                while not await self._granted(hold):
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout(_POLL_SECONDS):
                            await self._settled.wait()
                    self._settled.clear()
        except asyncio.CancelledError:
            self._batches.submit(_Bill(hold, sent=False)).cancel()
            raise
        return hold

    async def settle(self, hold: Hold, usd: float | None, input_tokens: int, output_tokens: int) -> None:
        """`usd` is None when no bill arrived, and then all that was held stays spent."""
        written = self._batches.submit(_Bill(hold, usd, input_tokens, output_tokens))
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
        return time.monotonic() - self._began

    def _read(self, documents: Documents) -> _Account:
        return _Account(**documents.get(_ACCOUNTS, self.account) or {})

    def _write(self, entries: list[Hold | _Bill | None]) -> list[Cap | None]:
        if self._broken:
            raise PromptoptError(str(self._broken))
        try:
            with self._database.editing(_ACCOUNTS, self.account) as (document, documents):
                account = _Account(**document)
                outcomes = [self._enter(account, entry) for entry in entries]
                if any(isinstance(entry, Hold) and not entry.granted for entry in entries):
                    self._forget_dead(documents, account)
                account.seconds = max(account.seconds, self._seconds())
                document.update(vars(account))
        except PromptoptError as error:
            self.halt(error)
            raise
        return outcomes

    def _enter(self, account: _Account, entry: Hold | _Bill | None) -> Cap | None:
        if isinstance(entry, Hold):
            return self._grant(account, entry)
        if entry and entry.hold.granted:
            if entry.usd is None:
                account.assumed_usd += entry.hold.usd
            else:
                account.usd += entry.usd - entry.hold.usd
            account.input_tokens += entry.input_tokens
            account.output_tokens += entry.output_tokens
            if not entry.sent:
                account.count(entry.hold, -1)
            del self._in_flight[id(entry.hold)]
            account.held[self._worker] = sum(self._in_flight.values())
        return None

    def _grant(self, account: _Account, hold: Hold) -> Cap | None:
        """The cap that refuses it for good, if any. A hold that is neither refused nor granted must wait."""
        if account.calls >= self._most_calls:
            return "calls"
        if self.seconds_to_start() <= 0:
            return "minutes"
        held = sum(account.held.values())
        left = self._most_usd - (account.usd - held)
        if hold.usd and hold.usd > left:
            return "usd"
        if not (hold.usd and held and held + hold.usd > left * _SHARE_AT_RISK):
            hold.granted = True
            account.count(hold, 1)
            account.usd += hold.usd
            self._in_flight[id(hold)] = hold.usd
            account.held[self._worker] = sum(self._in_flight.values())
        return None

    def _forget_dead(self, documents: Documents, account: _Account) -> None:
        """What a dead worker held stays spent, and nobody waits for it."""
        for worker in account.held.keys() - {self._worker}:
            lock_is_free = f"SELECT pg_try_advisory_xact_lock_shared({lock_number(worker)})"
            if not self._database.shared or documents.connection.exec_driver_sql(lock_is_free).scalar():
                account.assumed_usd += account.held.pop(worker)
