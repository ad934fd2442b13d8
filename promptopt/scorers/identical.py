"""Equal answers tie, with no call."""

from promptopt.records import Answer
from promptopt.scorers.base import Case, Verdict
from promptopt.scorers.judge.equal_length import as_seen
from promptopt.spec.space import Space


def are_identical(answer: Answer, rival: Answer) -> bool:
    return answer.shown.strip() == rival.shown.strip() and answer.context == rival.context


class IdenticalScorer:
    name, rank = "identical", 20

    @staticmethod
    def calls(space: Space) -> int | None:
        # A metric is free, may read what a judge is not shown, and must not have its failures hidden by ties.
        return None if space.metric else 0

    def __init__(self, *_: object) -> None:
        pass

    async def compare(self, case: Case, answer: Answer, rival: Answer) -> Verdict | None:
        return Verdict(self.name, 0.5) if are_identical(*as_seen(case, answer, rival)) else None


SCORER = IdenticalScorer
