import asyncio
import re

import pytest

from promptopt.loading import load_task
from promptopt.models.client import Client
from promptopt.models.request import Reply
from promptopt.records import Answer
from promptopt.scorers.chain import ScorerChain

BLOCK = re.compile(r"<(input|reference|question|other|answer|answer_a|answer_b)>\n(.*?)\n</\1>", re.DOTALL)


@pytest.fixture
def space():
    """`space(judge={...}, **keys)` is a small space, without its data."""

    def make(judge=None, system="{{style}}", **keys):
        return {
            "name": "shop",
            "target": {"model": "openai/gpt-4o-mini", "temperature": 0},
            "judge": {"model": "anthropic/claude-sonnet-4-5", "rubric": ["Is right."], **(judge or {})},
            "prompt": [{"role": "system", "content": system}, {"role": "user", "content": "{{question}}"}],
            "slots": {"style": ["Answer.", "Answer well."]},
            **keys,
        }

    return make


class Models:
    """A transport whose `rule` gets the judge's blocks by tag, and whose `solve` gets other requests."""

    def __init__(self, rule, solve=lambda request: "It ships in 3 days from our store."):
        self.rule, self.solve, self.requests = rule, solve, []

    async def __call__(self, request):
        self.requests.append(request)
        blocks = dict(BLOCK.findall(request.messages[-1]["content"]))
        reply = self.rule(blocks) if blocks else self.solve(request)
        return Reply(reply, 10, 5) if isinstance(reply, str) else reply


@pytest.fixture
def models():
    return Models


@pytest.fixture
def judge_pair(space):
    """Judges one pair, and returns the comparison and the requests made."""

    def run(answer, baseline, rule, question="When does it ship?", control=None, **keys):
        task = load_task(space(**keys), [{"question": question, "fact": "3 days"}])
        transport = Models(rule)
        ours, theirs = (
            Answer(side, cost=1.0) if isinstance(side, str) else side for side in (answer, baseline)
        )

        async def compare():
            async with Client(None, None, transport) as client:
                row = task.examples[0].values
                return await ScorerChain(client, task).compare(
                    row, ours, theirs, candidate="c", example="e", control=control
                )

        return asyncio.run(compare()), transport.requests

    return run
