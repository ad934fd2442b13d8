"""Whether two replies may be compared. A model can be replaced behind its name, with or without a word."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from promptopt.models.request import Reply
from promptopt.records import digest

FAR_APART_SECONDS = 24 * 3600
# A date, or the fingerprint of a local model's files. Any other version may be a name that stays.
_SNAPSHOT = re.compile(r"20\d\d-?[01]\d-?[0-3]\d|@\w+$")


def comparable(one: Reply, other: Reply, began_undated: bool) -> bool:
    """Format 1 stored no dates. A run that began in it goes on with its replies; another run cannot."""
    if one.version and other.version and one.version != other.version:
        return False
    if not (one.time and other.time):
        return began_undated or one.time == other.time
    near = abs(one.time - other.time) < FAR_APART_SECONDS
    return near and (one.run == other.run or all(_SNAPSHOT.search(reply.version) for reply in (one, other)))


def to_match(replies: Sequence[tuple[str, Reply]]) -> dict[str, Reply]:
    """For each model, its newest version as of the newest reply. Two models can be upgraded together."""
    in_order = sorted(replies, key=lambda found: found[1].time)
    return {model: replace(in_order[-1][1], version=reply.version) for model, reply in in_order}


def generation(reply: Reply) -> str:
    """Replies of one generation are comparable with each other."""
    return digest(reply.version, reply.run, reply.time // (FAR_APART_SECONDS / 2))[:12]


@dataclass
class Side:
    """The making of one answer. Models go by their name and address."""

    match: dict[str, Reply]
    """For each model, a reply that cached ones must be comparable with."""
    otherwise: Reply | None = None
    """The same, for any other model."""
    replies: list[tuple[str, Reply]] = field(default_factory=list)


current_side: ContextVar[Side | None] = ContextVar("side", default=None)


@contextmanager
def making(side: Side) -> Iterator[None]:
    token = current_side.set(side)
    try:
        yield
    finally:
        current_side.reset(token)
