"""Rate limits that are stated, in the space or in the provider's headers."""

import math
from collections.abc import Mapping

from promptopt.models.adaptive_rate import SLACK_SECONDS
from promptopt.models.headers import allowance

# Network jitter can bunch evenly spaced calls, so stay a little under a stated limit.
_SECONDS_A_MINUTE = 61


class RateLimit:
    """Requests or tokens, as limited by the space and by the latest headers."""

    def __init__(self, unit: str, per_minute: float | None) -> None:
        self._unit = unit
        self._seconds_each = _SECONDS_A_MINUTE / per_minute if per_minute else 0.0
        self._next = -math.inf
        self.used = 0
        self._heard_at = self._ceiling = 0
        self._resets = -math.inf

    def opens(self, amount: int) -> float:
        return max(self._next, self._resets) if self.used + amount > self._ceiling else self._next

    def use(self, amount: int, now: float) -> None:
        self.used += amount
        self._next = max(self._next, now - SLACK_SECONDS) + amount * self._seconds_each

    def correct(self, amount: int) -> None:
        self._next += amount * self._seconds_each

    def hear(self, headers: Mapping[str, str], used_then: int, sent: float) -> None:
        """Headers describe the moment when their call was sent, and more calls have gone since."""
        if used_then >= self._heard_at and (heard := allowance(headers, self._unit)):
            self._heard_at = used_then
            self._ceiling = used_then + heard[0]
            self._resets = sent + heard[1]
