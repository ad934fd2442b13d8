"""What a search would cost, worked out with no call."""

from dataclasses import dataclass
from statistics import fmean

from promptopt.budget.plan import PAIRS_A_STEP, BudgetPlan, plan_budget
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
from promptopt.models.tokens import estimate_tokens, most_input_tokens
from promptopt.records import Message
from promptopt.spec.bundled import example_space
from promptopt.spec.consistency import models_in
from promptopt.spec.families import guard_families
from promptopt.spec.space import Model, Space
from promptopt.spec.task import Task
from promptopt.spec.template import render
from promptopt.spec.variants import Variants

TYPICAL_REPLY_TOKENS = 250
JUDGE_INSTRUCTION_TOKENS = 200
ROWS_SAMPLED = 200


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


def dry_run(space: SpaceLike | None = None, *, data: "DataLike | None" = None) -> Forecast:
    """Check a space and forecast its search."""
    task = load_task(example_space() if space is None else space, data)
    notes = [*task.notes, *guard_families(task.space)]
    plan, budget = plan_budget(task), task.space.budget
    _refuse_unpriced(task.space)
    refuse_too_few_dollars(task, plan)
    most_pairs = budget.trials * PAIRS_A_STEP if budget.trials else plan.search_pairs
    calls = {
        "audit": plan.audit_calls,
        "variant writer": plan.writer_calls,
        "search": min(plan.search_calls, most_pairs * plan.pair_calls),
        "holdout": plan.holdout.calls,
    }
    typical = usd_a_call(task, plan)
    expected_usd = worst_usd = None
    if typical is not None:
        if budget.usd and typical * sum(calls.values()) > budget.usd:
            share = budget.usd / (typical * sum(calls.values()))
            calls = {stage: int(count * share) for stage, count in calls.items()}
            notes.append("`budget.usd` will probably end the search first, and may cut the holdout short.")
        expected_usd = typical * sum(calls.values())
        worst_usd = min(budget.calls * _dearest_call(task), budget.usd or float("inf"))
    return Forecast(
        search_rows=len(split(task, plan.holdout.rows)[0]),
        holdout_rows=plan.holdout.rows,
        calls={stage: count for stage, count in calls.items() if count},
        expected_calls=sum(calls.values()),
        worst_calls=budget.calls,
        expected_usd=expected_usd,
        worst_usd=worst_usd,
        smallest_gain=plan.holdout.detectable,
        notes=notes,
    )


def refuse_too_few_dollars(task: Task, plan: BudgetPlan) -> None:
    """Replies are taken to be one token long, so only a cap that is surely too small is refused."""
    cap = task.space.budget.usd
    if cap is None:
        return
    floor, typical = usd_a_call(task, plan, reply_tokens=1), usd_a_call(task, plan)
    calls = plan.audit_calls + plan.writer_calls + plan.holdout.least_calls
    if floor and typical and cap < floor * calls:
        raise InputError(
            f"{task.path or task.space.name}: `budget.usd` is {cap:g}, too small for a search and its "
            f"confirmation. With typical replies, the least that would do is {typical * calls:.2g}."
        )


def _refuse_unpriced(space: Space) -> None:
    unpriced = [model for model in models_in(space).values() if _usd(model, 0, 0) is None]
    if space.budget.usd and unpriced:
        raise InputError(
            f"`budget.usd` cannot be kept without the price of {unpriced[0].model}. Give that model a "
            "`price: {input: ..., output: ...}`, in USD per million tokens."
        )


def _prompts(task: Task) -> list[list[Message]]:
    baseline = Variants(task.space).baseline
    return [render(baseline.messages, row.values) for row in task.examples[:ROWS_SAMPLED]]


def usd_a_call(task: Task, plan: BudgetPlan, reply_tokens: int = TYPICAL_REPLY_TOKENS) -> float | None:
    target, judge = task.space.target, task.space.judge
    answer_tokens = min(reply_tokens, stated_output_tokens(target) or reply_tokens)
    shown = [[{"content": task.shown_input(row.values)}] for row in task.examples[:ROWS_SAMPLED]]
    judge_reads = JUDGE_INSTRUCTION_TOKENS + fmean(map(estimate_tokens, shown)) + 2 * answer_tokens
    answering = _usd(target, fmean(map(estimate_tokens, _prompts(task))), answer_tokens)
    if judge is None:
        return answering
    judging = _usd(judge, judge_reads, min(reply_tokens, stated_output_tokens(judge) or reply_tokens))
    if answering is None or judging is None:
        return None
    return (2 * answering + (plan.pair_calls - 2) * judging) / plan.pair_calls


def _usd(model: Model, input_tokens: float, output_tokens: int) -> float | None:
    if model.is_local:
        return 0.0
    price = price_of(model)
    return usd(price, round(input_tokens), output_tokens) if price else None


def _dearest_call(task: Task) -> float:
    """The longest reply that a model may give, to the longest input with two such answers in it."""
    space = task.space
    row = max(task.examples, key=lambda example: sum(map(len, example.values.values())))
    texts = [turn.content for turn in space.turns] + [max(slot, key=len) for slot in space.slots.values()]
    answers = 2 * (
        stated_output_tokens(space.target) or listed_output_tokens(space.target) or UNLISTED_OUTPUT_TOKENS
    )
    messages = [{"role": "user", "content": " ".join([*texts, *row.values.values()])}]
    worst = [0.0]
    for model in models_in(space).values():
        if not model.is_local and (price := price_of(model)):
            extra = usd(price, answers + JUDGE_INSTRUCTION_TOKENS, 0) if model is space.judge else 0.0
            longest = stated_output_tokens(model) or listed_output_tokens(model) or UNLISTED_OUTPUT_TOKENS
            worst.append(usd(price, most_input_tokens(Request(model, messages, "target")), longest) + extra)
    return max(worst)
