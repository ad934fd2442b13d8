import re
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from promptopt.report import write_report
from promptopt.report.diff import prompt_diff
from promptopt.report.figures import front
from promptopt.results import OptionEffect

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
        winner=made.prompt(text),
        reason=f"Because {text}",
        notes=[f"Note {text}"],
        effects=[OptionEffect(slot="style", option=f"o{text}", effect=0.1, interval=(0, 0.2), pairs=4)],
        audit=made.AUDIT | {"verdict": [f"Judge {text}"]},
    )


def test_it_gives_the_decision_and_its_evidence(made):
    folder = made.make_run()
    for report in reports(folder):
        for expected in (
            "Confirmed",
            "58% to 74%",
            "Be kind." if "<html" not in report else "kind.",
            "Better, or only longer?",
            "Which options mattered",
            "Quality against cost",
            "$1.25 saved per thousand requests",
            "agrees with 82% of 50 constructed anchors",
            "$0.42",
        ):
            assert expected in report
        assert str(folder.path) not in report


def test_a_harmed_segment_shows_at_the_top(made):
    topics = ["billing"] * 15 + ["delivery"] * 45
    pairs = [made.pair(row, float(topic != "billing"), topic=topic) for row, topic in enumerate(topics)]
    page, markdown = reports(made.make_run(pairs=pairs, space={"segment": "topic"}))
    assert "The judge prefers the baseline where topic is billing." in page.partition("</header>")[0]
    assert "| `billing` | 15 | 0% | 0% to 20% | **harmed** |" in markdown


def test_search_pairs_are_no_evidence_and_samples_of_a_row_count_once(made):
    pairs = [made.pair(row, 1.0, "x", "y", sample=sample) for row in range(5) for sample in range(4)]
    _, markdown = reports(made.make_run(pairs=[*pairs, made.pair(9, 0.0, "x", "y", phase="search")]))
    assert "| about the same | 5 | 100% | 57% to 100% |" in markdown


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
    folder = made.make_run(pairs=pairs, winner=made.prompt("Long.\n" * 4000), space={"segment": "topic"})
    _, markdown = reports(folder)
    assert len(markdown) < 65_536
    assert "The diff is cut" in markdown
    assert "20 weakest of 100" in markdown


def test_the_diff_shows_changed_settings(made):
    lines = prompt_diff(made.prompt("Be kind."), made.prompt("Be kind.", temperature=0.2))
    assert [line for line in lines if line[0] in "+-"] == ["+[settings]", "+temperature: 0.2"]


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
    reports(folder)
    asked = []
    browser_page.on("request", lambda request: asked.append(request.url))
    browser_page.goto((folder.path / "report.html").as_uri())
    for width in (1280, 340):
        browser_page.set_viewport_size({"width": width, "height": 800})
        assert browser_page.evaluate("document.documentElement.scrollWidth") <= width
    assert browser_page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
    assert [url for url in asked if not url.startswith("data:")] == [browser_page.url]
