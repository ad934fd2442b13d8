"""What a provider's response headers say about its rate limits."""

import contextlib
import re
import time
from collections.abc import Mapping
from datetime import datetime
from email.utils import parsedate_to_datetime

LONGEST_WAIT = 300.0

_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "": 1}
_PART = re.compile(r"(\d{1,15}(?:\.\d{1,20})?)(ms|s|m|h|$)")
_COUNT = re.compile(r"\d{1,15}")
_DURATION = re.compile(rf"(?:{_PART.pattern}){{1,4}}")


def seconds_until(value: str) -> float | None:
    """Reads "2", "6m0s", "20ms", an HTTP date or an ISO time."""
    value = value.strip()
    if _DURATION.fullmatch(value):
        return sum(float(number) * _SECONDS_IN[unit] for number, unit in _PART.findall(value))
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with contextlib.suppress(ValueError, OverflowError):
            return max(0.0, parse(value).timestamp() - time.time())
    return None


def retry_after(headers: Mapping[str, str]) -> float | None:
    if "retry-after-ms" in headers:
        return seconds_until(headers["retry-after-ms"] + "ms")
    return seconds_until(headers["retry-after"]) if "retry-after" in headers else None


def allowance(headers: Mapping[str, str], unit: str) -> tuple[int, float] | None:
    """How many "requests" or "tokens" remain, and the seconds until that resets."""
    for name in (f"x-ratelimit-%s-{unit}", f"anthropic-ratelimit-{unit}-%s"):
        remaining = headers.get(name % "remaining", "")
        if _COUNT.fullmatch(remaining) and (reset := seconds_until(headers.get(name % "reset", ""))):
            # A limit by the day is left to its 429, which stops the run and says why.
            return (int(remaining), reset) if reset <= LONGEST_WAIT else None
    return None
