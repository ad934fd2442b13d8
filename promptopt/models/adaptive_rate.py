"""Finding a rate limit that nobody stated. Each 429 costs a call of the budget, so it probes gently."""

import math
from collections import deque
from typing import NamedTuple

from promptopt.models.failure_streak import FailureStreak

WALL = 4
"""A real limit also turns down the calls that follow at once. Stray 429s seldom make a run this long."""
SLACK_SECONDS = 0.1
"""Timers fire late. Calls may catch up by this much, or the delay would add up."""
_LONGEST_GAP = 4.0
_CALLS_TO_MEASURE = 100
_RECENT_CALLS = 50
_CALLS_TO_TRUST = 6
_GAP_TO_TRUST = 0.1
_FIRST_SAMPLE = 15
_LEAST_UNSURE_RATE = 2.0


class _Mark(NamedTuple):
    """A moment, and how many calls the provider had accepted by then."""

    time: float
    accepted: int


class AdaptiveRate:
    """Calls are unpaced until they hit a wall of 429s. Then one call at a time probes whether it has lifted.

    What the provider accepted between two walls is its rate. Calls go on at that and speed up,
    slowly at first, until the next wall. A stray 429 slows nothing: a few calls are let through at once, to
    tell it from a wall.
    """

    def __init__(self) -> None:
        self.opens = -math.inf
        self._rate = self._measured = math.inf
        self._steady = False
        self._runs = FailureStreak()
        self._marks: deque[_Mark] = deque(maxlen=_CALLS_TO_MEASURE)
        self._recent: deque[_Mark] = deque(maxlen=_RECENT_CALLS)
        self._first_sent = self._shut_since = self._gap = 0.0
        self._rejection_seconds = 1.0
        self._sent = self._accepted = self._probe = self._unpaced_until = self._sample = 0

    @property
    def is_pacing(self) -> bool:
        return self._probe > 0

    def started(self, now: float, waited: bool) -> None:
        self._sent += 1
        if self._sent == 1:
            self._first_sent = now
        if self._sent == self._probe:
            self._measure(now)
            # A rejection comes quickly, so there is no need to wait for the whole reply.
            self.opens = now + max(1.5 * self._rejection_seconds, 1 / self._rate)
        elif self._sent >= self._unpaced_until:
            if waited:
                self._rate *= 1 + self._growth()
            self.opens = max(self.opens, now - SLACK_SECONDS) + 1 / self._rate
        self._recent.append(_Mark(now, self._accepted))
        self._accepted += 1

    def rejected(self, number: int, sent: float, now: float, retry_after: float) -> float:
        """Takes note of a 429. Returns for how long nothing has got through, if this call was a probe."""
        self._accepted -= 1
        self._rejection_seconds = min(self._rejection_seconds, now - sent)
        if number < self._probe:
            if self._sent >= self._probe:
                # The mark was made while this call still passed for accepted.
                self._marks[-1] = self._marks[-1]._replace(accepted=self._marks[-1].accepted - 1)
            return 0.0
        # Retry-After is rounded up to a second. The rejected call waits in full; a probe may go sooner.
        least_wait = retry_after - 1
        if number == self._probe:
            self._marks.pop()
            self._shut(now, 1.3 * self._gap, least_wait)
            return now - self._shut_since
        if self._runs.add(number) >= WALL:
            self._shut_since = sent
            self._shut(now, max(0.03, 1 / self._measured), least_wait)
        elif number >= self._unpaced_until and not (self._steady and number < self._probe + self._sample):
            self._unpaced_until = self._sent + WALL
            self.opens = min(self.opens, now)
        return 0.0

    def _growth(self) -> float:
        if self._steady:
            # A rate measured on few calls may be well off, so it is left behind sooner.
            return min(0.1, (1.5 / self._sample) ** 2 + ((self._sent - self._probe) / 900) ** 3)
        return max(0.1, 1 / self._rate)

    def _shut(self, now: float, gap: float, least_wait: float) -> None:
        self._gap = min(_LONGEST_GAP, gap)
        self.opens = now + max(self._gap, least_wait)
        self._probe, self._unpaced_until = self._sent + 1, 0

    def _rate_since(self, mark: _Mark, now: float) -> float:
        return max(1, self._accepted - mark.accepted) / max(now - mark.time, 0.001)

    def _measure(self, now: float) -> None:
        marks = self._marks or [_Mark(self._first_sent, 0)]
        ample = (mark for mark in reversed(marks) if self._accepted - mark.accepted >= _CALLS_TO_MEASURE)
        since = next(ample, marks[0])
        # The wall lifted at some time since the last probe.
        lifted = now - self._gap / 2
        # If calls went too slowly for much of that span, only the latest ones show the limit.
        if self._marks and self._rate_since(self._recent[0], lifted) > 1.2 * self._rate_since(since, lifted):
            since = self._recent[0]
        accepted, measured = self._accepted - since.accepted, self._rate_since(since, lifted)
        if self._marks:
            # A figure far below the last includes an outage or an idle spell.
            trusted = len(self._marks) == 1 or measured > 0.8 * self._measured
            self._sample = min(accepted, _CALLS_TO_MEASURE)
        else:
            # The first figure includes a burst allowance, unless the wait has paid that off.
            trusted = self._gap > _GAP_TO_TRUST
            self._sample = min(accepted, _FIRST_SAMPLE)
        self._steady = trusted and accepted >= _CALLS_TO_TRUST
        # While unsure, go slowly enough to hear of a wall before many calls have run into it.
        audible = 2 / max(self._rejection_seconds, 0.001)
        self._rate = measured if self._steady else max(min(measured, audible), _LEAST_UNSURE_RATE)
        self._measured = measured
        self._marks.append(_Mark(lifted, self._accepted))
