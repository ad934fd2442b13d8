"""What one model's calls can cost, and did."""

from promptopt.models import output_limit, prices, tokens
from promptopt.models.output_limit import OutputLimit
from promptopt.models.request import Reply, Request
from promptopt.spec.space import Model, Price
from promptopt.store.account import Hold

TYPICAL_REPLY_TOKENS = 250
TYPICAL_REASONING_TOKENS = 1000
SHARE_OF_THE_CAP = 1 / 8
"""The most that a call may reserve when it is asked again for a longer reply."""


class Pricing:
    def __init__(self, model: Model, price: Price | None, cap: float | None) -> None:
        self._model = model
        self.price = None if model.is_local else price
        self._priced = model.is_local or price is not None
        self._long_input_prices = prices.long_input_prices(model) if self.price else []
        self._cap = cap if self.price else None
        self._longest = prices.stated_output_tokens(model)
        self.limit: OutputLimit | None = None
        if self._cap and self.price and self.price.output and not self._longest:
            self.limit = OutputLimit(model, prices.listed_output_tokens(model))

    def usd(self, input_tokens: float, output_tokens: float) -> float:
        price = next((dearer for past, dearer in self._long_input_prices if input_tokens > past), self.price)
        return prices.usd(price, input_tokens, output_tokens) if price else 0.0

    def bill(self, reply: Reply) -> float:
        """With the provider's prompt cache priced in, and no less than the provider's own figure."""
        usd = self.usd(reply.input_tokens, reply.output_tokens)
        if reply.input_tokens and (reply.cache_read_tokens or reply.cache_write_tokens):
            read, write = prices.prompt_cache_rates(self._model)
            more = reply.cache_read_tokens * (read - 1) + reply.cache_write_tokens * (write - 1)
            usd += more * self.usd(reply.input_tokens, 0) / reply.input_tokens
        return max(usd, reply.reported_usd)

    def hold(self, request: Request, limit: int | None) -> Hold:
        read, longest = tokens.input_tokens(request), limit or self._longest or 0
        if self._cap:
            most_read = tokens.most_input_tokens(request)
            usd, unproven = (self.usd(most_read, n) for n in (longest, max(longest, output_limit.FIRST)))
        else:
            usd = unproven = self.usd(read, min(longest or TYPICAL_REPLY_TOKENS, TYPICAL_REPLY_TOKENS))
        kind = f"{request.purpose} {self._model.model}"
        return Hold(request.purpose, kind, self.usd(read, 0), usd, unproven, self._priced)

    def reasoning_tokens(self, limit: int | None) -> int:
        """What to assume of a reply that came with no count."""
        typical = TYPICAL_REASONING_TOKENS if self.price and prices.reasons(self._model) else 0
        return min(typical, limit or typical)

    def affords(self, limit: int) -> bool:
        return not self._cap or self.usd(0, limit) <= SHARE_OF_THE_CAP * self._cap

    def drop_limit(self, limit: int, reply: Reply) -> None:
        """This reply came once the limit was left out. If its input was short, no call needs any."""
        if self.limit and reply.input_tokens <= limit:
            self.limit, self._longest = None, reply.input_tokens + limit


def typical_output_tokens(model: Model) -> int:
    typical = TYPICAL_REPLY_TOKENS + TYPICAL_REASONING_TOKENS * prices.reasons(model)
    return min(typical, prices.stated_output_tokens(model) or typical)
