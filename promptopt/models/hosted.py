"""One attempt at one call to a hosted model, through litellm."""

import base64
import copy
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

from promptopt.models import output_limit, tokens
from promptopt.models.failures import Failure
from promptopt.models.litellm_import import litellm
from promptopt.models.provider_errors import failure_of
from promptopt.models.request import Reply, Request
from promptopt.models.responses import headers_of, reply_of
from promptopt.models.settings_check import refuses_temperature
from promptopt.records import Message
from promptopt.spec.redaction import remember
from promptopt.spec.space import Model

_USE_COMPLETION_TOKENS = re.compile(r"use .?max_completion_tokens", re.IGNORECASE)
# Other providers cache a repeated prefix unasked.
_CACHES_WHEN_ASKED = re.compile(r"anthropic/|claude|(?:bedrock|vertex_ai|openrouter|azure_ai)/.*claude")


class Hosted:
    """Sends calls, and remembers what reasoning models have turned down."""

    def __init__(self) -> None:
        self._without_temperature: set[str] = set()
        self._without_max_tokens: set[str] = set()
        self._contexts: dict[str, int] = {}

    async def send(self, request: Request) -> tuple[Reply, Mapping[str, str]]:
        arguments = self._arguments(request)
        body = None

        def keep_body(details: Mapping[str, Any]) -> None:
            nonlocal body
            body = details.get("original_response")

        try:
            response = await litellm().acompletion(**arguments, logger_fn=keep_body)
        except Exception as error:
            raise self._reworded(request, arguments, failure_of(error, body)) from None
        return reply_of(response, body, request), headers_of(response)

    def _arguments(self, request: Request) -> dict[str, Any]:
        model = request.model
        length = "max_completion_tokens" if model.model in self._without_max_tokens else "max_tokens"
        stated: dict[str, Any] = {length: model.max_tokens}
        if request.purpose == "target" or not (
            model.model in self._without_temperature or refuses_temperature(model)
        ):
            stated["temperature"] = model.temperature
        if model.model.startswith(("ollama/", "ollama_chat/")):
            stated["num_ctx"] = self._context(request)
        if request.tools:
            stated["tools"] = copy.deepcopy(list(request.tools))
        if schema := model.reply_schema:
            stated["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "answer", "schema": schema},
            }
        return {
            **{name: value for name, value in stated.items() if value is not None},
            **model.params,
            **_address(model),
            "model": model.model,
            "messages": _messages(request),
            # Retries and the time-out are the caller's.
            "max_retries": 0,
            "timeout": 2 * model.timeout,
        }

    def _context(self, request: Request) -> int:
        """Ollama drops what does not fit its context. Each change reloads the model, so this only grows."""
        needed = 1.5 * tokens.input_tokens(request) + (request.model.max_tokens or output_limit.FIRST)
        name = request.model.model
        self._contexts[name] = max(
            self._contexts.get(name, output_limit.FIRST), 1 << int(needed).bit_length()
        )
        return self._contexts[name]

    def _reworded(self, request: Request, arguments: Mapping[str, Any], failure: Failure) -> Failure:
        """A target's temperature is part of what is being measured, so that one is never dropped."""
        cause = str(failure) if failure.kind == "rejected" else ""
        if "temperature" in cause and "temperature" in arguments and request.purpose != "target":
            self._without_temperature.add(request.model.model)
        elif _USE_COMPLETION_TOKENS.search(cause) and "max_tokens" in arguments:
            self._without_max_tokens.add(request.model.model)
        else:
            return failure
        return Failure("reworded", cause)


def _address(model: Model) -> dict[str, Any]:
    """litellm cannot send a password that is in the URL, so it goes in the header that it stands for."""
    url = urlsplit(model.api_base or "")
    sign_in, _, host = url.netloc.rpartition("@")
    if not sign_in:
        return {"api_base": model.api_base} if model.api_base else {}
    basic = base64.b64encode(unquote_to_bytes(f"{url.username}:{url.password or ''}")).decode()
    remember({"authorization": basic})
    headers = {"Authorization": f"Basic {basic}", **model.params.get("extra_headers", {})}
    return {"api_base": url._replace(netloc=host).geturl(), "extra_headers": headers}


def _messages(request: Request) -> list[Message]:
    """Copies, since litellm edits them. A target's go as production would send them."""
    messages = [copy.deepcopy(turn) if "tool_calls" in turn else dict(turn) for turn in request.messages]
    has_stable_part = request.purpose != "target" and messages and messages[0]["role"] == "system"
    if has_stable_part and _CACHES_WHEN_ASKED.match(request.model.model):
        block = {"type": "text", "text": messages[0]["content"], "cache_control": {"type": "ephemeral"}}
        messages[0]["content"] = [block]
    return messages
