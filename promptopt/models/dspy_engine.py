"""DSPy's one home: a DSPy model whose calls go through our client, and so our cache and budget."""

from collections.abc import Awaitable, Callable
from typing import Any

import dspy as dspy
from dspy.clients.lm15_boundary import request_kwargs

from promptopt.errors import InputError
from promptopt.models.hosted import keep_litellm_offline
from promptopt.models.request import Reply
from promptopt.records import Message

# DSPy would otherwise fetch the same price list on first use.
keep_litellm_offline()

Send = Callable[[list[Message]], Awaitable[Reply]]


def chat_form(request: Any) -> tuple[list[Message], dict[str, Any]]:
    """A DSPy request as chat messages and request parameters."""
    params = request_kwargs(request, "chat")
    messages = params.pop("messages")
    if request.tools or not all(isinstance(message["content"], str) for message in messages):
        raise InputError(
            "The program sends images, audio or native tool calls, and promptopt handles only text. "
            "For tools, use an adapter with use_native_function_calling=False."
        )
    return messages, params


def response_of(reply: Reply, model: str) -> Any:
    return dspy.lm15.Response(
        id=None,
        model=model,
        message=dspy.lm15.Message.assistant(reply.text),
        finish_reason="stop",
        usage=dspy.lm15.Usage(input_tokens=reply.input_tokens, output_tokens=reply.output_tokens),
    )


def prompt_of(messages: list[Message]) -> Any:
    """Chat messages as DSPy's adapters return them."""
    system = messages[0]["content"] if messages[0]["role"] == "system" else None
    turns = messages if system is None else messages[1:]
    return dspy.adapters.Prompt(
        system=system, messages=[getattr(dspy.lm15.Message, turn["role"])(turn["content"]) for turn in turns]
    )


class _Engine:
    def __init__(self, send: Send) -> None:
        self._send = send

    async def complete(self, request: Any) -> Any:
        return response_of(await self._send(chat_form(request)[0]), request.model)


async def predict(predictor: Any, adapter: Any, send: Send, **inputs: str) -> Any:
    """Run a predictor on `send`, free of the user's own DSPy settings. Our errors come out unwrapped."""
    model = dspy.BaseLM("promptopt", async_engine=_Engine(send), cache=False, num_retries=0)
    with dspy.context(lm=model, adapter=adapter, callbacks=[], trace=None, disable_history=True):
        try:
            return await predictor.acall(**inputs)
        except dspy.LMUnexpectedError as wrapped:
            raise (wrapped.__cause__ or wrapped) from None
