"""Equal answers tie, with no call."""

from promptopt.records import Answer
from promptopt.scorers.base import Case, Verdict
from promptopt.scorers.judge.equal_length import as_seen
from promptopt.spec.space import Space


class IdenticalScorer:
    name, rank = "identical", 20

    @staticmethod
    def calls(space: Space) -> int:
        return 0

    def __init__(self, *_: object) -> None:
        pass

    async def compare(self, case: Case, answer: Answer, rival: Answer) -> Verdict | None:
        ours, theirs = as_seen(case, answer, rival)
        is_same = ours.shown.strip() == theirs.shown.strip() and ours.context == theirs.context
        return Verdict(self.name, 0.5) if is_same else None


SCORER = IdenticalScorer
