"""What turns a candidate and a row into an answer."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from promptopt.errors import CallFailed, InputError
from promptopt.models.client import Client
from promptopt.models.prices import estimate_tokens, price_of, tokens_in
from promptopt.models.request import Reply, Request
from promptopt.records import Answer, Candidate, Example, Message, digest
from promptopt.spec.space import Space, TargetModel
from promptopt.spec.template import render
from promptopt.spec.variants import target_for

TargetFunction = Callable[[list[Message], Mapping[str, str]], str | Awaitable[str]]
"""The user's own target: it takes the rendered messages and the data row, and returns the answer."""


@runtime_checkable
class Target(Protocol):
    @property
    def calls_per_answer(self) -> int: ...

    async def answer(self, client: Client, candidate: Candidate, example: Example, sample: int) -> Answer:
        """Every model call goes through `client`. Raises CallFailed when there is no answer."""


@dataclass(frozen=True)
class ChatTarget:
    target: TargetModel
    calls_per_answer = 1

    async def answer(self, client: Client, candidate: Candidate, example: Example, sample: int) -> Answer:
        model = target_for(self.target, candidate)
        messages = render(candidate.messages, example.values)
        reply = await client.complete(Request(model, messages, "target", sample if model.is_random else 0))
        return Answer(reply.text, client.cost(model, reply), reply.cut_off, reply.refusal)


class FunctionTarget:
    """One call of the function counts as one model call, priced as the space's target by its texts' size."""

    calls_per_answer = 1

    def __init__(self, function: TargetFunction, space: Space, account: str) -> None:
        price = price_of(space.target)
        if space.models or space.vary:
            raise InputError(
                "`models` and `vary` cannot reach a target function. Remove them from the space."
            )
        if space.budget.usd and price is None:
            raise InputError("`budget.usd` needs `target.price` to count what the target function costs.")
        # The function's code may change unseen, so its answers are cached for this run alone.
        name = f"function {getattr(function, '__name__', 'target')} ({account[:12]})"
        self._model = space.target.model_copy(update={"model": name, "api_base": None, "price": price})
        self._function = function
        self._threads = ThreadPoolExecutor(space.target.concurrency)

    async def answer(self, client: Client, candidate: Candidate, example: Example, sample: int) -> Answer:
        messages = render(candidate.messages, example.values)

        async def send(_: Request) -> Reply:
            text = await self._call(messages, example.values)
            return Reply(text, estimate_tokens(messages), tokens_in(text))

        # The function sees the whole row, so two rows that render alike are still two requests.
        request = Request(self._model, messages, "target", int(digest(example.id, sample)[:15], 16))
        reply = await client.complete(request, send=send)
        return Answer(reply.text, client.cost(self._model, reply))

    async def _call(self, messages: list[Message], row: Mapping[str, str]) -> str:
        copies = ([dict(message) for message in messages], dict(row))
        try:
            text = await asyncio.get_running_loop().run_in_executor(self._threads, self._function, *copies)
            if inspect.isawaitable(text):
                text = await text
        except Exception as error:
            raise CallFailed(f"{type(error).__name__}: {error}") from error
        if not isinstance(text, str):
            raise InputError(f"The target function must return text, and returned {type(text).__name__}.")
        return text
