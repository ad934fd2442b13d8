"""The lines that the terminal's ending and both reports share."""

import html
import re

import pytest

from promptopt.cli.search_output import print_result
from promptopt.results import Guard, Spend
from tests.reporting.test_report import as_github_shows, reports

BY_METRIC = {"judge": None, "metric": {"kind": "exact", "expected": "{{label}}"}}
FELL = Guard(name="check", status="worse", summary="Right answers fell from 87% to 39%.")


@pytest.fixture
def openings(made, capsys):
    """The terminal's ending, and the words at the top of each report."""

    def read(**changes):
        folder = made.make_run(**changes)
        print_result(folder.result(), "my space.yaml")
        page, markdown = reports(folder)
        tops = re.search("<h1>.*</header>", page, re.DOTALL)[0], as_github_shows(markdown.partition("###")[0])
        texts = [capsys.readouterr().out, *(html.unescape(re.sub("<.*?>", " ", top)) for top in tops)]
        return [" ".join(text.split()) for text in texts]

    return read


@pytest.mark.parametrize(
    ("decision", "answer", "command"),
    [
        ("confirmed", "Confirmed: ship it", "export runs/first"),
        ("needs_review", "Needs review: do not ship yet", "review runs/first"),
        ("inconclusive", "Inconclusive: do not ship yet", "search"),
        ("keep_baseline", "Keep the baseline: do not ship", "ui runs/first"),
    ],
)
def test_each_decision_says_whether_to_ship_the_cost_and_what_is_next(openings, decision, answer, command):
    for text in openings(decision=decision):
        assert text.startswith(answer)
        assert re.search("Changed.*Got better.*Got worse.*Cost.*Judge.*Next", text)
        assert "$1.25 saved per thousand requests" in text
        assert "10 of 40 answers lost to your prompt's" in text
        assert command in text.partition("Next")[2]
        assert ("export" in text) == (decision == "confirmed")


def test_what_got_worse_comes_first_and_once(openings):
    for text in openings(decision="keep_baseline", guards=[FELL], reason=f"{FELL.summary} So it is out."):
        assert re.match(rf"Keep the baseline: do not ship Got worse:? {FELL.summary}", text)
        assert text.count(FELL.summary) == 1


def test_a_metric_is_given_in_its_own_units(made, openings):
    for text in openings(space=BY_METRIC, audit=None, metric=made.metric()):
        assert "Accuracy went from 70% to 85% on 40 held-out rows" in text
        assert "+6.0 to +24.0 points" in text
        assert "win rate" not in text.lower()
    fall = {"name": "score", "is_share": False, "baseline": 4.2, "winner": 3.5, "interval": (-1.1, -0.3)}
    for text in openings(decision="keep_baseline", metric=made.metric().model_copy(update=fall)):
        assert re.search(r"Got worse:? Score went from 4.2 to 3.5 .* −1.1 to −0.3", text)


@pytest.mark.parametrize(
    ("anchors", "words"),
    [
        ({"sources": {"human": 50}}, "It can be trusted"),
        ({}, "None was labelled by a person"),
        ({"agreement_interval": [0.4, 0.9]}, "Not shown to be trustworthy"),
        (
            {"agreement_n": 2},
            "(order, length, Markdown) are controlled. Whether it agrees with people is unchecked",
        ),
    ],
)
def test_it_says_whether_the_judge_can_be_trusted(made, openings, anchors, words):
    for text in openings(audit=made.AUDIT | {"anchors": made.AUDIT["anchors"] | anchors}):
        assert words in text


def test_single_losses_and_much_longer_answers_are_said_plainly(made, openings):
    for text in openings(space=BY_METRIC, audit=None, metric=made.metric()):
        assert re.search("Got worse:? 10 of 40 answers went from right to wrong", text)
    longer = made.make_run().result().holdout.model_copy(update={"length_ratio": 2.4, "objective": 1.05})
    for text in openings(holdout=longer):
        assert re.search("Got worse:? Answers are 2.40× as long", text)
    for report in reports(made.make_run(holdout=longer)):
        assert "1.05" in report and "105%" not in report


@pytest.mark.parametrize("used_every_row", [True, False])
def test_a_larger_budget_is_offered_only_where_it_could_buy_a_larger_test(openings, used_every_row):
    for text in openings(decision="inconclusive", used_every_row=used_every_row):
        assert "Add rows" in text
        assert ("budget.calls" in text) != used_every_row


def test_assumed_spend_is_shown_as_assumed(openings):
    for text in openings(spent=Spend(calls=900, usd=0.42, assumed_usd=0.003)):
        assert "$0.42, of which $0.0030 is assumed" in text


def test_both_reports_show_the_writers_work(made):
    for report in reports(made.make_run(writing=made.writing(), metric=made.metric())):
        for words in (
            *(
                "Ask for the order.",
                "about +8 points",
                "about 15% of rows",
                "Which order?",
                "from the search rows",
            ),
            *("Left out: 2 edits", "It did harm.", "Untested: 300 sentences", "It guesses dates."),
            "What is still confused with what",
        ):
            assert words in report


def test_the_ending_fits_on_one_screen(made, capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("COLUMNS", "80")
    held = [Guard(name=name, status="held", summary="It held.") for name in ("check", "refusals", "gates")]
    folder = made.make_run(writing=made.writing(" And more." * 30, 20), guards=held)

    print_result(folder.result(), "space.yaml")

    lines = re.sub(r"\x1b\[[\d;]*m", "", capsys.readouterr().out).strip().splitlines()
    assert len(lines) <= 24
    assert all(len(line) <= 80 for line in lines if "promptopt" not in line)
    assert sum("(about +8 points)" in line for line in lines) == 4


def test_it_says_when_format_control_changed_the_outcome(made, openings):
    both_ways = {"as_written_win_rate": 0.8, "plain_win_rate": 0.5, "format_changed_outcome": True}
    held = made.make_run().result().holdout.model_copy(update=both_ways)
    for text in openings(decision="keep_baseline", holdout=held):
        assert "Format control changed the outcome" in text


def test_an_edit_has_no_share_or_effect_when_too_few_rows_were_read(made):
    for report in reports(made.make_run(writing=made.writing().model_copy(update={"rows_graded": 3}))):
        assert "better on 7, worse on 1" in report
        assert "+8 points" not in report


def test_worked_examples_are_counted_and_hide_no_other_change(made, openings):
    system, user = made.prompt("Be exact.").messages
    shown = [{"role": "user", "content": "Old question."}, {"role": "assistant", "content": "Old answer."}]
    winner = made.prompt("Be exact.").model_copy(update={"messages": [system, *shown * 3, user]})
    for text in openings(winner=winner):
        assert re.search("3 worked examples.*Be kind.*Be exact", text)
        assert "Old question" not in text
