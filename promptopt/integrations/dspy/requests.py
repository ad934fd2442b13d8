"""A DSPy request as one of ours, and our reply as DSPy's response."""

from dataclasses import replace
from typing import Any

from promptopt.errors import InputError
from promptopt.integrations.dspy.library import dspy
from promptopt.models.failures import FILTERED, Failure, Kind
from promptopt.models.request import Reply, Request, Transport
from promptopt.spec.redaction import redact
from promptopt.spec.space import TargetModel

_FAILURES: dict[Any, Kind] = {
    dspy.ContextWindowExceededError: "overflow",
    dspy.LMRateLimitError: "throttled",
    dspy.LMTimeoutError: "timeout",
    (dspy.LMAuthError, dspy.LMBillingError, dspy.LMConfigurationError): "fatal",
    (dspy.LMInvalidRequestError, dspy.LMUnsupportedFeatureError): "rejected",
    dspy.LMError: "transient",
}


def request_from(asked: Any, target: TargetModel) -> Request:
    params = dspy.clients.lm15_boundary.request_kwargs(asked, "chat")
    messages = params.pop("messages")
    if asked.tools or not all(isinstance(message["content"], str) for message in messages):
        raise InputError(
            "The program sends images, audio or native tool calls, and promptopt handles only text. "
            "For tools, use an adapter with use_native_function_calling=False."
        )
    limit = params.pop("max_tokens", None) or params.pop("max_completion_tokens", None) or target.max_tokens
    if asked.config.top_k is not None:
        params["top_k"] = asked.config.top_k
    if thinking := _thinking_budget(asked):
        params["thinking"] = {"type": "enabled", "budget_tokens": thinking}
    settings = {"temperature": params.pop("temperature", None), "max_tokens": limit and limit + thinking}
    return Request(
        target.model_copy(update={**settings, "params": params | target.params}), messages, "target"
    )


def is_plain_chat(asked: Any) -> bool:
    """Whether litellm sends what DSPy would. The two translate thinking and providers' own options apart."""
    return asked.config.reasoning is None and asked.config.top_k is None and not asked.config.extensions


def sent_by(lm: Any, asked: Any) -> Transport:
    """One attempt by the program's own model, held to the output limit that a dollar cap sets."""

    async def send(request: Request) -> Reply:
        limit = request.model.max_tokens and request.model.max_tokens - _thinking_budget(asked)
        try:
            with dspy.context(callbacks=[], disable_history=True):
                response = await lm.acall(replace(asked, config=replace(asked.config, max_tokens=limit)))
        except dspy.LMError as error:
            raise _failure_of(error) from None
        tokens = response.usage.input_tokens or 0, response.usage.output_tokens or 0
        if response.finish_reason == "error":
            raise Failure(
                "transient", "the reply ended in an error", maybe_billed=True, used=Reply("", *tokens)
            )
        return Reply(
            response.text or "",
            *tokens,
            cut_off=response.finish_reason == "length",
            refusal=FILTERED if response.finish_reason == "content_filter" else None,
            version=response.model,
            context="".join(part.text for part in response.message.parts_of(dspy.lm15.ThinkingPart)) or None,
        )

    return send


def response_of(reply: Reply, model: str) -> Any:
    thinking = [dspy.lm15.ThinkingPart(reply.context)] if reply.context else []
    return dspy.lm15.Response(
        id=None,
        model=model,
        message=dspy.lm15.Message.assistant([*thinking, dspy.lm15.TextPart(reply.text)]),
        finish_reason="stop",
        usage=dspy.lm15.Usage(input_tokens=reply.input_tokens, output_tokens=reply.output_tokens),
    )


def _thinking_budget(asked: Any) -> int:
    """The tokens that DSPy adds to the output limit, for some providers."""
    reasoning = asked.config.reasoning
    if reasoning is None:
        return 0
    return reasoning.thinking_budget or dspy._vendor.lm15.types.EFFORT_THINKING_BUDGETS.get(
        reasoning.effort, 0
    )


def _failure_of(error: Any) -> Failure:
    kind = next(kind for errors, kind in _FAILURES.items() if isinstance(error, errors))
    wait = {"retry-after": str(error.retry_after)} if error.retry_after else {}
    cause = " ".join(redact(str(error)).split())[:400]
    return Failure(kind, cause, maybe_billed=kind in ("timeout", "transient"), headers=wait)
