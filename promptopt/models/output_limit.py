"""Under a dollar cap a reply needs a known bound, so calls are sent with one when the space states none."""

import re
from collections import deque

from promptopt.models.failures import Failure
from promptopt.spec.space import Model

FIRST = 4096
LEAST = 256
MOST_UNLISTED = 65_536
TO_REASON = 16_384
GROWTH = 4
_REPLIES_TO_TRUST = 20
_NAMES_THE_LIMIT = re.compile(r"max\w*tokens|Request too large for", re.IGNORECASE)


class OutputLimit:
    """It follows the length of most replies, so that one long reply does not make every call reserve more."""

    def __init__(self, model: Model, listed: int | None) -> None:
        self.most = listed or MOST_UNLISTED
        thinking = model.params.get("thinking")
        budget = thinking.get("budget_tokens", 0) if isinstance(thinking, dict) else 0
        # litellm turns an effort into a budget of tokens, and the limit must be above that.
        self._to_reason = max(budget, TO_REASON) if thinking or "reasoning_effort" in model.params else 0
        self.first = min(self.most, FIRST + self._to_reason)
        self._lengths: deque[int] = deque(maxlen=100)

    def usual(self) -> int:
        lengths = sorted(self._lengths)
        if len(lengths) >= _REPLIES_TO_TRUST:
            wanted = max(LEAST + self._to_reason, GROWTH * lengths[int(0.95 * (len(lengths) - 1))])
        else:
            wanted = max(self.first, 2 * lengths[(len(lengths) - 1) // 2] if len(lengths) > 1 else 0)
        return min(self.most, wanted)

    def after(self, limit: int) -> int:
        """For a reply that filled this limit."""
        return min(self.most, max(self.first, GROWTH * limit))

    def observe(self, tokens: int) -> None:
        self._lengths.append(tokens)


def is_blamed(failure: Failure) -> bool:
    """Whether the limit may be more than the model can write. Then the model's own limit is the bound."""
    return failure.kind == "overflow" or (
        failure.kind == "rejected" and bool(_NAMES_THE_LIMIT.search(str(failure)))
    )
