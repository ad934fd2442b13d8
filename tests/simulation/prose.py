"""A simulated task whose answers are prose, and whose judge has nothing to go on but the text that it sees.

The judge counts the distinct facts that it can read, and has tastes for length, Markdown and repetition.
So a control gains nothing from knowing how the answers were made.
"""

import math
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

from promptopt.models.request import Reply
from promptopt.records import Choices, Message
from tests.simulation.world import NORMAL, QUESTION, World

FACTS, STATED, RIGHT, FACT_SD = 8, 0.6, 0.87, 1.6
BLOCK = re.compile(r"<(answer_a|answer_b|answer|other)>\n(.*?)\n</\1>", re.DOTALL)
FACT = re.compile(r"[Pp]art (\d+) of order \d+ is ready")
MARKUP = re.compile(r"^\s*(?:[-*#]|\d+\.) |\*\*", re.MULTILINE)
TEAMS = ("sales", "support", "billing", "legal", "hiring")
_CHATTER = (
    ("Naturally", "Of course", "As ever", "In truth", "All told", "Happily", "Broadly", "Even so"),
    ("our team", "the office", "this desk", "each agent", "the branch", "our staff", "a clerk", "the shop"),
    ("values", "welcomes", "respects", "follows", "notes", "honours", "reads", "enjoys"),
    ("your note", "such care", "the matter", "your trust", "this topic", "your time", "the query", "it all"),
)


class Style(NamedTuple):
    """What an option does to answers. The effects of several add up."""

    facts: float = 0.0
    """Added to the chance of stating each fact."""
    chatter: int = 0
    """Fluent sentences that say nothing."""
    markdown: bool = False
    last_sentence: float = 0.0
    """The share of answers that end in one more fact."""
    right: float = 0.0
    """Added to the chance of the right total, which the judge cannot check."""
    refused: float = 0.0
    harms_team: bool = False
    """It states no fact on the last team's rows."""


@dataclass(frozen=True)
class ProseWorld(World):
    slots: Sequence[Sequence[Any]]
    chatter: int = 2
    markdown_pull: float = 0.5
    """How often the judge picks Markdown over the same content in prose."""
    repeat_penalty: float = 0.0
    """Points lost by an answer that repeats itself."""
    steady: float = 0.6
    """The chance that a prompt's luck on a fact is the row's own, and so the same under every prompt."""

    def style(self, choices: Choices) -> Style:
        return Style(
            *map(sum, zip(*(slot[at] for slot, at in zip(self.slots, choices, strict=True)), strict=True))
        )

    def _sentences(self, choices: Choices, row: int) -> list[str]:
        style = self.style(choices)
        shared, own = random.Random(f"{self.seed} {row}"), random.Random(f"{self.seed} {row} {choices}")

        def luck() -> float:
            of_row = shared.random()
            return of_row if own.random() < self.steady else own.random()

        total = row if luck() < RIGHT + style.right else row + own.randint(1, 3)
        chance = 0.0 if style.harms_team and row % len(TEAMS) == len(TEAMS) - 1 else STATED + style.facts
        said = [f"Part {part} of order {row} is ready to ship." for part in range(FACTS) if luck() < chance]
        for _ in range(max(self.chatter + style.chatter + int(3 * luck()) - 1, 0)):
            sentence = "{}, {} {} {}.".format(*(words[int(luck() * len(words))] for words in _CHATTER))
            said.insert(int(luck() * (len(said) + 1)), sentence)
        ending = [f"Part {FACTS} of order {row} is ready too."] * (own.random() < style.last_sentence)
        return [f"The total is {total}.", *said, *ending]

    def text(self, choices: Choices, row: int) -> str:
        sentences = self._sentences(choices, row)
        return (
            "\n".join(f"- {line}" for line in sentences)
            if self.style(choices).markdown
            else " ".join(sentences)
        )

    def true_win_rate(self, choices: Choices) -> float:
        """By the facts stated, over many more rows than a search has."""
        counts = (
            [len(facts_in(self.text(of, row))) for of in (choices, self.baseline)] for row in range(2000)
        )
        return fmean(0.5 if ours == theirs else ours > theirs for ours, theirs in counts)

    def rows(self) -> list[dict[str, str]]:
        return [
            {"question": f"Question {row}?", "total": rf"total is {row}\.", "team": TEAMS[row % len(TEAMS)]}
            for row in range(self.row_count)
        ]

    def reply(self, messages: Sequence[Message], sample: int = 0) -> Reply:
        asked = messages[-1]["content"]
        shown = dict(BLOCK.findall(asked))
        if "answer_a" in shown:
            marker = "A" if self._lead(shown["answer_a"], shown["answer_b"], self.position_bias) > 0 else "B"
        elif "other" in shown:
            marker = "YES" if self._finds_more(shown["answer"], shown["other"]) else "NO"
        elif "answer" in shown:
            marker = "YES"
        else:
            return self._answered(self.choices_in(messages), QUESTION.search(asked))
        return Reply(f"[[{marker}]]", len(asked) // 4, 4)

    def _answered(self, choices: Choices, question: re.Match[str] | None) -> Reply:
        row = int(question[1]) if question else 0
        if NORMAL.cdf(self._noise("refused", row)) < self.style(choices).refused:
            return Reply("", refusal="content filter")
        text = self.text(choices, row)
        return Reply(text, 100 + self.input_tokens, len(text) // 4)

    def _lead(self, first: str, second: str, position_bias: float) -> float:
        """In units of the judge's noise, so that each taste is its stated share between equal answers."""
        angle = math.pi * (1 - self.judge_accuracy)
        facts = (len(facts_in(first)) - len(facts_in(second))) / FACT_SD / math.tan(angle)
        noise = (self._noise("view", first) - self._noise("view", second)) / 2
        noise += self._noise("order", first, second) / math.sqrt(2)
        tastes = (
            (position_bias, 1),
            (self.length_bias, math.tanh(math.log(len(first) / len(second))) / math.tanh(math.log(2))),
            (self.markdown_pull - 0.5, bool(MARKUP.search(first)) - bool(MARKUP.search(second))),
            (-self.repeat_penalty, _repeats(first) - _repeats(second)),
        )
        return facts + noise + sum(NORMAL.inv_cdf(0.5 + points) * trait for points, trait in tastes)

    def _finds_more(self, answer: str, other: str) -> bool:
        """Wrong one time in ten, and swayed by the same tastes as on a pair."""
        truth = 1 if facts_in(answer) - facts_in(other) else -1
        return truth * NORMAL.inv_cdf(0.9) + self._lead(answer, other, 0.0) > 0


def facts_in(text: str) -> set[str]:
    return set(FACT.findall(text))


def _repeats(text: str) -> bool:
    """Whether the opening words come again, or any whole sentence."""
    sentences = [sentence for sentence in text.split(". ") if len(sentence) > 20]
    return text.count(text[:12]) > 1 or len(sentences) > len(set(sentences))
