"""Scoring a candidate against the baseline within the budget, and deciding on it."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from promptopt.bridge import together
from promptopt.comparing.result import CompareResult
from promptopt.decision.analysis import Analysis
from promptopt.decision.evidence import Evidence, first_cause, require_enough
from promptopt.decision.holdout import Score, with_controls
from promptopt.decision.holdout_plan import FEWEST_ROWS, PairCalls
from promptopt.decision.length import length_shift
from promptopt.decision.regression import main_test, undetectable_loss, wanted
from promptopt.decision.rule import decide
from promptopt.decision.settings import PLAN
from promptopt.errors import BudgetSpent, InputError, PromptoptError
from promptopt.evaluator import Evaluator
from promptopt.records import Candidate, Comparison, Control, Draw
from promptopt.scorers.chain import calls_per_pair
from promptopt.scorers.confusions import with_confusions
from promptopt.spec.task import Task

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
    space, budget = task.space, task.space.budget.calls
    each = PairCalls.of(space, calls_per_pair(space))
    samples = min(math.ceil(ENOUGH_PAIRS / len(task.independent)), PLAN.most_samples)
    draws = [
        Draw(row.id, n) for n in range(samples if space.target.is_random else 1) for row in task.independent
    ]
    rows = {row.id: row.values for row in task.independent}
    size = max(each.pairs(budget), FEWEST_ROWS)
    evidence = first = Evidence(space, await score(draws[:size], None), rows=rows, question="regression")
    if len(first.pairs) == size:
        # Calls that were kept for a control go to more rows, once the answers prove not to need it.
        needs = bool(length_shift(first.scored)), any(pair.plain for pair in first.pairs)
        each = replace(each, cut=each.cut * needs[0], as_written=each.as_written * needs[1])
        evidence = first.plus(await score(draws[size : each.pairs(budget)], None))
    require_enough(evidence.pairs)
    _require_answers(evidence.pairs)
    evidence = await with_controls(score, evidence)
    # The added rows may call for a control whose calls they took. The first rows have none to wait for.
    if _lacks_a_control(evidence) and len(first.scored) >= FEWEST_ROWS:
        first = replace(first, controls=evidence.controls)
        verdict = decide(evidence)
        is_waiting = verdict.decision == "needs_review" and all(g.status == "held" for g in verdict.guards)
        if is_waiting and not _lacks_a_control(first):
            evidence = first
    return _summary(task, evidence)


def _lacks_a_control(evidence: Evidence) -> bool:
    return any(draws for _, draws in wanted(Analysis(evidence)))


def _summary(task: Task, evidence: Evidence) -> CompareResult:
    verdict, analysis = decide(evidence), Analysis(evidence)
    tried, test = len({pair.example for pair in evidence.pairs}), main_test(analysis)
    missing = len(evidence.pairs) - len(evidence.scored)
    short = f"The budget covered {tried:,} of the {len(task.independent):,} rows."
    holes = f"No verdict came for {missing:,} of {len(evidence.pairs):,} pairs.{first_cause(evidence.pairs)}"
    notes = {short: tried < len(task.independent), holes: missing > 0}
    return CompareResult(
        **analysis.estimate(analysis.fitted).model_dump(),
        decision=verdict.decision,
        reason=verdict.reason,
        metric=with_confusions(task, verdict.metric, evidence.pairs),
        guards=tuple(verdict.guards),
        n=analysis.rows,
        pairs=len(evidence.scored),
        missing=missing,
        win_rate_interval=analysis.controlled_win_rate(analysis.fitted).interval(analysis.alpha),
        equal_length_win_rate=analysis.win_rate(test.pairs).value if test.control else None,
        undetectable_loss=undetectable_loss(analysis),
        saving_per_thousand=analysis.saving_per_thousand,
        notes=tuple(note for note, applies in notes.items() if applies),
    )


def _require_answers(pairs: Sequence[Comparison]) -> None:
    if (rows := len({pair.example for pair in pairs if pair.score is not None})) < FEWEST_ROWS:
        raise PromptoptError(
            f"Only {rows} rows got a verdict, too few to show any loss. Raise `budget`, or add rows."
        )
    # Where both answers fail, the pair is a tie however bad the candidate is.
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
    least = replace(PairCalls.of(space, calls_per_pair(space)), as_written=0).calls(FEWEST_ROWS)
    if space.budget.calls < least:
        raise InputError(
            f"{name}: `budget.calls` is {space.budget.calls}, too small to show any loss. "
            f"The least that would do is {least}."
        )


async def _score(
    evaluator: Evaluator,
    candidate: Candidate,
    baseline: Candidate,
    draws: Sequence[Draw],
    control: Control | None,
) -> list[Comparison]:
    """A few pairs at a time, so that the end of the budget leaves few of them half judged."""
    waiting = iter(draws)
    scored: dict[Draw, Comparison] = {}

    async def work() -> None:
        with contextlib.suppress(BudgetSpent):
            for draw in waiting:
                scored[draw] = await evaluator.score_one(candidate, baseline, draw, control)

    space = evaluator.task.space
    workers = min(space.concurrency, 1 + len(draws) // 4)
    await together(work() for _ in range(workers))
    return [scored[draw] for draw in draws if draw in scored]
