"""What the search over edits pays for: grades, pairs and rewrites, each a stored step within the budget."""

from collections.abc import Sequence
from dataclasses import dataclass

from promptopt.bridge import together
from promptopt.budget.reserve import HoldoutReserve
from promptopt.errors import BudgetSpent, CallFailed
from promptopt.proposers.base import History, Proposer
from promptopt.proposers.writer import ProposedEdit
from promptopt.records import Candidate, Comparison, Draw, Example, digest
from promptopt.searching.scoring import JournaledEvaluator, once
from promptopt.searching.trials import PairLog

Contest = tuple[Candidate, Candidate, Sequence[str]]
"""Two prompts, and the rows on which the first is held against the second."""


def step_of(contest: Contest) -> str:
    ours, theirs, rows = contest
    return f"edit-{digest(ours.id, theirs.id, rows)}"


class ShareSpent(BudgetSpent):
    """The search's share of the budget has ended."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"The search stopped because {reason}.")
        self.reason = reason


@dataclass(frozen=True)
class Graded:
    row: str
    answer: str = ""
    value: float | None = None
    feedback: str = ""
    """With no value, why there is none."""
    is_unusable: bool = False


@dataclass(frozen=True)
class _GradedStep:
    grades: list[Graded]
    charges: dict[str, float]


@dataclass(frozen=True)
class _WrittenStep:
    edits: list[ProposedEdit]
    charges: dict[str, float]


@dataclass
class EditEvidence:
    """Steps are named by their content, so a resume that asks the same finds them done."""

    scoring: JournaledEvaluator
    reserve: HoldoutReserve
    log: PairLog
    kept_calls: int = 0
    """Left unspent for a later stage."""

    async def grade(self, candidate: Candidate, rows: Sequence[Example]) -> list[Graded]:
        evaluator = self.scoring.evaluator

        async def grade_one(row: Example) -> Graded:
            try:
                answer = await evaluator.answer(candidate, row)
                return Graded(row.id, answer.shown, *await evaluator.scorers.grade(row.values, answer))
            except CallFailed as failure:
                return Graded(row.id, feedback=str(failure))

        async def compute() -> _GradedStep:
            with evaluator.client.metered() as charges:
                grades = await together(map(grade_one, rows))
            if len(grades) > 1 and all(grade.value is None for grade in grades):
                self.reserve.charge(charges)
                raise CallFailed(grades[0].feedback)
            return _GradedStep(grades, charges)

        name = f"grades-{digest(candidate.id, [row.id for row in rows])}"
        each = evaluator.target.calls_per_answer + (evaluator.task.space.metric is None)
        self._afford(len(rows) * each + self._least_round, name)
        step = await once(self.scoring.journal, name, _GradedStep, compute)
        self.reserve.charge(step.charges)
        return step.grades

    async def compare(self, contests: Sequence[Contest]) -> list[list[Comparison]]:
        """As many of the contests as the budget allows, from the first. Raises when that is none."""
        names = list(map(step_of, contests))
        count = len(contests)
        while count > 1 and self._limit(self._calls(contests[:count]), names[count - 1]):
            count -= 1
        self._afford(self._calls(contests[:count]), names[count - 1])
        steps = await together(
            self.scoring.score(name, ours, list(map(Draw, rows)), against=theirs)
            for name, (ours, theirs, rows) in zip(names[:count], contests, strict=False)
        )
        for step in steps:
            self.reserve.charge(step.charges)
            self.log.add(step.pairs)
        return [step.pairs for step in steps]

    async def rewrite(self, writer: Proposer[ProposedEdit], history: History) -> list[ProposedEdit]:
        async def compute() -> _WrittenStep:
            with self.scoring.evaluator.client.metered() as charges:
                return _WrittenStep(list(await writer.propose(history)), charges)

        shown = [attempt.row.id for attempt in history.failures]
        name = f"rewrite-{history.round}-{digest(history.leader and history.leader.candidate.id, shown)}"
        self._afford(self._least_round, name)
        step = await once(self.scoring.journal, name, _WrittenStep, compute)
        self.reserve.charge(step.charges)
        return step.edits

    @property
    def _least_round(self) -> int:
        """Grades and a rewrite are of no use without the calls to test an edit or two."""
        return 1 + 6 * self.reserve.plan.pair_calls

    def _calls(self, contests: Sequence[Contest]) -> int:
        return self.reserve.plan.pair_calls * sum(len(rows) for _, _, rows in contests)

    def _limit(self, calls: int, step: str) -> str | None:
        self.reserve.keep_back(0)
        needed = calls + self.kept_calls
        if reason := self.reserve.reason_to_stop(0, needed):
            return reason
        # What an earlier command paid for takes no more dollars or minutes.
        fits = self.reserve.has_room_for(needed) or self.scoring.journal.stored(step) is not None
        return None if fits else "its share of the budget was spent"

    def _afford(self, calls: int, step: str) -> None:
        if reason := self._limit(calls, step):
            raise ShareSpent(reason)
