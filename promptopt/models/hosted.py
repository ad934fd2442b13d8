"""The home of litellm: one attempt at one call to a hosted model."""

import base64
import copy
import functools
import logging
import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

from promptopt.errors import InputError
from promptopt.models.attempts import FILTERED
from promptopt.models.failures import Failure
from promptopt.models.provider_errors import failure_of
from promptopt.models.request import Reply, Request
from promptopt.records import ToolCall
from promptopt.spec.redaction import redact, remember
from promptopt.spec.space import Model, TargetModel

_THINKING = re.compile(r"\A\s*<(think|thinking)>.*?(?:</\1>\s*|\Z)", re.DOTALL)
_USE_COMPLETION_TOKENS = re.compile(r"use .?max_completion_tokens", re.IGNORECASE)
_AZURE_SIGN_IN = {"AZURE_OPENAI_API_KEY", "AZURE_AD_TOKEN", "AZURE_CLIENT_ID"}
_RAW_HEADER = "llm_provider-"
# These would break the count of calls or of dollars, or send the call elsewhere.
_RESERVED_PARAMS = {"model", "messages", "n", "stream", "num_retries", "max_retries", "fallbacks", "timeout"}
# These sign in through their own tools and files, which only a call can test.
_OWN_SIGN_IN = {"bedrock", "sagemaker", "vertex_ai", "github_copilot", "chatgpt"}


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
    if provider := _provider(model.model):
        _check_key(model, provider[1])
    if isinstance(model, TargetModel) and _refuses_temperature(model):
        raise InputError(
            f"{model.model} does not take temperature {model.temperature:g}. Remove `temperature`."
        )


@functools.cache
def _provider(name: str) -> tuple[str, str] | None:
    """The provider's own name for the model, and the provider. None when asking would start a sign-in."""
    if name.partition("/")[0] in _OWN_SIGN_IN:
        return None
    try:
        return _litellm().get_llm_provider(name)[:2]
    except _litellm().BadRequestError:
        raise InputError(
            f"The provider of the model {redact(name)!r} is not known. Write provider/name, such as "
            "openai/gpt-4o-mini; openai/NAME with `api_base` reaches any OpenAI-compatible server."
        ) from None


def _check_key(model: Model, provider: str) -> None:
    if model.params.get("api_key") or _litellm().api_key:
        return
    # An address has a default or an `api_base`, so only a key can be missing.
    missing = _litellm().validate_environment(model.model)["missing_keys"]
    keys = [name for name in missing if not name.endswith(("_BASE", "_VERSION"))]
    usual = f"{provider.upper()}_API_KEY"
    # CI systems give a secret that was never set as an empty variable.
    if not os.environ.get(usual, "unset").strip():
        keys = [usual]
    if keys and not (provider == "azure" and _AZURE_SIGN_IN & os.environ.keys()):
        hint = " If the server needs no key, any value will do." if model.api_base else ""
        raise InputError(f"{model.model} needs a key: set {' or '.join(keys)} in the environment.{hint}")


def _refuses_temperature(model: Model) -> bool:
    effort = model.params.get("reasoning_effort")
    return model.temperature is not None and _refuses(model.model, model.temperature, effort and str(effort))


@functools.cache
def _refuses(name: str, temperature: float, effort: str | None) -> bool:
    if not (provider := _provider(name)):
        return False
    try:
        _litellm().get_optional_params(
            model=provider[0],
            custom_llm_provider=provider[1],
            temperature=temperature,
            reasoning_effort=effort,
        )
    except _litellm().UnsupportedParamsError as error:
        return "temperature" in str(error)
    return False


class Hosted:
    """Sends calls, and remembers what reasoning models have turned down."""

    def __init__(self) -> None:
        self._without_temperature: set[str] = set()
        self._without_max_tokens: set[str] = set()

    async def send(self, request: Request) -> tuple[Reply, Mapping[str, str]]:
        arguments = self._arguments(request)
        try:
            response = await _litellm().acompletion(**arguments)
        except Exception as error:
            raise self._reworded(request, arguments, failure_of(error)) from None
        return _reply(response, request.model), _headers(response)

    def _arguments(self, request: Request) -> dict[str, Any]:
        model = request.model
        length = "max_completion_tokens" if model.model in self._without_max_tokens else "max_tokens"
        stated: dict[str, Any] = {length: model.max_tokens}
        if request.purpose == "target" or not (
            model.model in self._without_temperature or _refuses_temperature(model)
        ):
            stated["temperature"] = model.temperature
        if request.tools:
            stated["tools"] = copy.deepcopy(list(request.tools))
        if schema := getattr(model, "json_schema", None):
            stated["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "answer", "schema": schema},
            }
        return {
            **{name: value for name, value in stated.items() if value is not None},
            **model.params,
            **_address(model),
            "model": model.model,
            # litellm edits the messages that it is given.
            "messages": [dict(message) for message in request.messages],
            # Retries and the time-out are the caller's.
            "max_retries": 0,
            "timeout": 2 * model.timeout,
        }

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


def _headers(response: Any) -> dict[str, str]:
    headers = response._hidden_params.get("additional_headers") or {}
    return {
        name.removeprefix(_RAW_HEADER): str(value)
        for name, value in headers.items()
        if name.startswith(_RAW_HEADER)
    }


def _reply(response: Any, model: Model) -> Reply:
    usage = getattr(response, "usage", None)
    tokens = (usage.prompt_tokens or 0, usage.completion_tokens or 0) if usage else (0, 0)
    if not response.choices:
        raise Failure(
            "transient", "the response held no choices", maybe_billed=not any(tokens), tokens=tokens
        )
    message, ending = response.choices[0].message, response.choices[0].finish_reason
    refused = ending == "content_filter" or getattr(message, "refusal", None)
    # litellm drops the reason why Ollama's generate endpoint stopped.
    filled = model.model.startswith("ollama/") and tokens[1] == model.max_tokens
    cut_off = ending == "length" or filled
    calls = [ToolCall.of((call.function.name, call.function.arguments)) for call in message.tool_calls or ()]
    if message.content is None and not (refused or cut_off or calls):
        raise Failure("empty", "the response held no content", maybe_billed=not any(tokens), tokens=tokens)
    text = _THINKING.sub("", message.content or "")
    if getattr(message, "reasoning_content", None):
        text = text.lstrip()
    return Reply(
        text, *tokens, cut_off, FILTERED if refused else None, response.model or "", tool_calls=calls
    )
