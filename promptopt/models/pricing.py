"""What one model's calls can cost, and did."""

import re
from dataclasses import replace

from promptopt.models import prices
from promptopt.models.failures import Failure
from promptopt.models.request import Reply, Request
from promptopt.spec.space import Model, Price

FIRST_ROOM = 4096
ROOM_TO_REASON = 16_384
_TOO_MUCH_ROOM = re.compile(
    r"max_\w*tokens.*(too large|at most|less than|exceed|maximum|range)", re.IGNORECASE
)


class Pricing:
    """Under a dollar cap a reply needs a known bound, which the provider must enforce.

    When the space states none, each call is given `room` for its reply. A reply that fills the room is asked
    for again with four times as much, so the bound never shortens an answer.
    """

    def __init__(self, model: Model, price: Price | None, capped: bool) -> None:
        self.price = None if model.is_local else price
        self.priced = model.is_local or price is not None
        self._long_input_prices = prices.long_input_prices(model) if self.price else []
        self._capped = capped and self.price is not None
        self._longest = prices.stated_output_tokens(model)
        self._room: int | None = None
        if self._capped and self.price and self.price.output and not self._longest:
            self._longest = prices.listed_output_tokens(model)
            self._offer(_first_room(model))

    def usd(self, input_tokens: int, output_tokens: int) -> float:
        price = next((dearer for past, dearer in self._long_input_prices if input_tokens > past), self.price)
        return prices.usd(price, input_tokens, output_tokens) if price else 0.0

    def bounded(self, request: Request) -> tuple[Request, float]:
        """The request to send, and what to count for it if no bill ever arrives."""
        if not self._capped:
            return request, self.usd(prices.estimate_tokens(request.messages), 0) if self.price else 0.0
        worst = self.usd(prices.most_input_tokens(request), self._room or self._longest or 0)
        if self._room:
            request = replace(request, model=request.model.model_copy(update={"max_tokens": self._room}))
        return request, worst

    def charge(self, reply: Reply, counted: bool) -> float | None:
        """With no count from the provider, hidden reasoning could have cost anything up to the bound."""
        return None if self._capped and not counted else self.usd(reply.input_tokens, reply.output_tokens)

    def widen(self, room: int, reply: Reply, counted: bool) -> bool:
        """Whether it was our room that cut this reply off. If so, later calls get more."""
        if not reply.cut_off or (counted and reply.output_tokens < 0.9 * room):
            return False
        if self._room == room:
            self._offer(4 * room)
        return True

    def shrink(self, room: int, reply: Reply) -> None:
        """This reply came once the room was left out. If its input was short, no call needs any."""
        if self._room and reply.input_tokens <= room:
            self._room, self._longest = None, reply.input_tokens + room

    def _offer(self, room: int) -> None:
        self._room = None if self._longest and self._longest <= room else room


def _first_room(model: Model) -> int:
    if isinstance(thinking := model.params.get("thinking"), dict):
        return FIRST_ROOM + max(thinking.get("budget_tokens", 0), ROOM_TO_REASON)
    return FIRST_ROOM + (ROOM_TO_REASON if "reasoning_effort" in model.params else 0)


def blames_room(failure: Failure) -> bool:
    """Whether the room may be more than the model can write. Then the model's own limit is the bound."""
    return failure.kind == "overflow" or (
        failure.kind == "rejected" and bool(_TOO_MUCH_ROOM.search(str(failure)))
    )
