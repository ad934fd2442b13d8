"""What the report says, for both of its formats."""

import base64
import difflib
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from promptopt.records import digest
from promptopt.report import figures as evidence
from promptopt.report import plots
from promptopt.report.diff import prompt_diff
from promptopt.report.summary import HEADLINES, next_steps
from promptopt.results import Holdout, OptionEffect, Result, Trial
from promptopt.spec.space import Space
from promptopt.store.folder import RunFolder, StoredPair
from promptopt.text import dollars, percent, times

MOST_EFFECTS, MOST_SEGMENTS, MOST_EXAMPLES, MOST_ON_FRONT = 16, 20, 4, 8
LONGEST_MARKED_LINE = 4000


class Fact(NamedTuple):
    label: str
    value: str
    detail: str


class DiffLine(NamedTuple):
    sign: str
    parts: list[tuple[str, bool]]
    """Runs of text, each with whether it is what changed in the line."""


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
        return HEADLINES[self.result.decision]

    @property
    def overturned(self) -> str:
        if (trial := self.result.overturned) is None:
            return ""
        return (
            f"Raw wins alone would have picked trial {trial.number}, with {percent(trial.raw_win_rate)}. "
            f"At {times(trial.length_ratio)} the length and {times(trial.cost_ratio)} the cost, its "
            f"objective is {percent(trial.objective)}."
        )

    @cached_property
    def facts(self) -> list[Fact]:
        held, accuracy = self.result.holdout, self.result.accuracy
        if held is None:
            return []
        control = "length controlled" if self.space.objective.length_control else "length control off"
        facts = [
            Fact("Win rate", percent(held.win_rate), f"{control}; raw {percent(held.raw_win_rate)}"),
            Fact("Length", times(held.length_ratio), "the baseline's answers"),
            Fact("Cost", times(held.cost_ratio), _saving(held)),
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
        bounds = [("Lower bound with no credit for being shorter or cheaper", held.strict_bound)]
        if held.equal_length_bound is not None:
            bounds.append(("Lower bound with both answers cut to equal length", held.equal_length_bound))
        return bounds

    @cached_property
    def diff(self) -> list[str]:
        return prompt_diff(self.result.baseline, self.result.winner) if self.result.winner else []

    @cached_property
    def marked_diff(self) -> list[DiffLine]:
        """A prompt is often one long line, so where one line replaces one, the changed words are marked."""
        lines = [DiffLine(line[0], [(line[1:], False)]) for line in self.diff]
        for match in re.finditer(r"(?<!-)-\+(?!\+)", "".join(line.sign for line in lines)):
            at = match.start()
            before, after = self.diff[at][1:], self.diff[at + 1][1:]
            if max(len(before), len(after)) <= LONGEST_MARKED_LINE:
                lines[at : at + 2] = _marked(before, after)
        return lines

    @cached_property
    def bands(self) -> list[evidence.Rate]:
        return evidence.wins_by_length(self.pairs)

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
            holds = "still holds" if held.equal_length_bound > held.floor else "is not shown"
            sentences.append(f"With both answers cut to equal length, the result {holds}.")
        return " ".join(sentences)

    @cached_property
    def effects(self) -> list[OptionEffect]:
        return evidence.largest_effects(self.result.effects, MOST_EFFECTS)

    @cached_property
    def effect_reach(self) -> float:
        return max(0.01, *(abs(end) for effect in self.effects for end in effect.interval))

    def is_chosen(self, effect: OptionEffect) -> bool:
        return self.result.winner is not None and self.result.winner.slots.get(effect.slot) == effect.option

    @cached_property
    def front(self) -> list[Trial]:
        """The best measured of the front, cheapest first."""
        measured = sorted(evidence.front(self.result.trials), key=lambda trial: -trial.pairs)
        return sorted(measured[:MOST_ON_FRONT], key=lambda trial: trial.cost_ratio)

    @cached_property
    def all_segments(self) -> list[evidence.Segment]:
        return evidence.segments(self.pairs, self.space.segment) if self.space.segment else []

    @property
    def segments(self) -> list[evidence.Segment]:
        return self.all_segments[:MOST_SEGMENTS]

    @property
    def harmed(self) -> list[str]:
        return [segment.wins.label for segment in self.segments if segment.harmed]

    def scoring(self, score: float) -> list[StoredPair]:
        return [pair for pair in self.pairs if pair.comparison.score == score]

    def examples(self, score: float) -> list[StoredPair]:
        return list({pair.comparison.example: pair for pair in self.scoring(score)}.values())[:MOST_EXAMPLES]

    @cached_property
    def audit_rates(self) -> list[evidence.Rate]:
        return evidence.audit_rates(self.result.audit or {})

    @cached_property
    def spend(self) -> list[tuple[str, str]]:
        spent = self.result.spent
        unpriced = f", and {spent.unpriced_calls:,} calls with no known price" if spent.unpriced_calls else ""
        rows = [
            ("Calls", f"{spent.calls:,}"),
            *((f"For the {purpose}", f"{calls:,}") for purpose, calls in spent.calls_by_purpose.items()),
            ("Tokens", f"{spent.input_tokens:,} in, {spent.output_tokens:,} out"),
            ("Money", dollars(spent.usd) + unpriced),
            ("Minutes", f"{spent.minutes:.1f}"),
            ("Ended because", self.result.stopped_by),
        ]
        return [(label, value) for label, value in rows if value]

    @cached_property
    def next_steps(self) -> list[tuple[str, str]]:
        path, here = self.folder.path, Path.cwd()
        # The report is passed around, so it names no folder outside the project.
        run = path.relative_to(here) if path.is_relative_to(here) else Path(path.name)
        return next_steps(self.result, self.space, run)

    def length_image(self) -> str:
        return _data_uri(plots.length_plot(self.bands))

    def cost_image(self) -> str:
        return _data_uri(plots.cost_plot(self.result))


def _data_uri(figure: Figure) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(plots.rendered(figure, "svg")).decode()


def _saving(held: Holdout) -> str:
    saved = held.saving_per_thousand
    if saved is None:
        return "the baseline's, in tokens"
    return f"{dollars(abs(saved))} {'saved' if saved >= 0 else 'more'} per thousand requests"


def _marked(before: str, after: str) -> list[DiffLine]:
    old, new = (re.findall(r"\s*\S+|\s+", line) for line in (before, after))
    edits = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [
        DiffLine("-", [("".join(old[start:end]), kind != "equal") for kind, start, end, _, _ in edits]),
        DiffLine("+", [("".join(new[start:end]), kind != "equal") for kind, _, _, start, end in edits]),
    ]
