"""Getting one reply out of a provider: each attempt is admitted, paid for and, if it fails, judged."""

import asyncio
import math
import random
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from promptopt.errors import CallFailed
from promptopt.models.endpoint import Endpoint, Ticket
from promptopt.models.failures import Failure
from promptopt.models.headers import retry_after
from promptopt.models.prices import estimate_tokens, tokens_in
from promptopt.models.pricing import Pricing, blames_room
from promptopt.models.request import Reply, Request
from promptopt.spec.redaction import hide

if TYPE_CHECKING:
    from promptopt.store.ledger import Ledger

ATTEMPTS = 5
ATTEMPTS_WHEN_THROTTLED = 40
TOO_LONG = "the request is longer than the model's context"
FILTERED = "the provider's content filter refused it"

Sender = Callable[[Request], Awaitable[tuple[Reply, Mapping[str, str]]]]
"""Makes one attempt, and gives the reply with its headers. Raises Failure."""
Keep = Callable[[Reply], Awaitable[Reply]]
"""Starts to store a reply the moment it is called. Gives the one that was stored first."""


@dataclass(frozen=True, slots=True)
class Route:
    """All that is particular to one model with one set of parameters."""

    identity: str
    endpoint: Endpoint
    pricing: Pricing
    secrets: Sequence[str]


@dataclass(slots=True)
class _Bill:
    """Filled in as far as an attempt gets, so that one which is cancelled is still settled."""

    usd: float | None = None
    tokens: tuple[int, int] = (0, 0)


@dataclass(slots=True)
class Call:
    request: Request
    route: Route
    send: Sender
    keep: Keep | None
    ledger: "Ledger | None"
    was_empty: bool = False
    without_room: bool = False

    async def run(self) -> Reply:
        attempts = failures = 0
        while True:
            try:
                return await self._attempt(first_try=attempts == 0)
            except Failure as failure:
                attempts += 1
                failures += failure.kind not in ("throttled", "reworded")
                if failure.kind == "rejected" or failures == ATTEMPTS or attempts == ATTEMPTS_WHEN_THROTTLED:
                    raise CallFailed(f"{self.route.endpoint.name}: {failure}") from None
                # A lone failure is mostly chance. The endpoint slows everyone down when it is not.
                backoff = 0.05 * 3**failures * random.uniform(0.25, 0.5)
                wait = retry_after(failure.headers) or backoff
            await asyncio.sleep(min(wait, self.ledger.seconds_to_start()) if self.ledger else wait)

    async def _attempt(self, first_try: bool) -> Reply:
        ticket = await self._admitted(first_try)
        bill, hold = _Bill(), None
        try:
            request, worst = self.route.pricing.bounded(self.request)
            if self.ledger:
                hold = await self.ledger.reserve(request.purpose, worst, self.route.pricing.priced)
            reply = await self._exchange(ticket, request, bill)
            self._note_use(ticket, reply)
            kept = self.keep(reply) if self.keep else None
        finally:
            # The next call need not wait for the database: its own reservation is written after this bill.
            self.route.endpoint.release()
            if self.ledger and hold:
                await self.ledger.settle(hold, bill.usd, *bill.tokens)
        return await kept if kept else reply

    async def _exchange(self, ticket: Ticket, request: Request, bill: _Bill) -> Reply:
        pricing = self.route.pricing
        room = None if request is self.request else request.model.max_tokens
        try:
            reply, headers = await self._sent(self.request if self.without_room else request)
        except Failure as failure:
            if not failure.maybe_billed:
                bill.usd, bill.tokens = pricing.usd(*failure.tokens), failure.tokens
            return self._refusal_or_raise(ticket, failure, room)
        reply, counted = self._tidied(reply)
        bill.usd, bill.tokens = pricing.charge(reply, counted), (reply.input_tokens, reply.output_tokens)
        self.route.endpoint.answered(ticket, *bill.tokens, headers)
        if room and self.without_room:
            pricing.shrink(room, reply)
        elif room and pricing.widen(room, reply, counted):
            raise Failure("reworded", "the reply needs more room")
        return reply

    async def _admitted(self, first_try: bool) -> Ticket:
        admission = self.route.endpoint.admit(estimate_tokens(self.request.messages), first_try)
        if not (self.ledger and self.ledger.budget.minutes):
            return await admission
        try:
            async with asyncio.timeout(self.ledger.seconds_to_start()):
                return await admission
        except TimeoutError:
            raise self.ledger.refusal("minutes") from None

    async def _sent(self, request: Request) -> tuple[Reply, Mapping[str, str]]:
        # A local model's time goes on loading and on the calls queued before this one.
        timeout = math.inf if request.model.is_local else request.model.timeout
        seconds = min(timeout, self.ledger.seconds_to_finish()) if self.ledger else timeout
        try:
            async with asyncio.timeout(seconds if seconds < math.inf else None):
                return await self.send(request)
        except TimeoutError:
            if self.ledger and self.ledger.seconds_to_finish() <= 0.001:
                raise self.ledger.refusal("minutes") from None
            cause = f"timed out after {timeout:g} s. Raise `timeout` if the model is slow."
            raise Failure("timeout", cause, maybe_billed=True) from None

    def _tidied(self, reply: Reply) -> tuple[Reply, bool]:
        """The reply, fit to store, and whether the provider counted its tokens."""
        text = hide(reply.text.encode(errors="replace").decode(), self.route.secrets)
        counted = reply.input_tokens > 0 and (
            reply.output_tokens > 0 or not text or bool(self.request.options)
        )
        tidy = replace(
            reply,
            text=text,
            version=hide(reply.version, self.route.secrets),
            input_tokens=max(reply.input_tokens, 0) or estimate_tokens(self.request.messages),
            output_tokens=reply.output_tokens if counted else max(reply.output_tokens, 0) or tokens_in(text),
        )
        return tidy, counted

    def _refusal_or_raise(self, ticket: Ticket, failure: Failure, room: int | None) -> Reply:
        endpoint = self.route.endpoint
        if failure.kind == "reworded":
            raise failure
        if room and not self.without_room and blames_room(failure):
            self.without_room = True
            raise Failure("reworded", str(failure))
        if failure.kind == "empty":
            if self.was_empty:
                return self._tidied(Reply("", *failure.tokens))[0]
            self.was_empty = True
        if failure.kind not in ("overflow", "filtered", "rejected"):
            endpoint.failed(ticket, failure)
            raise failure
        endpoint.answered(ticket, 0, 0, failure.headers)
        if failure.kind == "rejected":
            endpoint.useless(ticket, str(failure))
            raise failure
        refusal = TOO_LONG if failure.kind == "overflow" else FILTERED
        return Reply("", estimate_tokens(self.request.messages), refusal=refusal)

    def _note_use(self, ticket: Ticket, reply: Reply) -> None:
        if reply.has_content and not reply.refusal:
            self.route.endpoint.has_worked = True
        elif reply.cut_off:
            self.route.endpoint.useless(ticket, "it ran out of tokens before any answer. Raise `max_tokens`.")
        else:
            self.route.endpoint.useless(ticket, reply.refusal or "the reply is empty")
