import asyncio

import pytest

import promptopt
from benchmarks.grid.replay import Grid
from promptopt.judging.pairwise import PairJudge
from promptopt.models.client import Client
from promptopt.records import Answer
from promptopt.spec.loading import load_task


@pytest.fixture(scope="module")
def grid():
    return Grid()


def test_the_recording_holds_every_verdict_that_a_search_can_ask_for(grid):
    async def stages():
        async with Client(None, None, grid.transport) as client:
            judge, found = PairJudge(client, load_task(grid.space(), grid.rows())), set()
            for number, row in list(enumerate(grid.rows()))[::6]:
                replies = [grid.answer(choices, number) for choices in grid.choices]
                baseline, *others = (Answer(reply.text, cut_off=reply.cut_off) for reply in replies)
                for answer in set(others):
                    for cut in (False, True):
                        pair = await judge.compare(
                            row, answer, baseline, candidate="", example="", equal_length=cut
                        )
                        found.add(pair.stage)
            return found

    assert asyncio.run(stages()) == {"gate", "identical", "judge"}


def test_a_search_on_the_recording_finds_a_true_gain(grid):
    space = grid.space(budget={"calls": 2000})
    result = promptopt.search(
        space, data=grid.rows(), transport=grid.transport, storage="sqlite://", track=False
    )
    choices = tuple(options.index(result.winner.slots[name]) for name, options in space["slots"].items())
    assert grid.true_gain(choices) > 0
