"""Test one finalist on the holdout, stopping as soon as the answer is clear."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from promptopt.decision.bounds import not_yet_cut, require_enough, shared_slope, weigh, weigh_cut
from promptopt.decision.doubts import length_shift
from promptopt.decision.holdout_plan import may_cut
from promptopt.decision.reasons import explain
from promptopt.decision.rule import DECISIONS, Look, alpha_for, schedule
from promptopt.models.prices import price_of
from promptopt.records import Comparison, Draw
from promptopt.results import Decision, Holdout
from promptopt.spec.space import Space
from promptopt.stats.length import Slope

FIRST_STEP = 32

Score = Callable[[Sequence[Draw], bool], Awaitable[list[Comparison]]]
"""Scores the finalist on these draws, cut to equal length if asked. Gives fewer when the budget ends."""


@dataclass(frozen=True)
class Confirmation:
    decision: Decision
    reason: str
    holdout: Holdout | None
    pairs: list[Comparison]
    equal_length_pairs: list[Comparison]


async def confirm(
    score: Score,
    rows: Sequence[str],
    search_pairs: Sequence[Comparison],
    space: Space,
    most_pairs: int,
    *,
    use: int,
) -> Confirmation:
    """Decide on a finalist. `use` counts the tests that these rows have had, this one included."""
    draws = [Draw(rows[number % len(rows)], number // len(rows)) for number in range(most_pairs)]
    looks = schedule(len(draws), alpha_for(use), stop_early=space.stop_early)
    rng = np.random.default_rng(space.seed)
    pairs: list[Comparison] = []
    cut: list[Comparison] = []
    look = None
    for size, level in looks:
        await _extend(score, space, draws[:size], pairs, cut)
        is_last = size == len(draws) or len(pairs) < size
        alpha, cut_alpha = looks[-1][1].after(len(pairs)) if is_last else level
        if any(pair.score is not None for pair in pairs):
            slope = shared_slope(pairs, search_pairs) if space.objective.length_control else Slope()
            look = Look(space, tuple(pairs), weigh(pairs, slope, alpha, rng), alpha, cut_alpha)
            if look.needs_cut:
                cut += await score(not_yet_cut(pairs, cut), True)
                look = replace(look, cut=weigh_cut(pairs, cut, cut_alpha, rng))
        if is_last or (look and look.is_settled):
            break
    require_enough(pairs)
    require_enough(cut)
    if look is None:
        reason = "The budget ended before the finalist could be tested. Raise it and run the command again."
        return Confirmation("inconclusive", reason, None, pairs, cut)
    holdout = _summary(look, slope, use)
    reason = explain(look, holdout.saving_per_thousand) + _remarks(holdout, len(draws), is_last)
    if look.finding == "within_noise" and len(draws) < len(rows):
        reason += (
            f" The calls that the search left covered {len(draws):,} of the {len(rows):,} held-out rows."
        )
    return Confirmation(DECISIONS[look.finding], reason, holdout, pairs, cut)


async def _extend(
    score: Score, space: Space, draws: Sequence[Draw], pairs: list[Comparison], cut: list[Comparison]
) -> None:
    """Adds the draws that `pairs` still lacks.

    Dollars and minutes can run out at any pair. Under such a cap, a finalist that is ahead and longer is
    judged at equal length as it goes, or nothing would be left for that.
    """
    in_step = may_cut(space) and bool(space.budget.usd or space.budget.minutes)
    while len(pairs) < len(draws):
        size = min(max(2 * len(pairs), FIRST_STEP), len(draws)) if in_step else len(draws)
        pairs += await score(draws[len(pairs) : size], False)
        if len(pairs) < size:
            return
        lead = sum(pair.score - 0.5 for pair in pairs if pair.score is not None)
        if in_step and lead > 0 and length_shift(pairs) > 0:
            cut += await score(not_yet_cut(pairs, cut), True)


def saving_per_thousand(space: Space, scored: Sequence[Comparison]) -> float | None:
    """In dollars. Costs are in token units when the target has no price."""
    if not (price := price_of(space.target)) or not price.input + price.output:
        return None
    return 1000 * float(np.mean([pair.baseline_cost - pair.cost for pair in scored]))


def _summary(look: Look, slope: Slope, use: int) -> Holdout:
    evidence = look.evidence
    weight = look.space.objective.cost_weight
    figures = evidence.estimate(weight, look.alpha).model_dump()
    if look.cut and look.finding == "only_longer":
        # What was measured at equal length outranks what the fitted slope makes of it.
        figures |= look.cut.estimate(weight, look.alpha).model_dump(
            include={"win_rate", "objective", "interval"}
        )
    return Holdout(
        **figures,
        n=evidence.rows,
        pairs=len(evidence.scored),
        missing=len(look.pairs) - len(evidence.scored),
        strict_bound=look.strict_bound,
        floor=look.strict_floor,
        equal_length_bound=look.equal_length_bound,
        length_slope=slope.value,
        alpha=alpha_for(use),
        use=use,
        rows_to_settle=look.rows_to_settle,
        saving_per_thousand=saving_per_thousand(look.space, evidence.scored),
    )


def _remarks(holdout: Holdout, planned: int, is_last: bool) -> str:
    seen = holdout.pairs + holdout.missing
    remarks = ""
    if seen < planned:
        cause = "The budget ended" if is_last else "That was clear"
        remarks += f" {cause} after {seen:,} of the {planned:,} planned pairs."
    if holdout.missing:
        remarks += f" No verdict came for {holdout.missing:,} of {seen:,} pairs."
    if holdout.use > 1:
        remarks += (
            f" These rows have now had {holdout.use} tests, so this one was stricter "
            f"({holdout.alpha:.2%} in place of {alpha_for(1):.0%}). New rows would reset that."
        )
    return remarks
