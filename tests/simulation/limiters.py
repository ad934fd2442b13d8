"""The ways in which providers limit requests. Each allows `rate` a second, measured over `seconds`."""

from collections import deque
from dataclasses import dataclass, field


@dataclass
class Limiter:
    rate: float
    seconds: float

    @property
    def size(self) -> int:
        return round(self.rate * self.seconds)

    def state(self, now: float) -> tuple[int, float, float]:
        """Requests that remain, the seconds until one more is allowed, and the seconds until a reset."""
        raise NotImplementedError

    def take(self, now: float) -> None:
        raise NotImplementedError


@dataclass
class Bucket(Limiter):
    _full_at: float = 0.0

    def state(self, now: float) -> tuple[int, float, float]:
        refill = max(0.0, self._full_at - now)
        remaining = self.size - refill * self.rate
        return int(remaining), max(0.0, 1 - remaining) / self.rate, refill

    def take(self, now: float) -> None:
        self._full_at = max(self._full_at, now) + 1 / self.rate


@dataclass
class FixedWindow(Limiter):
    _ends: float = 0.0
    _taken: int = 0

    def state(self, now: float) -> tuple[int, float, float]:
        if now >= self._ends:
            self._ends, self._taken = (now // self.seconds + 1) * self.seconds, 0
        return self.size - self._taken, self._ends - now, self._ends - now

    def take(self, now: float) -> None:
        self._taken += 1


@dataclass
class SlidingWindow(Limiter):
    _expiries: deque[float] = field(default_factory=deque)

    def state(self, now: float) -> tuple[int, float, float]:
        while self._expiries and self._expiries[0] <= now:
            self._expiries.popleft()
        wait = self._expiries[0] - now if self._expiries else 0.0
        return self.size - len(self._expiries), wait, wait

    def take(self, now: float) -> None:
        self._expiries.append(now + self.seconds)
