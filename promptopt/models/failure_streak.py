"""Unbroken runs of failures, in the order of sending. They come back sooner, so arrival order misleads."""

_REMEMBERED = 256


class FailureStreak:
    def __init__(self) -> None:
        self._numbers: dict[int, None] = {}

    def add(self, number: int) -> int:
        """The length of the run that this attempt is now part of."""
        self._numbers[number] = None
        if len(self._numbers) > _REMEMBERED:
            del self._numbers[next(iter(self._numbers))]
        low = high = number
        while low - 1 in self._numbers:
            low -= 1
        while high + 1 in self._numbers:
            high += 1
        return high - low + 1
