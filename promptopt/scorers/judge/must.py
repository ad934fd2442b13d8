"""Yes/no questions about each answer alone."""

from promptopt.bridge import together
from promptopt.records import UNMET, Answer
from promptopt.scorers.base import Case, Verdict
from promptopt.scorers.judge.equal_length import as_seen
from promptopt.scorers.judge.model import JudgeModel
from promptopt.spec.space import Space
from promptopt.spec.task import Task


async def unmet_in_words(judge: JudgeModel, case: Case, answer: Answer) -> str | None:
    question = await judge.unmet(case, answer)
    return question and f"{UNMET} {question[:200]!r}"


class MustScorer:
    name, rank = "must", 30

    @staticmethod
    def calls(space: Space) -> int | None:
        if not (space.judge and space.judge.must):
            return None
        # A baseline's answer is cut anew for each pair, so its questions cannot be shared between pairs.
        return len(space.judge.must) * (3 if space.judge.equal_length else 2)

    def __init__(self, task: Task, judge: JudgeModel) -> None:
        self._judge = judge

    async def compare(self, case: Case, answer: Answer, rival: Answer) -> Verdict | None:
        if case.control == "content":
            return None
        sides = as_seen(case, answer, rival)
        return Verdict.by_faults(
            self.name, *await together(unmet_in_words(self._judge, case, side) for side in sides)
        )


SCORER = MustScorer
