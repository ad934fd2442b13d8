"""Records the grid from the real local models: `python -m benchmarks.grid.record`."""

import asyncio
import gzip
import itertools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from promptopt.bridge import together
from promptopt.files import write_atomically
from promptopt.loading import load_task
from promptopt.models import local
from promptopt.models.request import Reply, Request
from promptopt.records import Choices
from promptopt.scorers.judge.equal_length import cut_to_equal_length
from promptopt.scorers.judge.short_form import compare_request
from promptopt.spec.space import Space
from promptopt.spec.template import fill, render
from promptopt.spec.variants import Variants

SPACE = Path(__file__).with_name("space.yaml")
RECORDING = Path(__file__).with_name("recording.json.gz")

Row = Mapping[str, str]


def every_choice(space: Space) -> list[Choices]:
    """The baseline comes first."""
    return list(itertools.product(*(range(len(options)) for options in space.slots.values())))


def answer_request(space: Space, choices: Choices, row: Row) -> Request:
    return Request(space.target, render(Variants(space).candidate(choices).messages, row), "target")


def verdict_request(space: Space, row: Row, first: str, second: str) -> Request:
    return compare_request(space.judge, row["verb"], fill(space.judge.reference or "", row), first, second)


async def record_answers(space: Space, rows: Sequence[Row]) -> list[list[Reply]]:
    """By prompt, then by row."""
    return [
        await together(local.send(answer_request(space, choices, row)) for row in rows)
        for choices in tqdm(every_choice(space), "Prompts")
    ]


async def record_row(space: Space, row: Row, answers: Sequence[Reply]) -> dict[str, Any]:
    """Each distinct answer against the baseline's, in both orders, whole and cut to equal length."""
    baseline = answers[0].text
    whole = {(answer.text, baseline) for answer in answers if answer.text != baseline and not answer.cut_off}
    pairs = whole | {cut_to_equal_length(*pair) for pair in whole}
    shown = sorted(pairs | {(second, first) for first, second in pairs})
    verdicts = await together(local.send(verdict_request(space, row, *pair)) for pair in shown)
    return {
        "answers": [[each.text, each.input_tokens, each.output_tokens, each.cut_off] for each in answers],
        "verdicts": [
            [*pair, verdict.text, round((verdict.probabilities or {})["A"], 4), verdict.input_tokens]
            for pair, verdict in zip(shown, verdicts, strict=True)
        ],
    }


async def record() -> None:
    task = load_task(SPACE)
    rows = sorted((example.values for example in task.examples), key=lambda row: row["verb"])
    by_row = zip(*await record_answers(task.space, rows), strict=True)
    recording = {
        row["verb"]: await record_row(task.space, row, answers)
        for row, answers in zip(tqdm(rows, "Rows judged"), by_row, strict=True)
    }
    write_atomically(RECORDING, gzip.compress(json.dumps(recording).encode(), mtime=0))


if __name__ == "__main__":
    asyncio.run(record())
