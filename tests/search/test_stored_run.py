"""`stored/format-1` is a run as format 1 wrote it. Every later version must open it, so never rewrite it."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import promptopt
from promptopt.store.folder import RunFolder
from tests.simulation.world import Option, World

STORED = Path(__file__).parent / "stored" / "format-1"
WORLD = World([[Option(), Option(1.2), Option(-0.3)]], row_count=30, judge_accuracy=0.95, answer_length=30)


@pytest.fixture(autouse=True)
def stored_run():
    shutil.copytree(STORED / "run", "runs/stored")
    with closing(sqlite3.connect("runs/promptopt.db")) as database:
        database.executescript((STORED / "promptopt.sql").read_text())


def search_again(transport, **changes):
    space = {**json.loads((STORED / "run/run.json").read_text())["space"], **changes}
    return promptopt.search(space, data=WORLD.rows(), out="runs/stored", transport=transport, track=False)


async def no_call(request):
    pytest.fail("a paid reply was asked for again")


def test_it_opens_whole():
    folder = RunFolder.find("stored")
    written = json.loads((STORED / "run/result.json").read_text())

    result = folder.result()

    assert result.model_dump(mode="json", exclude_unset=True) == written
    assert sum(pair.phase == "holdout" for pair in folder.pairs()) == result.holdout.pairs


def test_its_winner_exports(cli):
    assert cli("export", "runs/stored", "--to", "prompt.txt", "--role", "system").code == 0
    assert Path("prompt.txt").read_text().strip() == "Rule 0.1."


def test_it_resumes_with_no_call():
    assert search_again(no_call) == RunFolder.find("stored").result()


def test_a_raised_budget_continues_it():
    before = RunFolder.find("stored").result()

    after = search_again(WORLD.transport, budget={"calls": 600})

    assert after.winner == before.winner
    assert before.spent.calls < after.spent.calls < 2 * before.spent.calls


def test_a_newer_format_is_refused(cli):
    path = Path("runs/stored/result.json")
    path.write_text(json.dumps({"format_version": 99}))

    ran = cli("export", "runs/stored", "--to", "prompt.txt")

    assert ran.code == 2
    assert "Upgrade promptopt" in ran.err
