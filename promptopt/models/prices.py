"""Prices and token counts, from litellm's bundled list, without the seconds that importing it takes."""

import functools
import json
import re
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from promptopt.models.request import Request
from promptopt.records import Message
from promptopt.spec.space import Model, Price

MILLION = 1_000_000
UNLISTED_OUTPUT_TOKENS = 16_384
"""What an estimate assumes for a model whose longest reply is not known."""
_BYTES_A_TOKEN = 4
_LONG_INPUT_PRICE = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


@functools.cache
def _price_list() -> dict[str, dict[str, Any]]:
    package = find_spec("litellm")
    assert package and package.origin
    return json.loads(
        Path(package.origin).with_name("model_prices_and_context_window_backup.json").read_bytes()
    )


def _listing(model: Model) -> dict[str, Any]:
    if model.is_local:
        return {}
    listed = _price_list()
    provider, _, bare = model.model.partition("/")
    # Some providers' models are listed without the prefix. Another provider's price would be wrong.
    if model.model not in listed and listed.get(bare, {}).get("litellm_provider", "").startswith(provider):
        return listed.get(bare, {})
    return listed.get(model.model, {})


def _listed_price(listing: dict[str, Any], tier: str = "") -> Price | None:
    rates = [listing.get(f"{side}_cost_per_token{tier}") for side in ("input", "output")]
    if rates[0] is None or rates[1] is None:
        return None
    return Price(input=round(rates[0] * MILLION, 9), output=round(rates[1] * MILLION, 9))


def price_of(model: Model) -> Price | None:
    """The stated price, or else the listed one. None when unknown, and for a local model."""
    if model.price:
        return model.price
    listing = _listing(model)
    return _listed_price(listing, f"_{model.params.get('service_tier')}") or _listed_price(listing)


def long_input_prices(model: Model) -> list[tuple[int, Price]]:
    """The dearer prices that some models charge past a number of input tokens, highest first."""
    listing = {} if model.price else _listing(model)
    tiers = filter(None, map(_LONG_INPUT_PRICE.fullmatch, listing))
    prices = {int(tier[2]) * 1000: _listed_price(listing, tier[1]) for tier in tiers}
    return [(tokens, price) for tokens in sorted(prices, reverse=True) if (price := prices[tokens])]


def usd(price: Price, input_tokens: int, output_tokens: int) -> float:
    return (price.input * input_tokens + price.output * output_tokens) / MILLION


def tokens_in(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // _BYTES_A_TOKEN)


def estimate_tokens(messages: Iterable[Message]) -> int:
    return sum(tokens_in(f"{turn['content'] or ''}{turn.get('tool_calls') or ''}") + 4 for turn in messages)


def most_input_tokens(request: Request) -> int:
    """A token is at least one byte. The margin is for the provider's chat template and schema preamble."""
    parts = (request.model.params, getattr(request.model, "json_schema", None), request.tools)
    extras = [part for part in parts if part]
    margin = 512 + len(json.dumps(extras, default=str)) if extras else 64
    return estimate_tokens(request.messages) * _BYTES_A_TOKEN + margin


def stated_output_tokens(model: Model) -> int | None:
    return model.max_tokens or model.params.get("max_completion_tokens") or model.params.get("max_tokens")


def listed_output_tokens(model: Model) -> int | None:
    return _listing(model).get("max_output_tokens")


def worst_case_usd(request: Request, price: Price) -> float:
    model = request.model
    longest = stated_output_tokens(model) or listed_output_tokens(model) or UNLISTED_OUTPUT_TOKENS
    return 0.0 if model.is_local else usd(price, most_input_tokens(request), longest)
