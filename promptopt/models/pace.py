"""How fast calls may start: by the stated limits, the provider's headers, and what its 429s have shown."""

import math
from collections.abc import Mapping

from promptopt.models.headers import allowance
from promptopt.spec.space import Model

# Network jitter can bunch evenly spaced calls, so stay a little under a stated limit.
_SECONDS_A_MINUTE = 61
# Timers fire late. Calls may catch up by this much, or the delay would add up.
_SLACK_SECONDS = 0.02


class Quota:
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
        self._next = max(self._next, now - _SLACK_SECONDS) + amount * self._seconds_each

    def correct(self, amount: int) -> None:
        self._next += amount * self._seconds_each

    def hear(self, headers: Mapping[str, str], used_then: int, sent: float) -> None:
        """Headers describe the moment when their call was sent, and more calls have gone since."""
        if used_then >= self._heard_at and (heard := allowance(headers, self._unit)):
            self._heard_at = used_then
            self._ceiling = used_then + heard[0]
            self._resets = sent + heard[1]


def quotas(model: Model) -> tuple[Quota, Quota]:
    return Quota("requests", model.requests_per_minute), Quota("tokens", model.tokens_per_minute)


class LearnedRate:
    """Finds a limit that nobody stated. Each 429 costs a call of the budget, so it probes gently.

    After a 429, calls are spaced at the rate that the provider has been accepting. That rate then creeps
    up with each success and steps down with each 429. If 429s go on well below it, speed is not their
    cause, and they are ignored for a while.
    """

    def __init__(self) -> None:
        self.opens = -math.inf
        self._rate = math.inf
        self._floor = 0.0
        self._since: float | None = None
        self._accepted = 0
        self._clean = 0
        self._ignore_for = 0
        self._patience = 16

    def started(self, now: float, waited: bool) -> None:
        if self._since is None or (self._accepted > 2000 and self._rate == math.inf):
            self._measure_from(now)
        self._accepted += 1
        self._ignore_for -= 1
        self._clean += 1
        if waited:
            self._rate *= 1 + min(0.05, 0.0005 + (self._clean / 250) ** 3)
        self.opens = max(self.opens, now - _SLACK_SECONDS) + 1 / self._rate

    def throttled(self, now: float) -> None:
        self._accepted -= 1
        self._clean = 0
        if self._rate < math.inf:
            self._rate *= 0.97
            if self._rate < self._floor:
                self._rate = math.inf
                self._ignore_for, self._patience = self._patience, min(4 * self._patience, 1024)
                self._measure_from(now)
        elif self._ignore_for <= 0:
            self.adopt(now)

    def adopt(self, now: float) -> None:
        """Go on at the rate that has been accepted up to now."""
        if self._since is not None and self._accepted > 0 and now > self._since:
            self._rate = self._accepted / (now - self._since)
            self._floor = 0.8 * self._rate
        self._measure_from(now)

    def _measure_from(self, now: float) -> None:
        self._since, self._accepted = now, 0
