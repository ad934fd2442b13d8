"""The examples on the pages about Python, the search space and development."""

import functools
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from aiohttp import web

import promptopt
from promptopt.integrations.dspy.library import dspy
from promptopt.loading import load_space
from tests.seams.tickets import HINT, ROWS, team_for

CHECKOUT = Path(__file__).parents[2]
WITH_THE_NEW_SCORER = """
import promptopt
from tests.seams.tickets import ROWS, space_for, transport

result = promptopt.search(space_for(banned=["login"]), data=ROWS, transport=transport, track=False)
print(result.folder / "pairs.jsonl")
"""


def page(name):
    return (CHECKOUT / "docs" / name).read_text(encoding="utf-8")


def blocks(name, kind):
    return re.findall(rf"```{kind}\n(.*?)```", page(name), re.DOTALL)


def reply(messages):
    system, asked = messages[0]["content"], messages[-1]["content"]
    if shown := re.search(r'<prompt name="self">.*?(?=</prompt>)', asked, re.DOTALL):
        return f"{shown[0].replace(HINT, '').rstrip()} {HINT}</prompt>"
    team = team_for(asked, HINT in system) if "Ticket" in asked else "shipping"
    return f"<team>{team}</team>" if "<team>" in asked else team


def service_or_judge(request, body):
    usage = {"input_tokens": 20, "output_tokens": 2}
    if request.path.endswith("/service"):
        return web.json_response({"reply": reply(body["messages"]), "passages": ["A rule."], "usage": usage})
    if request.path.endswith("/messages"):
        content = [{"type": "text", "text": "[[C]]"}]
        return web.json_response(
            {"model": "judge", "content": content, "stop_reason": "end_turn", "usage": usage}
        )
    return None


def test_the_python_page_runs_as_written(serve, monkeypatch):
    endpoint = serve(reply, fault=service_or_judge)
    for name in ("OPENAI_API_BASE", "ANTHROPIC_API_BASE", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, endpoint.url if name.endswith("BASE") else "test-key")
    monkeypatch.setenv("SERVICE_URL", f"{endpoint.url}/service")
    # MLflow would add seconds to each search, and DSPy's settings and cache would outlive the test.
    monkeypatch.setattr(promptopt, "search", functools.partial(promptopt.search, track=False))
    monkeypatch.setattr(promptopt, "Optimizer", functools.partial(promptopt.Optimizer, track=False))
    monkeypatch.setattr(dspy, "LM", functools.partial(dspy.LM, cache=False))
    Path("tickets.yaml").write_text(blocks("python.md", "yaml")[0])
    Path("tickets.csv").write_text(
        "ticket,team\n" + "".join("{ticket},{team}\n".format(**row) for row in ROWS[:60])
    )
    names = {}
    try:
        for code in blocks("python.md", "python"):
            exec(code, names)
            assert names["result"].decision == "confirmed"
    finally:
        dspy.configure(lm=None)
    assert names["compiled"].signature.instructions.endswith(HINT)
    assert names["metric"].pairs == 10 and names["metric"].missing == 0
    assert endpoint.requests[-1]["messages"] == names["messages"]


@pytest.mark.parametrize("part", blocks("search-space.md", "yaml"))
def test_each_part_of_a_space_is_valid(part):
    whole, keys = yaml.safe_load(blocks("search-space.md", "yaml")[0]), yaml.safe_load(part)
    if "prompt" in keys or "prompts" in keys:
        whole = {key: whole[key] for key in whole if key != "prompt" and (key != "slots" or "style" in part)}
    Path("app.py").touch()
    Path("app.yaml").write_text("llm: {system: Be kind.}")
    assert load_space(whole | keys).model_fields_set >= keys.keys()


def test_every_key_of_a_space_is_on_its_page():
    schema = json.loads((CHECKOUT / "search_spaces" / "schema.json").read_text())
    sections = [schema, *schema["$defs"].values()]
    keys = {key for section in sections for key in section.get("properties", ())} - {"$schema"}
    assert keys >= {"metric", "rubric"}
    in_code = " ".join(re.findall(r"`[^`\n]+`", page("search-space.md")) + blocks("search-space.md", "yaml"))
    assert keys - set(re.findall(r"\w+", in_code)) == set()


def test_a_new_scorer_is_one_file_and_its_key(tmp_path):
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
