"""The one way to call a model: cached, within the budget, and at the pace that its provider allows."""

import asyncio
import contextlib
import functools
import os
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Self, TypeVar

from promptopt.bridge import cancel, together
from promptopt.errors import CallFailed, PromptoptError, refuse
from promptopt.models import hosted, local, settings_check, versions
from promptopt.models.attempts import Call, Route, Sender, TooLongForTheCap
from promptopt.models.cache import Accept, Cache
from promptopt.models.endpoint import Endpoint, Server
from promptopt.models.failures import Failure
from promptopt.models.prices import price_of, usd
from promptopt.models.pricing import Pricing
from promptopt.models.request import Reply, Request, Transport
from promptopt.records import digest
from promptopt.spec.redaction import redact, remember, secrets_in_replies, without_keys
from promptopt.spec.space import Model, Price

if TYPE_CHECKING:
    from promptopt.store.base import Store
    from promptopt.store.ledger import Ledger

INPUT_TOKENS_AN_OUTPUT_TOKEN = 4
_CLOCK_SECONDS = 2.0
_TRIES_FOR_ONE_VERSION = 3
_SHAPES_A_REPLY = {"model", "temperature", "max_tokens", "params", "json_schema"}

T = TypeVar("T")

_meters: ContextVar[tuple[tuple[dict[str, float], bool], ...]] = ContextVar("meters", default=())


class Client:
    """With no database there is no cache, and with no ledger no budget.

    A `transport` takes the place of litellm and of local models. It raises CallFailed, ConnectionError or
    TimeoutError for an attempt that is worth repeating.
    """

    def __init__(
        self, database: "Store | None", ledger: "Ledger | None", transport: Transport | None = None
    ) -> None:
        self._database = database
        self._ledger = ledger
        self._transport = transport
        self._account = self._run = ledger.account if ledger else ""
        self._cap = ledger.budget.usd if ledger else None
        self._hosted = hosted.Hosted()
        self._prices: dict[tuple[str, Any], Price | None] = {}
        self._routes: dict[tuple[Any, ...], Route] = {}
        self._endpoints: dict[tuple[str, str | None], Endpoint] = {}
        self._servers: dict[str, Server] = {}
        self._in_flight: dict[str, asyncio.Future[Reply | PromptoptError | None]] = {}
        self._clock: list[asyncio.Task[None]] = []
        self._cache = Cache(database, ledger) if database else None

    async def __aenter__(self) -> Self:
        if self._ledger:
            self._clock = [asyncio.create_task(_keep_time(self._ledger))]
        return self

    async def __aexit__(self, raised: type[BaseException] | None, *_: object) -> None:
        await cancel(self._clock)
        if self._cache:
            await self._cache.drain()
        if self._ledger:
            with contextlib.suppress(PromptoptError) if raised else contextlib.nullcontext():
                await self._ledger.save()
                if self._cache and getattr(raised, "exit_code", None) == PromptoptError.exit_code:
                    self._cache.forget_failures()

    def check(self, models: Iterable[Model]) -> None:
        """Raises InputError, with all that is wrong, for models that cannot be called within the budget."""
        found = []
        for model in models:
            remember({"api_base": model.api_base, **model.params})
            found += unpriced(model, self._cap)
            if not (self._transport or model.is_local):
                found += settings_check.mistakes(model) + settings_check.missing_from_environment(model)
        refuse(found)

    async def complete(
        self,
        request: Request,
        *,
        fresh: bool = False,
        accept: Accept | None = None,
        send: Transport | None = None,
    ) -> Reply:
        """Raises CallFailed, ProviderDown or BudgetSpent.

        `fresh` neither reads nor writes the cache. A reply that `accept` rejects is kept for this account
        alone, as `Cache` describes. `send` serves this one request.
        """
        route = self._route(request.model)
        key = digest(route.identity, request.messages, request.sample, request.options, *request.tools)
        side = None if fresh else versions.current_side.get()
        reply = await self._reply(key, request, route, fresh, accept, send)
        if side:
            model = route.endpoint.name
            if (newer := side.match.get(model, side.otherwise)) and not self._comparable(reply, newer):
                later_key = f"{key}+{versions.generation(newer)}"
                reply = await self._reply(later_key, request, route, fresh, accept, send)
            side.replies.append((model, reply))
        for charges, as_billed in _meters.get():
            listed = route.pricing.usd(reply.input_tokens, reply.output_tokens)
            charges[key] = route.pricing.bill(reply) if as_billed else listed
        return reply

    async def from_one_version(self, answers: Sequence[Callable[[], Awaitable[T]]]) -> list[T]:
        """Makes answers that are to be compared. One that rests on an older model's reply is made again."""
        made: dict[int, tuple[T, versions.Side]] = {}
        newest: dict[str, Reply] = {}

        async def make(index: int) -> None:
            with versions.making(side := versions.Side(newest)):
                made[index] = await answers[index](), side

        stale = list(range(len(answers)))
        for _ in range(_TRIES_FOR_ONE_VERSION):
            await together(map(make, stale))
            replies = [found for _, side in made.values() for found in side.replies]
            newest = versions.to_match(replies)
            stale = [
                index
                for index, (_, side) in made.items()
                if not all(self._comparable(reply, newest[model]) for model, reply in side.replies)
            ]
            if not stale:
                return [made[index][0] for index in range(len(answers))]
        seen = ", ".join(sorted({reply.version for _, reply in replies}))
        raise CallFailed(f"the answers keep coming from different versions of the model ({seen})")

    def from_this_run(self) -> contextlib.AbstractContextManager[None]:
        """For an answer that will meet one made elsewhere just now, by a version that we do not see."""
        return versions.making(versions.Side({}, otherwise=Reply("", run=self._run, time=time.time())))

    def begin_test(self, name: str) -> None:
        """From here on, replies count as another run's than those bought so far, or for another test."""
        self._run = f"{self._account}/{name}"

    def price(self, model: Model) -> Price | None:
        """A listed price is pinned for the account, so that an upgrade cannot change it in mid-run."""
        if model.price:
            return model.price
        name = (model.model, model.params.get("service_tier"))
        if name not in self._prices:
            price = price_of(model)
            if price and self._database and self._ledger:
                price = Price(**self._database.setdefault("prices", digest(self._account, name), dict(price)))
            self._prices[name] = price
        return self._prices[name]

    def cost(self, model: Model, reply: Reply) -> float:
        """What serving this reply costs: dollars, or weighted tokens for a model that is free or unpriced."""
        price = self.price(model)
        if price and (price.input or price.output):
            return usd(price, reply.input_tokens, reply.output_tokens)
        return float(reply.input_tokens + INPUT_TOKENS_AN_OUTPUT_TOKEN * reply.output_tokens)

    @contextlib.contextmanager
    def metered(self, as_billed: bool = False) -> Iterator[dict[str, float]]:
        """Collects the dollars of each request that this task and its children complete, cached or not.

        `as_billed` takes in the provider's prompt cache, and so depends on the timing of calls.
        """
        charges: dict[str, float] = {}
        token = _meters.set((*_meters.get(), (charges, as_billed)))
        try:
            yield charges
        finally:
            _meters.reset(token)

    def _comparable(self, one: Reply, other: Reply) -> bool:
        return versions.comparable(one, other, bool(self._ledger and self._ledger.began_in_format == 1))

    async def _reply(
        self,
        key: str,
        request: Request,
        route: Route,
        fresh: bool,
        accept: Accept | None,
        send: Transport | None,
    ) -> Reply:
        keep = functools.partial(self._cache.keep, key, accept) if self._cache and not fresh else None
        call = Call(request, route, self._sender(request, send), keep, self._ledger, self._run)
        return await (call.run() if fresh else self._shared(key, call))

    async def _shared(self, key: str, call: Call) -> Reply:
        """Identical requests wait for the first. If that one is cancelled, the next takes its place."""
        while key in self._in_flight:
            outcome = await asyncio.shield(self._in_flight[key])
            if isinstance(outcome, PromptoptError):
                raise type(outcome)(str(outcome))
            if outcome:
                return outcome
        ended = self._in_flight[key] = asyncio.get_running_loop().create_future()
        outcome = None
        try:
            outcome = await self._cached(key, call.route) or await call.run()
            return outcome
        except PromptoptError as error:
            outcome = error
            raise
        finally:
            if not isinstance(outcome, TooLongForTheCap):
                del self._in_flight[key]
            ended.set_result(outcome)

    async def _cached(self, key: str, route: Route) -> Reply | None:
        reply = await self._cache.find(key) if self._cache else None
        if reply and reply.has_content:
            route.endpoint.has_worked = True
        return reply

    def _sender(self, request: Request, send: Transport | None) -> Sender:
        if transport := send or self._transport:
            return functools.partial(_send_by, transport)
        if request.model.is_local:
            return functools.partial(_send_by, local.send)
        return self._hosted.send

    def _route(self, model: Model) -> Route:
        price = model.price and (model.price.input, model.price.output)
        extras = repr((model.params, model.reply_schema))
        name = (model.model, model.api_base, model.temperature, model.max_tokens, price, extras)
        if name not in self._routes:
            remember({"api_base": model.api_base, **model.params})
            refuse(unpriced(model, self._cap))
            address = _address(model)
            settings = model.model_dump(include=_SHAPES_A_REPLY, exclude_none=True)
            # Without keys, so that a new key keeps the cache.
            settings["params"] = without_keys(model.params)
            source = local.folder_version(model) or without_keys(address)
            identity = digest(settings, source, self._transport is None)
            pricing = Pricing(model, self.price(model) if self._ledger else model.price, self._cap)
            self._routes[name] = Route(
                identity, self._endpoint(model, address), pricing, secrets_in_replies()
            )
        return self._routes[name]

    def _endpoint(self, model: Model, address: str | None) -> Endpoint:
        if (model.model, address) not in self._endpoints:
            server = self._servers.setdefault(address or model.model, Server())
            name = redact(f"{model.model} at {address}") if address else model.model
            self._endpoints[model.model, address] = Endpoint(model, name, server)
        return self._endpoints[model.model, address]


def unpriced(model: Model, cap: float | None) -> list[str]:
    if not cap or model.is_local or price_of(model):
        return []
    return [
        f"budget.usd is set, but the price of {model.model} is not known. Add "
        "`price: {input: ..., output: ...}` to that model, in USD per million tokens."
    ]


def _address(model: Model) -> str | None:
    """The same name at another address is another model, also when the environment gives the address."""
    provider = model.model.partition("/")[0].removesuffix("_chat") if "/" in model.model else "openai"
    names = (f"{provider.upper()}_{suffix}" for suffix in ("BASE_URL", "API_BASE"))
    return model.api_base or next(filter(None, map(os.environ.get, names)), None)


async def _send_by(transport: Transport, request: Request) -> tuple[Reply, Mapping[str, str]]:
    try:
        return await transport(request), {}
    except (CallFailed, ConnectionError) as error:
        raise Failure(
            "transient", redact(str(error)), maybe_billed=isinstance(error, ConnectionError)
        ) from None


async def _keep_time(ledger: "Ledger") -> None:
    """So that minutes spent waiting still count after a kill."""
    while True:
        await asyncio.sleep(_CLOCK_SECONDS)
        await ledger.save()
