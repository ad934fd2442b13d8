"""The protocol of a proposer, and what it is shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from promptopt.proposers.draft import Draft, Edit
from promptopt.records import Example

Option = TypeVar("Option", covariant=True)


@dataclass(frozen=True, slots=True)
class Attempt:
    """The leader's own answer to a search row, and what was said of it."""

    row: Example
    answer: str
    feedback: str = ""


@dataclass(frozen=True)
class History:
    rows: Sequence[Example]
    """The search rows."""
    leader: Draft | None = None
    failures: Sequence[Attempt] = ()
    successes: Sequence[Attempt] = ()
    tried: Sequence[tuple[Edit, str]] = ()
    """Edits that were left out, each with the reason."""
    round: int = 0


class Proposer(Protocol[Option]):
    """What new options are worth trying?

    - It sees the search rows only, through `history`.
    - The same history gives the same options, so that a resume and every worker agree.
    - It only proposes. What is kept is decided by evidence.
    """

    async def propose(self, history: History) -> Sequence[Option]: ...
