import asyncio
from statistics import fmean

import pytest

import promptopt
from benchmarks.grid.replay import Grid
from benchmarks.pooled_search import whole_search
from benchmarks.tasks import true_gain
from promptopt.data.split import split
from promptopt.loading import load_task
from promptopt.models.client import Client
from promptopt.records import Answer
from promptopt.scorers.chain import ScorerChain
from promptopt.store.folder import RunFolder


@pytest.fixture(scope="module")
def grid():
    return Grid()


def test_the_recording_holds_every_verdict_that_a_search_can_ask_for(grid):
    async def stages():
        async with Client(None, None, grid.transport) as client:
            judge, found = ScorerChain(client, load_task(grid.space(), grid.rows())), set()
            for number, row in list(enumerate(grid.rows()))[::6]:
                replies = [grid.answer(choices, number) for choices in grid.choices]
                baseline, *others = (Answer(reply.text, cut_off=reply.cut_off) for reply in replies)
                for answer in set(others):
                    for cut in (None, "equal_length"):
                        pair = await judge.compare(
                            row, answer, baseline, candidate="", example="", control=cut
                        )
                        found.add(pair.stage)
            return found

    before = grid.unrecorded
    assert asyncio.run(stages()) == {"gate", "identical", "judge"}
    assert grid.unrecorded == before


def test_a_judge_read_by_probability_leaves_a_soft_score_that_the_holdout_ignores(grid):
    space = grid.space(budget={"calls": 600})
    result = promptopt.search(space, data=grid.rows(), transport=grid.transport, track=False)
    held = [pair.comparison for pair in RunFolder(result.folder).pairs() if pair.phase == "holdout"]

    assert all((pair.soft_score is not None) == (pair.stage == "judge") for pair in held)
    decided = [pair for pair in held if pair.stage == "judge" and pair.score != 0.5]
    assert decided and all((pair.soft_score > 0.5) == (pair.score == 1) for pair in decided)
    assert result.holdout.raw_win_rate == pytest.approx(fmean(pair.score for pair in held))


def test_searches_on_the_recording_do_not_stop_far_short_of_the_best_prompt(grid):
    gains = [true_gain(grid, whole_search(grid, seed, 3000).choices) for seed in range(8)]
    assert fmean(gains) > 0.8 * max(true_gain(grid, choices) for choices in grid.choices)


def test_a_seed_holds_out_other_rows(grid):
    def held_out(seed):
        tagged = grid.split_by(seed)
        return {row.values["verb"] for row in split(load_task(tagged.space(), tagged.rows()), 60)[1]}

    assert 15 < len(held_out(1) & held_out(2)) < 45
