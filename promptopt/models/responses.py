"""Reading a hosted model's response: what it said, how it ended and what it used."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from promptopt.models import tokens
from promptopt.models.endings import ending_of
from promptopt.models.failures import FILTERED, Failure
from promptopt.models.request import Reply, Request
from promptopt.records import ToolCall

_TAGS = ("<think>", "<thinking>")
# Some chat templates open the block themselves, so that the reply only closes it.
_THINKING = re.compile(
    r"\A\s*<(think|thinking)>.*?(?:</\1>\s*|\Z)|\A(?:(?!<think>).)*?</think>\s*", re.DOTALL
)
_RAW_HEADER = "llm_provider-"
_SMALLEST_CONTEXT = 256


def reply_of(response: Any, body: Any, request: Request) -> Reply:
    """`body` is as the server sent it, since litellm mends what we need to see. Raises Failure."""
    used = _usage(response)
    if not response.choices:
        raise Failure("transient", "the response held no choices", maybe_billed=True, used=used)
    message, sent = response.choices[0].message, _parsed(body)
    reason = _finish_reason(response.choices[0], sent)
    ending = "refused" if getattr(message, "refusal", None) else ending_of(reason)
    # litellm drops the reason why Ollama's generate endpoint stopped.
    if request.model.model.startswith("ollama/") and used.output_tokens == request.model.max_tokens:
        ending = "cut_off"
    calls = [ToolCall.of((call.function.name, call.function.arguments)) for call in message.tool_calls or ()]
    if ending == "broken":
        cause = f"the reply broke off (finish_reason {reason[:40]!r})"
        raise Failure("transient", cause, maybe_billed=True, used=used)
    if message.content is None and ending == "complete" and not calls:
        raise Failure("empty", "the response held no content", maybe_billed=True, used=used)
    if _was_cut(request, used.input_tokens, sent):
        cause = (
            f"the server read only {used.input_tokens:,} of about {tokens.input_tokens(request):,} tokens. "
            "Give it a longer context: for Ollama, raise `params.num_ctx` or OLLAMA_CONTEXT_LENGTH."
        )
        raise Failure("prompt_cut", cause, maybe_billed=True, used=used)
    reply = replace(
        used,
        text=_visible(message, sent, request),
        tool_calls=calls,
        cut_off=ending == "cut_off",
        refusal=FILTERED if ending == "refused" else None,
        # litellm makes up a reply like this, with the name asked for, of OpenAI's 400 for a spent limit.
        version=(response.model or "") if used.output_tokens or ending != "cut_off" else "",
    )
    if used.input_tokens or used.output_tokens:
        return reply
    thought = f"{getattr(message, 'reasoning_content', None) or ''}{message.content or ''}"
    return replace(reply, output_tokens=tokens.output_tokens(replace(reply, text=thought)))


def headers_of(response: Any) -> dict[str, str]:
    headers = response.hidden_params.get("additional_headers") or {}
    return {
        name.removeprefix(_RAW_HEADER): str(value)
        for name, value in headers.items()
        if name.startswith(_RAW_HEADER)
    }


def _parsed(body: Any) -> Mapping[str, Any]:
    with suppress(ValueError, TypeError, RecursionError):
        if isinstance(document := json.loads(body), dict):
            return document
    return {}


def _finish_reason(choice: Any, sent: Mapping[str, Any]) -> str:
    """litellm calls every reason that it does not know "stop", and "error" too."""
    with suppress(LookupError, TypeError, AttributeError):
        first = sent["choices"][0]
        return "error" if first.get("error") else str(first["finish_reason"] or "")
    fields = getattr(choice, "provider_specific_fields", None) or {}
    return str(fields.get("native_finish_reason") or sent.get("stop_reason") or choice.finish_reason)


def _was_cut(request: Request, read: int, sent: Mapping[str, Any]) -> bool:
    """Some gateways count too few tokens. So the server must be known to cut, or stop at a context's size."""
    is_ollama = request.model.model.startswith("ollama") or sent.get("system_fingerprint") == "fp_ollama"
    suspect = read >= _SMALLEST_CONTEXT if is_ollama else read > _SMALLEST_CONTEXT and read.bit_count() == 1
    return suspect and read < tokens.fewest_input_tokens(request)


def _usage(response: Any) -> Reply:
    """Providers differ on what their counts include, so this is the largest reading of them."""
    usage = getattr(response, "usage", None)
    details = getattr(usage, "prompt_tokens_details", None)
    read, written = _count(details, "cached_tokens"), _count(details, "cache_write_tokens")
    prompt, completion = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
    prompt += read + written if read + written > prompt else 0
    reasoning = _count(getattr(usage, "completion_tokens_details", None), "reasoning_tokens")
    completion += reasoning if reasoning > completion else 0
    return Reply(
        "",
        prompt,
        max(completion, _count(usage, "total_tokens") - prompt),
        cache_read_tokens=read,
        cache_write_tokens=written,
        reported_usd=_stated_usd(usage),
    )


def _stated_usd(usage: Any) -> float:
    """With the user's own key at a router, `cost` is only the router's fee."""
    parts = [getattr(usage, "cost", None)]
    if getattr(usage, "is_byok", False) and isinstance(details := getattr(usage, "cost_details", None), dict):
        parts.append(details.get("upstream_inference_cost"))
    return float(sum(part for part in parts if isinstance(part, int | float)))


def _count(holder: Any, name: str) -> int:
    return max(0, getattr(holder, name, None) or 0)


def _visible(message: Any, sent: Mapping[str, Any], request: Request) -> str:
    """Thinking that the target's own prompt asks for is part of its answer, as production would get it."""
    text = message.content or ""
    if request.purpose == "target" and (asked := _tags_in(request)):
        # litellm may have moved it out of the content.
        if not sent and (thought := getattr(message, "reasoning_content", None)):
            return f"{asked[0]}{thought}</{asked[0][1:]}{text}"
        whole = (each for each in _strings(sent) if each.startswith(asked) and each.endswith(text))
        return next(whole, text)
    text = _THINKING.sub("", text) if "<think" in text or "</think" in text else text
    return text.lstrip() if getattr(message, "reasoning_content", None) else text


def _tags_in(request: Request) -> tuple[str, ...]:
    texts = [str(turn.get("content")) for turn in request.messages]
    return tuple(tag for tag in _TAGS if any(tag in text for text in texts))


def _strings(document: Any) -> Iterator[str]:
    if isinstance(document, str):
        yield document
    elif isinstance(document, dict | list):
        for part in document.values() if isinstance(document, dict) else document:
            yield from _strings(part)
