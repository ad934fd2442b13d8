"""What a search would cost, worked out with no call."""

from dataclasses import dataclass

from promptopt.budget.plan import PAIRS_A_STEP, BudgetPlan, plan_budget
from promptopt.budget.rates import JUDGE_INSTRUCTION_TOKENS, WRITER_CASE_TOKENS, Rates, rates_of
from promptopt.data.split import split
from promptopt.errors import InputError
from promptopt.loading import DataLike, SpaceLike, load_task
from promptopt.models.prices import (
    UNLISTED_OUTPUT_TOKENS,
    listed_output_tokens,
    price_of,
    stated_output_tokens,
    usd,
)
from promptopt.models.request import Request
from promptopt.models.tokens import most_input_tokens
from promptopt.spec.bundled import example_space
from promptopt.spec.consistency import models_in
from promptopt.spec.space import UNNAMED_MODEL, Model
from promptopt.spec.task import Task
from promptopt.validation import check_without_running

PAIRS_A_ROW = 3
"""Trials share their rows, and the baseline answers each row once."""


@dataclass(frozen=True)
class Forecast:
    """Dollars are None when a model has no known price."""

    search_rows: int
    holdout_rows: int
    calls: dict[str, int]
    """Expected, by stage, if the search does not stop early."""
    expected_calls: int
    worst_calls: int
    expected_usd: float | None
    worst_usd: float | None
    smallest_gain: float
    """The gain in the judge's win rate that the holdout would confirm four times in five."""
    notes: list[str]
    by_right_answers: bool = False
    """Whether a point of win rate is two points of accuracy, as under a built-in metric with no judge."""
    holdout_usd: float | None = None
    """The part of `expected_usd` that is not spent when no variant is worth a test."""


def dry_run(space: SpaceLike | None = None, *, data: "DataLike | None" = None) -> Forecast:
    """Check a space and forecast its search."""
    task = load_task(example_space() if space is None else space, data)
    plan = plan_budget(task)
    refuse_too_few_dollars(task, plan)
    notes = [*task.notes, *check_without_running(task)]
    return forecast(task, plan, rates_of(task), notes)


def forecast(task: Task, plan: BudgetPlan, rates: Rates, notes: list[str]) -> Forecast:
    space, budget = task.space, task.space.budget
    search_rows = len(split(task, plan.holdout.rows)[0])
    stages = _stages(task, plan, rates, search_rows)
    priced = [model for model in models_in(space).values() if model.model != UNNAMED_MODEL or model.price]
    if len(priced) < len(models_in(space)):
        notes = [*notes, "The dollars leave out the target function. Give it a `target.price` to count it."]
    share, expected_usd, worst_usd = 1.0, None, None
    if priced and all(model.is_local or price_of(model) for model in priced):
        expected_usd = sum(dollars for _, dollars in stages.values())
        worst_usd = min(budget.calls * _dearest_call(task), budget.usd or float("inf"))
        if budget.usd and expected_usd > budget.usd:
            share, expected_usd = budget.usd / expected_usd, budget.usd
            notes = [
                *notes,
                "`budget.usd` will probably end the search first, and may cut the holdout short.",
            ]
    calls = {stage: int(count * share) for stage, (count, _) in stages.items() if int(count * share)}
    return Forecast(
        search_rows=search_rows,
        holdout_rows=plan.holdout.rows,
        calls=calls,
        expected_calls=sum(calls.values()),
        worst_calls=budget.calls,
        expected_usd=expected_usd,
        worst_usd=worst_usd,
        smallest_gain=plan.holdout.detectable,
        notes=notes,
        by_right_answers=bool(space.metric and space.metric.kind and not space.judge),
        holdout_usd=expected_usd and share * stages["holdout"][1],
    )


def refuse_too_few_dollars(task: Task, plan: BudgetPlan) -> None:
    """Replies are taken to be one token long, so only a cap that is surely too small is refused."""
    cap = task.space.budget.usd
    if cap is None:
        return
    calls = plan.audit_calls + plan.holdout.least_calls
    if cap < usd_a_call(plan, rates_of(task, reply_tokens=1)) * calls:
        typical = rates_of(task)
        least = usd_a_call(plan, typical) * calls + typical.rewrite
        raise InputError(
            f"{task.path or task.space.name}: `budget.usd` is {cap:g}, too small for a search and its "
            f"confirmation. With typical replies, the least that would do is {least:.2g}."
        )


def usd_a_call(plan: BudgetPlan, rates: Rates) -> float:
    """Over the calls of a pair on a new row."""
    return (rates.answer + rates.baseline_answer + (plan.pair_calls - 2) * rates.verdict) / plan.pair_calls


def _stages(task: Task, plan: BudgetPlan, rates: Rates, search_rows: int) -> dict[str, tuple[float, float]]:
    """The calls and the dollars of each."""
    verdicts, trials = plan.pair_calls - 2, task.space.budget.trials
    rows = min(search_rows, plan.search_calls / (1 + PAIRS_A_ROW * (1 + verdicts)))
    pairs = (plan.search_calls - rows) / (1 + verdicts)
    if trials:
        pairs = min(pairs, trials * PAIRS_A_STEP)
        rows = min(rows, pairs / PAIRS_A_ROW)
    searching = rows * rates.baseline_answer + pairs * (rates.answer + verdicts * rates.verdict)
    tested = min(plan.holdout.pairs * plan.pair_calls, plan.holdout.calls)
    # The rest of the holdout's calls are for controls, which most finalists need few of.
    controls = (plan.holdout.calls - tested) / 3 if verdicts else 0
    return {
        "audit" if task.space.judge else "first calls": (
            plan.audit_calls,
            plan.audit_calls * (rates.verdict or rates.answer),
        ),
        "writer": (plan.writer_calls, plan.writer_calls * rates.rewrite),
        "search": (rows + pairs * (1 + verdicts), searching),
        "holdout": (tested + controls, tested * usd_a_call(plan, rates) + controls * rates.verdict),
    }


def _dearest_call(task: Task) -> float:
    """The longest reply that a model may give, to the longest input with two such answers in it."""
    space = task.space
    row = max(task.examples, key=lambda example: sum(map(len, example.values.values())))
    texts = [*space.templates, *(max(slot, key=len) for slot in space.slots.values()), *row.values.values()]
    messages = [{"role": "user", "content": " ".join(texts)}]
    more = {
        "judge": 2 * _longest_reply(space.target) + JUDGE_INSTRUCTION_TOKENS,
        "writer": WRITER_CASE_TOKENS,
    }
    worst = [0.0]
    for key, model in models_in(space).items():
        if not model.is_local and (price := price_of(model)):
            read = most_input_tokens(Request(model, messages, "target")) + more.get(str(key[0]), 0)
            worst.append(usd(price, read, _longest_reply(model)))
    return max(worst)


def _longest_reply(model: Model) -> int:
    return stated_output_tokens(model) or listed_output_tokens(model) or UNLISTED_OUTPUT_TOKENS
