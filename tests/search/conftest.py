import pytest

import promptopt
from tests.simulation.fast_clock import run_fast
from tests.simulation.world import Option, World


@pytest.fixture
def world():
    """A task with a large gain to find, in the second option of each slot."""
    slots = [[Option(), Option(0.5), Option(-0.3), Option(0, 1.6)] for _ in range(3)]
    return World(slots, row_count=120, judge_accuracy=0.85)


@pytest.fixture
def sure_world():
    """Every variant wins nearly every pair, so a search has a finalist wherever timing ends it."""
    slots = [[Option(), Option(2.5), Option(3.0), Option(3.5)] for _ in range(3)]
    return World(slots, row_count=120, judge_accuracy=0.95)


@pytest.fixture
def search():
    """Searches a simulated task in process. Keywords that the function does not take go into the space.

    With `fast`, its waits pass on a simulated clock.
    """

    def run(world, *, out=None, data=None, transport=None, target=None, fast=False, **changes):
        space = world.space(**{"budget": {"calls": 600}, **changes})
        search = promptopt.search_async if fast else promptopt.search
        searched = search(
            space,
            out=out,
            data=world.rows() if data is None else data,
            transport=transport or world.transport,
            target=target,
            track=False,
        )
        return run_fast(searched) if fast else searched

    return run
