"""The review page in Chromium: blind, readable, and harmless to open."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

import promptopt
from promptopt.reviewing.markup import as_html
from tests.reporting.labelling import baseline, finalist
from tests.reporting.test_report import tags_in


@pytest.fixture
def page(browser_page):
    browser_page.clock.install(time=0)
    browser_page.clock.pause_at(3600)
    return browser_page


def press(page, key, labels):
    page.keyboard.press(key)
    page.clock.run_for(500)
    expect(page.locator("#count")).to_have_text(str(labels), timeout=60_000)


def open_at(page, person):
    page.goto(person.page.url)
    expect(page.locator("#distance")).not_to_be_empty()


def files_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_rejection_survives_another_folder_and_a_rename(made, sit, page, tmp_path, monkeypatch):
    for name in ("project", "elsewhere"):
        Path(name).mkdir()
    monkeypatch.chdir("project")
    made.make_run()
    first = sit()
    first.label(baseline)
    with monkeypatch.context() as without_mlflow:
        without_mlflow.setattr("sys.executable", "absent")
        first.page.close()
    monkeypatch.chdir(tmp_path / "elsewhere")
    for name in ("project", "renamed"):
        run = (tmp_path / "project").rename(tmp_path / name) / "runs/first"
        before = files_under(tmp_path)
        open_at(page, sit(run))
        expect(page.locator("#decision")).to_contain_text("do not ship")
        expect(page.locator("#count")).to_have_text("10")
        assert files_under(tmp_path) == before
        with pytest.raises(promptopt.CheckTripped):
            promptopt.export(run, to="prompt.yaml")


@pytest.mark.parametrize("anchors_are_found", [True, False])
def test_labels_that_format_1_kept_among_the_anchors_are_not_lost(made, sit, monkeypatch, anchors_are_found):
    folder = made.make_run(format_version=1)
    sit().label(baseline)
    (folder.path / "labels.jsonl").unlink()
    if not anchors_are_found:
        shutil.rmtree("anchors")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")

    person = sit(folder.path)

    assert (person.state["done"], folder.result().decision) == (True, "keep_baseline")
    if anchors_are_found:
        person.undo()
        assert len((folder.path / "labels.jsonl").read_text().splitlines()) == person.state["labels"] == 9


def test_the_text_is_the_same_whichever_answer_is_picked(made, sit, page):
    pairs = [made.pair(row, 1.0, f"Finalist {row}" + " and so on" * 9) for row in range(40)]
    seen = []
    for name, choose in (("for", finalist), ("against", baseline)):
        made.make_run(name, decision="needs_review", pairs=pairs)
        person = sit(name)
        person.label(lambda _: "tie", 8)
        open_at(page, person)
        pages = []
        for labels in range(9, 13):
            press(page, choose({"a": page.inner_text("#a")}), labels)
            pages.append(page.content())
        press(page, "u", 11)
        seen.append([*pages, page.content()])
    assert seen[0] == seen[1]


def test_a_double_press_is_one_label(made, sit, page):
    folder = made.make_run()
    open_at(page, sit())
    with page.expect_response("**/label"):
        page.keyboard.press("a")
    page.clock.run_for(200)
    press(page, "a", 1)
    assert len((folder.path / "labels.jsonl").read_text().splitlines()) == 1


def test_a_vote_that_is_not_saved_says_so_in_view(made, sit, page):
    made.make_run(pairs=[made.pair(row, 1.0, "Finalist.\n\n" * 200) for row in range(20)])
    person = sit()
    open_at(page, person)
    person.label(finalist, 2)
    press(page, "t", 2)
    expect(page.locator("#error")).to_contain_text("another tab")

    page.route("**/label", lambda route: route.abort())
    page.locator("#a p").last.scroll_into_view_if_needed()
    page.evaluate("scrollTo(0, 3000)")
    press(page, "t", 2)
    expect(page.locator("#error")).to_contain_text("Run promptopt review again")
    expect(page.locator("#error")).to_be_in_viewport()
    expect(page.locator("#rubric")).to_be_in_viewport()


def test_chats_code_tables_tool_calls_and_arabic_read_well(made, sit, page):
    chat = json.dumps([{"role": ("user", "assistant")[n % 2], "content": f'Turn "{n}"\nÉ'} for n in range(8)])
    rich = '| a | b |\n|--:|---|\n| 1 | 2 |\n\n```py\nx = 1\n```\nTool call: refund({"order": 7})'
    stored = made.pair(0, 1.0, rich, "iPhone 15 متوفر الآن في المتجر.", history=chat)
    judged = replace(stored.comparison, context="Passage for the table.")
    made.make_run(pairs=[replace(stored, input=f"history: {chat}\n\nquestion: Is it in?", comparison=judged)])
    open_at(page, sit())

    expect(page.locator("#input .turn")).to_have_count(9)
    expect(page.locator("#input .turn").first).to_contain_text('Turn "0"')
    expect(page.get_by_text("Is it in?")).to_be_in_viewport()
    expect(page.locator("#task")).to_contain_text("Help. Be kind.")
    with_table = page.locator("section", has=page.locator("table"))
    expect(with_table.locator("pre")).to_have_text(["x = 1", 'refund({ "order": 7 })'])
    expect(with_table).to_contain_text("Passage for the table.")
    expect(page.get_by_text("iPhone 15")).to_have_css("direction", "rtl")
    page.keyboard.press("r")
    expect(page.locator("#pair")).to_contain_text("|--:|---|")


MARKUP = ["<script>", "<img src=x>", "&lt;b>", '" onclick="x', "Tool call: <b>(<i>)", '["<b>"]']
MARKDOWN = ["![a](//e.test)", "[a](javascript:x)", "<http://e.test>", "```", "\n", "\n\n", "- ", "a"]


@given(st.lists(st.sampled_from(MARKUP + MARKDOWN)).map("".join))
def test_no_text_makes_a_tag_of_its_own(text):
    assert set(tags_in(as_html(text))) <= {"p", "pre", "br", "ul", "li", "h2", "hr"}
