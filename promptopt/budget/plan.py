"""How a budget is shared between the audit, the writer, the search and the holdout."""

from dataclasses import dataclass, replace

from promptopt.auditing.api import short_audit_calls
from promptopt.decision.holdout_plan import HoldoutPlan, PairCalls, plan_holdout
from promptopt.errors import InputError
from promptopt.proposers.writer import writer_calls
from promptopt.scorers.chain import calls_per_pair
from promptopt.spec.space import Space
from promptopt.spec.task import Task
from promptopt.spec.variants import Variants

PAIRS_A_STEP = 4
PROOF_ROWS = 6


@dataclass(frozen=True)
class BudgetPlan:
    audit_calls: int
    """With the first calls, which prove each model."""
    writer_calls: int
    search_calls: int
    pair_calls: int
    """The most that one pair takes, second asks aside."""
    holdout: HoldoutPlan

    @property
    def search_pairs(self) -> int:
        """About how many the search's calls will judge, since the baseline's answers are reused."""
        return self.search_calls // (self.pair_calls - 1)

    @property
    def shortfall(self) -> int:
        return max(0, self.holdout.least_calls - self.holdout.calls - self.search_calls)


def plan_budget(task: Task, holdout_rows: int | None = None, calls_per_answer: int = 1) -> BudgetPlan:
    """Refuses a budget too small for a search and its confirmation."""
    inputs = len(task.by_input)
    if holdout_rows is not None:
        task = replace(task, space=task.space.model_copy(update={"holdout": holdout_rows}))
    space = task.space
    if not (space.writer or space.examples or Variants(space).has_options):
        raise InputError(
            f"{task.path or space.name}: there is nothing to search. Give a slot a second option, or add "
            "`writer: {}` to have options written."
        )
    calls = space.budget.calls
    while (allowance := _shares(task, inputs, calls, calls_per_answer)).shortfall:
        calls += allowance.shortfall
    if calls > space.budget.calls:
        raise InputError(
            f"{task.path or space.name}: `budget.calls` is {space.budget.calls}, too small for a search "
            f"and its confirmation. The least that would do is {calls}."
        )
    return allowance


def _proof_calls(space: Space) -> int:
    """The trials use the baseline's answers again, so those are left to their share."""
    models = len(space.models) + bool(space.writer and space.writer.model)
    return models + PROOF_ROWS * (bool(space.judge) + bool(space.baseline))


def _shares(task: Task, inputs: int, calls: int, calls_per_answer: int) -> BudgetPlan:
    space = task.space.model_copy(update={"budget": task.space.budget.model_copy(update={"calls": calls})})
    audit = _proof_calls(space) + short_audit_calls(replace(task, space=space))
    writer = writer_calls(space)
    judged = calls_per_pair(space) + 2 * (calls_per_answer - 1)
    left = calls - audit - writer
    plan = plan_holdout(space, inputs, max(left, 1), judged)
    return BudgetPlan(audit, writer, left - plan.calls, PairCalls.of(space, judged).whole, plan)
