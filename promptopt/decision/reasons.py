"""A search's decision in plain words."""

from collections.abc import Sequence

from promptopt.decision.analysis import Analysis, Test
from promptopt.decision.confirmation import Finding, doubt, likeliest
from promptopt.decision.evidence import first_cause, is_enough
from promptopt.decision.settings import SETTINGS
from promptopt.records import Control
from promptopt.results import Guard, Holdout

TOO_MANY_ROWS = 10
"""Times the rows tested. A lead that needs more is no reason to collect them."""
CONTROL_WORDS: dict[Control | None, str] = {
    "equal_length": "with both answers cut to the same length",
    "keep_end": "with the longer answer's middle cut out to make the lengths equal",
    "padded": "with its answers padded to the baseline's length",
    "content": "when the judge is asked only what needed content each answer holds",
}


def what_got_worse(guards: Sequence[Guard]) -> str:
    return "".join(f"{guard.summary} " for guard in guards if guard.status != "held")


def how_long(analysis: Analysis) -> str:
    return f"Its answers are {analysis.length_ratio:.2f} times as long as the baseline's"


def not_run(analysis: Analysis, control: Control) -> str:
    how, again = "as written" if control == "as_written" else "at equal length", analysis.evidence.controls
    if is_enough(again.get(control, ())):
        return f"The budget ended before the answers were all judged {how}."
    return f"The judge gave too few verdicts {how}.{first_cause(again[control])}"


def rests_on_blanks(analysis: Analysis) -> str:
    blanks = sum(pair.baseline_is_empty for pair in analysis.evidence.pairs)
    return f"But that rests on {blanks:,} empty answers from the baseline, which can be the provider's fault."


def figures(analysis: Analysis, test: Test, name: str) -> str:
    """What the prompt scored, in the metric's units where there is one."""
    moved = analysis.metric.movement() if analysis.metric else ""
    if analysis.deciding_metric:
        return moved
    raw, controlled = analysis.win_rate(analysis.evidence.pairs), analysis.controlled_win_rate(test)
    wins = f"the {name}'s win rate is {raw.value:.0%}"
    if f"{raw.value:.0%}" != f"{controlled.value:.0%}":
        wins += f", or {controlled.value:.0%} {CONTROL_WORDS.get(test.control, 'allowing for length')}"
    return f"{moved} and {wins}" if moved else wins


def explain(analysis: Analysis, finding: Finding, guards: Sequence[Guard], holdout: Holdout) -> str:
    """What got worse, what the holdout showed, and why that gives this decision."""
    if finding == "worse":
        return f"{what_got_worse(guards)}That rules the finalist out, however it scores on the whole."
    if finding == "maybe_worse":
        return (
            f"{what_got_worse(guards)}That may be chance, but it cannot be passed over, though the finalist "
            "leads on the whole. Read those answers, or add rows."
        )
    # Where the metric decides, the figures below already say that it fell.
    guards_first = what_got_worse(
        [g for g in guards if not (g.name == "metric" and analysis.deciding_metric)]
    )
    scored = f"On {holdout.n:,} held-out rows {figures(analysis, analysis.deciding, 'finalist')}."
    return f"{guards_first}{scored} {_why(analysis, finding, holdout)}{_remarks(analysis, holdout)}"


def _why(analysis: Analysis, finding: Finding, holdout: Holdout) -> str:
    if finding == "holds":
        return _claim(analysis, holdout)
    if finding == "for_a_person":
        return f"{_doubt(analysis, holdout)} A person's blind labels can settle it."
    if finding == "only_length":
        fault = "only longer" if analysis.shift > 0 else "only shorter"
        found = (
            "no control finds a gain in the extra text"
            if analysis.shift > 0
            else "they leave needed content out"
        )
        return f"It is {fault}. {how_long(analysis)}, and {found}. Blind labels can overturn this."
    if holdout.format_changed_outcome:
        return (
            f"As written its win rate is {holdout.as_written_win_rate:.0%}, but Markdown earns that. "
            "If formatting is the point, set `objective.format_control: false`."
        )
    if finding == "behind":
        return _shortfall(analysis, holdout) + _saving_hint(analysis, holdout)
    more, for_better = holdout.rows_to_settle or 0, analysis.evidence.goal.kind == "better"
    if more > TOO_MANY_ROWS * holdout.n:
        close = "the baseline" if for_better else "the largest loss that the margin allows"
        return f"That is too close to {close} to tell them apart.{_saving_hint(analysis, holdout)}"
    lead = (
        "That lead could be chance" if for_better else "That does not yet rule out a loss beyond the margin"
    )
    if analysis.deciding.holds:
        lead = "It is no worse, but its saving could be chance"
    return f"{lead}. About {more:,} more held-out rows would settle it.{_saving_hint(analysis, holdout)}"


def _claim(analysis: Analysis, holdout: Holdout) -> str:
    goal, control = analysis.evidence.goal, analysis.deciding.control
    also = " That is not from length alone." if control else ""
    if control == "content":
        also += " The judge finds more of the needed content in its answers."
    if goal.kind == "better":
        cost = f", and worth its cost of {_cost(holdout)}" if holdout.cost_ratio > 1.005 else ""
        return f"It is better than the baseline by more than chance{cost}.{also}"
    margin, metric = analysis.evidence.space.objective.margin, analysis.deciding_metric
    allowed = metric.amount(margin * metric.span) if metric else f"{100 * margin:g} points of win rate"
    no_worse = f"It is no worse, within the margin of {allowed}"
    if holdout.cost_ratio >= 1:
        return f"{no_worse}, and costs {_cost(holdout)}.{also}"
    saving = f"{1 - holdout.cost_ratio:.0%} of the cost"
    if (dollars := holdout.saving_per_thousand) is not None:
        saving += f", or ${dollars:,.{2 if dollars >= 0.1 else 4}f} a thousand requests"
    return f"{no_worse}, and saves {saving}.{also}"


def _doubt(analysis: Analysis, holdout: Holdout) -> str:
    match doubt(analysis):
        case "drift":
            return "But the judge has drifted from its reference."
        case "blanks":
            return f"{rests_on_blanks(analysis)} A search with another --out asks for them again."
        case "one_reply":
            return (
                "But it gave the same reply to most inputs, unlike the baseline, and that can fool a judge."
            )
        case "noisy_judge":
            return (
                "That is within the margin, but the judge changed its verdict with the order so often that "
                "it could have missed a larger loss."
            )
        case "as_written" if analysis.loses_as_written:
            return f"That is without Markdown. As written, its win rate is {holdout.as_written_win_rate:.0%}."
        case "as_written":
            return f"That is without Markdown. {not_run(analysis, 'as_written')}"
    if analysis.evidence.awaiting(first := analysis.controls[0]) or not analysis.evidence.has_run(first):
        return f"{how_long(analysis)}. {not_run(analysis, first)}"
    return f"{how_long(analysis)}, and the judge may prefer them for that alone."


def _shortfall(analysis: Analysis, holdout: Holdout) -> str:
    goal, test = analysis.evidence.goal, likeliest(analysis)
    if goal.kind == "cheaper" and holdout.cost_ratio >= 1:
        return f"It is not cheaper: it costs {_cost(holdout)}."
    if goal.kind != "better":
        return "That does not show it to be within the margin."
    if holdout.win_rate > 0.5 and any(pair.missing == "candidate" for pair in test.pairs):
        return "With the rows that it did not answer counted as losses, that is no gain worth its cost."
    if analysis.score(test.pairs).value > 0.5 and holdout.win_rate > 0.5 and holdout.cost_ratio > 1:
        return f"That gain does not pay for its cost, {_cost(holdout)}."
    return "That is no better than the baseline."


def _saving_hint(analysis: Analysis, holdout: Holdout) -> str:
    if analysis.evidence.goal.kind != "better" or analysis.cost_ratio.upper(analysis.alpha) > 0.95:
        return ""
    return (
        f" It does cost {1 - holdout.cost_ratio:.0%} less. To test for a saving with no loss, set "
        "`objective.goal: cheaper`."
    )


def _cost(holdout: Holdout) -> str:
    return f"{holdout.cost_ratio:.2f} times the baseline's"


def _remarks(analysis: Analysis, holdout: Holdout) -> str:
    seen, remarks = holdout.pairs + holdout.missing, ""
    # No early look comes before `few_pairs`.
    if seen < holdout.planned and (holdout.rows_to_settle or seen < SETTINGS.few_pairs):
        remarks += f" The budget ended after {seen:,} of the {holdout.planned:,} planned pairs."
    if holdout.missing:
        cause = first_cause(analysis.evidence.pairs)
        remarks += f" No verdict came for {holdout.missing:,} of {seen:,} pairs.{cause}"
    if holdout.use > 1:
        remarks += (
            f" These rows have now had {holdout.use} tests, so this one was stricter "
            f"({holdout.alpha:.2%} in place of {SETTINGS.alpha:.0%}). New rows would reset that."
        )
    return remarks
