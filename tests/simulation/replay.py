"""Real judges' recorded verdicts, served again."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from promptopt.models.request import Reply, Request
from promptopt.records import Message
from promptopt.scorers.judge.wire import defuse
from tests.simulation.world import SHOWN_ANSWERS


def read_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().split("\n") if line]


def replay_space(anchors: Path, api_base: str | None = None, judge: str = "openai/judge") -> dict[str, Any]:
    served = {"api_base": api_base} if api_base else {}
    return {
        "name": "replay",
        "target": {"model": "openai/target", "family": "other", **served},
        "judge": {"model": judge, "family": judge.split("/")[1], "rubric": ["Is right."], "anchors": anchors}
        | served,
        "prompt": [{"role": "system", "content": "{{style}}"}, {"role": "user", "content": "{{question}}"}],
        "slots": {"style": ["Answer.", "Answer well."]},
    }


ROWS = [{"question": f"Question {number}?"} for number in range(60)]


@dataclass(frozen=True)
class RecordedJudge:
    replies: dict[tuple[str, str, str], str]
    """By the input, the first answer and the second."""

    @classmethod
    def load(cls, folder: Path, name: str) -> "RecordedJudge":
        verdicts = {verdict["id"]: verdict for verdict in read_lines(folder / f"verdicts-{name}.jsonl")}
        replies = {}
        for pair in read_lines(folder / "pairs.jsonl"):
            for first, second in ("ab", "ba"):
                markers = {first: "[[A]]", second: "[[B]]", "tie": "[[C]]", None: "I cannot say."}
                shown = map(defuse, (pair["input"], pair[f"answer_{first}"], pair[f"answer_{second}"]))
                replies[next(shown), next(shown), next(shown)] = markers[
                    verdicts[pair["id"]][f"{first}_first"]
                ]
        return cls(replies)

    def reply(self, messages: Sequence[Message]) -> str:
        """A pair that was never recorded is a tie, and any other request gets one plain answer."""
        asked = messages[-1]["content"]
        answers = SHOWN_ANSWERS.search(asked)
        if not answers:
            return "Here is the answer to that question."
        shown_input = asked.removeprefix("<input>\n").partition("\n</input>")[0]
        return self.replies.get((shown_input, answers[1], answers[2]), "[[C]]")

    async def transport(self, request: Request) -> Reply:
        return Reply(self.reply(request.messages), 1, 1)
