"""The recorded grid, served again, with the truth about each prompt."""

import copy
import gzip
import json
import re
from collections.abc import Sequence
from statistics import fmean
from typing import Any, Self

from benchmarks.grid.record import RECORDING, SPACE, Row, answer_request, every_choice, verdict_request
from promptopt.loading import load_task
from promptopt.models.request import Reply, Request
from promptopt.records import Choices, Message
from promptopt.scorers.checks import is_right

SPLIT_TAG = re.compile(r"<split \d+>")


class Grid:
    """Verdicts exist only between an answer and the baseline's. The audit's probes, which never steer a
    search, all tie: ignore the audit of a replayed run. So do pairs that are padded or cut in the middle.
    """

    def __init__(self) -> None:
        task = load_task(SPACE)
        self._space = space = task.space
        self._split = self.unrecorded = 0
        self._rows = sorted((example.values for example in task.examples), key=lambda row: row["verb"])
        self.choices = every_choice(space)
        self.baseline = self.choices[0]
        self._replies: dict[tuple[str, ...], Reply] = {}
        self._answers: dict[Choices, list[Reply]] = {choices: [] for choices in self.choices}
        recording = json.loads(gzip.decompress(RECORDING.read_bytes()))
        for row in self._rows:
            self._add(row, **recording[row["verb"]])

    def _add(self, row: Row, answers: list[list[Any]], verdicts: list[list[Any]]) -> None:
        for choices, fields in zip(self.choices, answers, strict=True):
            answer = Reply(*fields)
            self._answers[choices].append(answer)
            self._replies[_texts(answer_request(self._space, choices, row).messages)] = answer
        for first, second, letter, for_first, tokens in verdicts:
            verdict = Reply(letter, tokens, 1, probabilities={"A": for_first, "B": 1 - for_first})
            self._replies[_texts(verdict_request(self._space, row, first, second).messages)] = verdict

    def space(self, **changes: Any) -> dict[str, Any]:
        """The search space, without its data."""
        space = self._space.model_dump(mode="json", exclude_unset=True, exclude={"data"})
        space["prompt"][0]["content"] += "{{tag}}"
        return space | changes

    def split_by(self, seed: int) -> Self:
        """Rows are held out by their content, so a tag that the replay ignores gives another split."""
        tagged = copy.copy(self)
        tagged._split = seed
        return tagged

    def rows(self) -> list[dict[str, str]]:
        return [{**row, "tag": f"<split {self._split}>"} for row in self._rows]

    async def transport(self, request: Request) -> Reply:
        asked = _texts(request.messages)
        # Probes, length controls and the first calls ask about pairs that no search row gives.
        if asked not in self._replies and request.options:
            self.unrecorded += 1
            return Reply("A")
        return self._replies[asked]

    def answer(self, choices: Choices, row: int) -> Reply:
        """`row` is an index into `rows()`."""
        return self._answers[tuple(choices)][row]

    def verdict(self, row: int, first: str, second: str) -> tuple[bool, float]:
        """Whether the judge chose the first, and its probability. One of the answers is the baseline's."""
        request = verdict_request(self._space, self._rows[row], first, second)
        reply = self._replies[_texts(request.messages)]
        return reply.text == "A", (reply.probabilities or {})["A"]

    def accuracy(self, choices: Choices) -> float:
        """An answer that was cut off is wrong."""
        check = self._space.check
        assert check is not None
        answered = zip(self._rows, self._answers[tuple(choices)], strict=True)
        return fmean(not answer.cut_off and is_right(check, row, answer.text) for row, answer in answered)

    def true_win_rate(self, choices: Choices) -> float:
        """A right answer beats a wrong one, and all other pairs tie."""
        return 0.5 + (self.accuracy(choices) - self.accuracy(self.baseline)) / 2

    def true_cost_ratio(self, choices: Choices) -> float:
        def cost(of: Choices) -> float:
            return sum(answer.input_tokens + 4 * answer.output_tokens for answer in self._answers[tuple(of)])

        return cost(choices) / cost(self.baseline)

    def true_objective(self, choices: Choices, cost_weight: float = 0.1) -> float:
        return self.true_win_rate(choices) - cost_weight * (self.true_cost_ratio(choices) - 1)


def _texts(messages: Sequence[Message]) -> tuple[str, ...]:
    return tuple(SPLIT_TAG.sub("", message["content"]) for message in messages)
