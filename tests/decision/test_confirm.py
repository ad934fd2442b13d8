import asyncio
import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta, binom

from benchmarks.error_scenarios import winning
from promptopt import PromptoptError, Space
from promptopt.decision.holdout import confirm
from promptopt.decision.rule import schedule
from promptopt.records import Comparison
from tests.simulation.pairs import judged_pairs
from tests.simulation.world import Option, World

WIN = Comparison("finalist", "", "judge", 1.0, length=100, baseline_length=100, cost=1, baseline_cost=1)
TIE, LOSS = replace(WIN, score=0.5), replace(WIN, score=0.0)
UNREAD = Comparison("finalist", "", "missing", None, missing="judge", reason="no verdict in the reply")
UNANSWERED = replace(UNREAD, missing="candidate")
CHEAPER = {"goal": "cheaper", "margin": 0.1}


def decide(score, rows, samples=1, use=1, **changes):
    space = Space.model_validate(World([[Option()]]).space(**changes))
    return asyncio.run(confirm(score, [str(row) for row in range(rows)], [], space, rows * samples, use=use))


def on(pairs, cut=None, pairs_paid=None, stop_early=False, **options):
    """Row i always gives pairs[i], or cut[i] at equal length."""
    left = [len(pairs) * 99 if pairs_paid is None else pairs_paid]

    async def score(draws, equal_length):
        source = cut if equal_length else pairs
        paid = draws[: left[0]]
        left[0] -= len(paid)
        return [replace(source[int(draw.example)], example=draw.example, sample=draw.sample) for draw in paid]

    return decide(score, len(pairs), stop_early=stop_early, **options)


def in_world(option, rows=150, objective=None, **settings):
    world = World([[Option(), option]], **settings)

    async def score(draws, equal_length):
        return judged_pairs(world, (1,), draws, equal_length)

    return decide(score, rows, objective=objective or {})


def mixed(*pairs):
    return random.Random(0).sample(pairs, len(pairs))


@pytest.mark.parametrize(("wins", "losses"), [(5, 0), (18, 2), (60, 40)])
def test_the_bound_on_wins_and_losses_is_clopper_pearson(wins, losses):
    holdout = on([WIN] * wins + [LOSS] * losses).holdout
    assert holdout.strict_bound == pytest.approx(beta.ppf(0.025, wins, losses + 1), abs=0.012)


@given(st.integers(0, 25), st.integers(0, 60), st.integers(0, 15))
def test_it_confirms_when_the_exact_sign_test_does(wins, ties, losses):
    tested = on([WIN] * wins + [TIE] * (ties + 1) + [LOSS] * losses)
    chance = binom.sf(wins - 1, wins + losses, 0.5)
    if not 0.019 < chance < 0.031:
        assert (tested.decision == "confirmed") == (chance < 0.025)
    low, high = tested.holdout.interval
    assert 0 <= low < tested.holdout.objective < high <= 1


def test_a_few_straight_wins_are_not_certainty():
    assert on([WIN] * 5).decision == "inconclusive"
    assert on([WIN] * 6).holdout.interval[0] < 0.56


def test_samples_of_one_row_count_as_one_row():
    assert on([WIN] * 4, samples=4).decision == "inconclusive"


def test_an_inconclusive_result_names_enough_rows_to_settle_it():
    pairs = [WIN] * 22 + [TIE] * 12 + [LOSS] * 16
    tested = on(pairs)
    assert tested.decision == "inconclusive"
    assert f"About {tested.holdout.rows_to_settle} more" in tested.reason
    assert on(pairs * (1 + tested.holdout.rows_to_settle // 50)).decision == "confirmed"


def test_a_gain_must_pay_for_its_cost():
    pairs = [WIN] * 70 + [LOSS] * 30
    dear = on([replace(pair, cost=4) for pair in pairs])
    assert on(pairs).decision == "confirmed"
    assert (dear.decision, dear.holdout.objective) == ("keep_baseline", pytest.approx(0.4))
    assert "does not pay" in dear.reason


def test_being_cheaper_earns_no_confirmation():
    tested = on([replace(pair, cost=0.1) for pair in [WIN, TIE, TIE, LOSS] * 50])
    assert tested.decision == "needs_review"
    assert "credit for being cheaper" in tested.reason


def test_being_shorter_earns_no_confirmation():
    tested = in_world(winning(0.75, 0.5), 600, length_bias=0.35)
    assert tested.holdout.raw_win_rate < 0.5 < tested.holdout.interval[0]
    assert (tested.decision, "credit for being shorter" in tested.reason) == ("needs_review", True)


def test_a_longer_finalist_must_also_hold_at_equal_length():
    assert in_world(winning(0.85, 1.5)).decision == "confirmed"
    padded = in_world(winning(0.45, 1.5), 600, rambling=0.6, length_bias=0.3)
    assert (padded.decision, len(padded.equal_length_pairs)) == ("needs_review", 600)
    assert "only at full length" in padded.reason


def test_a_judge_that_always_picks_the_longer_confirms_no_slight_padding():
    assert on([replace(WIN, length=102)] * 100, cut=[TIE] * 100).decision != "confirmed"


def test_padding_that_wins_every_pair_is_only_longer():
    tested = on([replace(WIN, length=370, cost=3)] * 72, cut=[replace(TIE, cost=3)] * 72)
    assert (tested.decision, "only longer" in tested.reason) == ("keep_baseline", True)
    assert (tested.holdout.raw_win_rate, tested.holdout.win_rate) == (1, 0.5)


def test_a_dollar_cap_leaves_room_for_the_equal_length_check():
    longer = [replace(WIN, length=120 + row % 20) for row in range(90)]
    tested = on(longer, cut=[WIN] * 90, pairs_paid=80, budget={"usd": 1})
    assert (tested.decision, len(tested.pairs), len(tested.equal_length_pairs)) == ("confirmed", 48, 32)


def test_a_lead_that_length_cannot_explain_needs_no_second_judging():
    tested = in_world(winning(0.85))
    assert (tested.decision, tested.equal_length_pairs) == ("confirmed", [])


def test_with_the_controls_off_padding_wins():
    off = {"length_control": False, "cost_weight": 0}
    assert in_world(Option(length=2), objective=off).decision == "confirmed"
    assert in_world(Option(length=2)).decision != "confirmed"


def test_one_fixed_reply_cannot_win():
    fixed = [replace(WIN, answer="It depends.", baseline_answer=f"Answer {row}") for row in range(30)]
    assert on(fixed).decision == "keep_baseline"
    assert on([replace(fixed[0], answer="It all depends."), *fixed[1:]]).decision == "needs_review"
    assert on([replace(pair, baseline_answer="No.") for pair in fixed]).decision == "confirmed"


def test_missing_verdicts_do_not_tilt_the_estimate_towards_pairs_that_need_no_judge():
    gated = [replace(WIN, stage="gate")] * 20
    whole = on(gated + [WIN] * 20 + [LOSS] * 60).holdout
    holed = on(gated + [WIN] * 10 + [LOSS] * 30 + [UNREAD] * 40).holdout
    assert holed.win_rate == pytest.approx(whole.win_rate)
    assert (holed.n, holed.missing) == (60, 40)


def test_failing_on_the_hard_rows_gains_nothing():
    tested = on([WIN] * 45 + [LOSS] * 15 + [UNANSWERED] * 40)
    assert (tested.decision, "counted as losses" in tested.reason) == ("keep_baseline", True)


@pytest.mark.parametrize("wins", [0, 20])
def test_too_much_missing_is_an_error(wins):
    with pytest.raises(PromptoptError, match=r"30 of \d+ pairs have no verdict.*no verdict in the reply"):
        on([WIN] * wins + [UNREAD] * 30)


def test_identical_answers_do_not_hide_a_judge_with_no_verdicts():
    with pytest.raises(PromptoptError, match="30 of 100 pairs"):
        on([replace(TIE, stage="identical")] * 70 + [UNREAD] * 30)


@given(st.integers(1, 5000), st.floats(0.001, 0.05), st.booleans())
def test_the_looks_together_spend_no_more_than_alpha(pairs, alpha, stop_early):
    sizes, levels = zip(*schedule(pairs, alpha, stop_early=stop_early), strict=True)
    assert sizes[-1] == pairs
    assert (len(sizes) > 1) == (stop_early and pairs >= 120)
    assert sum(level.alpha for level in levels) == pytest.approx(alpha if pairs >= 200 else alpha / 2)
    assert sum(level.cut_alpha for level in levels) == pytest.approx(alpha / 2)


def test_a_clear_answer_stops_early_and_a_close_one_does_not():
    cases = ([WIN] * 320 + [LOSS] * 80, [WIN] * 80 + [LOSS] * 320, [WIN] * 205 + [LOSS] * 195)
    good, bad, close = (on(mixed(*pairs), stop_early=True) for pairs in cases)
    assert (good.decision, bad.decision, close.decision) == ("confirmed", "keep_baseline", "inconclusive")
    assert max(len(good.pairs), len(bad.pairs)) <= 100
    assert len(close.pairs) == len(on(cases[0]).pairs) == 400


def test_a_spent_budget_decides_on_what_it_bought():
    assert on([WIN] * 100, pairs_paid=3).decision == "inconclusive"
    assert "budget ended after 20 of" in on([WIN] * 100, pairs_paid=20).reason
    assert on([WIN] * 100, pairs_paid=0).holdout is None
    longer = [replace(WIN, length=150)] * 100
    assert on(longer, cut=[WIN] * 100, pairs_paid=100).decision == "needs_review"


def test_a_test_cut_short_is_as_strict_as_one_planned_so_small():
    pairs = [WIN] * 59 + [LOSS] * 40 + [WIN]
    assert on(pairs * 3, pairs_paid=100).holdout.interval == pytest.approx(
        on(pairs).holdout.interval, abs=0.006
    )
    assert on(pairs * 3, pairs_paid=100).decision == "inconclusive"


def test_each_use_of_the_rows_faces_a_stricter_test():
    pairs = [WIN] * 62 + [LOSS] * 38
    assert [on(pairs, use=use).decision for use in (1, 2)] == ["confirmed", "inconclusive"]
    assert on(pairs, use=2).holdout.alpha == 0.0125


def test_cheaper_and_no_worse_reports_the_saving():
    pairs = [replace(pair, cost=0.001, baseline_cost=0.003) for pair in [WIN, TIE, TIE, LOSS] * 30]
    tested = on(pairs, objective=CHEAPER)
    assert (tested.decision, tested.holdout.saving_per_thousand) == ("confirmed", pytest.approx(2))
    assert "$2.00" in tested.reason
    unpriced = on(pairs, objective=CHEAPER, target={"model": "openai/unlisted"})
    assert unpriced.holdout.saving_per_thousand is None


def test_cheaper_needs_a_saving_and_the_margin():
    assert on([WIN] * 50, objective=CHEAPER).decision == "keep_baseline"
    worse = [replace(pair, cost=0.1) for pair in [WIN] * 35 + [LOSS] * 65]
    assert on(worse, objective=CHEAPER).decision == "keep_baseline"


def test_a_judge_that_cannot_tell_does_not_show_no_worse():
    always_first = [replace(TIE, cost=0.5, votes=(1.0, 0.0))] * 200
    tested = on(always_first, objective=CHEAPER)
    assert (tested.decision, "changed its verdict" in tested.reason) == ("needs_review", True)
    mostly_identical = [replace(TIE, cost=0.5, stage="identical")] * 195 + always_first[:5]
    assert on(mostly_identical, objective=CHEAPER).decision == "confirmed"


SCORED = st.builds(
    replace,
    st.sampled_from([WIN, TIE, LOSS]),
    stage=st.sampled_from(["gate", "must", "judge"]),
    length=st.integers(0, 5000),
    baseline_length=st.integers(0, 5000),
    cost=st.sampled_from([0, 0.5, 1, 30]),
    baseline_cost=st.sampled_from([0, 1]),
)


@given(st.lists(SCORED, min_size=2, max_size=25), st.sampled_from([UNREAD, UNANSWERED]), st.booleans())
def test_any_pairs_give_a_result_that_agrees_with_its_own_figures(pairs, missing, cheaper):
    tested = on([*pairs, missing], cut=[*pairs, missing], objective=CHEAPER if cheaper else {})
    holdout = tested.holdout
    assert 0 <= holdout.win_rate <= 1
    assert holdout.interval[0] <= holdout.objective <= holdout.interval[1]
    assert holdout.strict_bound <= min(holdout.raw_win_rate, holdout.win_rate) + 1e-9
    assert tested.decision != "confirmed" or holdout.strict_bound > holdout.floor
    assert (tested.decision == "inconclusive") == (holdout.rows_to_settle is not None)
