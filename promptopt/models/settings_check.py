"""What would fail every call to a hosted model, found with no call."""

import functools
import os
import re

from promptopt.models.litellm_import import litellm
from promptopt.spec.redaction import redact
from promptopt.spec.space import Model, TargetModel

_AZURE_SIGN_IN = ("AZURE_OPENAI_API_KEY", "AZURE_AD_TOKEN", "AZURE_CLIENT_ID")
# These would break the count of calls or of dollars, or send the call elsewhere.
_RESERVED_PARAMS = {"model", "messages", "n", "stream", "num_retries", "max_retries", "fallbacks", "timeout"}
# These sign in through their own tools and files, which only a call can test.
_OWN_SIGN_IN = {"bedrock", "sagemaker", "vertex_ai", "github_copilot", "chatgpt"}


def mistakes(model: Model) -> list[str]:
    """In the space itself, each with its fix."""
    found = []
    if reserved := sorted(_RESERVED_PARAMS & model.params.keys()):
        found.append(f"{model.model}: `params` cannot set {', '.join(reserved)}. Remove it.")
    if model.api_base and not re.match(r"https?://[^/]", model.api_base):
        found.append(f"{model.model}: `api_base` must start with http:// or https://.")
    if not (_provider(model.model) or model.model.partition("/")[0] in _OWN_SIGN_IN):
        found.append(
            f"The provider of the model {redact(model.model)!r} is not known. Write provider/name, such as "
            "openai/gpt-5.4-mini; openai/NAME with `api_base` reaches any OpenAI-compatible server."
        )
    if isinstance(model, TargetModel) and refuses_temperature(model):
        found.append(
            f"{model.model} does not take temperature {model.temperature:g}. Remove `temperature` from that "
            "model in the space, and from `vary` if it is there."
        )
    return found


def missing_from_environment(model: Model) -> list[str]:
    if not (known := _provider(model.model)):
        return []
    found, is_azure = [], known[1] == "azure"
    if is_azure and not (model.api_base or _is_set("AZURE_API_BASE")):
        found.append(f"{model.model} needs an address: set `api_base`, or AZURE_API_BASE in the environment.")
    signs_in = is_azure and (model.params.get("azure_ad_token") or any(map(_is_set, _AZURE_SIGN_IN)))
    if not (signs_in or model.params.get("api_key") or litellm().api_key) and (
        keys := _keys(model, known[1])
    ):
        hint = " If the server needs no key, any value will do." if model.api_base else ""
        found.append(f"{model.model} needs a key: set {' or '.join(keys)} in the environment.{hint}")
    return found


def refuses_temperature(model: Model) -> bool:
    effort = model.params.get("reasoning_effort")
    return model.temperature is not None and _refuses(model.model, model.temperature, effort and str(effort))


def _keys(model: Model, provider: str) -> list[str]:
    usual = f"{provider.upper()}_API_KEY"
    # CI systems give a secret that was never set as an empty variable.
    if usual in os.environ and not _is_set(usual):
        return [usual]
    # litellm lists all of a provider's variables when any one is missing.
    listed = litellm().validate_environment(model.model)["missing_keys"]
    return [name for name in listed if not (name.endswith(("_BASE", "_VERSION")) or _is_set(name))]


def _is_set(name: str) -> bool:
    return bool(os.environ.get(name, "").strip())


@functools.cache
def _provider(name: str) -> tuple[str, str] | None:
    """The provider's own name for the model, and the provider. None also if asking starts a sign-in."""
    if name.partition("/")[0] in _OWN_SIGN_IN:
        return None
    try:
        return litellm().get_llm_provider(name)[:2]
    except litellm().BadRequestError:
        return None


@functools.cache
def _refuses(name: str, temperature: float, effort: str | None) -> bool:
    if not (provider := _provider(name)):
        return False
    try:
        litellm().get_optional_params(
            model=provider[0],
            custom_llm_provider=provider[1],
            temperature=temperature,
            reasoning_effort=effort,
        )
    except litellm().UnsupportedParamsError as error:
        return "temperature" in str(error)
    return False
