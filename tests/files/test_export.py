import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from promptopt import export, init, render
from promptopt.loading import load_space

SYSTEM = 'Отвечай как {"title": ""}.\n  Без \\n, # и: лишнего 😀\n'
ASKED = ("user", "{{question}}")
ROW = {"question": "{{other}} {% x %}"}
APP = "# Ours\nllm:\n  model: gpt-4o-mini\n  key: hunter2\n  system: Be kind.\n"
ORIGIN = {"to": "app.yaml", "key": "llm.system", "role": "system"}


@pytest.mark.parametrize(
    ("name", "load"),
    [("a.yaml", yaml.safe_load), ("a.json", json.loads), ("a.toml", tomllib.loads)],
)
@pytest.mark.parametrize("key", [None, "prompts.support"])
def test_a_config_renders_the_messages_that_were_evaluated(name, load, key, finish):
    result = finish(("system", SYSTEM), ("user", "no"), ("assistant", "007"), ASKED)
    export(to=name, key=key)
    loaded = load(Path(name).read_text(encoding="utf-8"))
    messages = loaded["prompts"]["support"] if key else loaded["messages"] if "toml" in name else loaded
    assert render(messages, ROW) == render(result.winner.messages, ROW)


def test_a_text_file_holds_the_one_changed_message_exactly(finish):
    finish(("system", SYSTEM), ASKED)
    export(to="prompt.txt")
    assert Path("prompt.txt").read_text(encoding="utf-8") == SYSTEM


def test_a_format_string_stays_one(finish, write):
    result = finish(("system", "Be kind."), ("user", 'As {"a": {"b": 1}}: {{question}}'))
    path = write("a.json", '{"ask": "{question}"}')
    export(to=path, key="ask")
    assert (
        json.loads(path.read_text())["ask"].format(**ROW) == render(result.winner.messages, ROW)[1]["content"]
    )


def test_the_registry_renders_the_messages_that_were_evaluated(finish, cli):
    from promptopt.tracking import mlflow_module

    result = finish(("system", SYSTEM), ASKED)
    ran = cli("export", "--to", "prompts:/support", "--alias", "staging")
    assert "prompts:/support/1" in ran.out
    loaded = mlflow_module().MlflowClient().load_prompt("prompts:/support@staging", cache_ttl_seconds=0)
    assert loaded.format(**ROW) == render(result.winner.messages, ROW)

    Path("rows.csv").write_text("question\nWhy?\n")
    assert cli("init", "--prompt", "prompts:/support@staging", "--data", "rows.csv").code == 0
    space = load_space("space.yaml")
    assert [turn.message for turn in space.prompt] == result.winner.messages

    finish(("system", "Newer."), ASKED, origin={"to": "prompts:/support@staging"})
    assert "no longer holds the baseline" in cli("export").err
    finish(("system", "Newer."), ASKED, space=space)
    assert "prompts:/support/2" in cli("export", "--alias", "staging").out
    assert load_space("space.yaml").prompt[0].content == "Newer."

    client = mlflow_module().MlflowClient()
    client.register_prompt("logic", "Be kind.{% if question %} {{ question }}{% endif %}")
    space = init("prompts:/logic", "rows.csv", force=True).task.space
    winner = [turn.message | {"content": turn.content.replace("kind", "brief")} for turn in space.prompt]
    finish(space=space, winner={"messages": winner})
    loaded = client.load_prompt(export().to, cache_ttl_seconds=0)
    assert loaded.format(**ROW) == render(winner, ROW)[0]["content"] == f"Be brief. {ROW['question']}"


def test_saved_dspy_state_is_recognised_and_keeps_its_other_keys(finish, write, cli):
    signature = {"instructions": "Be kind.", "fields": [{"prefix": "Question:"}]}
    state = {"demos": [], "signature": signature, "lm": None, "metadata": {"dependency_versions": {}}}
    path = write("program.json", json.dumps(state, indent=2))
    finish(("system", "Be brief."), ASKED)
    assert "VerbatimAdapter" in cli("export", "--to", path).out
    saved = json.loads(path.read_text())
    assert saved | {"demos": []} == state | {"signature": signature | {"instructions": "Be brief."}}


def test_a_bare_export_changes_the_origins_key_alone(finish, write, cli):
    path = write("app.yaml", APP)
    finish(("system", "Be brief."), ASKED, origin=ORIGIN)
    ran = cli("export")
    assert path.read_text() == APP.replace("kind", "brief")
    assert "-  system: Be kind.\n+  system: Be brief.\n" in ran.out
    assert "hunter2" not in ran.out
    assert "already holds the winner" in cli("export").out


@pytest.mark.parametrize("decision", ["inconclusive", "needs_review", "keep_baseline"])
def test_an_unconfirmed_winner_needs_force(decision, finish, cli):
    finish(("system", "Be brief."), ASKED, decision=decision)
    refused = cli("export", "--to", "a.yaml")
    assert refused.code == 3
    assert ("promptopt review" in refused.err) == (decision == "needs_review")
    assert not Path("a.yaml").exists()
    assert "not confirmed" in cli("export", "--to", "a.yaml", "--force").out
    assert Path("a.yaml").exists()


@pytest.mark.parametrize("name", ["new.txt", "new.toml"])
def test_a_new_file_shows_as_added_lines_and_the_run_is_named(name, finish, cli):
    finish(("system", "Be brief."), ASKED)
    _, *added, summary = cli("export", "--to", name).out.splitlines()
    assert added == [f"+{line}" for line in Path(name).read_text().splitlines()]
    assert summary == f"Wrote the winner of runs/one to {name}."


def test_with_no_winner_there_is_nothing_to_force(finish, cli):
    finish(decision="keep_baseline")
    assert cli("export", "--to", "a.yaml", "--force").code == 3


def test_an_edit_since_the_search_is_overwritten_only_by_force(finish, write, cli):
    edited = APP.replace("kind", "firm")
    origin, other = write("app.yaml", edited), write("copy.yaml", edited)
    finish(("system", "Be brief."), ASKED, origin=ORIGIN)
    for words in ([], ["--to", "./app.yaml", "--key", "llm.system"]):
        ran = cli("export", *words)
        assert (ran.code, origin.read_text()) == (3, edited)
        assert "no longer holds the baseline" in ran.err
    assert (cli("export", "--to", other).code, other.read_text()) == (3, edited)
    assert cli("export", "--to", other, "--force").code == cli("export", "--force").code == 0
    assert origin.read_text() == other.read_text() == APP.replace("kind", "brief")


@pytest.mark.parametrize(
    ("turns", "settings", "named"),
    [
        ([("user", "Q: {{question}}")], {}, "the user message"),
        ([("user", "Hi"), ("assistant", "Hello"), ASKED], {}, "worked examples"),
        ([ASKED], {"temperature": 0.2}, "temperature (to 0.2)"),
        ([ASKED], {"params": {"top_p": 0.5}}, "top_p (to 0.5)"),
    ],
)
def test_a_changed_part_is_never_dropped_in_silence(turns, settings, named, finish, write, cli):
    path = write("app.yaml", APP)
    finish(("system", "Be brief."), *turns, settings=settings, origin=ORIGIN)
    ran = cli("export", "--force")
    assert (ran.code, path.read_text()) == (2, APP)
    assert named in ran.err
    assert named in cli("export", "--partial").out
    assert path.read_text() == APP.replace("kind", "brief")


def test_settings_go_to_the_keys_given(finish, write, cli):
    path = write("app.yaml", APP)
    settings = {"model": "openai/gpt-4o", "temperature": 1e-05, "price": {"input": 1, "output": 2}}
    finish(("system", "Be kind."), ASKED, settings=settings, origin=ORIGIN)
    assert cli("export", "--setting", "model=llm.model", "--setting", "temperature=llm.t").code == 0
    assert yaml.safe_load(path.read_text())["llm"] == {
        **yaml.safe_load(APP)["llm"],
        "model": "gpt-4o",
        "t": 1e-05,
    }


def test_a_role_goes_into_its_own_message(finish, write):
    messages = [{"role": "system", "content": "Be kind.", "name": "x"}, {"role": "user", "content": "Mine"}]
    path = write("a.json", json.dumps({"model": "m", "messages": messages}))
    finish(("system", "Be brief."), ASKED)
    export(to=path, role="system")
    assert json.loads(path.read_text())["messages"] == [messages[0] | {"content": "Be brief."}, messages[1]]


@pytest.mark.parametrize(
    ("name", "text", "words", "message"),
    [
        ("app.yaml", APP, [], "Give --key, such as"),
        ("app.yaml", APP, ["--key", "llm"], "would be lost"),
        ("app.yaml", APP, ["--key", "llm.system.text"], "has no place for `text`"),
        ("app.yaml", APP, ["--key", "llm.system", "--role", "sytem"], "Did you mean `system`"),
        ("app.yaml", APP, ["--key", "llm.system", "--alias", "live"], "--alias does not apply"),
        ("app.yaml", APP, ["--key", "llm.system", "--setting", "model=m"], "did not change `model`"),
        ("app.yaml", "a: [", ["--key", "a"], "not valid YAML"),
        ("app.py", "PROMPT = 'Be kind.'\n", [], "Give --key, such as `PROMPT`"),
        ("app.js", "const prompt = 'Be kind.'\n", ["--force"], "is source code"),
        ("app.txt", "Be kind.", ["--key", "a"], "has no keys"),
    ],
)
def test_a_refused_export_leaves_the_file_alone(name, text, words, message, finish, write, cli):
    path = write(name, text)
    finish(("system", "Be brief."), ASKED)
    ran = cli("export", "--to", path, *words)
    assert (ran.code, path.read_text()) == (2, text)
    assert message in ran.err


def test_force_never_replaces_a_whole_config(finish, write, cli):
    path = write("app.yaml", APP)
    finish(("system", "Be brief."), ASKED, origin={"to": "app.yaml"})
    assert (cli("export", "--force").code, path.read_text()) == (2, APP)


def test_export_and_init_import_no_heavy_library(finish, write):
    write("app.yaml", APP)
    write("rows.csv", "question\nWhy?\n")
    finish(("system", "Be brief."), ASKED, origin=ORIGIN)
    script = (
        "import sys; from promptopt.cli import main\n"
        # Only a price that is not stated needs litellm's table.
        "models = '--target openai/gpt-4o-mini --target-price 1,2 --judge anthropic/a --judge-price 1,2'\n"
        "words = f'init --prompt app.yaml --key llm.system --data rows.csv {models} --judge-family claude'\n"
        "assert main(words.split()) == 0\n"
        "assert main(['export']) == 0\n"
        "heavy = {'litellm', 'mlflow', 'optuna', 'dspy', 'pandas', 'numpy', 'sqlalchemy', 'tomlkit'}\n"
        "assert not heavy & set(sys.modules), heavy & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
