"""Getting one reply out of a provider: each attempt is admitted, paid for and, if it fails, judged."""

import asyncio
import math
import random
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from promptopt.errors import CallFailed
from promptopt.models import output_limit, tokens
from promptopt.models.endpoint import Endpoint, Ticket
from promptopt.models.failures import FILTERED, TOO_LONG, Failure, PromptCut
from promptopt.models.headers import retry_after
from promptopt.models.prices import stated_output_tokens
from promptopt.models.pricing import Pricing
from promptopt.models.request import Reply, Request
from promptopt.records import ToolCall
from promptopt.spec.redaction import hide
from promptopt.store.account import Bill

if TYPE_CHECKING:
    from promptopt.store.ledger import Ledger

ATTEMPTS = 5
ATTEMPTS_WHEN_THROTTLED = 40

Sender = Callable[[Request], Awaitable[tuple[Reply, Mapping[str, str]]]]
"""Makes one attempt, and gives the reply with its headers. Raises Failure."""
Keep = Callable[[Reply], Awaitable[Reply]]
"""Starts to store a reply the moment it is called. Gives the one that was stored first."""


class TooLongForTheCap(CallFailed):
    """Asking again would only pay again."""


@dataclass(frozen=True, slots=True)
class Route:
    """All that is particular to one model with one set of parameters."""

    identity: str
    endpoint: Endpoint
    pricing: Pricing
    secrets: list[str]


@dataclass(slots=True)
class Call:
    request: Request
    route: Route
    send: Sender
    keep: Keep | None
    ledger: "Ledger | None"
    buyer: str
    """The reply's `run`."""
    was_empty: bool = False
    without_limit: bool = False
    raised_limit: int | None = None
    bill: Bill = Bill("unsent")  # noqa: RUF009
    """Kept up as an attempt goes, so that one which is cancelled is still settled."""

    async def run(self) -> Reply:
        attempts = failures = 0
        while True:
            try:
                return await self._attempt(first_try=attempts == 0)
            except Failure as failure:
                attempts += 1
                failures += failure.kind not in ("throttled", "reworded")
                if failure.kind == "prompt_cut":
                    raise PromptCut(f"{self.route.endpoint.name}: {failure}") from None
                if failure.kind == "rejected" or failures == ATTEMPTS or attempts == ATTEMPTS_WHEN_THROTTLED:
                    raise CallFailed(f"{self.route.endpoint.name}: {failure}") from None
                # A lone failure is mostly chance. The endpoint slows everyone down when it is not.
                backoff = 0.05 * 3**failures * random.uniform(0.25, 0.5)
                wait = retry_after(failure.headers) or backoff
            await asyncio.sleep(min(wait, self.ledger.seconds_to_start()) if self.ledger else wait)

    async def _attempt(self, first_try: bool) -> Reply:
        ticket, hold = await self._admitted(first_try), None
        try:
            limit = self._limit()
            if self.ledger:
                wanted = self.route.pricing.hold(self.request, limit)
                await self.ledger.reserve(wanted)
                # The wait for dollars is no part of the provider's time.
                ticket, hold = replace(ticket, sent=asyncio.get_running_loop().time()), wanted
            self.bill = Bill("lost")
            reply = await self._exchange(ticket, limit)
            self._note_use(ticket, reply)
            kept = self.keep(reply) if self.keep else None
        finally:
            # The next call need not wait for the database: its own reservation is written after this bill.
            self.route.endpoint.release()
            if self.ledger and hold:
                await self.ledger.settle(hold, self.bill)
        return await kept if kept else reply

    def _limit(self) -> int | None:
        """The output limit of our own making, if there is one."""
        limits = self.route.pricing.limit
        return self.raised_limit or (limits.usual() if limits else None)

    async def _exchange(self, ticket: Ticket, limit: int | None) -> Reply:
        request = self.request
        if limit and not self.without_limit:
            request = replace(request, model=request.model.model_copy(update={"max_tokens": limit}))
        try:
            reply, headers = await self._sent(request, ticket)
        except Failure as failure:
            if failure.kind != "output_spent":
                self.bill = self._bill_for(ticket, failure)
                return self._refusal_or_raise(ticket, failure, limit)
            reply, headers = Reply("", cut_off=True), failure.headers
        reply, counted = self._tidied(reply, stated_output_tokens(request.model))
        usd = self.route.pricing.bill(reply)
        self.bill = Bill("billed" if counted else "estimated", usd, reply.input_tokens, reply.output_tokens)
        self.route.endpoint.answered(ticket, reply.input_tokens, reply.output_tokens, headers)
        if limit:
            self._learn_length(limit, reply, counted)
        return reply

    def _bill_for(self, ticket: Ticket, failure: Failure) -> Bill:
        used = failure.used
        if used.input_tokens and used.output_tokens:
            return Bill("billed", self.route.pricing.bill(used), used.input_tokens, used.output_tokens)
        if not failure.maybe_billed:
            return Bill("billed")
        # A gateway drops the replies that take long, and they are the dear ones.
        maybe_long = failure.timed_out or self.route.endpoint.took_long(ticket)
        return Bill("maybe long" if maybe_long else "lost")

    def _learn_length(self, limit: int, reply: Reply, counted: bool) -> None:
        """A reply that our own limit cut off is asked for again, so that a cap never shortens an answer."""
        pricing = self.route.pricing
        if self.without_limit:
            pricing.drop_limit(limit, reply)
        elif not (limits := pricing.limit):
            return
        elif not reply.cut_off:
            limits.observe(reply.output_tokens)
        elif limit < limits.most and not (counted and reply.output_tokens < 0.9 * limit):
            self.raised_limit = limits.after(limit)
            if self.raised_limit > limits.first and not pricing.affords(self.raised_limit):
                raise TooLongForTheCap(
                    f"{self.route.endpoint.name}: the reply had not ended after {limit:,} tokens, and more "
                    "would take too much of `budget.usd`. Raise that, or set `max_tokens`."
                )
            raise Failure("reworded", "the reply needs a higher limit")

    async def _admitted(self, first_try: bool) -> Ticket:
        longest = self._limit() or stated_output_tokens(self.request.model)
        admission = self.route.endpoint.admit(tokens.input_tokens(self.request), longest, first_try)
        if not (self.ledger and self.ledger.budget.minutes):
            return await admission
        try:
            async with asyncio.timeout(self.ledger.seconds_to_start()):
                return await admission
        except TimeoutError:
            raise self.ledger.refusal("minutes") from None

    async def _sent(self, request: Request, ticket: Ticket) -> tuple[Reply, Mapping[str, str]]:
        # A local model's time goes on loading and on the calls queued before this one.
        timeout = math.inf if request.model.is_local else min(request.model.timeout, ticket.patience)
        seconds = min(timeout, self.ledger.seconds_to_finish()) if self.ledger else timeout
        try:
            async with asyncio.timeout(seconds if seconds < math.inf else None):
                return await self.send(request)
        except TimeoutError:
            if self.ledger and self.ledger.seconds_to_finish() <= 0.001:
                raise self.ledger.refusal("minutes") from None
            cause = f"timed out. Raise `timeout`, which is {request.model.timeout:g} s, if the model is slow."
            raise Failure("timeout", cause) from None

    def _tidied(self, reply: Reply, limit: int | None = None) -> tuple[Reply, bool]:
        """The reply, fit to store, and whether the provider counted its tokens."""
        has_output = (reply.has_content or reply.cut_off) and not self.request.options
        counted = reply.input_tokens > 0 and (reply.output_tokens > 0 or not has_output)
        written = max(reply.output_tokens, 0)
        if not counted:
            unseen = limit if reply.cut_off and limit else self.route.pricing.reasoning_tokens(limit)
            written = max(written or tokens.output_tokens(reply), unseen if has_output else 0)
        tidy = replace(
            reply,
            text=self._hidden(reply.text.encode(errors="replace").decode()),
            tool_calls=[ToolCall(*self._hidden(list(call))) for call in reply.tool_calls],
            context=self._hidden(reply.context),
            version=self._hidden(reply.version),
            input_tokens=max(reply.input_tokens, 0) or tokens.input_tokens(self.request),
            output_tokens=written,
            run=self.buyer,
            time=time.time(),
        )
        return tidy, counted

    def _hidden(self, part: Any) -> Any:
        return hide(part, self.route.secrets)

    def _refusal_or_raise(self, ticket: Ticket, failure: Failure, limit: int | None) -> Reply:
        endpoint = self.route.endpoint
        if failure.kind == "reworded":
            raise failure
        if limit and not self.without_limit and output_limit.is_blamed(failure):
            self.without_limit = True
            raise Failure("reworded", str(failure))
        if failure.kind == "empty":
            if self.was_empty:
                return self._tidied(failure.used)[0]
            self.was_empty = True
        if failure.kind not in ("overflow", "filtered", "rejected", "prompt_cut"):
            endpoint.failed(ticket, failure)
            raise failure
        endpoint.answered(ticket, 0, 0, failure.headers)
        if failure.kind in ("rejected", "prompt_cut"):
            endpoint.useless(ticket, str(failure))
            raise failure
        return self._tidied(Reply("", refusal=TOO_LONG if failure.kind == "overflow" else FILTERED))[0]

    def _note_use(self, ticket: Ticket, reply: Reply) -> None:
        if reply.has_content and not reply.refusal:
            self.route.endpoint.has_worked = True
        elif reply.refusal == FILTERED and self.request.purpose == "target":
            return  # That is the prompt's doing, and counts against it.
        elif reply.cut_off:
            self.route.endpoint.useless(ticket, "it ran out of tokens before any answer. Raise `max_tokens`.")
        else:
            self.route.endpoint.useless(ticket, reply.refusal or "the reply is empty")
