"""What the report says, for both of its formats."""

import base64
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from promptopt.decision.reasons import CONTROL_WORDS
from promptopt.records import digest
from promptopt.report import figures as evidence
from promptopt.report import plots, summary
from promptopt.report.changes import kept_edits
from promptopt.report.diff import DiffLine, prompt_diff
from promptopt.results import EditResult, OptionEffect, Result, Trial
from promptopt.spec.space import Space
from promptopt.store.folder import RunFolder, StoredPair
from promptopt.text import counted, percent, times

MOST_EFFECTS, MOST_SEGMENTS, MOST_EXAMPLES, MOST_ON_FRONT = 16, 20, 4, 8
FEWEST_FOR_A_FRONT = 3


class Fact(NamedTuple):
    label: str
    value: str
    detail: str


@dataclass(frozen=True)
class View:
    folder: RunFolder
    result: Result

    @cached_property
    def space(self) -> Space:
        return self.folder.space()

    @cached_property
    def pairs(self) -> list[StoredPair]:
        """In an order that has nothing to do with their scores, so that examples are not picked."""
        return sorted(evidence.holdout_pairs(self.folder), key=lambda pair: digest(pair.comparison.example))

    @property
    def headline(self) -> str:
        return summary.HEADLINES[self.result.decision]

    @cached_property
    def commands(self) -> summary.Commands:
        """The report is passed around, so it names no folder outside the project."""
        run = self.folder.path
        project = run.parents[1] if run.parent.name == "runs" else Path.cwd()
        named = run.relative_to(project).as_posix() if run.is_relative_to(project) else run.name
        return summary.Commands(named, self.folder.space_file)

    @cached_property
    def opening(self) -> list[summary.Line]:
        return summary.opening(self.result, self.space, self.pairs, self.commands)

    @property
    def models(self) -> str:
        space = self.space
        moved = f" in place of {space.baseline.model}" if space.baseline else ""
        scorers = [*(["a metric"] if space.metric else []), *([space.judge.model] if space.judge else [])]
        return f"{space.target.function or space.target.model}{moved}, scored by {' and '.join(scorers)}"

    @property
    def notes(self) -> list[str]:
        review = self.result.review
        said = (
            [f"Blind review: {review.summary}"] if review and review.summary not in self.result.reason else []
        )
        return [*said, *map(self.commands.filled, self.result.notes)]

    @property
    def writing_summary(self) -> str:
        writing = self.result.writing
        assert writing
        if not writing.edits:
            return (
                f"The writer read the answers on {counted(writing.rows_graded, 'row')}, and proposed no edit."
            )
        return (
            f"The writer proposed {counted(len(writing.edits), 'edit')}, and {len(self.kept)} stayed. "
            "These figures come from the search rows on which the edits were chosen, so they are optimistic. "
            "A point is one row in a hundred mended. No edit was tested by itself on held-out rows."
        )

    @property
    def overturned(self) -> str:
        if (trial := self.result.overturned) is None:
            return ""
        return (
            f"Raw wins alone would have picked trial {trial.number}, with {percent(trial.raw_win_rate)}. "
            f"At {times(trial.length_ratio)} the length and {times(trial.cost_ratio)} the cost, its "
            f"objective is {trial.objective:.2f}, where the baseline's is 0.50."
        )

    @cached_property
    def facts(self) -> list[Fact]:
        held, accuracy, metric = self.result.holdout, self.result.accuracy, self.result.metric
        if held is None:
            return []
        facts = []
        if metric:
            values = (summary.metric_value(metric, value) for value in (metric.baseline, metric.winner))
            likely = f"the change is likely {summary.metric_range(metric)}"
            facts.append(Fact(summary.metric_title(metric), " → ".join(values), likely))
        if self.space.judge:
            raw = percent(held.raw_win_rate)
            controlled = f"{raw} before the judge's biases are taken out; " * (raw != percent(held.win_rate))
            facts.append(Fact("Win rate", percent(held.win_rate), f"{controlled}50% is a draw"))
        facts += [
            Fact("Answer length", times(held.length_ratio), "the baseline's"),
            Fact("Cost", times(held.cost_ratio), summary.saving(held)),
        ]
        if accuracy:
            change = f"{percent(accuracy.baseline)} → {percent(accuracy.winner)}"
            facts.append(Fact("Right answers", change, f"checked on {accuracy.n} rows, with no judge"))
        return facts

    @cached_property
    def bounds(self) -> list[tuple[str, float]]:
        held = self.result.holdout
        if held is None:
            return []
        control = f", {CONTROL_WORDS[held.control]}" if held.control else ""
        return [(f"The lower bound that decides{control}", held.strict_bound)]

    @property
    def ended_early(self) -> str:
        held = self.result.holdout
        if held is None or (seen := held.pairs + held.missing) >= held.planned:
            return ""
        return (
            f"The test took {seen:,} of its {held.planned:,} planned pairs. It ends early when the result "
            "is clear, or with the budget."
        )

    @cached_property
    def diff(self) -> list[DiffLine]:
        return prompt_diff(self.result.baseline, self.result.winner) if self.result.winner else []

    @property
    def kept(self) -> list[EditResult]:
        return kept_edits(self.result)

    @property
    def rejected(self) -> list[EditResult]:
        edits = self.result.writing.edits if self.result.writing else []
        return [edit for edit in edits if not (edit.kept and self.result.winner)]

    @cached_property
    def bands(self) -> list[evidence.Rate]:
        return evidence.wins_by_length(self.pairs) if self.space.judge else []

    @cached_property
    def length_verdict(self) -> str:
        held = self.result.holdout
        assert held is not None
        sentences = [f"The finalist's answers are {times(held.length_ratio)} as long as the baseline's."]
        if self.space.objective.length_control:
            sentences.append(
                f"Its raw win rate is {percent(held.raw_win_rate)}. With the judge's taste for length "
                f"taken out, it is {percent(held.win_rate)}."
            )
        else:
            sentences.append("Length control was off, so its win rate includes the judge's taste for length.")
        if held.equal_length_bound is not None:
            holds = "still holds" if held.equal_length_bound > held.floor else "is not proven"
            sentences.append(f"The result {holds} {CONTROL_WORDS[held.control or 'equal_length']}.")
        return " ".join(sentences)

    @property
    def format_verdict(self) -> str:
        held = self.result.holdout
        if held is None or held.as_written_win_rate is None or held.plain_win_rate is None:
            return ""
        return (
            "The answers differ in Markdown, which judges reward, so the judge saw both without "
            f"it. On a sample judged both ways, the finalist's win rate is {percent(held.plain_win_rate)} "
            f"without and {percent(held.as_written_win_rate)} as written. That "
            f"{'changed' if held.format_changed_outcome else 'did not change'} the outcome."
        )

    @cached_property
    def effects(self) -> list[OptionEffect]:
        return evidence.largest_effects(self.result.effects, MOST_EFFECTS)

    @cached_property
    def effect_reach(self) -> float:
        return max(0.01, *(abs(end) for effect in self.effects for end in effect.interval))

    def is_chosen(self, effect: OptionEffect) -> bool:
        return self.result.winner is not None and self.result.winner.slots.get(effect.slot) == effect.option

    @property
    def has_many_trials(self) -> bool:
        return len(self.result.trials) >= FEWEST_FOR_A_FRONT

    @cached_property
    def front(self) -> list[Trial]:
        """The best measured of the front, cheapest first."""
        if not self.has_many_trials:
            return []
        measured = sorted(evidence.front(self.result.trials), key=lambda trial: -trial.pairs)
        return sorted(measured[:MOST_ON_FRONT], key=lambda trial: trial.cost_ratio)

    @cached_property
    def all_segments(self) -> list[evidence.Segment]:
        return evidence.segments(self.pairs, self.space.segment) if self.space.segment else []

    @property
    def segments(self) -> list[evidence.Segment]:
        return self.all_segments[:MOST_SEGMENTS]

    @cached_property
    def tally(self) -> evidence.Tally:
        return evidence.tally(self.pairs)

    def examples(self, score: float) -> list[StoredPair]:
        rows = {pair.comparison.example: pair for pair in self.pairs if pair.comparison.score == score}
        return list(rows.values())[:MOST_EXAMPLES]

    def why(self, pair: StoredPair) -> str:
        """In the report's own names for the two sides."""
        return pair.comparison.reason.replace("the candidate", "the finalist", 1)

    @property
    def judge_findings(self) -> list[str]:
        return [self.commands.filled(words) for words in (self.result.audit or {}).get("verdict", [])]

    @cached_property
    def audit_rates(self) -> list[evidence.Rate]:
        return evidence.audit_rates(self.result.audit or {})

    @cached_property
    def spend(self) -> list[tuple[str, str]]:
        spent = self.result.spent
        rows = [
            ("Calls", f"{spent.calls:,}"),
            *((f"For the {purpose}", f"{calls:,}") for purpose, calls in spent.calls_by_purpose.items()),
            ("Tokens", f"{spent.input_tokens:,} in, {spent.output_tokens:,} out"),
            ("Money", summary.money(spent)),
            ("Minutes", f"{spent.minutes:.1f}"),
            ("Ended because", self.result.stopped_by),
        ]
        return [(label, value) for label, value in rows if value]

    def length_image(self) -> str:
        return _data_uri(plots.length_plot(self.bands))

    def cost_image(self) -> str:
        return _data_uri(plots.cost_plot(self.result))


def _data_uri(figure: Figure) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(plots.rendered(figure, "svg")).decode()
