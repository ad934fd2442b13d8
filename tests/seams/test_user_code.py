"""When the code that a space names runs, and what it is given."""

import shutil
import sys
from pathlib import Path

import pytest

import promptopt
from promptopt.loading import load_task
from tests.seams.tickets import HINT, ROWS, TEAMS, space_for, team_for

APP = """
from pathlib import Path
from tests.seams.tickets import classify
import ticket_rules

Path("imported").touch()

def answer(messages, row):
    with open("calls", "a") as calls:
        calls.write(".")
    return classify(messages)

def score(answer, row):
    return ticket_rules.is_same(answer.text, row["team"])
"""
FILES = {"app.py": APP, "ticket_rules.py": "def is_same(a, b):\n    return a == b\n"}
CODE = {"target": {"function": "app.py:answer"}, "metric": {"function": "app.py:score"}}
PROMPTS = {"route": [{"role": "system", "content": "Name the team in {{language}}. {{advice}}"}]}


@pytest.fixture(autouse=True)
def own_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("ticket_rules", None)


def calls():
    return len(Path("calls").read_text())


@pytest.mark.parametrize("changed", FILES)
def test_unchanged_code_resumes_and_changed_code_starts_a_new_run(project, searched, cli, changed):
    project(FILES, **CODE)
    first, paid = searched(), calls()
    assert (searched().folder, calls()) == (first.folder, paid)
    Path(changed).write_text(FILES[changed] + "\nLIMIT = 2\n")
    refused = cli("search", "space.yaml", "--out", first.folder)
    assert (refused.code, "`code` changed" in refused.err) == (2, True)
    assert searched().folder != first.folder and calls() > paid


def test_code_runs_neither_in_a_dry_run_nor_from_a_stored_run(project, searched, cli):
    project(FILES, **CODE)
    assert cli("search", "space.yaml", "--dry-run").code == 0
    assert not Path("imported").exists()
    folder = searched().folder
    Path("imported").unlink()
    assert cli("export", folder, "--to", "one.yaml").code == 0
    assert not Path("imported").exists()
    shutil.move("app.py", "gone.py")
    assert cli("export", folder, "--to", "two.yaml").code == 0


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import no_such_module", "ModuleNotFoundError"),
        ("def answer(", "SyntaxError"),
        ("import sys\nsys.exit('usage: app')", "SystemExit: usage"),
        ("def answr(messages, row): ...", "answr"),
        ("def answer(messages, row):\n    return 7", "text or an Answer"),
    ],
)
def test_code_that_cannot_be_used_is_named(project, cli, searched, source, words):
    project({"app.py": source}, target=CODE["target"])
    ran = cli("search", "space.yaml")
    assert (ran.code, words in ran.err) == (2, True), ran.err


def route(prompts, row):
    return team_for(row["ticket"], HINT in prompts["route"][0]["content"])


def test_rows_that_differ_only_in_columns_that_no_prompt_uses_are_each_answered():
    rows = [row | {"language": "English"} for row in ROWS]
    result = promptopt.search(space_for(prompt=None, prompts=PROMPTS), data=rows, target=route, track=False)
    assert (result.decision, result.metric.winner) == ("confirmed", 1)
    assert result.holdout.n >= 30


def test_a_functions_input_is_shown_without_its_label_and_copies_count_once():
    rows = [
        {"id": f"row-{n}", "language": "English", "ticket": f"Ticket {n % 9}", "team": TEAMS[n % 3]}
        for n in range(90)
    ]
    task = load_task(space_for(prompt=None, prompts=PROMPTS), rows, target=route)
    assert len(task.independent) == 9
    assert task.shown_input(rows[1]) == "language: English\n\nticket: Ticket 1"
