"""A project that lives in git, against a loopback server."""

import json
import shutil
from pathlib import Path

import pytest
import yaml
from aiohttp import web

import promptopt
from tests.files.shop import OPENING, RULES, TARGET, Shop, commit, git, rows
from tests.simulation.server import completion

APP = f"llm:\n  model: my-model\n  temperature: 0\n  system: {OPENING}\n"
ASKED = {"role": "user", "content": "{{question}}"}


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


@pytest.fixture
def project(tmp_path, monkeypatch, write):
    write("project/app.yaml", APP)
    write("project/rows.json", json.dumps(rows(60)))
    monkeypatch.chdir(tmp_path / "project")
    git("init")


def start(**options):
    promptopt.init("app.yaml", "rows.json", key="llm.system", **{"target": TARGET, **options})
    commit()


def test_two_weeks(project, serve, cli, tmp_path, monkeypatch):
    shop = Shop()

    def respond(_, body):
        # Only a dated version shows that last week's answers came from the same model.
        dated = body | {"model": f"{body['model']}-2026-01-01"}
        return web.json_response(completion(shop.reply(body["messages"], body["model"]), dated))

    endpoint = serve(None, fault=respond)
    start(target=TARGET | {"api_base": endpoint.url}, out="tuning/space.yaml")
    assert OPENING not in Path("tuning/space.yaml").read_text()
    first = promptopt.search("tuning/space.yaml", track=False)
    assert cli("export").code == 0
    assert cli("compare", "tuning/space.yaml", "--against", "HEAD").code == 0
    commit()

    shop.rule, paid = RULES["parcel"], list(shop.sent)
    shop.sent.clear()
    second = promptopt.search("tuning/space.yaml", track=False)
    assert (first.decision, second.decision) == ("confirmed", "confirmed")
    assert second.baseline.messages == first.winner.messages
    assert not [messages for messages in shop.sent if messages in paid]
    assert (first.holdout.use, second.holdout.use) == (1, 2)
    assert cli("export").code == 0
    assert all(
        rule in yaml.safe_load(Path("app.yaml").read_text())["llm"]["system"] for rule in RULES.values()
    )
    commit()

    git("clone", ".", str(tmp_path / "clone"))
    for folder in ("project", "clone"):
        monkeypatch.chdir(tmp_path / folder)
        check = ("compare", "tuning/space.yaml", "--against", "HEAD")
        calls, same = endpoint.calls, cli(*check)
        assert (same.code, endpoint.calls) == (0, calls)
        assert "name an earlier one" in same.out
        git("checkout", "HEAD~2", "--", "app.yaml")
        assert cli(*check).code == 3
        git("checkout", "HEAD", "--", "app.yaml")
        edit("app.yaml", "my-model", "my-weak-model")
        swapped = cli(*check)
        assert (swapped.code, "differs in `model`" in swapped.err) == (3, True)


def requests_of(**options):
    """What each side sent for one row."""
    shop, seen = Shop(), []

    async def transport(request):
        if "About refund 0?" in request.messages[-1]["content"]:
            seen.append(request)
        return await shop.transport(request)

    promptopt.compare("space.yaml", transport=transport, **options)
    return seen


def test_each_side_has_its_own_settings_and_tools(project, write):
    tool = {"type": "function", "function": {"name": "find", "description": "Old."}}
    write("tools.json", json.dumps([tool]))
    start(target=TARGET | {"tools": "tools.json"})
    edit("app.yaml", "  temperature: 0\n", "  temperature: 0\n  topP: 0.5\n")
    edit("tools.json", "Old.", "New.")
    sides = {r.tools[0]["function"]["description"]: r.model.params for r in requests_of(against="HEAD")}
    assert sides == {"Old.": {}, "New.": {"top_p": 0.5}}


@pytest.fixture
def copied(project, write):
    """A space with the prompt written in it."""
    space = {
        "name": "shop",
        "data": "rows.json",
        "target": TARGET,
        "metric": {"kind": "exact", "expected": "{{label}}"},
        "prompt": [{"role": "system", "content": OPENING}, ASKED],
        "writer": {},
        "origin": {"to": "app.yaml", "key": "llm.system", "role": "system"},
    }
    write("space.yaml", json.dumps(space))


def test_a_space_with_a_copy_says_that_its_origin_moved_on_and_git_outranks_the_copy(copied):
    def search():
        return promptopt.search("space.yaml", out="runs/one", transport=Shop().transport, track=False)

    assert not any("moved on" in note for note in search().notes)
    promptopt.export()
    commit()
    assert any("app.yaml at `llm.system` has moved on" in note for note in search().notes)
    Path("app.yaml").write_text(APP)
    assert (
        promptopt.compare("space.yaml", against="HEAD", transport=Shop().transport).decision == "regression"
    )


def test_a_candidate_config_is_tested_with_its_own_model(copied):
    assert not requests_of(candidate="app.yaml")
    edit("app.yaml", "my-model", "my-weak-model")
    assert promptopt.compare("space.yaml", "app.yaml", transport=Shop().transport).decision == "regression"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--candidate", "app.yaml"], "compared with itself"),
        (["--candidate", "./app.yaml", "--key", "llm.system"], "compared with itself"),
        (["--against", "absent"], "no such revision"),
        (["--against=--all"], "no such revision"),
        (["--against", "HEAD~"], "app.yaml is not in git at `HEAD~`"),
        ([], "--against"),
    ],
)
def test_a_prompt_is_never_compared_with_itself_by_accident(words, message, project, cli):
    git("commit", "--allow-empty", "-m", "empty")
    start()
    ran = cli("compare", "space.yaml", *words)
    assert (ran.code, message in ran.err) == (2, True), ran.err


def test_outside_git_against_is_refused(project, cli):
    start()
    shutil.rmtree(".git")
    assert "git repository" in cli("compare", "space.yaml", "--against", "HEAD").err


@pytest.mark.parametrize("is_moved", [False, True])
def test_export_in_a_copy_of_the_project_edits_the_copy(is_moved, project, tmp_path, monkeypatch):
    start()
    promptopt.search("space.yaml", transport=Shop().transport, track=False)
    monkeypatch.chdir(tmp_path)
    (shutil.move if is_moved else shutil.copytree)("project", "copy")
    monkeypatch.chdir("copy")
    promptopt.export()
    assert "billing" in Path("app.yaml").read_text()
    assert is_moved or Path("../project/app.yaml").read_text() == APP


def test_a_copy_of_a_run_in_format_1_edits_the_copy(copied, tmp_path, monkeypatch):
    stored = promptopt.search("space.yaml", transport=Shop().transport, track=False).folder / "run.json"
    run = json.loads(stored.read_text())
    stored.write_text(json.dumps({"format_version": 1, "id": run["id"], "space": run["space"]}))
    monkeypatch.chdir(shutil.copytree(".", tmp_path / "copy"))
    promptopt.export()
    assert ("billing" in Path("app.yaml").read_text(), Path("../project/app.yaml").read_text()) == (True, APP)


def test_a_pipelines_named_prompts_are_held_against_git(project, write):
    write("route.txt", " ".join(RULES.values()))
    write(
        "app.py",
        "from tests.files.shop import Shop\n"
        "def answer(named, row):\n    return Shop().reply(named['route'] + named['reply'])\n",
    )
    space = {
        "name": "shop",
        "data": "rows.json",
        "target": {"function": "app.py:answer"},
        "metric": {"kind": "exact", "expected": "{{label}}"},
        "prompts": {"route": {"file": "route.txt"}, "reply": [ASKED]},
    }
    write("space.yaml", json.dumps(space))
    commit()
    write("route.txt", "Guess.")
    assert promptopt.compare("space.yaml", against="HEAD").decision == "regression"
