"""Text and numbers as a reader sees them."""

import re
from pathlib import Path

from promptopt.results import Interval
from promptopt.spec.redaction import redact

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def plain(text: str) -> str:
    """With no key, and no escape code that a terminal would obey."""
    return _CONTROLS.sub("\ufffd", redact(text))


def nearby(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def shorten(text: str, limit: int) -> str:
    """Without keys, which go first: one that is cut in two could no longer be recognised."""
    text = redact(text)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def option_label(option: str, limit: int) -> str:
    return shorten(" ".join(option.split()), limit) or "(left out)"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(rate: float) -> str:
    return f"{rate:.0%}"


def percent_range(interval: Interval) -> str:
    return f"{interval[0]:.0%} to {interval[1]:.0%}"


def points(change: float, decimals: int = 1) -> str:
    return f"{100 * change:+z.{decimals}f}".replace("-", "−")


def times(ratio: float) -> str:
    return f"{ratio:.2f}×"


def dollars(usd: float) -> str:
    """Cents, or more digits for an amount that cents would hide."""
    return f"${usd:,.2f}" if usd >= 0.1 or usd == 0 else f"${usd:.4f}"
