"""The protocol of a target."""

from typing import Protocol, runtime_checkable

from promptopt.models.client import Client
from promptopt.records import Answer, Candidate, Example


@runtime_checkable
class Target(Protocol):
    """What does this candidate answer on this row?

    - Every model call goes through `client`, which holds the cache and the budget.
    - The same candidate, row and `sample` give the same answer within a run.
    - With no answer it raises CallFailed, which is missing data. A refusal is an answer.
    - `Answer.cost` is what serving it costs, whether or not the cache had it.
    """

    @property
    def calls_per_answer(self) -> int: ...

    async def answer(self, client: Client, candidate: Candidate, example: Example, sample: int) -> Answer: ...
