"""Matching the names that people type."""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

SHOWN = 12


@lru_cache(maxsize=4096)
def loosely(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def quoted(text: object) -> str:
    """A user's text, short and safe to print."""
    whole = str(text)
    return f"`{repr(whole[:60])[1:-1]}{'…' if whole[60:] else ''}`"


def listed(names: Iterable[object]) -> str:
    every = list(names)
    more = f" and {len(every) - SHOWN} more" if every[SHOWN:] else ""
    return ", ".join(map(quoted, every[:SHOWN])) + more


def nearest(name: str, known: Iterable[str]) -> str | None:
    spellings = {loosely(option): option for option in known}
    close = difflib.get_close_matches(loosely(name), spellings, n=1, cutoff=0.7)
    return spellings[close[0]] if close else None


def suggestion(name: str, known: Iterable[str], kind: str) -> str:
    """A sentence that offers the nearest name, or else lists the `kind` that there are."""
    options = list(known)
    if close := nearest(name, options):
        return f"Did you mean {quoted(close)}?"
    return f"The {kind} are {listed(options)}." if options else f"There are no {kind}."
