import asyncio
from decimal import Decimal

import numpy as np
import pytest

import promptopt
from promptopt.evaluator import open_evaluator
from promptopt.loading import load_task
from promptopt.models.request import Reply
from promptopt.store.folder import RunFolder
from tests.seams import tickets
from tests.seams.tickets import HINT, NOISE, PLAIN, ROWS, space_for
from tests.simulation.world import SHOWN_ANSWERS

JUDGE = {"model": "openai/judge", "family": "j", "rubric": ["Is polite."]}


def search(metric, transport=tickets.transport, **keys):
    return promptopt.search(space_for(**keys), data=ROWS, metric=metric, transport=transport, track=False)


def is_right(answer, row):
    return answer.text == row["team"]


def scored(metric, ours, theirs, **keys):
    """One pair, and the requests that it took. The judge prefers the answer that says please."""
    sent = []

    async def judge(request):
        sent.append(request)
        return Reply(
            "[[A]]" if "please" in SHOWN_ANSWERS.search(request.messages[-1]["content"])[1] else "[[B]]"
        )

    async def compare():
        async with open_evaluator(
            load_task(space_for(**keys), ROWS, metric=metric), transport=judge
        ) as evaluator:
            answers = (promptopt.Answer(text) for text in (ours, theirs))
            return await evaluator.scorers.compare(ROWS[0], *answers, candidate="c", example="e")

    return asyncio.run(compare()), sent


@pytest.mark.parametrize("number", [bool, int, float, np.float32, np.bool_, Decimal])
def test_any_kind_of_number_is_a_score(number):
    pair, _ = scored(lambda answer, row: number(is_right(answer, row)), "billing", "login")
    assert (pair.stage, pair.score, pair.value, pair.baseline_value) == ("metric", 1, 1, 0)


def test_an_async_metrics_feedback_is_the_reason_against_the_loser():
    async def score(answer, row):
        return -len(answer.text), f"{answer.text} has {len(answer.text)} letters"

    pair, _ = scored(score, "billing", "login")
    assert (pair.score, pair.value, pair.reason) == (0, -7, "billing has 7 letters")


@pytest.mark.parametrize(
    "rubbish", ["0.5", {"score": 1}, [1, "Good."], (1, 2, 3), np.ones(2), ("Good.", 1), 1j]
)
def test_a_metric_that_returns_rubbish_is_told_what_to_return(rubbish):
    with pytest.raises(promptopt.InputError, match=r"a bool, a number or \(score, feedback\)"):
        scored(lambda answer, row: rubbish, "billing", "login")


@pytest.mark.parametrize("nothing", [None, float("nan"), float("inf"), (None, "No idea.")])
def test_no_number_is_missing_data(nothing):
    pair, _ = scored(lambda answer, row: nothing if answer.text == "login" else 1, "login", "billing")
    assert (pair.score, pair.missing, pair.value, pair.baseline_value) == (None, "candidate", None, 1)


@pytest.mark.parametrize("error", [KeyError("label"), SystemExit("label")])
def test_a_metric_that_always_raises_stops_the_search_with_its_error(error):
    def score(answer, row):
        raise error

    with pytest.raises(promptopt.PromptoptError, match=f"metric raised .*{type(error).__name__}.*label"):
        search(score)


def test_rows_on_which_a_metric_raises_are_left_out_and_the_error_is_named():
    def score(answer, row):
        return is_right(answer, row) / (int(row["ticket"].split()[1]) % 15 > 0)

    result = search(score)
    broken = [
        stored.comparison.score
        for stored in RunFolder(result.folder).pairs()
        if int(stored.row["ticket"].split()[1]) % 15 == 0
    ]
    assert set(broken) == {None}
    assert (result.decision, result.metric.winner) == ("confirmed", 1)
    assert "ZeroDivisionError" in " ".join([result.reason, *result.notes])


def test_the_metric_decides_a_pair_and_the_judge_breaks_its_ties():
    def mentions(answer, row):
        return row["team"] in answer.text

    decided, sent = scored(mentions, "billing", "login please", judge=JUDGE)
    assert (decided.stage, decided.score, sent) == ("metric", 1, [])
    tied, sent = scored(mentions, "billing indeed", "billing please", judge=JUDGE)
    assert (tied.stage, tied.score, len(sent)) == ("judge", 0, 2)


def test_a_metric_sees_whole_answers_where_the_judge_sees_them_cut():
    opening = "It is a matter for the team that is called"
    judge = JUDGE | {"equal_length": True}
    pair, _ = scored(
        lambda answer, row: row["team"] in answer.text, f"{opening} billing", opening, judge=judge
    )
    assert (pair.stage, pair.score) == ("metric", 1)


def test_a_search_with_both_confirms_what_the_metric_prefers_against_the_judge():
    async def transport(request):
        if request.purpose == "target":
            plea = "" if HINT in request.messages[0]["content"] else " please"
            number = int(request.messages[-1]["content"].split()[1])
            return Reply(tickets.classify(request.messages) + plea * (number % 2), 10, 2)
        first = SHOWN_ANSWERS.search(request.messages[-1]["content"])[1]
        return Reply("[[A]]" if "please" in first else "[[B]]", 10, 2)

    result = search(is_right, transport, judge=JUDGE, budget={"calls": 600})
    assert (result.decision, result.winner.slots, result.metric.winner) == ("confirmed", {"advice": HINT}, 1)


@pytest.mark.parametrize("metric", [is_right, {"kind": "exact", "expected": "{{team}}"}])
@pytest.mark.parametrize(("advice", "verdict"), [(NOISE, "regression"), (f"{HINT} {PLAIN}", "no_regression")])
def test_compare_takes_a_metric(metric, advice, verdict, tmp_path):
    (tmp_path / "new.txt").write_text(f"Name the team. {advice}")
    space = space_for(metric=None, slots={"advice": [HINT]})
    found = promptopt.compare(space, "new.txt", data=ROWS, metric=metric, transport=tickets.transport)
    assert found.decision == verdict
