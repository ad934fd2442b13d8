"""The home of litellm: one attempt at one call to a hosted model."""

import functools
import logging
import os
import re
from collections.abc import Mapping
from typing import Any

from promptopt.errors import InputError
from promptopt.models.attempts import FILTERED
from promptopt.models.failures import Failure
from promptopt.models.provider_errors import failure_of
from promptopt.models.request import Reply, Request
from promptopt.spec.redaction import redact
from promptopt.spec.space import Model

_THINKING = re.compile(r"\A\s*<(think|thinking)>.*?(?:</\1>\s*|\Z)", re.DOTALL)
# These would break the count of calls or of dollars, or send the call elsewhere.
_RESERVED_PARAMS = {"model", "messages", "n", "stream", "num_retries", "max_retries", "fallbacks", "timeout"}
# These sign in through their own tools and files, which only a call can test.
_OWN_SIGN_IN = {"bedrock", "sagemaker", "vertex_ai", "azure", "github_copilot", "chatgpt"}


def keep_litellm_offline() -> None:
    """Call before anything imports litellm: no fetch of its price list, and no stray `.env` file."""
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")


@functools.cache
def _litellm() -> Any:
    keep_litellm_offline()
    import litellm

    litellm.suppress_debug_info = True
    # Its log lines repeat URLs and the server's words, either of which may hold a key.
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    return litellm


def check(model: Model) -> None:
    """Raises InputError for what would fail every call."""
    if reserved := sorted(_RESERVED_PARAMS & model.params.keys()):
        raise InputError(f"{model.model}: `params` cannot set {', '.join(reserved)}. Remove it.")
    if model.api_base and not re.match(r"https?://[^/]", model.api_base):
        raise InputError(f"{model.model}: `api_base` must start with http:// or https://.")
    if model.model.partition("/")[0] in _OWN_SIGN_IN:
        return
    try:
        _litellm().get_llm_provider(model.model, api_base=model.api_base)
    except _litellm().BadRequestError:
        raise InputError(
            f"The provider of the model {redact(model.model)!r} is not known. Write it as provider/name, such as "
            "openai/gpt-4o-mini; openai/NAME with `api_base` reaches any OpenAI-compatible server."
        ) from None
    missing = _litellm().validate_environment(model.model, api_key=model.params.get("api_key"))[
        "missing_keys"
    ]
    keys = [name for name in missing if not name.endswith(("_BASE", "_VERSION"))]
    if keys:
        hint = " If the server needs no key, any value will do." if model.api_base else ""
        raise InputError(f"{model.model} needs a key: set {' or '.join(keys)} in the environment.{hint}")


class Hosted:
    def __init__(self) -> None:
        self._without_temperature: set[str] = set()

    async def send(self, request: Request) -> tuple[Reply, Mapping[str, str]]:
        arguments = self._arguments(request)
        try:
            response = await _litellm().acompletion(**arguments)
        except Exception as error:
            failure = failure_of(error)
            if (
                failure.kind == "rejected"
                and "temperature" in arguments
                and request.purpose != "target"
                and "temperature" in str(failure)
            ):
                self._without_temperature.add(request.model.model)
                raise Failure("reworded", str(failure)) from None
            raise failure from None
        headers = response._hidden_params.get("additional_headers") or {}
        return _reply(response), {
            name.removeprefix("llm_provider-"): str(value) for name, value in headers.items()
        }

    def _arguments(self, request: Request) -> dict[str, Any]:
        model = request.model
        optional = {
            "api_base": model.api_base,
            "temperature": model.temperature,
            "max_tokens": model.max_tokens,
        }
        if model.model in self._without_temperature and request.purpose != "target":
            del optional["temperature"]
        arguments = {name: value for name, value in optional.items() if value is not None} | model.params
        if schema := getattr(model, "json_schema", None):
            arguments["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "answer", "schema": schema},
            }
        # litellm edits the messages that it is given.
        messages = [dict(message) for message in request.messages]
        return arguments | {
            "model": model.model,
            "messages": messages,
            "max_retries": 0,
            "timeout": model.timeout + 5,
        }


def _reply(response: Any) -> Reply:
    if not response.choices:
        raise Failure("transient", "the response held no choices", maybe_billed=True)
    choice, usage = response.choices[0], getattr(response, "usage", None)
    return Reply(
        text=_THINKING.sub("", choice.message.content or ""),
        input_tokens=usage.prompt_tokens if usage else 0,
        output_tokens=usage.completion_tokens if usage else 0,
        cut_off=choice.finish_reason == "length",
        refusal=FILTERED if choice.finish_reason == "content_filter" else None,
        version=response.model or "",
    )
