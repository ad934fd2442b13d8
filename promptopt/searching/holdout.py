"""Testing the finalist on the held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from promptopt.bridge import together
from promptopt.budget.plan import PAIRS_A_STEP
from promptopt.budget.reserve import HoldoutReserve
from promptopt.errors import BudgetSpent
from promptopt.records import Candidate, Comparison, Draw, digest
from promptopt.results import Accuracy
from promptopt.scorers.checks import is_right
from promptopt.searching.scoring import JournaledEvaluator
from promptopt.spec.task import Task


@dataclass
class HoldoutScorer:
    """Scores in small steps, which workers share, and stops where the budget ends."""

    scorer: JournaledEvaluator
    reserve: HoldoutReserve
    finalist: Candidate
    cut_short: bool = False
    """Whether the budget left some pair unjudged at full length."""

    async def __call__(self, draws: Sequence[Draw], equal_length: bool) -> list[Comparison]:
        waiting = [draws[start : start + PAIRS_A_STEP] for start in range(0, len(draws), PAIRS_A_STEP)]
        pairs: list[Comparison] = []
        while waiting:
            size = max(1, self.reserve.pairs_affordable() // PAIRS_A_STEP)
            wave, waiting = waiting[:size], waiting[size:]
            scored = await together(self._step(step, equal_length) for step in wave)
            pairs += (pair for step in scored for pair in step)
            if not all(scored):
                self.cut_short |= not equal_length
                break
        return pairs

    async def _step(self, draws: Sequence[Draw], equal_length: bool) -> list[Comparison]:
        name = f"holdout-{digest(self.finalist.id, draws, equal_length)}"
        try:
            return (
                await self.scorer.score(
                    name, self.finalist, draws, control="equal_length" if equal_length else None
                )
            ).pairs
        except BudgetSpent:
            return []


def accuracy(task: Task, pairs: Sequence[Comparison]) -> Accuracy | None:
    """Worked out after the decision, so that it cannot steer it."""
    check = task.space.check
    answered = [pair for pair in pairs if pair.missing in (None, "judge")]
    if check is None or not answered:
        return None
    rows = [task.by_id[pair.example].values for pair in answered]
    winner = sum(is_right(check, row, pair.answer) for row, pair in zip(rows, answered, strict=True))
    before = sum(is_right(check, row, pair.baseline_answer) for row, pair in zip(rows, answered, strict=True))
    n = len({pair.example for pair in answered})
    return Accuracy(baseline=before / len(answered), winner=winner / len(answered), n=n)
