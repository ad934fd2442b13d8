"""Scoring a candidate against the baseline within the budget, and deciding on it."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from promptopt.bridge import together
from promptopt.comparing.result import CompareResult
from promptopt.decision.bounds import not_yet_cut, require_enough, shared_slope, weigh, weigh_cut
from promptopt.decision.doubts import length_shift
from promptopt.decision.holdout import Score, saving_per_thousand
from promptopt.decision.holdout_plan import FEWEST_ROWS, MOST_SAMPLES, PairCalls
from promptopt.decision.regression import ALPHA, CUT_ALPHA, RegressionTest, without_outage
from promptopt.errors import BudgetSpent, InputError, PromptoptError
from promptopt.evaluator import Evaluator
from promptopt.records import Candidate, Comparison, Draw
from promptopt.scorers.chain import calls_per_pair
from promptopt.spec.task import Task
from promptopt.stats.length import Slope

ENOUGH_PAIRS = 400
"""A random target is asked again on each row until there are this many."""


async def run_comparison(evaluator: Evaluator, candidate: Candidate, baseline: Candidate) -> CompareResult:
    """The candidate against the baseline, with the evaluator's notes and what it spent."""
    task = evaluator.task
    result = await compare_by(partial(_score, evaluator, candidate, baseline), task)
    notes = (*task.notes, *evaluator.notes, *result.notes)
    return result.model_copy(update={"spent": evaluator.ledger.spent(), "notes": notes})


async def compare_by(score: Score, task: Task) -> CompareResult:
    """The comparison itself, for any source of scored pairs."""
    space = task.space
    calls = PairCalls.of(space, calls_per_pair(space))
    samples = (
        min(math.ceil(ENOUGH_PAIRS / len(task.independent)), MOST_SAMPLES) if space.target.is_random else 1
    )
    draws = [Draw(row.id, sample) for sample in range(samples) for row in task.independent]
    # The calls for the equal-length check are kept back until the answers prove to be no longer.
    first = draws[: max(int(space.budget.calls / calls.with_cut), FEWEST_ROWS)]
    pairs = await score(first, False)
    if len(pairs) == len(first) and not (calls.cut and length_shift(pairs) > 0):
        pairs += await score(draws[len(first) : int(space.budget.calls / calls.without_cut)], False)
    require_enough(pairs)
    if (rows := len({pair.example for pair in pairs if pair.score is not None})) < FEWEST_ROWS:
        raise PromptoptError(
            f"Only {rows} rows got a verdict, too few to show any loss. Raise `budget`, or add rows."
        )
    _require_answers(pairs)
    rng = np.random.default_rng(space.seed)
    counted = without_outage(pairs)
    slope = shared_slope(pairs) if space.objective.length_control else Slope()
    test = RegressionTest(weigh(counted, slope, ALPHA, rng))
    cut: list[Comparison] = []
    if calls.cut and test.needs_cut:
        cut = await score(not_yet_cut(pairs, ()), True)
        require_enough(cut)
        test = replace(test, cut=weigh_cut(counted, cut, CUT_ALPHA, rng))
    return _summary(task, test, pairs)


def _summary(task: Task, test: RegressionTest, pairs: Sequence[Comparison]) -> CompareResult:
    evidence = test.evidence
    tried = len({pair.example for pair in pairs})
    short = f"The budget covered {tried:,} of the {len(task.independent):,} rows."
    return CompareResult(
        **evidence.estimate(task.space.objective.cost_weight, ALPHA).model_dump(),
        decision=test.outcome,
        reason=test.reason,
        n=evidence.rows,
        pairs=len(evidence.scored),
        missing=len(pairs) - len(evidence.scored),
        win_rate_interval=(evidence.controlled.lower(ALPHA), evidence.controlled.upper(ALPHA)),
        equal_length_win_rate=test.cut.raw.value if test.cut else None,
        undetectable_loss=test.undetectable_loss,
        saving_per_thousand=saving_per_thousand(task.space, evidence.scored),
        notes=(short,) if tried < len(task.independent) else (),
    )


def _require_answers(pairs: Sequence[Comparison]) -> None:
    """Where both answers fail, the pair is a tie however bad the candidate is."""
    both_failed = [pair for pair in pairs if pair.stage in ("gate", "must") and pair.score == 0.5]
    if both_failed and sum(pair.score is not None for pair in pairs) - len(both_failed) < FEWEST_ROWS:
        raise PromptoptError(
            f"Both answers failed in {len(both_failed)} of {len(pairs)} pairs, so no loss could show. Check "
            f"`gates`, `judge.must` and `target.max_tokens`. The first pair: {both_failed[0].reason}"
        )


def require_budget(task: Task) -> None:
    """A check that could not fail must not pass."""
    space, name = task.space, task.path or task.space.name
    if len(task.independent) < FEWEST_ROWS:
        raise InputError(
            f"{name}: the data has {len(task.independent)} distinct inputs, and with fewer than "
            f"{FEWEST_ROWS} no loss could ever be shown. Add rows."
        )
    least = math.ceil(FEWEST_ROWS * PairCalls.of(space, calls_per_pair(space)).with_cut)
    if space.budget.calls < least:
        raise InputError(
            f"{name}: `budget.calls` is {space.budget.calls}, too small to show any loss. "
            f"The least that would do is {least}."
        )


async def _score(
    evaluator: Evaluator, rival: Candidate, baseline: Candidate, draws: Sequence[Draw], equal_length: bool
) -> list[Comparison]:
    """A few pairs at a time, so that the end of the budget leaves few of them half judged."""
    waiting = iter(draws)
    scored: dict[Draw, Comparison] = {}

    async def work() -> None:
        with contextlib.suppress(BudgetSpent):
            for draw in waiting:
                scored[draw] = await evaluator.score_one(
                    rival, baseline, draw, "equal_length" if equal_length else None
                )

    space = evaluator.task.space
    workers = min(space.concurrency, 1 + len(draws) // 4)
    await together(work() for _ in range(workers))
    return [scored[draw] for draw in draws if draw in scored]
