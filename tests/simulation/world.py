"""A simulated task. Every answer and verdict is a function of the request and the seed."""

import math
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from statistics import NormalDist
from typing import Any, NamedTuple

from promptopt.models.request import Reply, Request
from promptopt.records import Choices, Message

NORMAL = NormalDist()
RULE = re.compile(r"Rule (\d+)\.(\d+)\.")
QUESTION = re.compile(r"Question (\d+)\?")
SHOWN_ANSWERS = re.compile(r"<answer_a>\n(.*?)\n</answer_a>.*<answer_b>\n(.*?)\n</answer_b>", re.DOTALL)
QUALITY = re.compile(r"q=(-?\d+\.\d+)")
FILLER = "and so on " * 4000
PRICE = {"input": 0.15, "output": 0.6}


class Option(NamedTuple):
    quality: float = 0.0
    """A shift of 0.253 alone makes a prompt truly win 60% of rows."""
    length: float = 1.0
    """The factor by which it lengthens answers."""


class Outcome(NamedTuple):
    quality: float
    length: int


@dataclass(frozen=True)
class World:
    slots: Sequence[Sequence[Option]]
    """The first option of each slot is the baseline's."""
    interactions: Mapping[tuple[int, int, int, int], float] = field(default_factory=dict)
    """Quality added when (slot, option, other slot, other option) are both chosen."""
    row_count: int = 200
    seed: int = 0
    judge_accuracy: float = 0.72
    """How often one call picks the better of two answers by one prompt, biases aside."""
    position_bias: float = 0.12
    """Points for being shown first."""
    length_bias: float = 0.20
    """Points for being twice as long."""
    rambling: float = 0.0
    """The correlation between an answer's length and its being worse."""
    temperature: float = 0.0
    """Above zero, each sample is another answer."""
    answer_length: int = 400

    def _noise(self, *key: object) -> float:
        word = blake2b(repr((self.seed, *key)).encode(), digest_size=6).digest()
        return NORMAL.inv_cdf((int.from_bytes(word) + 0.5) / 2**48)

    def quality(self, choices: Choices) -> float:
        alone = sum(slot[choice].quality for slot, choice in zip(self.slots, choices, strict=True))
        pairs = self.interactions.items()
        return alone + sum(gain for (s, o, t, p), gain in pairs if choices[s] == o and choices[t] == p)

    def length_factor(self, choices: Choices) -> float:
        return math.prod(slot[choice].length for slot, choice in zip(self.slots, choices, strict=True))

    @property
    def baseline(self) -> Choices:
        return (0,) * len(self.slots)

    def true_win_rate(self, choices: Choices) -> float:
        return NORMAL.cdf(self.quality(choices) - self.quality(self.baseline))

    def true_cost_ratio(self, choices: Choices) -> float:
        def cost(of: Choices) -> float:
            return self.input_tokens + self.answer_length * self.length_factor(of)

        return cost(choices) / cost(self.baseline)

    def true_objective(self, choices: Choices, cost_weight: float = 0.1) -> float:
        return self.true_win_rate(choices) - cost_weight * (self.true_cost_ratio(choices) - 1)

    @property
    def input_tokens(self) -> int:
        return 4 * len(self.slots) + 4

    def answer(self, choices: Choices, row: int, sample: int = 0) -> Outcome:
        key = (tuple(map(int, choices)), int(row), sample if self.temperature else 0)
        luck = self._noise("quality", *key)
        wordiness = math.sqrt(1 - self.rambling**2) * self._noise("length", *key) - self.rambling * luck
        scatter = math.exp(0.25 * wordiness + 0.3 * self._noise("row", int(row)))
        length = round(self.answer_length * self.length_factor(choices) * scatter)
        return Outcome(round(self.quality(choices) + luck / math.sqrt(2), 6), max(length, 16))

    def prefers_first(self, first: Outcome, second: Outcome) -> bool:
        """Half of the judge's noise is a view of each answer, and so is the same in both orders."""
        # A noise of this size beside a signal of size 1 gives the stated accuracy.
        angle = math.pi * (1 - self.judge_accuracy)
        view = self._noise("view", first.quality) - self._noise("view", second.quality)
        noise = view / 2 + self._noise("order", first.quality, second.quality) / math.sqrt(2)
        longer = math.tanh(math.log(first.length / second.length)) / math.tanh(math.log(2))
        bias = NORMAL.inv_cdf(0.5 + self.position_bias) + NORMAL.inv_cdf(0.5 + self.length_bias) * longer
        return math.cos(angle) * (first.quality - second.quality) + math.sin(angle) * noise + bias > 0

    def rows(self) -> list[dict[str, str]]:
        return [{"question": f"Question {row}?"} for row in range(self.row_count)]

    def space(self, api_base: str | None = None, **changes: Any) -> dict[str, Any]:
        """The search space, without its data."""
        slots = {
            f"s{s}": [f"Rule {s}.{o}." for o in range(len(options))] for s, options in enumerate(self.slots)
        }
        served = {"price": PRICE, **({"api_base": api_base} if api_base else {})}
        return {
            "name": "simulated",
            "target": {"model": "openai/target", "family": "t", "temperature": self.temperature, **served},
            "judge": {"model": "openai/judge", "family": "j", "rubric": ["Is right."], **served},
            "prompt": [
                {"role": "system", "content": " ".join(f"{{{{{name}}}}}" for name in slots)},
                {"role": "user", "content": "{{question}}"},
            ],
            "slots": slots,
            "seed": self.seed,
            **changes,
        }

    def choices_in(self, messages: Sequence[Message]) -> Choices:
        found = dict(RULE.findall(" ".join(message["content"] for message in messages)))
        return tuple(int(found.get(str(slot), 0)) for slot in range(len(self.slots)))

    def reply(self, messages: Sequence[Message], sample: int = 0) -> Reply:
        """The judge's reply to a pair or a `must` question, or else the target's answer."""
        asked = messages[-1]["content"]
        if shown := SHOWN_ANSWERS.search(asked):
            first, second = map(outcome_of, shown.groups())
            return Reply("[[A]]" if self.prefers_first(first, second) else "[[B]]", len(asked) // 4, 4)
        if "<question>" in asked:
            return Reply("[[YES]]", len(asked) // 4, 4)
        question = QUESTION.search(asked)
        row = int(question[1]) if question else zlib.crc32(asked.encode())
        outcome = self.answer(self.choices_in(messages), row, sample)
        return Reply(text_of(outcome), self.input_tokens, outcome.length // 4)

    async def transport(self, request: Request) -> Reply:
        return self.reply(request.messages, request.sample)


def text_of(outcome: Outcome) -> str:
    """Quality leads the text, so that a cut removes only padding."""
    return f"q={outcome.quality:.6f} {FILLER}"[: outcome.length - 1] + "."


def outcome_of(text: str) -> Outcome:
    quality = QUALITY.search(text)
    return Outcome(float(quality[1]) if quality else -3.0, max(len(text), 1))
