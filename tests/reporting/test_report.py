import re
from collections import Counter
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from promptopt.report import write_report
from promptopt.report.diff import prompt_diff
from promptopt.report.figures import front
from promptopt.results import Guard, OptionEffect, Prompt

AWKWARD = "<script>alert(1)</script>\n````\n</details>\n# Title | cell ![x](//e.test/x) `a` *b* @all {{x}} Ёж"


def reports(folder):
    write_report(folder, folder.result())
    return [(folder.path / name).read_text(encoding="utf-8") for name in ("report.html", "report.md")]


def tags_in(html):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: found.append(tag)
    parser.feed(html)
    return [tag for tag in found if tag not in ("code", "mark", "div")]


def as_github_shows(markdown):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)


def run_holding(made, text, name):
    """A run with this text wherever a user or a model can put some."""
    return made.make_run(
        name,
        pairs=[
            made.pair(row, float(row == 0), f"x{text}", f"y{text}", topic=f"t{text}") for row in range(12)
        ],
        space={"segment": "topic"},
        winner=made.prompt(f"w{text}"),
        reason=f"Because {text}",
        notes=[f"Note {text}"],
        writing=made.writing(text),
        metric=made.metric(f"c{text}"),
        guards=[Guard(name="segment", status="worse", summary=f"Fell {text}")],
        effects=[OptionEffect(slot="style", option=f"o{text}", effect=0.1, interval=(0, 0.2), pairs=4)],
        audit=made.AUDIT | {"verdict": [f"Judge {text}"]},
    )


def test_it_gives_the_decision_and_its_evidence(made):
    folder = made.make_run()
    for report in reports(folder):
        for expected in (
            "Confirmed",
            "0.58 to 0.74",
            "Be kind.",
            "Better, or only longer?",
            "Which options mattered",
            "Quality against cost",
            "$1.25 saved per thousand requests",
            "agrees with 82% of 50 constructed anchors",
            "$0.42",
        ):
            assert expected in report
        assert str(folder.path) not in report


def test_the_weakest_segment_is_first_and_a_small_one_has_no_figure(made):
    topics = ["delivery"] * 45 + ["billing"] * 15 + ["rare"] * 2
    pairs = [made.pair(row, float(topic == "delivery"), topic=topic) for row, topic in enumerate(topics)]
    _, markdown = reports(made.make_run(pairs=pairs, space={"segment": "topic"}))
    assert (
        "| `billing` | 15 | 0% | 0% to 20% |\n| `delivery` | 45 | 100% | 92% to 100% |\n"
        "| `rare` | 2 | | too few rows to tell |"
    ) in markdown


def test_search_pairs_are_no_evidence_and_samples_of_a_row_count_once(made):
    pairs = [made.pair(row, 1.0, "x", "y", sample=sample) for row in range(10) for sample in range(4)]
    _, markdown = reports(made.make_run(pairs=[*pairs, made.pair(19, 0.0, "x", "y", phase="search")]))
    assert "| about the same | 10 | 100% | 72% to 100% |" in markdown


def test_a_search_that_found_nothing_has_a_report(made):
    folder = made.make_run(
        decision="keep_baseline", winner=None, holdout=None, pairs=[], effects=[], audit=None
    )
    for report in reports(folder):
        assert "Keep the baseline" in report
        assert "not audited" in report
        assert "export" not in report


def test_text_stays_text(made):
    plain_page, plain_markdown = reports(run_holding(made, "plain", "plain"))
    page, markdown = reports(run_holding(made, AWKWARD, "awkward"))
    assert tags_in(page) == tags_in(plain_page)
    shown = as_github_shows(markdown)
    assert tags_in(shown) == tags_in(as_github_shows(plain_markdown))
    assert "&lt;script&gt;alert(1)&lt;/script&gt;\n````" in page
    assert "&lt;script&gt;alert(1)&lt;/script&gt;\n````" in shown
    assert "@all" not in re.sub(r"<code.*?</code>", "", shown, flags=re.DOTALL)


@pytest.fixture
def plain_tags(made):
    return tags_in(as_github_shows(reports(run_holding(made, "plain", "plain"))[1]))


@settings(max_examples=15)
@given(
    st.lists(st.sampled_from([*"`|\\*_<>[]#@&~ \n\r", "```", "<b>", "](x)", "a"]), max_size=20).map("".join)
)
def test_no_text_changes_the_markdown_around_it(made, plain_tags, text):
    assert tags_in(as_github_shows(reports(run_holding(made, text, "any"))[1])) == plain_tags


def test_keys_are_left_out(made):
    secrets = {"api_base": "https://me:hunter2hunter2@llm.test/v1", "params": {"api_key": "letmein"}}
    folder = made.make_run(winner=made.prompt("Be exact.", **secrets), notes=["at /v1?key=abc123abc123"])
    for report in reports(folder):
        assert "llm.test" in report
        assert not re.search("hunter2|letmein|abc123", report)


def test_the_markdown_fits_in_a_pull_request(made):
    pairs = [made.pair(row, row % 2, "a" * 9000, "b" * 9000, topic=f"{row}" * 99) for row in range(100)]
    folder = made.make_run(
        pairs=pairs,
        winner=made.prompt("Long.\n" * 4000),
        space={"segment": "topic"},
        writing=made.writing("x" * 900, 60),
    )
    _, markdown = reports(folder)
    assert len(markdown) < 65_536
    assert "The diff is cut" in markdown
    assert "20 weakest of 100" in markdown


def changed_lines(before, after):
    return [str(line) for line in prompt_diff(before, after) if line.sign != " "]


def test_the_diff_names_settings_prompts_and_tools(made):
    def with_texts(reply, described, **settings):
        tool = {"type": "function", "function": {"name": "refund", "description": described}}
        prompts = {
            name: [{"role": "system", "content": text}]
            for name, text in (("route", "Pick."), ("reply", reply))
        }
        return Prompt(id="", slots={}, messages=[], prompts=prompts, tools=[tool], settings=settings)

    assert changed_lines(with_texts("Hi.", "Pays."), with_texts("Hi. Ask first.", "Undoes.", top_p=0.2)) == [
        *("@@ reply @@", "+Ask first."),
        *("@@ tools.refund @@", "-Pays.", "+Undoes."),
        *("@@ settings @@", "+top_p: 0.2"),
    ]


@pytest.mark.parametrize("stop", [".", ","])
def test_a_change_at_the_end_of_a_long_paragraph_is_found_at_a_glance(made, stop):
    paragraph = " ".join(f"Rule {number} holds{stop}" for number in range(550))
    before, after = (made.prompt(f"{paragraph} Refunds take {days} days.") for days in ("five", "seven"))
    page, markdown = reports(made.make_run(baseline=before, winner=after))
    assert re.findall("<mark>(.*?)</mark>", page) == [" five", " seven"]
    assert "seven days" in markdown.partition("###")[0]
    assert len("".join(map(str, prompt_diff(before, after)))) < 500


@given(*[st.lists(st.sampled_from(["One.", "Two.", "Three!", "Four?"]), max_size=8)] * 2)
def test_the_diff_accounts_for_every_sentence(made, old, new):
    lines = prompt_diff(*(made.prompt(" ".join([*sentences, "End."])) for sentences in (old, new)))
    signed = {sign: Counter(line.text for line in lines if line.sign == sign) for sign in "+-"}
    assert Counter(old) + signed["+"] == Counter(new) + signed["-"]
    assert bool(lines) == (old != new)


@given(st.integers(1, 40))
def test_the_front_is_what_nothing_beats(made, count):
    trials = made.trials(count)
    points = [(1, 0.5), *((trial.cost_ratio, trial.win_rate) for trial in trials)]
    unbeaten = {
        trial.number
        for trial in trials
        if sum(cost <= trial.cost_ratio and rate >= trial.win_rate for cost, rate in points) == 1
    }
    assert {trial.number for trial in front(trials)} == unbeaten


def test_the_page_needs_nothing_else_and_fits_wide_and_narrow(made, browser_page):
    folder = run_holding(made, AWKWARD + "x" * 300, "first")
    folder.save_pairs([*folder.pairs(), *(made.pair(row, 1.0, "Long." * 20) for row in range(20, 30))])
    reports(folder)
    asked = []
    browser_page.on("request", lambda request: asked.append(request.url))
    browser_page.goto((folder.path / "report.html").as_uri())
    for width in (1280, 340):
        browser_page.set_viewport_size({"width": width, "height": 800})
        assert browser_page.evaluate("document.documentElement.scrollWidth") <= width
    assert browser_page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
    assert [url for url in asked if not url.startswith("data:")] == [browser_page.url]
