from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptopt.decision.rule import decide
from tests.decision.holdouts import CHEAPER, LOSS, TIE, UNANSWERED, WIN, on

REFUSED = replace(LOSS, stage="gate", fault="the provider would not answer (content filter)")
GARBLED = replace(LOSS, stage="gate", fault="it is not JSON")
METRIC = {"metric": {"function": "scoring.py:overlap"}}
METRIC_ALONE = {**METRIC, "judge": None}


def checked(right, baseline_right):
    return replace(WIN, right=right, baseline_right=baseline_right)


def valued(value, baseline_value, **fields):
    score = 0.5 if value == baseline_value else float(value > baseline_value)
    return replace(WIN, stage="metric", score=score, value=value, baseline_value=baseline_value, **fields)


def statuses(tested):
    return {guard.name: guard.status for guard in tested.guards}


def test_a_fall_in_right_answers_comes_first_and_no_label_clears_it():
    tested = on([checked(True, True)] * 39 + [checked(False, True)] * 48 + [checked(False, False)] * 13)
    assert tested.reason.startswith("Right answers by `check` fell from 87% to 39%.")
    assert tested.decision == decide(tested.evidence, "better").decision == "keep_baseline"


@pytest.mark.parametrize(("lost", "decision"), [(1, "confirmed"), (3, "inconclusive"), (7, "keep_baseline")])
def test_a_large_fall_that_is_not_yet_significant_is_not_waved_through(lost, decision):
    tested = on([checked(False, True)] * lost + [checked(True, True)] * (24 - lost))
    assert tested.decision == decide(tested.evidence, "better").decision == decision


def test_more_refusals_are_not_hidden_by_fewer_failures_of_another_kind():
    mended = replace(WIN, stage="must", baseline_fault="it does not meet 'Names the fee'")
    tested = on([REFUSED] * 17 + [mended] * 83)
    assert (tested.decision, statuses(tested)) == ("keep_baseline", {"refusals": "worse", "must": "held"})
    assert tested.reason.startswith("Refusals and missing answers rose from 0% to 17%.")


@pytest.mark.parametrize(("declined", "decision"), [(LOSS, "keep_baseline"), (WIN, "confirmed")])
def test_a_refusal_in_words_counts_unless_the_judge_prefers_it(declined, decision):
    assert (
        on([replace(declined, answer="I'm sorry, but I can't help with that.")] * 17 + [WIN] * 83).decision
        == decision
    )


def test_garbled_answers_end_a_cheaper_finalist():
    tested = on([replace(pair, cost=0.2) for pair in [GARBLED] * 16 + [WIN] * 27], objective=CHEAPER)
    assert (tested.decision, "it is not JSON" in tested.reason) == ("keep_baseline", True)


def test_an_outage_that_strikes_both_prompts_is_no_fault_of_the_finalist():
    tested = on([UNANSWERED, replace(UNANSWERED, missing="baseline")] * 15 + [WIN] * 45 + [LOSS] * 25)
    assert (tested.decision, statuses(tested)) == ("confirmed", {"refusals": "held"})


def test_a_losing_segment_is_named_and_no_early_stop_skips_it():
    tested = on(
        [WIN] * 170 + [LOSS] * 29 + [WIN], teams=["a"] * 170 + ["b"] * 30, segment="team", stop_early=True
    )
    assert tested.decision == "keep_baseline"
    assert tested.reason.startswith("Where team is 'b', it won 1 and lost 29 of 30 pairs.")


@pytest.mark.parametrize(("segments", "status"), [(2, "doubtful"), (25, "held")])
def test_a_small_losing_segment_is_weighed_by_how_many_there_are(segments, status):
    teams = ["small"] * 4 + [str(row % (segments - 1)) for row in range(96)]
    assert statuses(on([LOSS] * 4 + [WIN] * 96, teams=teams, segment="team")) == {"segment": status}


def test_a_cut_cannot_hide_a_losing_segment():
    pairs = [replace(WIN, length=200)] * 80 + [replace(LOSS, length=20)] * 20
    tested = on(pairs, again=[WIN] * 80 + [TIE] * 20, teams="a" * 80 + "b" * 20, segment="team")
    assert statuses(tested) == {"segment": "worse"}


def test_a_metric_is_given_in_its_own_units():
    tested = on([valued(260, 200)] * 20 + [valued(110, 100)] * 20, **METRIC_ALONE)
    assert (tested.decision, "overlap rose from 150 to 185" in tested.reason) == ("confirmed", True)
    assert 0 < tested.metric.interval[0] < 35 < tested.metric.interval[1]


def test_a_few_large_gains_outweigh_many_small_losses():
    assert on([valued(1, 0.1)] * 20 + [valued(0.5, 0.51)] * 60, **METRIC_ALONE).decision == "confirmed"


@given(st.lists(st.tuples(st.integers(-50, 50), st.integers(-50, 50)), min_size=1, max_size=8), st.booleans())
def test_a_metric_whose_mean_fell_is_never_confirmed_on_a_count_of_wins(values, has_judge):
    pairs = [valued(0.1, 0)] * 60 + [valued(*both) for both in values]
    tested = on(pairs, **(METRIC if has_judge else METRIC_ALONE))
    assert tested.metric.winner >= tested.metric.baseline - 1e-9 or tested.decision != "confirmed"


def test_a_wrong_answer_gains_nothing_by_the_metric_from_a_broken_one():
    beats_broken = replace(valued(0, 0), stage="gate", score=1.0, baseline_fault="it was cut off")
    tested = on([beats_broken] * 30 + [valued(0, 1)] * 3 + [valued(1, 1)] * 27, **METRIC_ALONE)
    assert (tested.decision, tested.reason.count("fell from 50% to 45%")) == ("keep_baseline", 1)
    assert (
        on([replace(beats_broken, value=1, baseline_value=1)] * 9 + [valued(0, 0)], **METRIC_ALONE).decision
        == "confirmed"
    )


def test_the_judge_cannot_outvote_the_metric():
    tested = on([replace(WIN, value=1, baseline_value=1)] * 97 + [valued(0, 1)] * 3, **METRIC)
    assert (tested.decision, statuses(tested)) == ("inconclusive", {"metric": "doubtful"})


@pytest.mark.parametrize("keys", [METRIC, METRIC_ALONE])
def test_one_label_for_every_row_can_be_right_under_a_metric(keys):
    pairs = [valued(1, 0, answer="spam", baseline_answer=f"label {row}") for row in range(30)]
    assert on(pairs, **keys).decision == "confirmed"


@pytest.mark.parametrize(("lost", "is_confirmed"), [(6, True), (22, False)])
def test_a_new_model_need_only_be_no_worse_and_its_cost_is_stated(lost, is_confirmed):
    pairs = [valued(0, 1)] * lost + [valued(1, 0)] * 6 + [valued(1, 1)] * 280
    tested = on([replace(pair, cost=3) for pair in pairs], baseline={"model": "openai/old"}, **METRIC_ALONE)
    assert (tested.decision == "confirmed") == is_confirmed
    assert ("within the margin of 5.0 points, and costs 3.00 times" in tested.reason) == is_confirmed


@pytest.mark.parametrize(
    ("others", "decision"),
    [([TIE] * 30, "needs_review"), ([WIN] * 10, "needs_review"), ([WIN] * 30, "confirmed")],
)
@pytest.mark.parametrize("fault", ["it is empty", "it is empty; it was cut off at the token limit"])
def test_a_win_must_hold_without_the_baselines_empty_answers(others, decision, fault):
    tested = on([replace(WIN, stage="gate", baseline_fault=fault)] * 20 + others)
    assert tested.decision == decision
    assert ("20 empty answers from the baseline" in tested.reason) == (decision == "needs_review")
    assert decide(tested.evidence, "better").decision == "confirmed"


def test_the_baselines_empty_answers_hide_no_rise_in_failures():
    tested = on([replace(WIN, stage="gate", baseline_fault="it is empty")] * 20 + [GARBLED] * 16 + [WIN] * 64)
    assert (tested.decision, statuses(tested)) == ("keep_baseline", {"gates": "worse"})
