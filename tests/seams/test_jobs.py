"""Each kind of job, from the command line to a confirmed and exported winner."""

import json
import re
from pathlib import Path

import pytest
import yaml
from aiohttp import web

from promptopt.store.folder import RunFolder
from tests.seams.tickets import HINT, NOISE, PLAIN, PRICE, ROWS, TEAMS, classify, team_for
from tests.simulation.server import completion
from tests.simulation.world import SHOWN_ANSWERS

PIPELINE = """
import json, os, urllib.request
import promptopt

def chat(messages):
    body = json.dumps({"model": "inner", "messages": messages}).encode()
    request = urllib.request.Request(os.environ["APP_URL"], body, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as response:
        return json.load(response)["choices"][0]["message"]["content"]

def answer(prompts, row):
    team = chat([*prompts["route"], {"role": "user", "content": row["ticket"]}])
    opening = "Gladly" if "warm" in prompts["reply"][0]["content"] else "Firmly"
    return promptopt.Answer(f"{opening} noted.", context=[f"Handbook of {team}"])
"""


def exported(cli, *options):
    ran = cli("export", *options)
    assert ran.code == 0, ran.err
    return ran


def test_labels_need_no_judge_and_a_row_costs_one_call(project, searched, endpoint, cli):
    project()
    result = searched()
    assert (result.decision, result.audit, result.winner.slots) == ("confirmed", None, {"advice": HINT})
    assert (result.metric.winner, result.metric.is_share) == (1, True)
    assert 0.3 < result.metric.baseline < 0.7 and 0 < result.metric.interval[0] < 1 - result.metric.baseline
    assert f"{result.metric.baseline:.0%}" in searched.printed
    sent = [json.dumps(body["messages"]) for body in endpoint.requests]
    assert len(set(sent)) == len(sent) == result.spent.calls == result.spent.calls_by_purpose["target"]
    exported(cli, "--to", "prompt.yaml")
    assert yaml.safe_load(Path("prompt.yaml").read_text()) == result.winner.messages


def test_a_python_metric_is_reported_in_its_own_units(project, searched, cli):
    source = "def points(answer, row):\n    return 10 if answer.text == row['team'] else 2\n"
    project({"scoring.py": source}, metric={"function": "scoring.py:points"})
    result = searched()
    assert (result.decision, result.metric.winner, result.metric.is_share) == ("confirmed", 10, False)
    assert 4 < result.metric.baseline < 8
    exported(cli, "--to", "prompt.txt")
    assert HINT in Path("prompt.txt").read_text()


@pytest.fixture
def tool_caller(endpoint):
    """Calls the team's tool, with no text, unless it is told never to."""

    def call(request, body):
        if "tools" not in body:
            return None
        asked, reply = body["messages"][-1]["content"], completion("I cannot do that.", body)
        if "Never" not in body["messages"][0]["content"]:
            name = team_for(asked, HINT in json.dumps(body["tools"]))
            function = {"name": name, "arguments": json.dumps({"ticket": asked, "urgent": False})}
            calls = [{"id": "call_1", "type": "function", "function": function}]
            message = {"role": "assistant", "content": None, "tool_calls": calls}
            reply["choices"] = [{"index": 0, "message": message, "finish_reason": "tool_calls"}]
        return web.json_response(reply)

    endpoint.fault = call
    return {"model": "openai/sorter", "family": "s", "api_base": endpoint.url, "temperature": 0}


def tools(advice):
    parameters = {"type": "object", "properties": {"ticket": {"type": "string", "description": "Its text."}}}
    described = ({"name": team, "description": f"For {team}. {advice}"} for team in TEAMS)
    return [{"type": "function", "function": tool | {"parameters": parameters}} for tool in described]


def test_tool_descriptions_are_tuned_and_written_back(project, searched, tool_caller, cli):
    project(
        {"tools.json": json.dumps(tools("{{advice}}"), indent=1)},
        target=tool_caller | {"tools": "tools.json"},
        prompt=[{"role": "user", "content": "{{ticket}}"}],
        metric={
            "kind": "tool_call",
            "expected": '{"name": "{{team}}", "arguments": {"ticket": "{{ticket}}"}}',
        },
    )
    result = searched()
    assert (result.decision, result.metric.winner, result.winner.tools) == ("confirmed", 1, tools(HINT))
    assert {(mix.expected, mix.answer) for mix in result.metric.confusions} <= set(
        zip(TEAMS, (*TEAMS[1:], TEAMS[0]), strict=True)
    )
    exported(cli, "--to", "served.json")
    assert json.loads(Path("served.json").read_text())["tools"] == tools(HINT)


def test_a_tool_call_with_no_text_is_an_answer_that_the_judge_reads(project, searched, tool_caller, endpoint):
    endpoint.handler = lambda messages: (
        "[[A]]" if "Tool call: " in SHOWN_ANSWERS.search(messages[-1]["content"])[1] else "[[B]]"
    )
    project(
        target=tool_caller | {"tools": tools(PLAIN)},
        metric=None,
        judge={"model": "openai/judge", "family": "j", "api_base": endpoint.url, "rubric": ["Acts on it."]},
        slots={"advice": [PLAIN, "Never use tools."]},
    )
    result = searched()
    pairs = [stored.comparison for stored in RunFolder(result.folder).pairs()]
    assert result.decision == "keep_baseline"
    assert {(pair.stage, pair.score, pair.baseline_fault) for pair in pairs} == {("judge", 0, None)}


def test_two_prompts_of_a_function_are_tuned_by_a_judge_that_sees_the_context(
    project, searched, endpoint, cli, monkeypatch
):
    def reply(messages):
        asked = messages[-1]["content"]
        if not (answers := SHOWN_ANSWERS.search(asked)):
            return classify(messages)
        blocks = dict(re.findall(r"<(context\w*)>\n(.*?)\n</", asked))
        contexts = (blocks.get(name, blocks.get("context", "")) for name in ("context_a", "context_b"))
        first, second = (
            (team_for(asked, True) in context) * (1 + ("Gladly" in text))
            for text, context in zip(answers.groups(), contexts, strict=True)
        )
        return "[[A]]" if first > second else "[[B]]" if first < second else "[[C]]"

    endpoint.handler = reply
    monkeypatch.setenv("APP_URL", endpoint.url)
    project(
        {"app.py": PIPELINE},
        target={"function": "app.py:answer", "family": "s"},
        metric=None,
        judge={"model": "openai/judge", "family": "j", "api_base": endpoint.url, "rubric": ["Is apt."]},
        prompt=None,
        prompts={
            "route": [{"role": "system", "content": "Name the team. {{advice}}"}],
            "reply": [{"role": "system", "content": "{{tone}}"}],
        },
        slots={"advice": [PLAIN, HINT], "tone": ["Be firm.", "Be warm."]},
        budget={"calls": 500},
    )
    result = searched()
    assert (result.decision, result.winner.slots) == ("confirmed", {"advice": HINT, "tone": "Be warm."})
    exported(cli, "--to", "prompts.json")
    assert json.loads(Path("prompts.json").read_text())["prompts"] == result.winner.prompts


def test_a_move_to_another_model_is_tuned_until_it_is_no_worse(project, searched, endpoint, cli):
    def old_needs_no_hint(request, body):
        right = team_for(body["messages"][-1]["content"], True)
        return web.json_response(completion(right, body)) if body["model"] == "old" else None

    endpoint.fault = old_needs_no_hint
    served = {"api_base": endpoint.url, "temperature": 0}
    project(
        {"app.yaml": f"model: old\nsystem: Name the team. {PLAIN}\n"},
        rows=[{"ticket": f"Ticket {n}", "team": TEAMS[n % 3]} for n in range(200)],
        target={"model": "openai/new", "price": PRICE, **served},
        baseline={"model": "openai/old", "price": {"input": 4, "output": 4}, **served},
        budget={"calls": 500},
    )
    result = searched()
    assert (result.decision, result.goal, result.winner.slots["advice"]) == ("confirmed", "no_worse", HINT)
    assert result.holdout.cost_ratio == pytest.approx(0.25, abs=0.02)
    assert all(PLAIN in str(body) for body in endpoint.requests if body["model"] == "old")
    exported(cli, "--to", "app.yaml", "--key", "system", "--setting", "model=model")
    assert yaml.safe_load(Path("app.yaml").read_text()) == {
        "model": "new",
        "system": f"Name the team. {HINT}",
    }


def test_a_move_to_a_model_that_stays_worse_is_not_confirmed(project, searched, endpoint):
    endpoint.fault = lambda request, body: web.json_response(
        completion(team_for(body["messages"][-1]["content"], body["model"] == "old"), body)
    )
    old = {"model": "openai/old", "api_base": endpoint.url, "temperature": 0}
    project(baseline=old, slots={"advice": [PLAIN, NOISE]})
    assert searched().decision == "keep_baseline"


def test_a_messages_name_is_sent_and_stays_in_place(project, searched, endpoint, cli):
    prompt = [
        {"role": "system", "content": "Name the team. {{advice}}"},
        {"role": "system", "name": "example_user", "content": "Where is it?"},
        {"role": "system", "name": "example_assistant", "content": "shipping"},
        {"role": "user", "content": "{{ticket}}"},
    ]
    project(prompt=prompt, rows=ROWS[:60])
    Path("served.json").write_text(json.dumps(prompt).replace("{{advice}}", PLAIN))
    searched()
    assert all(body["messages"][1:3] == prompt[1:3] for body in endpoint.requests)
    exported(cli, "--to", "served.json")
    assert json.loads(Path("served.json").read_text()) == json.loads(
        json.dumps(prompt).replace("{{advice}}", HINT)
    )
