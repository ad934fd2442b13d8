"""Every command and Python block in the docs, against a loopback server."""

import functools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import promptopt
from promptopt.integrations.dspy.library import dspy
from tests.docs import unrun
from tests.docs.pages import CHECKOUT, PAGES, blocks, commands, fences
from tests.files.shop import OPENING, RULES, commit, git
from tests.seams.tickets import HINT, ROWS, team_for

RUN, CHECKED, SHOWN = {"sh", "console", "python"}, {"yaml"}, {"text", "csv", "json", "diff", "mermaid"}
WITH_A_TEST_BELOW = {"README.md", "tutorial.md", "shipping.md", "judge.md", "python.md", "development.md"}
WITH_THE_NEW_SCORER = """
import promptopt
from tests.seams.tickets import ROWS, space_for, transport

result = promptopt.search(space_for(banned=["login"]), data=ROWS, transport=transport, track=False)
print(result.folder / "pairs.jsonl")
"""


def has_examples(page):
    every = [command for fence in fences(page) for command in commands(*fence)]
    return bool(blocks(page, "python")) or not all(map(unrun.why_not_run, every))


@pytest.mark.parametrize("page", PAGES)
def test_no_block_escapes_by_its_language(page):
    assert {language for language, _ in fences(page)} <= RUN | CHECKED | SHOWN


def test_all_that_is_listed_as_not_run_is_still_in_the_docs():
    every = [command for page in PAGES for fence in fences(page) for command in commands(*fence)]
    assert set(map(unrun.why_not_run, every)) >= set(unrun.COMMANDS.values())
    assert {text.partition("\n")[0] for page in PAGES for text in blocks(page, "yaml")} >= unrun.YAML.keys()


@pytest.mark.parametrize("page", sorted(filter(has_examples, PAGES.keys() - WITH_A_TEST_BELOW)))
def test_a_page_runs_in_the_tutorials_project(page, shop, run_page):
    shop()
    printed, names = run_page(page)
    assert printed or names


def test_the_readme_runs_and_changes_the_prompt(shop, run_page):
    shop()
    # In place of the example's search, which needs the real local models.
    promptopt.init("app.yaml", "tickets.csv", key="llm.system", out="example.yaml")
    promptopt.search("example.yaml")
    run_page("README.md")
    assert RULES["refund"] in Path("app.yaml").read_text()


@pytest.mark.parametrize(
    ("opening", "rule", "encoding"),
    [
        (OPENING, RULES["refund"], "utf-8"),
        ("Ты сортируешь письма веломагазина. Be polite.", f"Возврат: {RULES['refund']}", "utf-8-sig"),
    ],
    ids=["English", "Russian"],
)
def test_the_tutorial_and_shipping_change_that_one_key(opening, rule, encoding, shop, run_page, cli):
    endpoint, config = shop(opening, rule, encoding), Path("app.yaml")
    before = config.read_bytes()

    printed, _ = run_page("tutorial.md")
    run_page("shipping.md")

    # `init` and the dry run name the same smallest gain.
    from_init, from_dry_run = re.findall(r"about (\d+) points of accuracy", printed)
    assert from_init == from_dry_run
    assert config.read_bytes() == before.replace(b"Be polite.", f"Be polite. {rule}".encode())
    winner = {"role": "system", "content": yaml.safe_load(config.read_bytes())["llm"]["system"]}
    assert any(body["messages"][0] == winner for body in endpoint.requests)

    commit()
    config.write_bytes(before)
    git("commit", "--all", "-m", "revert")
    job = yaml.safe_load(blocks("shipping.md", "yaml")[-1])
    [step] = (step for step in job["jobs"]["compare"]["steps"] if step.get("name") == "Compare")
    reverted = cli(*shlex.split(step["run"].partition("|")[0])[1:])
    assert reverted.code == 3
    assert re.search(r"\| \d+% to \d+% \(a change of -", reverted.out)


def test_the_judges_page_audits_its_own_judge(providers, run_page):
    providers(
        lambda messages: "It ships on Monday.", lambda asked: "[[YES]]" if "<question>" in asked else "[[C]]"
    )
    space = yaml.safe_load(blocks("search-space.md", "yaml")[0]) | yaml.safe_load(
        blocks("judge.md", "yaml")[0]
    )
    space["judge"]["anchors"] = "anchors.jsonl"
    row = {"fact": "It ships on Monday.", "reference": "On Monday."}
    anchor = json.loads(blocks("search-space.md", "json")[0]) | {"answer_b": "Soon.", "row": row}
    Path("anchors.jsonl").write_text(json.dumps(anchor))
    Path("space.yaml").write_text(yaml.safe_dump(space))
    Path("tickets.csv").write_text(
        "question,fact,reference\n" + "".join(f"Order {n}?,{row['fact']},On Monday.\n" for n in range(8))
    )

    printed, _ = run_page("judge.md")

    document, _ = json.JSONDecoder().raw_decode(printed[printed.index("{\n") :])
    assert document["anchors"]["n"] == 1


def sort_or_rewrite(messages):
    system, asked = messages[0]["content"], messages[-1]["content"]
    if shown := re.search(r'<prompt name="self">.*?(?=</prompt>)', asked, re.DOTALL):
        return f"{shown[0].replace(HINT, '').rstrip()} {HINT}</prompt>"
    team = team_for(asked, HINT in system) if "Ticket" in asked else "shipping"
    return f"<team>{team}</team>" if "<team>" in asked else team


def test_the_python_page_confirms_a_winner_each_way(providers, run_page, monkeypatch):
    endpoint = providers(sort_or_rewrite)
    monkeypatch.setattr(promptopt, "Optimizer", functools.partial(promptopt.Optimizer, track=False))
    # DSPy's settings and cache would outlive the test.
    monkeypatch.setattr(dspy, "LM", functools.partial(dspy.LM, cache=False))
    Path("tickets.yaml").write_text(blocks("python.md", "yaml")[0])
    Path("tickets.csv").write_text(
        "ticket,team\n" + "".join("{ticket},{team}\n".format(**row) for row in ROWS[:60])
    )
    decisions = set()
    try:
        _, names = run_page("python.md", lambda names: decisions.add(names["result"].decision))
    finally:
        dspy.configure(lm=None)
    assert decisions == {"confirmed"}
    assert names["compiled"].signature.instructions.endswith(HINT)
    assert names["metric"].pairs == 10 and names["metric"].missing == 0
    assert endpoint.requests[-1]["messages"] == names["messages"]


def test_a_new_scorer_is_one_file_and_its_key(tmp_path):
    assert not blocks("development.md", "sh") + blocks("development.md", "console"), "run them here"
    key, scorer = blocks("development.md", "python")
    package = shutil.copytree(CHECKOUT / "promptopt", tmp_path / "promptopt")
    (package / "scorers" / "banned.py").write_text(scorer)
    space, heading = package / "spec" / "space.py", "class Space(Section):\n"
    field = "".join(f"    {line}\n" for line in key.splitlines())
    space.write_text(space.read_text("utf-8").replace(heading, heading + field), "utf-8")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(CHECKOUT)])}
    ran = subprocess.run(
        [sys.executable, "-c", WITH_THE_NEW_SCORER], env=environment, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    pairs = [json.loads(line)["comparison"] for line in Path(ran.stdout.strip()).read_text().splitlines()]
    lost = [pair for pair in pairs if pair["answer"] == "login" != pair["baseline_answer"]]
    assert {(pair["stage"], pair["score"], pair["fault"]) for pair in lost} == {
        ("banned", 0, "it says 'login'")
    }
