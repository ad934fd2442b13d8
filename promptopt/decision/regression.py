"""Whether a prompt is shown to be worse. Cost neither excuses a loss nor counts as one."""

from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import Literal

from promptopt.decision.analysis import Analysis, Test
from promptopt.decision.guards import is_mostly_one_reply
from promptopt.decision.holdout_plan import margin_for_power
from promptopt.decision.judge_noise import loss_behind
from promptopt.decision.reasons import (
    CONTROL_WORDS,
    figures,
    how_long,
    not_run,
    rests_on_blanks,
    what_got_worse,
)
from promptopt.decision.settings import SETTINGS
from promptopt.records import Control, Draw
from promptopt.results import Guard

FEWEST_LOST_ROWS = 8
"""Even among nothing but ties, a loss shows four times in five only when it costs this many rows."""

Outcome = Literal["no_regression", "needs_review", "regression"]


def needs_control(analysis: Analysis) -> bool:
    """Whether length could hide a loss, or could be all that makes one."""
    is_clear = analysis.as_is.loses and analysis.fitted.loses
    return bool(analysis.shift) and analysis.strict.loses and not is_clear


def wanted(analysis: Analysis) -> Iterator[tuple[Control, list[Draw]]]:
    yield "as_written", analysis.evidence.awaiting("as_written", SETTINGS.written_pairs)
    if needs_control(analysis):
        yield analysis.controls[0], analysis.evidence.awaiting(analysis.controls[0])


def main_test(analysis: Analysis) -> Test:
    return analysis.controlled[0] if analysis.controlled else analysis.fitted


def find(analysis: Analysis, guards: Sequence[Guard]) -> tuple[Outcome, str]:
    worse, statuses = what_got_worse(guards), {guard.status for guard in guards}
    if "worse" in statuses:
        return "regression", f"{worse}That is a regression, however the candidate scores on the whole."
    outcome, why = _by_the_pairs(analysis)
    if "doubtful" in statuses and outcome == "no_regression":
        return "needs_review", f"{worse}That may be chance, but it is large. Read those answers, or add rows."
    return (
        outcome,
        f"{worse}On {analysis.rows:,} rows {figures(analysis, analysis.fitted, 'candidate')}. {why}",
    )


def _by_the_pairs(analysis: Analysis) -> tuple[Outcome, str]:
    evidence, test = analysis.evidence, main_test(analysis)
    if needs_control(analysis):
        if evidence.awaiting(first := analysis.controls[0]) or not test.control:
            return "needs_review", f"{how_long(analysis)}, which can hide a loss. {not_run(analysis, first)}"
        measured = f"{how_long(analysis)}, and {CONTROL_WORDS[test.control]} it wins {test.score.value:.0%}"
        if test.loses and analysis.as_is.loses:
            return "regression", f"{measured}: it is worse."
        if test.loses:
            return "needs_review", f"{measured}, a clear loss. Read some answers to see what changed."
        is_excused = analysis.shift < 0 and test._replace(floor=0.5 - evidence.goal.margin).holds
        if analysis.as_is.loses and not is_excused:
            return "needs_review", (
                f"{measured}. Its loss may be the judge's taste in length, or be real. Read some answers."
            )
    elif analysis.fitted.loses:
        return "regression", "That loss is more than chance: it is worse."
    if analysis.loses_as_written:
        return "needs_review", "That is without Markdown. As written it clearly loses, so look at its format."
    if evidence.lacks_as_written:
        return "needs_review", f"That is without Markdown. {not_run(analysis, 'as_written')}"
    if is_mostly_one_reply(analysis):
        return "needs_review", "But it gave the same reply to most inputs, unlike the baseline."
    answered = analysis.without_blanks
    if answered is not analysis and not (answered and _by_the_pairs(answered)[0] == "no_regression"):
        return "needs_review", f"{rests_on_blanks(analysis)} Run the check again to ask for them anew."
    if analysis.strict.holds:
        return "no_regression", "That rules out a loss."
    return "no_regression", f"That shows no loss. {_could_have_missed(analysis)}"


def undetectable_loss(analysis: Analysis) -> float:
    """A loss in win rate below this would be caught less than four times in five."""
    score, alpha = main_test(analysis).score, analysis.alpha
    # A candidate that wins nearly every row has no room above it, though a worse one would have.
    reach = max(score.upper(alpha) - score.value, score.value - score.lower(alpha))
    loss = reach * margin_for_power(alpha) / NormalDist().inv_cdf(1 - alpha)
    return min(0.5, max(loss, FEWEST_LOST_ROWS / 2 / analysis.rows))


def _could_have_missed(analysis: Analysis) -> str:
    seen = undetectable_loss(analysis)
    if seen >= 0.5:
        return "But these rows could not have shown a loss of any size. Add rows."
    words = "These rows could have missed a loss of up to"
    if metric := analysis.deciding_metric:
        return f"{words} {metric.amount(2 * seen * metric.span)}."
    true = loss_behind(analysis.evidence.scored, seen)
    noise = f" as the judge sees it, or up to {100 * true:.0f} allowing for the judge's noise"
    return f"{words} {100 * seen:.0f} points{noise if true - seen >= 0.01 else ''}."
