"""What litellm's table says of a model: its prices, its limits and the day that it retires."""

import re
from datetime import date, timedelta
from typing import Any

from promptopt.models.litellm_import import litellm
from promptopt.spec.space import UNNAMED_MODEL, Model, Price

MILLION = 1_000_000
UNLISTED_OUTPUT_TOKENS = 16_384
"""What an estimate assumes for a model whose longest reply is not known."""
USUAL_CACHE_WRITE = 1.25
NOTICE = timedelta(days=90)
_LONG_INPUT_PRICE = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


def listing(model: Model) -> dict[str, Any]:
    """Empty for a model that the table does not have."""
    if model.is_local or model.model.split(" ")[0] == UNNAMED_MODEL:
        return {}
    listed = litellm().model_cost
    provider, _, bare = model.model.partition("/")
    # Some providers' models are listed without the prefix. Another provider's price would be wrong.
    if model.model not in listed and listed.get(bare, {}).get("litellm_provider", "").startswith(provider):
        return listed.get(bare, {})
    return listed.get(model.model, {})


def _listed_price(listed: dict[str, Any], tier: str = "") -> Price | None:
    rates = [listed.get(f"{side}_cost_per_token{tier}") for side in ("input", "output")]
    if rates[0] is None or rates[1] is None:
        return None
    return Price(input=round(rates[0] * MILLION, 9), output=round(rates[1] * MILLION, 9))


def price_of(model: Model) -> Price | None:
    """The stated price, or else the listed one. None when unknown, and for a local model."""
    if model.price:
        return model.price
    listed = listing(model)
    return _listed_price(listed, f"_{model.params.get('service_tier')}") or _listed_price(listed)


def long_input_prices(model: Model) -> list[tuple[int, Price]]:
    """The dearer prices that some models charge past a number of input tokens, highest first."""
    listed = {} if model.price else listing(model)
    tiers = filter(None, map(_LONG_INPUT_PRICE.fullmatch, listed))
    prices = {int(tier[2]) * 1000: _listed_price(listed, tier[1]) for tier in tiers}
    return [(tokens, price) for tokens in sorted(prices, reverse=True) if (price := prices[tokens])]


def prompt_cache_rates(model: Model) -> tuple[float, float]:
    """The price of a token read from the provider's prompt cache, and of one written, in input tokens."""
    listed = {} if model.price else listing(model)
    if not (plain := listed.get("input_cost_per_token")):
        return 1.0, USUAL_CACHE_WRITE
    read, write = (listed.get(f"cache_{use}_input_token_cost") for use in ("read", "creation"))
    return (read or plain) / plain, write / plain if write else USUAL_CACHE_WRITE


def usd(price: Price, input_tokens: float, output_tokens: float) -> float:
    return (price.input * input_tokens + price.output * output_tokens) / MILLION


def stated_output_tokens(model: Model) -> int | None:
    return model.max_tokens or model.params.get("max_completion_tokens") or model.params.get("max_tokens")


def listed_output_tokens(model: Model) -> int | None:
    return listing(model).get("max_output_tokens")


def reasons(model: Model) -> bool:
    """Whether it thinks before it answers, as it is set up. Its first replies show what it really does."""
    listed, thinking = listing(model), model.params.get("thinking")
    if isinstance(thinking, dict):
        return thinking.get("type") != "disabled"
    if effort := model.params.get("reasoning_effort") or listed.get("default_reasoning_effort"):
        return effort not in ("none", "disable")
    if "claude" in model.model:
        return bool(listed.get("thinking_always_on") or listed.get("thinking_on_by_default"))
    return bool(listed.get("supports_reasoning"))


def retirement(model: Model, today: date) -> str | None:
    """A warning, once the provider's last day for this model is near."""
    day = None if model.api_base else listing(model).get("deprecation_date")
    if not day or day > str(today + NOTICE):
        return None
    return (
        f"{model.model} {'retires' if day > str(today) else 'was retired'} on {day}, by litellm's table. "
        "Name its successor instead. `baseline` compares a new target with the old one."
    )
