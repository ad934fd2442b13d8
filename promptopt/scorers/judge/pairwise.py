"""The rubric, with the answers in both orders."""

from promptopt.bridge import together
from promptopt.records import Answer
from promptopt.scorers.base import Case, Verdict
from promptopt.scorers.identical import IdenticalScorer, are_identical
from promptopt.scorers.judge.content import compare_content
from promptopt.scorers.judge.equal_length import as_seen, without_markup
from promptopt.scorers.judge.model import JudgeModel
from promptopt.spec.space import Space
from promptopt.spec.task import Task

_REASON_CHARACTERS = 560
_VOTE_FOR_FIRST = {"a": 1.0, "tie": 0.5, "b": 0.0}


class JudgeScorer:
    name, rank = "judge", 50

    @staticmethod
    def calls(space: Space) -> int | None:
        return 2 if space.judge else None

    def __init__(self, task: Task, judge: JudgeModel) -> None:
        self._judge = judge

    async def compare(self, case: Case, answer: Answer, rival: Answer) -> Verdict:
        ours, theirs = as_seen(case, *without_markup(case, answer, rival))
        if are_identical(ours, theirs):
            return Verdict(IdenticalScorer.name, 0.5)
        if case.control == "content":
            return await compare_content(self._judge, case, ours, theirs)
        first, second = await together(
            [self._judge.prefers(case, ours, theirs), self._judge.prefers(case, theirs, ours)]
        )
        votes = _VOTE_FOR_FIRST[first.side], 1 - _VOTE_FOR_FIRST[second.side]
        score, soft_score = votes[0] if votes[0] == votes[1] else 0.5, None
        if first.chance_of_first is not None and second.chance_of_first is not None:
            soft_score = (first.chance_of_first + 1 - second.chance_of_first) / 2
        return Verdict(self.name, score, first.reasons[-_REASON_CHARACTERS:], votes, soft_score=soft_score)


SCORER = JudgeScorer
