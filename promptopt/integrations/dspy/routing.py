"""Sends every model call of a user's DSPy program through our client."""

import asyncio
import contextvars
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from promptopt.errors import InputError, PromptoptError
from promptopt.integrations.dspy.library import dspy
from promptopt.integrations.dspy.requests import is_plain_chat, request_from, response_of, sent_by
from promptopt.models.client import Client
from promptopt.models.request import Reply
from promptopt.records import digest
from promptopt.spec.space import TargetModel
from promptopt.spec.variants import CONNECTION


class Stopped(BaseException):
    """Ends a DSPy run. DSPy catches every Exception, and scores it as a loss or tries something else."""

    def __init__(self, cause: PromptoptError) -> None:
        super().__init__(str(cause))
        self.cause = cause


def target_fields(lm: Any, stated: Mapping[str, Any]) -> dict[str, Any]:
    """A DSPy model as a space's `target`, with what the user states about it, such as its price."""
    if not isinstance(lm, dspy.BaseLM):
        raise InputError("The program has no model. Call dspy.configure(lm=dspy.LM(...)) or set_lm first.")
    given = {name: value for name, value in lm.kwargs.items() if value is not None}
    address = given.get("api_base") or given.get("base_url")
    # litellm adds the /v1 that DSPy wants written out.
    if address and lm.model.startswith("anthropic/") and lm.engine != "litellm":
        address = address.rstrip("/").removesuffix("/v1")
    return {
        "model": lm.model,
        "api_base": address,
        "temperature": given.get("temperature"),
        "max_tokens": given.get("max_tokens") or given.get("max_completion_tokens"),
        **stated,
        "params": {name: given[name] for name in CONNECTION if name in given} | stated.get("params", {}),
    }


class Calls:
    """The model calls of one run of a program, which works in other threads than the client."""

    def __init__(self, client: Client, sample: int) -> None:
        self.replies: list[Reply] = []
        self.cost = 0.0
        self._client = client
        self._sample = sample
        self._loop = asyncio.get_running_loop()
        self._context = contextvars.copy_context()
        self._asked: Counter[str] = Counter()
        self._futures: list[Future[Any]] = []
        self._closed = False

    def start(self, engine: "_Engine", request: Any) -> Future[Any]:
        if self._closed:
            raise Stopped(PromptoptError("The search has stopped."))
        # In the search's context, so that the call is counted towards its trial.
        work = self._complete(engine, request)
        self._futures.append(self._context.copy().run(asyncio.run_coroutine_threadsafe, work, self._loop))
        return self._futures[-1]

    def close(self) -> None:
        self._closed = True
        for future in self._futures:
            future.cancel()

    async def _complete(self, engine: "_Engine", asked: Any) -> Any:
        request = request_from(asked, engine.target)
        # A program that asks the same twice, as a vote does, wants two samples.
        key = digest(request.messages)
        repeat, self._asked[key] = self._asked[key], self._asked[key] + 1
        sample = (repeat << 32) + self._sample if request.model.is_random else 0
        send = sent_by(engine.own, asked) if engine.own and not is_plain_chat(asked) else None
        reply = await self._client.complete(replace(request, sample=sample), send=send)
        self.replies.append(reply)
        self.cost += self._client.cost(request.model, reply)
        return response_of(reply, asked.model)


class _Engine:
    """Claims the user's model's abilities, since DSPy words its messages by them."""

    def __init__(self, lm: Any, target: TargetModel, is_hosted: bool) -> None:
        self.target = target
        self.own = lm.copy(cache=False, num_retries=0) if is_hosted else None
        self.supports_function_calling = lm.supports_function_calling
        self.supports_reasoning = lm.supports_reasoning
        self.supports_response_schema = lm.supports_response_schema
        self.supported_params = lm.supported_params

    def complete(self, request: Any) -> Any:
        try:
            return dspy.settings.promptopt_calls.start(self, request).result()
        except PromptoptError as error:
            raise Stopped(error) from None


class _AsyncEngine:
    def __init__(self, engine: _Engine) -> None:
        self._engine = engine

    async def complete(self, request: Any) -> Any:
        return await asyncio.to_thread(self._engine.complete, request)


def routed(lm: Any, target: TargetModel, *, has_transport: bool) -> Any:
    """A stand-in for `lm` with DSPy's own cache and retries off."""
    engine = _Engine(
        lm, target, is_hosted=isinstance(lm.engine, str) and not (has_transport or target.is_local)
    )
    options = {
        name: value for name, value in lm.kwargs.items() if name not in dspy.clients.requests.CLIENT_KEYS
    }
    stand_in = dspy.BaseLM(
        lm.model, engine=engine, async_engine=_AsyncEngine(engine), cache=False, num_retries=0, **options
    )
    # DSPy's hook for a proxy: only the model itself knows how its provider spells each option.
    stand_in._build_adapter_request = lambda prompt, options: dspy.clients.requests.build_request(
        lm, prompt, options
    )
    return stand_in


class OnlyRouted(dspy.utils.BaseCallback):
    """Stops a call that would pass the budget by, before it is made."""

    def on_lm_start(self, call_id: str, instance: Any, inputs: dict[str, Any]) -> None:
        if not isinstance(instance.engine, _Engine):
            raise Stopped(
                InputError(
                    f"The program calls {instance.model} through a dspy.LM that promptopt cannot reach, and "
                    "so cannot hold to the budget. Keep it in an attribute of the module, or use set_lm."
                )
            )
