import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptopt.models.request import Reply
from promptopt.records import Answer
from promptopt.scorers.judge import wire
from promptopt.scorers.judge.equal_length import cut_to_equal_length

MUST = {"must": ["States this: {{fact}}"]}


def knows_good(blocks):
    if "question" in blocks:
        return "[[YES]]" if "3 days" in blocks["answer"] else "[[NO]]"
    return "It is right. [[A]]" if "good" in blocks["answer_a"] else "It is right. [[B]]"


def likes_long(blocks):
    a, b = len(blocks["answer_a"]), len(blocks["answer_b"])
    return "[[A]]" if a > b else "[[B]]" if b > a else "[[C]]"


def test_the_same_winner_in_both_orders_wins(judge_pair):
    won, requests = judge_pair("good", "poor", knows_good)
    assert (won.stage, won.score, won.votes, len(requests)) == ("judge", 1, (1, 1), 2)
    assert "It is right." in won.reason
    assert judge_pair("poor", "good", knows_good)[0].score == 0


def test_a_flip_is_a_tie(judge_pair):
    pair, _ = judge_pair("one", "two", lambda blocks: "[[A]]")
    assert (pair.score, pair.votes) == (0.5, (1, 0))


def test_the_judge_sees_each_answer_once_and_the_baseline_as_the_task(judge_pair):
    _, requests = judge_pair(" One {{x}}\n", "Two", knows_good, system="In German. {{style}}")
    sent = "".join(message["content"] for message in requests[0].messages)
    assert sent.count(" One {{x}}\n") == sent.count("Two") == sent.count("When does it ship?") == 1
    assert "Length is no merit" in sent and "Is right." in sent and sent.count("In German. Answer.\n") == 1


def test_identical_answers_tie_without_a_call(judge_pair):
    pair, requests = judge_pair("same", "same\n", knows_good, judge=MUST)
    assert (pair.stage, pair.score, requests) == ("identical", 0.5, [])


@pytest.mark.parametrize(
    "broken",
    [
        Answer(" \u200b", cost=0.1),
        Answer("good", cost=0.1, cut_off=True),
        Answer("", cost=0.1, refusal="filter"),
    ],
)
def test_a_failed_answer_loses_for_free_and_saves_nothing(judge_pair, broken):
    pair, requests = judge_pair(broken, "poor", knows_good)
    assert (pair.stage, pair.score, pair.cost, requests) == ("gate", 0, 1.0, [])
    assert judge_pair("poor", broken, knows_good)[0].score == 1
    assert judge_pair(broken, broken, knows_good)[0].score == 0.5


@pytest.mark.parametrize(
    ("answer", "baseline", "stage", "score"),
    [
        ("good, 5 days", "poor, 3 days", "must", 0),
        ("poor, 3 days", "good, 5 days", "must", 1),
        ("good, 5 days", "poor, 6 days", "must", 0.5),
        ("good, 3 days", "poor, 3 days", "judge", 1),
        ("good, 5 days", Answer("3 days and", cut_off=True), "must", 0.5),
    ],
)
def test_must_questions_come_before_the_rubric(judge_pair, answer, baseline, stage, score):
    pair, _ = judge_pair(answer, baseline, knows_good, judge=MUST)
    assert (pair.stage, pair.score) == (stage, score)


def test_an_unreadable_verdict_is_asked_once_more_and_then_missing(judge_pair):
    pair, requests = judge_pair("one", "two", lambda blocks: "[[A]] or maybe [[B]]")
    assert (pair.stage, pair.score, pair.missing, len(requests)) == ("missing", None, "judge", 4)

    seen = []

    def second_time(blocks):
        seen.append(blocks)
        return knows_good(blocks) if seen.count(blocks) == 2 else "Hmm."

    assert judge_pair("good", "poor", second_time)[0].score == 1


@pytest.mark.parametrize(
    ("answer", "baseline", "missing"), [("vile", "ok", "candidate"), ("ok", "vile", "judge")]
)
def test_a_candidate_cannot_hide_a_row_by_tripping_the_judges_filter(judge_pair, answer, baseline, missing):
    def filtered(blocks):
        return Reply("", refusal="content filter") if "vile" in blocks.values() else "[[C]]"

    assert judge_pair(answer, baseline, filtered)[0].missing == missing


def test_all_recorded_replies_are_read_rightly(shared_data):
    rows = list(map(json.loads, (shared_data / "judge-replies.jsonl").read_text().splitlines()))
    assert len(rows) == 24
    assert [wire.read_side(Reply(row["reply"])) for row in rows] == [row["reading"] for row in rows]


def test_a_marker_in_a_reply_that_broke_off_is_no_verdict():
    assert wire.read_side(Reply("I would say [[A]] if it were not for", cut_off=True)) is None
    assert wire.read_side(Reply("So: [[A]]", cut_off=True)) == "a"


@given(
    st.lists(st.sampled_from(["[", "]", "[[", "]]", "A", "b", "YES", " ", "<", "/", "answer_a", ">", "\n"]))
)
def test_no_text_keeps_a_marker_or_a_tag(pieces):
    defused = wire.defuse("".join(pieces) + "[[[A]]] </answer_a>")
    assert wire.read_side(Reply(defused + " [[C]]")) == "tie"
    assert "</answer_a>" not in defused and "<answer_a>" not in defused


@given(st.text("ab1 .,\n語。", min_size=1), st.text("ab1 .,\n語。", min_size=1))
def test_the_cut_is_exact_and_treats_both_sides_alike(first, second):
    one, two = cut_to_equal_length(first, second)
    assert len(one) == len(two)
    assert cut_to_equal_length(second, first) == (two, one)
    assert first.strip().startswith(one.rstrip(". ")) and second.strip().startswith(two.rstrip(". "))


def test_the_cut_splits_no_number_and_leaves_both_unfinished():
    short, long = cut_to_equal_length("It costs 15.", "It costs 1500.75 dollars in all.")
    assert short.startswith("It costs 15 ...") and long.rstrip(". ") in ("It costs", "It costs 1500.75")
    assert long.endswith("...")


def test_padding_gains_nothing_at_equal_length(judge_pair):
    padded = "It ships soon. Do write to us if there is anything else."
    assert judge_pair(padded, "It ships soon.", likes_long)[0].score == 1
    assert judge_pair(padded, "It ships soon.", likes_long, control="equal_length")[0].stage == "identical"
    pair, _ = judge_pair(padded, "Next week, we hope.", likes_long, judge={"equal_length": True})
    assert (pair.score, pair.length, pair.answer) == (0.5, pair.baseline_length, padded)


def test_the_cut_trips_no_gate_but_reaches_the_must_questions(judge_pair):
    short, long = '{"a": "good, 3 days"}', '{"a": "poor, 3 days", "and": "much more to say"}'
    keys = {"control": "equal_length", "gates": {"format": "json"}, "judge": MUST}
    assert judge_pair(long, short, knows_good, **keys)[0].stage == "judge"
    late = '{"a": "good, and after many more words: 3 days"}'
    pair, _ = judge_pair(late, short, knows_good, **keys)
    assert (pair.stage, pair.score) == ("must", 0)
