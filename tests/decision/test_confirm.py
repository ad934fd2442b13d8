from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta, binom

from benchmarks.error_scenarios import winning
from promptopt import PromptoptError
from promptopt.decision.rule import decide
from tests.decision.holdouts import CHEAPER, LOSS, TIE, UNANSWERED, UNREAD, WIN, in_world, mixed, on
from tests.simulation.world import Option


@pytest.mark.parametrize(("wins", "losses"), [(5, 0), (18, 2), (60, 40)])
def test_the_bound_on_wins_and_losses_is_clopper_pearson(wins, losses):
    holdout = on([WIN] * wins + [LOSS] * losses).holdout
    assert holdout.strict_bound == pytest.approx(beta.ppf(0.04, wins, losses + 1), abs=0.012)


@given(st.integers(0, 25), st.integers(0, 60), st.integers(0, 15))
def test_it_confirms_when_the_exact_sign_test_does(wins, ties, losses):
    tested = on([WIN] * wins + [TIE] * (ties + 1) + [LOSS] * losses)
    chance = binom.sf(wins - 1, wins + losses, 0.5)
    if not 0.033 < chance < 0.047:
        assert (tested.decision == "confirmed") == (chance < 0.04)
    low, high = tested.holdout.interval
    assert 0 <= low < tested.holdout.objective < high <= 1


def test_a_few_straight_wins_are_not_certainty():
    assert on([WIN] * 4).decision == "inconclusive"
    assert on([WIN] * 6).holdout.interval[0] < 0.6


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


@pytest.mark.parametrize("wins", [50, 51])
def test_being_cheaper_earns_no_confirmation_and_is_said_plainly(wins):
    tested = on([replace(pair, cost=0.1) for pair in [WIN] * wins + [TIE] * 100 + [LOSS] * 50])
    assert tested.decision in ("keep_baseline", "inconclusive")
    assert "cost 90% less" in tested.reason and "goal: cheaper" in tested.reason
    assert "ahead" not in tested.reason and "more held-out rows" not in tested.reason


def test_a_shorter_finalist_is_confirmed_when_it_wins_padded_and_only_then():
    better = in_world(winning(0.75, 0.5), 600, length_bias=0.35)
    assert better.holdout.raw_win_rate < 0.5 < better.holdout.interval[0]
    assert (better.decision, better.holdout.control) == ("confirmed", "padded")
    worse = in_world(winning(0.42, 0.5), 600, length_bias=-0.3)
    assert worse.holdout.raw_win_rate > 0.6 > 0.5 > worse.holdout.win_rate
    assert worse.decision != "confirmed"


def test_a_judge_that_always_picks_the_shorter_confirms_no_slight_cut():
    assert on([replace(WIN, length=98)] * 200, again=[TIE] * 200).decision == "needs_review"


def test_a_shorter_finalist_that_leaves_content_out_needs_no_person():
    tested = on([replace(WIN, length=50)] * 60, again={"padded": [TIE] * 60, "content": [LOSS] * 60})
    assert (tested.decision, "leave needed content out" in tested.reason) == ("keep_baseline", True)


def test_a_longer_finalist_must_also_hold_at_equal_length():
    assert in_world(winning(0.85, 1.5)).decision == "confirmed"
    padded = in_world(winning(0.45, 1.5), 600, rambling=0.6, length_bias=0.3)
    assert padded.holdout.raw_win_rate > 0.6 > 0.5 > padded.holdout.win_rate
    assert padded.decision in ("needs_review", "keep_baseline")


def test_a_cut_cannot_hide_a_harmful_ending():
    assert on([replace(LOSS, length=150)] * 80, again=[WIN] * 80).decision == "keep_baseline"


@pytest.mark.parametrize("control", ["keep_end", "content"])
def test_a_further_control_can_show_that_the_extra_text_is_useful(control):
    again = {"equal_length": [TIE] * 22, "keep_end": [TIE] * 22, "content": [TIE] * 22, control: [WIN] * 22}
    tested = on([replace(WIN, length=140)] * 22, again=again)
    assert (tested.decision, tested.holdout.control) == ("confirmed", control)


@pytest.mark.parametrize(("written", "decision"), [(WIN, "confirmed"), (LOSS, "needs_review")])
def test_a_win_in_plain_form_must_not_lose_as_written(written, decision):
    tested = on([replace(WIN, plain=True)] * 60, again=[written] * 60)
    assert (tested.decision, tested.holdout.format_changed_outcome) == (decision, written is LOSS)
    assert on([replace(WIN, plain=True)] * 60, again=[WIN] * 60, pairs_paid=60).decision == "needs_review"


@pytest.mark.parametrize("pair", [replace(WIN, plain=True), replace(WIN, length=200)])
def test_a_control_with_no_verdicts_is_no_pass(pair):
    tested = on([pair] * 60, again=[UNREAD] * 60)
    assert (tested.decision, "too few verdicts" in tested.reason) == ("needs_review", True)


def test_a_win_that_is_only_markdown_is_named():
    tested = on([replace(TIE, stage="identical", plain=True)] * 60, again=[WIN] * 60)
    assert (tested.decision, tested.holdout.format_changed_outcome) == ("keep_baseline", True)
    assert "Markdown" in tested.reason


def test_labels_settle_a_doubt_and_overturn_a_win_or_only_longer():
    drifted, won = on([WIN] * 30, drifted=True), on([WIN] * 30)
    longer, close = on([replace(WIN, length=200)] * 30, again=[TIE] * 30), on([WIN] * 4)
    outcomes = [
        [decide(tested.evidence, labels).decision for labels in ("undecided", "better", "not_better")]
        for tested in (drifted, won, longer, close)
    ]
    assert outcomes == [
        ["needs_review", "confirmed", "keep_baseline"],
        ["confirmed", "confirmed", "keep_baseline"],
        ["keep_baseline", "confirmed", "keep_baseline"],
        ["inconclusive"] * 3,
    ]


def test_a_judge_that_always_picks_the_longer_confirms_no_slight_padding():
    assert on([replace(WIN, length=102)] * 100, again=[TIE] * 100).decision != "confirmed"


def test_padding_that_wins_every_pair_is_only_longer():
    tested = on([replace(WIN, length=370, cost=3)] * 72, again=[replace(TIE, cost=3)] * 72)
    assert (tested.decision, "only longer" in tested.reason) == ("keep_baseline", True)
    assert (tested.holdout.raw_win_rate, tested.holdout.win_rate) == (1, 0.5)


def test_a_dollar_cap_leaves_room_for_the_equal_length_check():
    longer = [replace(WIN, length=120 + row % 20) for row in range(90)]
    tested = on(longer, again=[WIN] * 90, pairs_paid=80, budget={"usd": 1})
    assert (tested.decision, tested.holdout.control) == ("confirmed", "equal_length")
    assert on(longer, again=[WIN] * 90, pairs_paid=80).decision == "needs_review"


def test_a_lead_that_length_cannot_explain_needs_no_second_judging():
    tested = in_world(winning(0.85))
    assert (tested.decision, tested.evidence.controls) == ("confirmed", {})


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
    assert tested.decision == "keep_baseline"
    assert tested.reason.startswith("Refusals and missing answers rose from 0% to 40%.")


@pytest.mark.parametrize("wins", [0, 20])
def test_too_much_missing_is_an_error(wins):
    with pytest.raises(PromptoptError, match=r"30 of \d+ pairs have no verdict.*no verdict in the reply"):
        on([WIN] * wins + [UNREAD] * 30)


def test_identical_answers_do_not_hide_a_judge_with_no_verdicts():
    with pytest.raises(PromptoptError, match="30 of 100 pairs"):
        on([replace(TIE, stage="identical")] * 70 + [UNREAD] * 30)


def test_a_clear_answer_stops_early_and_a_close_one_does_not():
    cases = ([WIN] * 320 + [LOSS] * 80, [WIN] * 80 + [LOSS] * 320, [WIN] * 205 + [LOSS] * 195)
    good, bad, close = (on(mixed(*pairs), stop_early=True) for pairs in cases)
    assert (good.decision, bad.decision, close.decision) == ("confirmed", "keep_baseline", "inconclusive")
    assert max(len(good.pairs), len(bad.pairs)) <= 100
    assert len(close.pairs) == len(on(cases[0]).pairs) == 400


def test_a_spent_budget_decides_on_what_it_bought():
    assert on([WIN] * 100, pairs_paid=3).decision == "inconclusive"
    assert "budget ended after 4 of" in on([WIN] * 100, pairs_paid=4).reason
    assert on([WIN] * 100, pairs_paid=0).holdout is None
    longer = [replace(WIN, length=150)] * 100
    assert on(longer, again=[WIN] * 100, pairs_paid=100).decision == "needs_review"


def test_each_use_of_the_rows_faces_a_stricter_test():
    pairs = [WIN] * 61 + [LOSS] * 39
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
    tested = on([*pairs, missing], again=[*pairs, missing], objective=CHEAPER if cheaper else {})
    holdout = tested.holdout
    assert 0 <= holdout.win_rate <= 1
    assert holdout.interval[0] <= holdout.objective <= holdout.interval[1]
    assert holdout.strict_bound <= max(holdout.raw_win_rate, holdout.win_rate) + 1e-9
    assert tested.decision != "confirmed" or holdout.strict_bound > holdout.floor
    are_held = all(guard.status == "held" for guard in tested.guards)
    assert are_held or tested.decision in ("keep_baseline", "inconclusive")
    assert not are_held or (tested.decision == "inconclusive") == (holdout.rows_to_settle is not None)
