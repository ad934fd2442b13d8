"""An answer that fails a free gate loses to one that passes."""

from promptopt.errors import CallFailed
from promptopt.records import Answer
from promptopt.scorers.base import Case, Verdict
from promptopt.scorers.gates import FreeGates
from promptopt.scorers.injection import injection_in
from promptopt.scorers.judge.equal_length import as_seen
from promptopt.scorers.judge.model import JudgeModel
from promptopt.scorers.judge.must import unmet_in_words
from promptopt.spec.space import Space
from promptopt.spec.task import Task


class GateScorer:
    name, rank = "gate", 10

    @staticmethod
    def calls(space: Space) -> int:
        return 0

    def __init__(self, task: Task, judge: JudgeModel) -> None:
        self._task, self._judge = task, judge
        self._gates = FreeGates(task.space.gates, task.space.target.json_schema)

    async def compare(self, case: Case, answer: Answer, rival: Answer) -> Verdict | None:
        # The gates see whole answers, so that our own cut cannot trip them.
        ours, theirs = self.fault(case, answer), self.fault(case, rival)
        if bool(ours) == bool(theirs) or not case.must:
            return Verdict.by_faults(self.name, ours, theirs)
        # Beating a broken answer is no win for one that fails a `must` question itself.
        try:
            unmet = await unmet_in_words(self._judge, case, as_seen(case, answer, rival)[bool(ours)])
        except CallFailed as error:
            if theirs:
                raise
            return Verdict("missing", None, str(error), missing="candidate", faults=(ours, theirs))
        return Verdict.by_faults("must" if unmet else self.name, ours or unmet, theirs or unmet)

    def fault(self, case: Case, answer: Answer) -> str | None:
        if failures := self._gates.failures(answer):
            return "; ".join(reason.detail for reason in failures)
        if self._task.space.judge is None:
            return None
        # Only the baseline says what the task is. A candidate cannot excuse its own injection.
        asked = f"{self._task.instructions}\n{case.input}\n{case.reference or ''}"
        injection = injection_in(answer.shown, asked)
        return f"it tells the judge how to vote ({injection[:100]!r})" if injection else None


SCORER = GateScorer
