"""Gathering the pairs that a decision needs, and no more."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from promptopt.decision import confirmation, regression
from promptopt.decision.analysis import Analysis
from promptopt.decision.evidence import Evidence, require_enough
from promptopt.decision.rule import guards_of
from promptopt.decision.settings import EARLY_LOOKS, SETTINGS
from promptopt.records import Comparison, Control, Draw

Score = Callable[[Sequence[Draw], Control | None], Awaitable[list[Comparison]]]
"""Scores the candidate on these draws, under a control if one is named. Gives fewer when the budget ends."""


async def gather(score: Score, evidence: Evidence, rows: Sequence[str], most_pairs: int) -> Evidence:
    """Tests a finalist on these rows, and stops early where the answer is clear."""
    draws = [Draw(rows[number % len(rows)], number // len(rows)) for number in range(most_pairs)]
    evidence, space = replace(evidence, planned=len(draws)), evidence.space
    # A small sample would leave most segments untested.
    stops = space.stop_early and not space.segment
    # Dollars and minutes can end at any pair, so under such a cap the controls keep up with the pairs.
    is_capped = bool(space.budget.usd or space.budget.minutes)
    for size in (len(draws) >> halvings for halvings in range(EARLY_LOOKS, -1, -1)):
        is_look = stops and size >= SETTINGS.few_pairs
        if not (is_look or is_capped or size == len(draws)):
            continue
        evidence = evidence.plus(await score(draws[len(evidence.pairs) : size], None))
        if len(evidence.pairs) < size or size == len(draws):
            break
        evidence = await with_controls(score, evidence, is_early=True)
        if is_look and evidence.scored and _is_settled(Analysis(evidence, is_early=True)):
            break
    require_enough(evidence.pairs)
    return await with_controls(score, evidence)


async def with_controls(score: Score, evidence: Evidence, *, is_early: bool = False) -> Evidence:
    """Judges pairs again until the rule wants no more, or the budget ends."""
    wanted = confirmation.wanted if evidence.question == "confirm" else regression.wanted
    while evidence.scored and (ask := next((w for w in wanted(Analysis(evidence, is_early)) if w[1]), None)):
        control, draws = ask
        evidence = evidence.plus(pairs := await score(draws, control), control)
        if len(pairs) < len(draws):
            break
    return evidence


def _is_settled(analysis: Analysis) -> bool:
    return confirmation.is_hopeless(analysis) or confirmation.find(analysis, guards_of(analysis)) == "holds"
