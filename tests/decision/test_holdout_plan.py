import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.simulation.world import Option, World
from promptopt import InputError, Space
from promptopt.stats.holdout_plan import plan_holdout


def space(temperature=0.0, **changes):
    return Space.model_validate(World([[Option()]], temperature=temperature).space(**changes))


@given(st.integers(8, 100_000), st.integers(1, 10**6), st.integers(2, 6), st.sampled_from([0.0, 1.0]))
def test_a_budget_that_is_enough_leaves_rows_and_calls_for_both(rows, calls, judging, temperature):
    least = plan_holdout(space(temperature), rows, calls, judging).least_calls
    calls = max(calls, least)
    plan = plan_holdout(space(temperature), rows, calls, judging)
    assert plan.least_calls == least
    assert 6 <= plan.rows <= rows - 2
    assert plan.pairs * (2 + judging) <= plan.calls <= calls - 12 * (2 + judging)
    pinned = plan_holdout(space(temperature, holdout=plan.rows), rows, calls, judging)
    assert (pinned.rows, pinned.pairs, pinned.calls) == (plan.rows, plan.pairs, plan.calls)


@pytest.mark.parametrize(("holdout", "rows"), [(100, 100), (0.25, 75), (6, 6)])
def test_a_stated_holdout_is_kept(holdout, rows):
    assert plan_holdout(space(holdout=holdout), 300, 4000, 2).rows == rows


def test_only_a_random_target_is_asked_again():
    fixed, random = (plan_holdout(space(temperature), 100, 4000, 2) for temperature in (0.0, 1.0))
    assert (fixed.samples, random.samples) == (1, 4)
    assert random.detectable < fixed.detectable


def test_calls_that_the_search_leaves_buy_more_samples():
    plan = plan_holdout(space(1.0), 300, 3600, 2)
    more = plan.given(space(1.0), 700)
    assert plan.pairs + 90 < more.pairs
    assert more.calls <= plan.calls + 700
    assert plan.given(space(1.0), 0) == plan
    fixed = plan_holdout(space(), 300, 3600, 2)
    assert fixed.given(space(), 700) == fixed


def test_a_narrower_margin_gets_more_rows():
    goals = ({"goal": "cheaper", "margin": margin} for margin in (0.1, 0.04))
    wide, narrow = (plan_holdout(space(objective=goal), 5000, 10_000, 2) for goal in goals)
    assert narrow.rows > 2 * wide.rows


@pytest.mark.parametrize(
    ("changes", "rows", "words"),
    [({}, 7, "at least 8"), ({"holdout": 50}, 50, "Lower"), ({"holdout": 1.0}, 50, "never confirm")],
)
def test_too_few_rows_are_refused(changes, rows, words):
    with pytest.raises(InputError, match=words):
        plan_holdout(space(**changes), rows, 4000, 2)
