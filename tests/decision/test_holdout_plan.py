import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptopt import InputError, Space
from promptopt.decision.holdout_plan import Outlook, pair_noise, plan_holdout
from tests.simulation.world import Option, World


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
    assert (fixed.pairs, random.pairs) == (fixed.rows, 4 * random.rows)
    assert random.detectable < fixed.detectable


def test_calls_that_the_search_leaves_buy_more_samples():
    outlook = Outlook(lead=0.05, length=0.2)
    plan = plan_holdout(space(1.0), 300, 3600, 2)
    assert plan.pairs_for(space(1.0), outlook, plan.calls) == plan.pairs
    assert plan.pairs + 90 < plan.pairs_for(space(1.0), outlook, plan.calls + 700) <= plan.pairs + 700 / 6
    fixed = plan_holdout(space(), 300, 3600, 2)
    assert fixed.pairs_for(space(), outlook, fixed.calls + 700) == fixed.pairs


def test_a_clear_leader_or_one_that_is_no_longer_leaves_calls_to_the_search():
    plan = plan_holdout(space(), 300, 4000, 2)
    longer, shorter, same, clear = (
        plan.calls_for(space(), Outlook(*of)) for of in ((0.03, 0.2), (0.03, -0.2), (0.03, 0), (0.3, 0))
    )
    assert plan.calls == longer > shorter == same > 4 * clear
    assert plan.pairs_for(space(), Outlook(0.3, 0), clear) == 40


def test_a_quiet_judge_needs_fewer_pairs():
    plan = plan_holdout(space(), 300, 4000, 2)
    mostly_ties = [0.5] * 50 + [1.0] * 10
    quiet, noisy = (Outlook(0.08, 0, noise) for noise in (pair_noise(mostly_ties), 0.45))
    assert plan.calls_for(space(), quiet) < plan.calls_for(space(), noisy) / 2


@pytest.mark.parametrize(("calls", "judging", "changes"), [(1500, 2, {}), (500, 0, {"judge": None})])
def test_a_small_budget_leaves_half_of_the_rows_to_the_search(calls, judging, changes):
    assert plan_holdout(space(**changes), 300, calls, judging).rows <= 150


@pytest.mark.parametrize(
    "changes", [{"holdout": 200}, {"objective": {"goal": "cheaper"}}, {"segment": "team"}]
)
def test_a_stated_holdout_segments_and_a_test_of_savings_never_shrink(changes):
    plan = plan_holdout(space(**changes), 300, 4000, 2)
    assert plan.calls_for(space(**changes), Outlook(0.4, 0.2)) == plan.calls
    assert plan.pairs_for(space(**changes), Outlook(0.4, 0), 10) == plan.pairs


@given(
    st.integers(8, 5000), st.integers(500, 10**5), st.floats(-1, 1), st.floats(-1, 1), st.sampled_from([0, 1])
)
def test_what_is_kept_for_a_leader_pays_for_its_test(rows, calls, lead, length, temperature):
    plan, outlook = plan_holdout(space(temperature), rows, calls, 2), Outlook(lead, length)
    kept = plan.calls_for(space(temperature), outlook)
    pairs = plan.pairs_for(space(temperature), outlook, kept)
    assert min(plan.pairs, 40) <= pairs <= plan.rows * (4 if temperature else 1)
    assert 4 * pairs <= kept <= plan.calls


def test_a_narrower_margin_gets_more_rows():
    goals = ({"goal": "cheaper", "margin": margin} for margin in (0.1, 0.04))
    wide, narrow = (plan_holdout(space(objective=goal), 5000, 10_000, 2) for goal in goals)
    assert narrow.rows >= 2 * wide.rows


@pytest.mark.parametrize(
    ("changes", "rows", "words"),
    [({}, 7, "at least 8"), ({"holdout": 50}, 50, "Lower"), ({"holdout": 1.0}, 50, "never confirm")],
)
def test_too_few_rows_are_refused(changes, rows, words):
    with pytest.raises(InputError, match=words):
        plan_holdout(space(**changes), rows, 4000, 2)
