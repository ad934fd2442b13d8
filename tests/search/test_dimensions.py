"""Worked examples, models, parameters, conversations and schemas, each through a whole search."""

import json
import random
from pathlib import Path

import promptopt
from promptopt.models.request import Reply
from promptopt.records import digest
from promptopt.store.folder import RunFolder
from tests.simulation.world import PRICE, QUESTION, SHOWN_ANSWERS, Outcome, World, text_of

WORLD = World([], row_count=120, judge_accuracy=0.9)
SYSTEM = {"role": "system", "content": "Be brief."}
USER = {"role": "user", "content": "{{question}}"}


def search(is_good, *, rows=None, shape=lambda request, text: text, **keys):
    """Answers are clearly better where `is_good(request)`. Returns the result and the target's requests."""
    asked = []

    async def transport(request):
        if SHOWN_ANSWERS.search(request.messages[-1]["content"]):
            return await WORLD.transport(request)
        asked.append(request)
        luck = random.Random(digest(request.messages, request.model, request.sample)).gauss(0, 0.7)
        return Reply(shape(request, text_of(Outcome(1.5 * is_good(request) + luck, 80))), 20, 20)

    space = WORLD.space(**{"prompt": [SYSTEM, USER], "budget": {"calls": 1200}, **keys})
    return promptopt.search(space, data=rows or WORLD.rows(), transport=transport, track=False), asked


def test_worked_examples_come_from_search_rows_and_are_never_scored_on_themselves():
    rows = [{**row, "reference": f"Answer {number}."} for number, row in enumerate(WORLD.rows())]
    result, asked = search(
        lambda request: len(request.messages) > 2,
        rows=rows,
        examples={"answer": "{{reference}}", "counts": [2, 12], "sets": 2},
    )
    assert result.decision == "confirmed"
    for request in asked:
        questions = QUESTION.findall(str(request.messages))
        assert len(set(questions)) == len(questions)
    system, question, answer, *_, last = result.winner.messages
    assert (system, last) == (SYSTEM, USER)
    assert answer == {"role": "assistant", "content": f"Answer {QUESTION.match(question['content'])[1]}."}

    held_out = {pair.input for pair in RunFolder(result.folder).pairs() if pair.phase == "holdout"}
    shown = {message["content"] for request in asked for message in request.messages[:-1]}
    assert held_out
    assert not held_out & shown


def test_another_model_wins_and_inherits_no_address_key_or_price():
    target = {**WORLD.space("http://127.0.0.1:9/v1")["target"], "params": {"api_key": "first-models-own-key"}}
    other = {"model": "openai/other", "family": "o", "price": {"input": 0.3, "output": 1.2}}
    result, asked = search(
        lambda request: request.model.model == "openai/other", target=target, models=[other]
    )
    assert result.decision == "confirmed"
    assert result.winner.settings["model"] == "openai/other"
    assert round(result.holdout.cost_ratio, 6) == 2
    models = [request.model for request in asked if request.model.model == "openai/other"]
    assert {(model.api_base, model.params.get("api_key"), model.temperature) for model in models} == {
        (None, None, 0)
    }


def test_a_winning_models_key_is_sent_and_never_stored():
    key = "second-models-own-key-77"
    other = {"model": "openai/other", "family": "o", "params": {"api_key": key}, "price": PRICE}
    result, _ = search(lambda request: request.model.params.get("api_key") == key, models=[other])
    assert result.decision == "confirmed"
    assert not [path for path in Path().rglob("*") if path.is_file() and key.encode() in path.read_bytes()]


def test_temperature_and_other_parameters_are_searched_together():
    result, asked = search(
        lambda request: (request.model.temperature == 0.7) + (request.model.params.get("top_p") == 0.5),
        vary={"temperature": [0, 0.7], "top_p": [0.5, 0.9]},
    )
    assert result.decision == "confirmed"
    assert result.winner.settings == {"temperature": 0.7, "params": {"top_p": 0.5}}
    assert result.baseline.settings == {}
    assert {request.model.params.get("top_p") for request in asked} == {None, 0.5, 0.9}


def test_a_conversation_keeps_its_turns_after_the_worked_examples():
    earlier = [{"role": "user", "content": "Hi {{question}}"}, {"role": "assistant", "content": "Hello."}]
    rows = [{**row, "history": json.dumps(earlier), "reference": "Yes."} for row in WORLD.rows()]
    result, asked = search(
        lambda request: ("Be kind." in request.messages[0]["content"]) + (len(request.messages) > 4),
        rows=rows,
        prompt=[
            {"role": "system", "content": "{{tone}}"},
            {"role": "placeholder", "content": "{{history}}"},
            USER,
        ],
        slots={"tone": ["Be brief.", "Be kind."]},
        examples={"answer": "{{reference}}", "counts": [1], "sets": 1},
    )
    assert result.decision == "confirmed"
    assert all(request.messages[-3:-1] == earlier for request in asked)
    assert {len(request.messages) for request in asked} == {4, 6}
    assert promptopt.render(result.winner.messages, rows[0])[-3:-1] == earlier


def test_a_prompt_that_breaks_the_json_schema_cannot_win():
    schema = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}

    def shape(request, text):
        return json.dumps({"body" if "Improvise" in request.messages[0]["content"] else "text": text})

    result, asked = search(
        lambda request: {"Be brief.": 0, "Be kind.": 1, "Improvise.": 3}[request.messages[0]["content"]],
        shape=shape,
        target={**WORLD.space()["target"], "json_schema": schema},
        prompt=[{"role": "system", "content": "{{tone}}"}, USER],
        slots={"tone": ["Be brief.", "Improvise.", "Be kind."]},
    )
    assert (result.decision, result.winner.slots) == ("confirmed", {"tone": "Be kind."})
    assert all(request.model.json_schema == schema for request in asked)
