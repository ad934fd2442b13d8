"""Small versions of `python -m benchmarks.error_rates`. A few seeds catch only a gross fault."""

from functools import cache

import pytest

from benchmarks.error_rates import compare_once, search_once
from benchmarks.error_scenarios import RIVALS, SEARCHES

SEEDS = range(3)


@cache
def searched(name):
    return [search_once(SEARCHES[name], seed) for seed in SEEDS]


def confirmations(name):
    return sum(run.result.decision == "confirmed" for run in searched(name))


def test_searches_with_nothing_to_gain_are_seldom_confirmed():
    names = "padding", "rambling", "slight_padding", "no_change", "shorter_worse", "coin_flip"
    assert sum(map(confirmations, (*names, "cheaper_past_margin_fair"))) <= 2


def test_judges_that_read_prose_seldom_confirm_what_only_looks_better():
    assert sum(map(confirmations, ("prefers_shorter", "fluent_padding", "markdown_85"))) <= 1


@pytest.mark.parametrize("name", ["controls_off", "real_gains_2000"])
def test_the_same_searches_can_confirm(name):
    assert confirmations(name) >= 2


def test_failing_calls_end_in_a_decision_within_the_budget():
    run = search_once(SEARCHES["failing_calls"], 0)
    assert run.within_budget
    assert run.result.decision != "confirmed"


def test_loopback_gives_the_same_result_as_in_process():
    over_http = search_once(SEARCHES["real_gains"], 0, "loopback").result
    in_process = search_once(SEARCHES["real_gains"], 0).result
    assert (over_http.winner, over_http.holdout) == (in_process.winner, in_process.holdout)


@pytest.mark.parametrize(
    ("rival", "least", "most"),
    [("equally good", 0, 3), ("ten points worse", 13, 20), ("ten points worse, half as long", 19, 20)],
)
def test_compare_fails_worse_prompts_and_seldom_equal_ones(rival, least, most):
    failed = sum(not compare_once(RIVALS[rival], seed, judge_accuracy=0.9).passed for seed in range(20))
    assert least <= failed <= most
