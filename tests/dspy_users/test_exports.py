import json
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import promptopt
from promptopt.integrations.dspy.library import dspy
from promptopt.prompt_files.dspy_state import dspy_state
from promptopt.results import Prompt, Result, Spend
from promptopt.sources.registry import load_prompt, register_prompt
from promptopt.tracking import mlflow_module
from tests.simulation.world import QUESTION, Option, World

ROW = {"question": "Is {{other}} or {% x %} <b>safe</b>?\r\n", "shop": "Acme"}
USER = {"role": "user", "content": "Q: {{question}}\n"}
SYSTEM = '  Work for {{ shop }}.\n\tReply as {"title": {"a": ""}}.\n'


def chat(system, user=USER):
    return [{"role": "system", "content": system}, user]


def result_with(messages, **changes):
    return Result(
        name="run",
        decision="confirmed",
        reason="",
        winner=Prompt(id="w", slots={}, messages=messages, **changes),
        baseline=Prompt(id="b", slots={}, messages=chat("Be brief.")),
        spent=Spend(),
    )


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('registry') / 'mlflow.db'}"


@pytest.fixture
def mlflow(store, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store)
    return mlflow_module()


texts = st.lists(
    st.sampled_from(["{%", "%}", "{#", "#}", "{", "}", "{{shop}}", "{% raw %}", "\r\n", "\n", " ", "é", "'"]),
    max_size=8,
).map(lambda pieces: "Hi " + "".join(pieces))


@settings(max_examples=25, phases=[Phase.generate])
@given(texts, st.sampled_from(["", "Write {% if x %} tags. ", SYSTEM]))
def test_mlflow_renders_the_very_messages_and_gives_the_prompt_back(mlflow, text, opening):
    messages = chat(opening + text)
    uri = register_prompt("prompts:/rendered", messages)
    assert mlflow.genai.load_prompt(uri).format(**ROW) == promptopt.render(messages, ROW)
    assert load_prompt(uri) == messages


def test_the_same_prompt_makes_no_new_version_and_only_the_named_alias_moves(mlflow):
    mlflow.genai.register_prompt("aliased", "Old {{question}}", model_config={"temperature": 0.3})
    mlflow.genai.set_prompt_alias("aliased", "production", 1)
    for _ in range(2):
        assert register_prompt("prompts:/aliased@production", "New {{question}}", "staging") == (
            "prompts:/aliased/2"
        )
    assert load_prompt("prompts:/aliased@production") == "Old {{question}}"
    assert load_prompt("prompts:/aliased@staging") == load_prompt("prompts:/aliased") == "New {{question}}"
    assert mlflow.genai.load_prompt("prompts:/aliased/2").model_config == {"temperature": 0.3}


def test_what_the_registry_cannot_hold_or_give_is_refused(mlflow):
    mlflow.genai.register_prompt("logic", "{% if vip %}Be warm.{% endif %}")
    for attempt, words in (
        (lambda: load_prompt("prompts:/logic@nowhere"), "no such prompt"),
        (lambda: load_prompt("prompts:/absent"), "no such prompt"),
        (lambda: load_prompt("prompts:/two words"), "prompts:/NAME"),
        (lambda: register_prompt("prompts:/absent", "Hi", "latest"), "alias"),
        (lambda: register_prompt("prompts:/absent", "{% x %} {{first name}}"), "first name"),
        (lambda: register_prompt("prompts:/absent", [{"role": "placeholder", "content": "{{h}}"}]), "turns"),
    ):
        with pytest.raises(promptopt.InputError, match=words):
            attempt()


@pytest.mark.parametrize("into_saved_state", [False, True])
def test_dspy_loads_the_state_and_sends_the_very_messages(lm, endpoint, into_saved_state):
    endpoint.handler = lambda messages: "It is safe."
    predictor = dspy.Predict("question, shop -> answer")
    predictor.save("state.json")
    existing = json.loads(Path("state.json").read_text()) if into_saved_state else None
    Path("state.json").write_text(json.dumps(dspy_state(result_with(chat(SYSTEM)), existing)))

    predictor.load("state.json")
    with dspy.context(adapter=promptopt.VerbatimAdapter()):
        assert predictor(**ROW).answer == "It is safe."
    assert endpoint.requests[-1]["messages"] == promptopt.render(chat(SYSTEM), ROW)


def test_a_programs_run_in_format_1_exports():
    def stored(instructions):
        heading = "# DSPy predictor self: question -> answer (efa87cf3)"
        return Prompt(id=instructions, slots={}, messages=chat(f"{heading}\n{instructions}"))

    fields = [{"prefix": "Question:", "description": "${question}"}]
    state = {"demos": [], "signature": {"instructions": "Be brief.", "fields": fields}}
    result = result_with([]).model_copy(
        update={"baseline": stored("Be brief."), "winner": stored("Be kind.")}
    )
    assert dspy_state(result, state) == state | {"signature": {"instructions": "Be kind.", "fields": fields}}


def test_state_that_would_lose_a_change_is_refused(program):
    for result, existing, words in (
        (result_with(chat("Hi", {"role": "user", "content": "Say: {{question}}"})), None, "more than"),
        (result_with(chat("Hi"), settings={"temperature": 0}), None, "more than"),
        (result_with(chat("Hi")), program.dump_state(), "several predictors"),
        (result_with(chat("Hi")), {"port": 80}, "not saved DSPy state"),
    ):
        with pytest.raises(promptopt.InputError, match=words):
            dspy_state(result, existing)


def test_the_export_command_gives_the_messages_that_a_search_sent(mlflow, lm, endpoint, cli):
    world = World([[Option(), Option(quality=1.5)]], row_count=80)
    sent = []

    async def transport(request):
        sent.append(request.messages)
        return await world.transport(request)

    prompt = chat('{{s0}} Reply as {"a": {"b": ""}}, with no {% tags %}.\n')
    space = world.space(prompt=prompt, budget={"calls": 600})
    assert (
        promptopt.search(space, data=world.rows(), transport=transport, track=False).decision == "confirmed"
    )
    evaluated = next(messages for messages in sent if messages[0]["content"].startswith("Rule 0.1."))
    question = QUESTION.search(evaluated[-1]["content"])[0]

    assert cli("export", "--to", "prompts:/searched", "--alias", "production").code == 0
    assert mlflow.genai.load_prompt("prompts:/searched@production").format(question=question) == evaluated

    assert cli("export", "--to", "state.json", "--dspy").code == 0
    predictor = dspy.Predict("question -> answer")
    predictor.load("state.json")
    endpoint.handler = lambda messages: "Yes."
    with dspy.context(adapter=promptopt.VerbatimAdapter()):
        predictor(question=question)
    assert endpoint.requests[-1]["messages"] == evaluated
