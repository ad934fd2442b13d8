"""One model at one address: when the next attempt may start, and when to give up on it."""

import asyncio
import contextlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from promptopt.errors import ProviderDown
from promptopt.models.adaptive_rate import AdaptiveRate
from promptopt.models.failure_streak import FailureStreak
from promptopt.models.failures import Failure
from promptopt.models.headers import LONGEST_WAIT, retry_after
from promptopt.models.rate_limit import RateLimit
from promptopt.spec.space import Model

FIRST_WAVE = 16
# With one attempt in five failing at random, a run of 7 has odds of 1 in 78,000, and of 12, 1 in 244 million.
RUN_TO_PAUSE = 7
RUN_TO_STOP = 12
RUN_TO_STOP_AFTER_SUCCESS = 100
PATIENCE_AT_FIRST = 3.0
PATIENCE_AFTER_SUCCESS = 30.0
PATIENCE_WHEN_THROTTLED = 70.0
LONGEST_PROBE_GAP = 4.0
DOWN_SECONDS = 10.0
UNANSWERED_TO_PAUSE = 3
JITTER_SECONDS = 1.0


@dataclass(frozen=True, slots=True)
class Ticket:
    """Leave for one attempt."""

    number: int
    first_try: int | None
    """Its place among first tries, or None for a retry."""
    sent: float
    tokens: int
    tokens_used: int
    probe: bool
    has_limit: bool
    patience: float
    """Seconds, where that is less than the model's time-out."""


@dataclass(slots=True)
class _CircuitBreaker:
    """Everything has been failing, so one attempt at a time goes out, at growing gaps."""

    began: float
    until: float
    failures: int
    gap: float = 0.1


@dataclass(slots=True)
class Server:
    """The models at one address share the largest of their concurrency limits."""

    most: int = 0
    in_flight: int = 0
    changed: asyncio.Event = field(default_factory=asyncio.Event)


class Endpoint:
    def __init__(self, model: Model, name: str, server: Server) -> None:
        server.most = max(server.most, model.concurrency)
        self._server = server
        self.name = name
        self.has_worked = False
        self._most, self._timeout = model.concurrency, model.timeout
        self._limit = float(min(FIRST_WAVE, self._most))
        self._cut_at: float | None = None
        self._timeouts = 0.0
        self._in_flight = self._first_tries = 0
        self._requests = RateLimit("requests", model.requests_per_minute)
        self._tokens = RateLimit("tokens", model.tokens_per_minute)
        self._output_tokens = 256.0
        self._answered_at, self._slowest, self._usual_seconds = -math.inf, 0.0, 0.0
        self._unanswered = 0
        """Requests that have timed out since the last reply to any call."""
        self._adaptive_rate = AdaptiveRate()
        self._failed, self._failed_first_tries, self._useless = (
            FailureStreak(),
            FailureStreak(),
            FailureStreak(),
        )
        self._breaker: _CircuitBreaker | None = None
        self._down = ("", -math.inf)
        self._queue = asyncio.Lock()
        self._now = asyncio.get_running_loop().time

    async def admit(self, input_tokens: int, output_limit: int | None, first_try: bool) -> Ticket:
        """Waits for its turn. Raises ProviderDown. Follow it with `release`."""
        async with self._queue:
            # Some providers count a call's output limit against their own, whatever it then uses.
            tokens = input_tokens + (output_limit or round(self._output_tokens))
            paced = False
            while (opens := self._opens(tokens)) > self._now():
                paced = paced or opens == self._adaptive_rate.opens
                self._server.changed.clear()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout_at(opens if opens < math.inf else None):
                        await self._server.changed.wait()
            now = self._now()
            self._in_flight += 1
            self._server.in_flight += 1
            self._first_tries += first_try
            self._requests.use(1, now)
            self._tokens.use(tokens, now)
            self._adaptive_rate.started(now, paced)
            place = self._first_tries if first_try else None
            number, used, probe = self._requests.used, self._tokens.used, bool(self._breaker)
            return Ticket(number, place, now, tokens, used, probe, bool(output_limit), self._patience())

    def _patience(self) -> float:
        """A model that has fallen silent is not given a whole time-out for every further try."""
        if self._unanswered and self._slowest:
            return max(PATIENCE_AFTER_SUCCESS, 3 * self._slowest)
        return math.inf

    def release(self) -> None:
        self._in_flight -= 1
        self._server.in_flight -= 1
        self._server.changed.set()

    def answered(
        self, ticket: Ticket, input_tokens: int, output_tokens: int, headers: Mapping[str, str]
    ) -> None:
        self._hear(ticket, headers)
        more = input_tokens + output_tokens - ticket.tokens
        self._tokens.correct(max(more, 0) if ticket.has_limit else more)
        self._answered_at, self._unanswered = self._now(), 0
        seconds = self._answered_at - ticket.sent
        self._slowest = max(self._slowest, seconds)
        self._usual_seconds += (seconds - self._usual_seconds) / (8 if self._usual_seconds else 1)
        self._output_tokens += (output_tokens - self._output_tokens) / 8
        self._timeouts *= 0.9
        if seconds < self._timeout / 2:
            self._limit = min(self._most, self._limit + (3 if self._cut_at is None else 1 / self._limit))
        self._breaker = None

    def took_long(self, ticket: Ticket) -> bool:
        """Whether a failed attempt ran over twice as long as replies do, in no known outage."""
        return not ticket.probe and self._now() - ticket.sent > 2 * self._usual_seconds + JITTER_SECONDS

    def useless(self, ticket: Ticket, cause: str) -> None:
        """The provider is up, but turned this request down or wrote nothing. Raises if it always does."""
        if self._useless.add(ticket.number) >= (
            RUN_TO_STOP_AFTER_SUCCESS if self.has_worked else RUN_TO_STOP
        ):
            raise self._stop(f"Every call to {self.name} fails: {cause}")

    def failed(self, ticket: Ticket, failure: Failure) -> None:
        """Raises ProviderDown when there is no point in going on."""
        if failure.kind == "fatal" or (failure.kind == "denied" and not self.has_worked):
            raise self._stop(f"Cannot call {self.name}: {failure}")
        now, wait = self._now(), retry_after(failure.headers) or 0.0
        if wait > LONGEST_WAIT:
            raise self._stop(f"{self.name} asks for a wait of {wait / 60:.0f} minutes: {failure}")
        if failure.kind == "timeout":
            self._timed_out(ticket, now)
        elif failure.kind == "overloaded":
            self._adaptive_rate.rejected(ticket.number, ticket.sent, now, wait)
        if failure.kind == "throttled":
            self._throttled(ticket, failure, now, wait)
        elif self._breaker:
            self._extend(self._breaker, ticket, failure, now, wait)
        elif (run := self._run_of_failures(ticket)) >= RUN_TO_PAUSE or self._is_silent(ticket, now):
            self._breaker = _CircuitBreaker(ticket.sent, now + wait, run)
            # Each further probe of a silent server would take another whole time-out.
            if failure.kind == "timeout" and not self.has_worked and now - ticket.sent > PATIENCE_AT_FIRST:
                raise self._stop(f"Every call to {self.name} fails: {failure}")

    def _run_of_failures(self, ticket: Ticket) -> int:
        """Once a model has worked, the retries of a few hopeless requests are no sign of an outage."""
        first_tries = self._failed_first_tries.add(ticket.first_try) if ticket.first_try else 0
        return first_tries if self.has_worked else self._failed.add(ticket.number)

    def _throttled(self, ticket: Ticket, failure: Failure, now: float, wait: float) -> None:
        self._tokens.correct(-ticket.tokens)
        if (
            seconds := self._adaptive_rate.rejected(ticket.number, ticket.sent, now, wait)
        ) > PATIENCE_WHEN_THROTTLED:
            raise self._lasting(seconds, failure)

    def _extend(
        self, breaker: _CircuitBreaker, ticket: Ticket, failure: Failure, now: float, wait: float
    ) -> None:
        breaker.failures += 1
        if ticket.probe:
            breaker.gap = min(LONGEST_PROBE_GAP, 1.5 * breaker.gap)
            breaker.until = now + (wait or breaker.gap)
        patience = PATIENCE_AFTER_SUCCESS if self.has_worked else PATIENCE_AT_FIRST
        # A model that has worked may only be swamped, so it must also fail a call that went alone.
        lasting = now - breaker.began >= patience and (ticket.probe or not self.has_worked)
        if lasting and (breaker.failures >= RUN_TO_STOP or self._is_silent(ticket, now)):
            raise self._lasting(now - breaker.began, failure)

    def _is_silent(self, ticket: Ticket, now: float) -> bool:
        return self._unanswered >= UNANSWERED_TO_PAUSE and now - ticket.sent >= PATIENCE_AFTER_SUCCESS

    def _timed_out(self, ticket: Ticket, now: float) -> None:
        """A server that queues calls shows overload only by time-outs. Halve once for each wave of them."""
        # Replies to the calls that went with this one say nothing of the time since.
        self._unanswered += bool(ticket.first_try) and now - self._answered_at > (now - ticket.sent) / 2
        self._timeouts = 0.9 * self._timeouts + 0.1
        if self._timeouts > 0.5 and (self._cut_at is None or ticket.sent > self._cut_at):
            self._limit, self._cut_at = max(1.0, self._limit / 2), now

    def _hear(self, ticket: Ticket, headers: Mapping[str, str]) -> None:
        # Waiting for a reset pays only if a burst may follow, and paced calls do not burst.
        if headers and not self._adaptive_rate.is_pacing:
            self._requests.hear(headers, ticket.number, ticket.sent)
            self._tokens.hear(headers, ticket.tokens_used, ticket.sent)

    def _opens(self, tokens: int) -> float:
        message, until = self._down
        if self._now() < until:
            raise ProviderDown(message)
        limit = 1 if self._breaker else int(self._limit)
        if self._in_flight >= limit or self._server.in_flight >= self._server.most:
            return math.inf
        paused = self._breaker.until if self._breaker else -math.inf
        return max(paused, self._adaptive_rate.opens, self._requests.opens(1), self._tokens.opens(tokens))

    def _lasting(self, seconds: float, failure: Failure) -> ProviderDown:
        return self._stop(f"Every call to {self.name} has failed for {seconds:.0f} s: {failure}")

    def _stop(self, message: str) -> ProviderDown:
        # It lapses, so that a long-lived program recovers when its provider does.
        self._down = (message, self._now() + DOWN_SECONDS)
        return ProviderDown(message)
