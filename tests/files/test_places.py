"""Tools, named prompts and settings: each is read from its own place, and goes back there."""

import json
import os
from pathlib import Path

import pytest
import yaml

from promptopt import CheckTripped, InputError, compare, export, init
from promptopt.loading import load_space
from promptopt.results import Prompt
from promptopt.sources.changes import export_options
from promptopt.spec.places import editable_texts
from promptopt.spec.variants import Variants
from tests.files.shop import RULES, TARGET, Shop, rows

ASKED = {"role": "user", "content": "{{question}}"}
APP = "llm:\n  model: my-model\n  api_key: hunter2\n  system: Be kind.\n"
FROM_APP = [{"file": "app.yaml", "key": "llm.system"}, ASKED]
FOLLOWING = {"settings": {"file": "app.yaml", "key": "llm", "provider": "openai"}}
METRIC = {"kind": "exact", "expected": "{{label}}"}


def tools(description):
    return [{"type": "function", "function": {"name": "find", "description": description}}]


def load(name):
    return yaml.safe_load(Path(name).read_text())


@pytest.fixture
def won(fields, finish, write):
    """A run of a space with these keys, whose winner takes the last option of everything."""
    write("app.yaml", APP)

    def run(**changes):
        write("space.json", json.dumps({name: value for name, value in fields(**changes).items() if value}))
        space = load_space("space.json")
        variants = Variants(space)
        last = variants.candidate(tuple(len(options) - 1 for options in variants.dimensions.values()))
        return finish(space=space, winner=Prompt.of(last).model_dump()), space

    return run


@pytest.mark.parametrize("held", ["{{use}}", "Finds."])
def test_tool_descriptions_go_back_and_the_next_search_starts_from_them(held, won, write):
    path = write("tools.json", json.dumps({"tools": tools(held)}, indent=2))
    target = {"model": "openai/my-model", "tools": "tools.json"}
    result, _ = won(prompt=FROM_APP, target=target, slots={"use": ["Finds.", "Finds an order."]})
    export(to="new.yaml")
    assert load("new.yaml") == {
        "messages": result.winner.messages,
        "model": "openai/my-model",
        "tools": tools("Finds an order."),
    }
    assert (load(path), export(to="new.yaml").diff) == ({"tools": tools(held)}, [])
    export()
    assert path.read_text() == json.dumps({"tools": tools("Finds an order.")}, indent=2)
    assert Path("app.yaml").read_text() == APP
    assert load_space("space.json").slots == {"use": ["Finds an order.", "Finds."]}


def test_tools_or_settings_edited_since_the_search_stop_an_export(won, write):
    write("tools.json", json.dumps(tools("Finds.")))
    won(prompt=FROM_APP, target=FOLLOWING | {"tools": "tools.json"}, slots={"use": ["Finds.", "Looks."]})
    for name, old, new in (("tools.json", "Finds.", "Mine."), ("app.yaml", "my-model", "other")):
        before = Path(name).read_text()
        write(name, before.replace(old, new))
        with pytest.raises(CheckTripped, match=f"{name} no longer holds"):
            export()
        write(name, before)


def test_each_named_prompt_goes_to_its_own_place(won, write):
    write("route.txt", "Pick a desk.\n")
    write("prompts.py", 'REPLY = "Be warm."\nASK = "Q: {question}"\n')
    prompts = {
        "route": [{"file": "route.txt"}, {"role": "user", "content": "Sort: {{question}}"}],
        "reply": [
            {"file": "prompts.py", "key": "REPLY"},
            {"file": "prompts.py", "key": "ASK", "role": "user", "braces": "format"},
        ],
    }
    slots = {"a": ["Pick a desk.", "Pick one."], "b": ["Be warm.", "Be {calm}."], "c": ["Q:", "{Asked}:"]}
    result, space = won(prompt=None, prompts=prompts, slots=slots)
    assert editable_texts(space) == {"route.system", "reply.system", "reply.user"}
    export(to="all.json", braces="double")
    assert load("all.json")["prompts"] == result.winner.prompts
    assert len(export().others) == 1
    assert Path("route.txt").read_text() == "Pick one.\n"
    assert Path("prompts.py").read_text() == 'REPLY = "Be {calm}."\nASK = "{{Asked}}: {question}"\n'


def test_named_prompts_written_in_the_space_go_under_their_names_in_the_form_there(won, write):
    write("mine.yaml", "route: Pick.\nreply:\n- {role: system, content: Be warm.}\n")
    prompts = {name: [{"role": "system", "content": f"{{{{{name}}}}}"}] for name in ("route", "reply")}
    won(
        prompt=None, prompts=prompts, slots={"route": ["Pick.", "Choose."], "reply": ["Be warm.", "Be calm."]}
    )
    export(to="mine.yaml")
    assert load("mine.yaml") == {"route": "Choose.", "reply": [{"role": "system", "content": "Be calm."}]}


@pytest.mark.parametrize(
    "changes",
    [
        {"prompt": FROM_APP, "baseline": FOLLOWING},
        {
            "baseline": {"model": "openai/my-model"},
            "origin": {"to": "app.yaml", "key": "llm.system", "role": "system"},
        },
    ],
)
def test_a_move_to_another_model_writes_the_new_one(changes, won):
    won(target={"model": "openai/my-new-model"}, **changes)
    export()
    assert Path("app.yaml").read_text() == APP.replace("my-model", "my-new-model")
    export(to="new.toml")
    assert 'model = "openai/my-new-model"' in Path("new.toml").read_text()


@pytest.mark.parametrize(
    ("changes", "written"),
    [
        ({"prompt": FROM_APP, "target": FOLLOWING}, "app.yaml"),
        ({"prompt": FROM_APP}, "app.yaml"),
        ({"prompt": [{"file": "prompt.txt"}, ASKED]}, "prompt.yaml"),
        ({}, "prompt.yaml"),
    ],
)
def test_the_printed_export_command_writes_a_changed_model_and_top_p(changes, written, won, write, cli):
    write("prompt.txt", "Be kind.")
    searched = {
        "target": {"model": "openai/my-model"},
        "models": [{"model": "openai/other"}],
        "vary": {"top_p": [0.5]},
    }
    ran = cli("export", *export_options(*won(**searched | changes)))
    assert ran.code == 0, ran.err
    held = load(written).get("llm", load(written))
    assert (held["model"].removeprefix("openai/"), held["top_p"]) == ("other", 0.5)


def test_a_name_stays_with_its_message_when_another_is_deleted(won, write):
    named = [{"role": "system", "name": name, "content": f"I am {name}."} for name in ("ann", "bob")]
    write("chat.json", json.dumps({"messages": [{"role": "system", "content": "Be kind."}, *named, ASKED]}))
    won(prompt={"file": "chat.json"}, slots={"a": ["I am ann.", ""], "b": ["I am bob.", "I am Bob."]})
    export()
    assert load("chat.json")["messages"][1:] == [named[1] | {"content": "I am Bob."}, ASKED]


@pytest.mark.parametrize(
    "words", [["--key", "llm.api_key"], ["--to", "README.md"], ["--setting", "model=llm.api_key"]]
)
def test_what_is_not_the_prompt_is_not_overwritten_without_force(words, won, write, cli):
    write("README.md", "# Our project\n")
    won(prompt=FROM_APP, target=FOLLOWING, models=[{"model": "openai/other"}], slots={"a": ["kind", "brief"]})
    ran = cli("export", "--partial", *words)
    assert (ran.code, "--force" in ran.err) == (3, True)
    assert (Path("app.yaml").read_text(), Path("README.md").read_text()) == (APP, "# Our project\n")
    forced = cli("export", "--partial", "--force", *words)
    assert (forced.code, "hunter2" in forced.out) == (0, False)


def test_export_shows_no_neighbour_and_keeps_links_and_the_owner(won, write, cli):
    path = write("one.json", '{"db": "hunter2", "system": "Be kind."}')
    won(prompt=[{"file": "one.json", "key": "system"}, ASKED], slots={"a": ["kind", "brief"]})
    os.link(path, "link.json")
    ran = cli("export")
    assert ("+system: Be brief." in ran.out, "hunter2" in ran.out) == (True, False)
    assert path.samefile("link.json")
    assert load("link.json")["system"] == "Be brief."


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() != 0, reason="only root can give a file away")
def test_export_as_root_keeps_the_owner(won):
    won(prompt=FROM_APP, slots={"a": ["kind", "brief"]})
    os.chown("app.yaml", 1234, 1235)
    assert export().diff
    assert (Path("app.yaml").stat().st_uid, Path("app.yaml").stat().st_gid) == (1234, 1235)


@pytest.mark.parametrize("as_file", [False, True])
def test_compare_takes_tools_and_named_prompts(as_file, write):
    def given(candidate):
        return write("new.json", json.dumps(candidate)) if as_file else candidate

    async def transport(request):
        described = {"role": "system", "content": request.tools[0]["function"]["description"]}
        return await Shop().transport(type(request)(request.model, [described, *request.messages], "target"))

    rules = " ".join(RULES.values())
    space = {"name": "shop", "metric": METRIC, "prompt": [ASKED], "target": TARGET | {"tools": tools(rules)}}
    assert (
        compare(space, given({"tools": tools("Finds.")}), data=rows(30), transport=transport).decision
        == "regression"
    )

    prompts = {"route": [{"role": "system", "content": rules}], "reply": [ASKED]}
    space = {"name": "shop", "metric": METRIC, "prompts": prompts, "target": TARGET}
    worse = given({"prompts": {"route": [{"role": "system", "content": "Guess."}]}})
    result = compare(
        space, worse, data=rows(30), target=lambda named, _: Shop().reply(named["route"] + named["reply"])
    )
    assert result.decision == "regression"


@pytest.mark.parametrize(
    ("name", "text", "key", "model"),
    [
        (
            "a.yaml",
            "llm: {model: gpt-5.4-mini, max_tokens: 9}\nprompts: {a: Be kind.}",
            "prompts.a",
            "openai/gpt-5.4-mini",
        ),
        (
            "a.py",
            "MODEL = 'claude-haiku-4-5'\nMAX_TOKENS = 9\nA = 'Be kind.'",
            "A",
            "anthropic/claude-haiku-4-5",
        ),
        (
            "a.prompt",
            "---\nmodel: googleai/my-model\nconfig: {maxOutputTokens: 9}\n---\n{{question}}",
            None,
            "gemini/my-model",
        ),
        (
            "a.yaml",
            "llm: {model: gpt-5.4-mini}\nbot: {a: Be kind., max_tokens: 9, top_k: 3}",
            "bot.a",
            "openai/gpt-5.4-mini",
        ),
        (
            "a.prompty",
            "---\nmodel:\n  configuration: {azure_deployment: my-bot}\n"
            "  parameters: {max_tokens: 9}\n---\nBe kind.",
            None,
            "azure/my-bot",
        ),
    ],
)
def test_init_follows_the_settings_beside_the_prompt(name, text, key, model, write):
    init(write(name, text), write("rows.csv", "question\nWhy?\n"), key=key)
    write(name, text.replace("9", "7"))
    target = load_space("space.yaml").target
    assert (target.model, target.max_tokens, target.params) == (model, 7, {})


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (
            {"prompt": [{"file": "app.yaml", "keys": "llm"}]},
            "`prompt.0.keys` is not a known key. Did you mean `key`",
        ),
        ({"prompt": {"file": "gone.txt"}}, "gone.txt does not exist"),
        ({"prompt": FROM_APP, "origin": {"to": "app.yaml"}}, "`origin` is not needed"),
        ({"target": {"settings": {"file": "app.yaml", "key": "lm"}}}, "`target.settings` names no mapping"),
    ],
)
def test_a_mistaken_reference_is_named(changes, words, won):
    with pytest.raises(InputError, match=words):
        won(**changes)
