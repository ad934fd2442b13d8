"""The protocol of a scorer, and what passes through it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Protocol, Self

from promptopt.records import Answer, Control, Missing
from promptopt.spec.space import Space
from promptopt.spec.task import Task

if TYPE_CHECKING:
    from promptopt.scorers.judge.model import JudgeModel


@dataclass(frozen=True, slots=True)
class Case:
    """What the scorers know of one input."""

    input: str
    rubric: Sequence[str]
    must: Sequence[str]
    reference: str | None
    sample: int = 0
    control: Control | None = None
    """Of length. Only `padded` treats the two sides differently: it pads the first, to its cost."""
    row: Mapping[str, str] = field(default_factory=dict)
    task: str = ""
    """The baseline's instructions, the same for both answers."""
    plain: bool = False
    """Whether the rubric is put to the answers without their markup, where that differs."""


@dataclass(frozen=True, slots=True)
class Verdict:
    """How a pair was settled, from the side of its first answer."""

    stage: str
    score: float | None
    words: str = ""
    """The reasons, or why there is no verdict."""
    votes: tuple[float, float] | None = None
    missing: Missing | None = None
    faults: tuple[str | None, str | None] = (None, None)
    """The gate or `must` question that each answer failed."""
    soft_score: float | None = None

    @classmethod
    def by_faults(cls, stage: str, ours: str | None, theirs: str | None) -> Self | None:
        score = 0.5 if ours and theirs else 0.0 if ours else 1.0
        return cls(stage, score, faults=(ours, theirs)) if ours or theirs else None

    def explained(self, first: str, second: str) -> str:
        if self.stage == "judge" and self.words:
            return f"(A is {first}, B is {second}.) {self.words}"
        named = zip((first, second), self.faults, strict=True)
        return self.words or " ".join(f"Failed by {name}: {fault}." for name, fault in named if fault)


class Scorer(Protocol):
    """Which of these two answers is better, and why?

    - None passes the pair to the scorer of the next rank. A pair that none settles is a tie.
    - Swapping the answers mirrors the score. A scorer never knows which prompt wrote which.
    - A failure is missing data and never a score: raise CallFailed.
    """

    name: ClassVar[str]
    rank: ClassVar[int]

    @staticmethod
    def calls(space: Space) -> int | None:
        """The most model calls for one pair, second asks aside. None where the space has no use for it."""

    def __init__(self, task: Task, judge: "JudgeModel") -> None: ...

    async def compare(self, case: Case, answer: Answer, rival: Answer) -> Verdict | None: ...
