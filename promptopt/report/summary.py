"""The lines with which the terminal's ending and both reports open."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from promptopt.decision.settings import SETTINGS
from promptopt.report.changes import Change, what_changed
from promptopt.report.figures import Tally, tally
from promptopt.report.trust import judge_trust
from promptopt.results import Guard, Holdout, MetricResult, Result, Spend
from promptopt.sources.changes import export_options
from promptopt.spec.space import Space
from promptopt.store.folder import StoredPair
from promptopt.text import counted, dollars, percent, points, times

HEADLINES = {
    "confirmed": "Confirmed: ship it",
    "needs_review": "Needs review: do not ship yet",
    "inconclusive": "Inconclusive: do not ship yet",
    "keep_baseline": "Keep the baseline: do not ship",
}
_GUARDED = {
    "check": "right answers",
    "gates": "unusable answers",
    "must": "your `must` rules",
    "metric": "the metric",
    "variety": "repeated answers",
    "segment": "any segment",
}
_SUGGESTED = re.compile(r"`promptopt (\w+) SPACE\b")


@dataclass(frozen=True)
class Commands:
    """How the reader names the program, the run and the space."""

    run: str
    space: str | None = None
    program: str = "promptopt"

    def line(self, *words: str) -> str:
        return f"{self.program} {shlex.join(words)}"

    def filled(self, text: str) -> str:
        """With the space's file in the commands that a sentence suggests."""
        space = self.space
        return _SUGGESTED.sub(lambda found: f"`{self.line(found[1], space)}", text) if space else text


class Line(NamedTuple):
    label: str
    text: str
    changes: Sequence[Change] = ()
    command: str = ""
    is_warning: bool = False


def opening(result: Result, space: Space, held_out: Sequence[StoredPair], commands: Commands) -> list[Line]:
    """What follows the headline. Whatever got worse comes first."""
    trust = judge_trust(result, space)
    if result.winner is None:
        findings = [
            Line("Changed", "Nothing. Keep using your prompt."),
            Line("Got worse", "Nothing, since nothing changed."),
        ]
    else:
        gains, losses = _measures(result, space, tally(held_out))
        findings = [
            Line("Changed", *what_changed(result, result.winner)),
            Line("Got better", _better(result, gains)),
            _worse(result, space, losses, tally(held_out)),
        ]
    lines = [
        Line("Why", _reason(result)),
        *findings,
        Line("Cost", f"{_serving_cost(result)} This search spent {spending(result.spent)}."),
        Line("Judge", commands.filled(trust.words)),
        *_next_steps(result, space, commands, trust.needs_a_person),
    ]
    return sorted(lines, key=lambda line: not line.is_warning)


def _reason(result: Result) -> str:
    """Less what the line on what got worse has just said."""
    reason = result.reason
    for guard in _raised(result):
        reason = reason.replace(guard.summary, "")
    if result.holdout and result.holdout.format_changed_outcome:
        reason += " Format control changed the outcome."
    return reason.strip() or "That fall rules it out."


def _measures(result: Result, space: Space, rows: Tally) -> tuple[list[str], list[str]]:
    """The sentences on what rose or held, and those on what fell."""
    measured = []
    if metric := result.metric:
        measured.append((metric.winner >= metric.baseline, metric_change(metric)))
    if rows.total and (space.judge or not metric):
        counts = f"won {rows.won:,}, tied {rows.tied:,} and lost {rows.lost:,}"
        words = f"Against your prompt it {counts} of {rows.total:,} held-out comparisons."
        measured.append((rows.won >= rows.lost, words))
    right = result.accuracy
    # A fall that a guard reports is not said twice.
    if right and (right.winner >= right.baseline or not _raised(result)):
        words = f"Right answers went from {percent(right.baseline)} to {percent(right.winner)}."
        measured.append((right.winner >= right.baseline, words))
    return [words for rose, words in measured if rose], [words for rose, words in measured if not rose]


def _better(result: Result, gains: Sequence[str]) -> str:
    if result.decision != "confirmed":
        lead = "Not enough to ship." if result.decision == "keep_baseline" else "Not yet proven."
        return " ".join([lead, *gains]) if gains else "Nothing."
    if result.goal != "better":
        return " ".join(["The aim was to be no worse.", *gains])
    return " ".join(gains) or "It is ahead once the judge's taste for length is taken out."


def _worse(result: Result, space: Space, losses: Sequence[str], rows: Tally) -> Line:
    # A metric that fell is among the losses, with its interval.
    fell = result.metric is not None and result.metric.winner < result.metric.baseline
    raised = [guard.summary for guard in _raised(result) if not (fell and guard.name == "metric")]
    length = result.holdout.length_ratio if result.holdout and space.judge else 1.0
    longer = [f"Answers are {times(length)} as long."] if length > SETTINGS.much_longer else []
    if raised or losses:
        allowed = ["That is within the margin that you allow."] if _is_allowed(result, raised) else []
        return Line("Got worse", " ".join([*raised, *losses, *allowed, *longer]), is_warning=not allowed)
    if not rows.total:
        return Line("Got worse", "Unknown: it was not tested on held-out rows.")
    names = ", ".join(dict.fromkeys(_GUARDED.get(guard.name, guard.name) for guard in result.guards))
    checked = [f"Overall it is no worse in {names}."] if names else []
    return Line("Got worse", " ".join([*longer, _lost(result, space, rows), *checked]))


def _lost(result: Result, space: Space, rows: Tally) -> str:
    if not rows.lost:
        return f"None of {counted(rows.total, 'answer')} got worse."
    if space.judge:
        how = "lost to your prompt's"
    else:
        how = "went from right to wrong" if result.metric and result.metric.is_share else "scored lower"
    return f"{rows.lost:,} of {counted(rows.total, 'answer')} {how}."


def _is_allowed(result: Result, raised: Sequence[str]) -> bool:
    return result.decision == "confirmed" and result.goal != "better" and not raised


def metric_value(metric: MetricResult, value: float) -> str:
    return percent(value) if metric.is_share else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def metric_range(metric: MetricResult) -> str:
    low, high = metric.interval
    if metric.is_share:
        return f"{points(low)} to {points(high)} points"
    return " to ".join(("−" if end < 0 else "+") + metric_value(metric, abs(end)) for end in (low, high))


def metric_change(metric: MetricResult) -> str:
    before, after = (metric_value(metric, value) for value in (metric.baseline, metric.winner))
    return (
        f"{metric_title(metric)} went from {before} to {after} on {counted(metric.n, 'held-out row')} "
        f"(the true change is likely {metric_range(metric)})."
    )


def metric_title(metric: MetricResult) -> str:
    return metric.name[:1].upper() + metric.name[1:]


def _serving_cost(result: Result) -> str:
    if result.holdout is None:
        return "Requests cost what they did." if result.winner is None else "Not measured."
    return f"A request costs {times(result.holdout.cost_ratio)} what it does now, {saving(result.holdout)}."


def saving(held: Holdout) -> str:
    saved = held.saving_per_thousand
    if saved is None:
        return "counted in tokens"
    return f"{dollars(abs(saved))} {'saved' if saved >= 0 else 'more'} per thousand requests"


def money(spent: Spend) -> str:
    if spent.unpriced_calls and spent.unpriced_calls >= spent.calls:
        return "price unknown"
    assumed = f", of which {dollars(spent.assumed_usd)} is assumed, for calls that sent no bill"
    unpriced = f", plus {counted(spent.unpriced_calls, 'call')} with no known price"
    return (
        dollars(spent.usd)
        + (assumed if spent.assumed_usd else "")
        + (unpriced if spent.unpriced_calls else "")
    )


def spending(spent: Spend) -> str:
    return f"{counted(spent.calls, 'call')} ({money(spent)})"


def _next_steps(result: Result, space: Space, commands: Commands, doubt_the_judge: bool) -> list[Line]:
    review = commands.line("review", commands.run)
    match result.decision:
        case "confirmed":
            export = commands.line("export", commands.run, *export_options(result, space))
            check = [Line("Or first", "Check it yourself, blind:", command=review)] if doubt_the_judge else []
            return [Line("Next", "Write it into your project:", command=export), *check]
        case "needs_review":
            return [Line("Next", "Settle it by comparing answers yourself, blind:", command=review)]
        case "inconclusive":
            more = "Add rows" if result.used_every_row else "Add rows or raise `budget.calls`"
            if commands.space is None:
                return [Line("Next", f"{more}, and run the same search again.")]
            return [
                Line("Next", f"{more}, and search again:", command=commands.line("search", commands.space))
            ]
    tried = [Line("Next", "See what was tried:", command=commands.line("ui", commands.run))]
    # Only where length was in doubt can labels overturn this decision.
    if result.holdout and result.holdout.control and not result.review and not _raised(result):
        return [*tried, Line("Or", "Judge the answers yourself, blind:", command=review)]
    return tried


def _raised(result: Result) -> list[Guard]:
    return [guard for guard in result.guards if guard.status != "held"]
