"""Each provider's wire format, through litellm, against a loopback server."""

import json
from pathlib import Path

import pytest
from aiohttp import web

from promptopt.errors import CallFailed, InputError, ProviderDown
from promptopt.models.prices import price_of
from promptopt.models.request import Reply
from promptopt.records import ToolCall
from promptopt.spec.space import Judge, Model, Price, TargetModel
from tests.simulation.providers import (
    ANTHROPIC,
    FORMATS,
    GEMINI,
    KEY,
    OPENAI,
    document,
    dropped,
    error,
    openai,
    tool_call,
)

PRICE = Price(input=1, output=10)


every_format = pytest.mark.parametrize("name", FORMATS)


@every_format
def test_reasoning_is_billed_but_not_shown(caller, provider, name):
    [reply] = caller.ask(provider(name, document(FORMATS[name]("Visible.", "done"))).model)
    assert (reply.text, reply.input_tokens, reply.output_tokens, reply.cut_off) == (
        "Visible.",
        20,
        482,
        False,
    )
    assert caller.spent.usd == pytest.approx(4840e-6)


@every_format
def test_a_cut_off_reply_is_marked(caller, provider, name):
    [reply] = caller.ask(provider(name, document(FORMATS[name]("Visi", "cut")), max_tokens=482).model)
    assert (reply.text, reply.cut_off) == ("Visi", True)


@every_format
def test_passing_faults_are_retried_and_each_attempt_is_counted(caller, provider, name):
    throttled = error(429, "slow down", {"Retry-After": "0.01"})
    faults = (throttled, dropped, error(529, "Overloaded"), lambda request: web.Response(text="<html>"))
    server = provider(name, *faults, document(FORMATS[name]("Visible.", "done")))
    assert caller.ask(server.model)[0].text == "Visible."
    assert caller.spent.calls == len(server.bodies) == 5


@every_format
def test_a_wrong_key_stops_at_once_and_is_not_repeated_in_the_message(caller, provider, name):
    server = provider(name, error(401, f"Incorrect API key: {KEY}\x1b[2J"))
    outcomes = caller.ask(server.model, range(100))
    assert {type(outcome) for outcome in outcomes} == {ProviderDown}
    assert str(outcomes[-1]).endswith("the API key was refused (HTTP 401: Incorrect API key: ***[2J)")
    assert len(server.bodies) <= 16


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (error(400, "Unrecognized request argument: top_q"), "top_q"),
        (error(400, "Too many tokens", code="context_length_exceeded"), "context"),
        (document(openai(None, "cut")), "Raise `max_tokens`"),
    ],
)
def test_when_no_call_gives_an_answer_the_run_stops_and_says_why(caller, provider, response, cause):
    server = provider(OPENAI, response)
    last = caller.ask(server.model, range(200))[-1]
    assert isinstance(last, ProviderDown)
    assert cause in str(last)
    assert len(server.bodies) < 100


def test_a_prompt_that_is_always_filtered_has_failed_answers_and_is_no_outage(caller, provider):
    model = provider(OPENAI, document(openai(None, "filtered"))).model
    assert all(reply.refusal for reply in caller.ask(model, range(20)))
    assert isinstance(caller.ask(model, range(20, 60), purpose="judge")[-1], ProviderDown)


def test_empty_choices_are_retried_and_billed(caller, provider):
    good = openai("Fine.", "done")
    assert (
        caller.ask(provider(OPENAI, document(good | {"choices": []}), document(good)).model)[0].text
        == "Fine."
    )
    assert caller.spent.usd == pytest.approx(2 * 4840e-6)


@pytest.mark.parametrize("second", ["Fine.", None])
def test_null_content_is_asked_for_once_more(caller, provider, second):
    server = provider(OPENAI, document(openai(None, "done")), document(openai(second, "done")))
    assert (caller.ask(server.model)[0].text, len(server.bodies)) == (second or "", 2)


def test_a_call_that_times_out_is_retried_and_counted_at_its_worst(caller, serve):
    server = serve(lambda messages: "late")
    model = Model(model=OPENAI, api_base=server.url, price=PRICE, max_tokens=100)
    caller.ask(model, ["warm up"], account="other")
    server.latency = 0.4
    [outcome] = caller.ask(model.model_copy(update={"timeout": 0.05}), usd=1)
    assert isinstance(outcome, CallFailed)
    assert "Raise `timeout`" in str(outcome)
    assert caller.spent.usd > 5 * 100 * 10e-6


def test_a_reasoning_judge_loses_its_temperature_but_a_target_never_does(caller, provider):
    unsupported = error(400, "Unsupported value: 'temperature' does not support 0 with this model.")
    server = provider(OPENAI, unsupported, unsupported, document(openai("[[A]]", "done")), temperature=0)
    assert isinstance(caller.ask(server.model)[0], CallFailed)
    assert caller.ask(server.model, purpose="judge")[0].text == "[[A]]"
    assert [body.get("temperature") for body in server.bodies] == [0, 0, None]


def test_a_listed_reasoning_judge_works_with_the_default_temperature(caller, provider):
    server = provider("openai/o3", document(openai("[[A]]", "done")))
    judge = Judge(model="openai/o3", api_base=server.model.api_base, rubric=["Helps."])
    assert [reply.text for reply in caller.ask(judge, range(20), purpose="judge")] == ["[[A]]"] * 20
    assert caller.spent.calls == len(server.bodies)


def test_a_model_that_wants_max_completion_tokens_gets_it(caller, provider):
    unsupported = error(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    server = provider(OPENAI, unsupported, document(openai("Fine.", "done")), max_tokens=900)
    assert caller.ask(server.model)[0].text == "Fine."
    assert server.bodies[1]["max_completion_tokens"] == 900


def test_a_schema_and_parameters_reach_the_server(caller, provider):
    server = provider(
        OPENAI, document(openai("{}", "done")), json_schema={"type": "object"}, params={"top_p": 0.5}
    )
    caller.ask(server.model)
    assert server.bodies[0]["response_format"]["json_schema"]["schema"] == {"type": "object"}
    assert server.bodies[0]["top_p"] == 0.5


@pytest.mark.parametrize("name", [OPENAI, ANTHROPIC, GEMINI])
@pytest.mark.parametrize("value", [None, ""])
def test_a_missing_key_is_named_before_any_call(caller, provider, monkeypatch, name, value):
    server, variable = provider(name, dropped), name.partition("/")[0].upper() + "_API_KEY"
    monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
    monkeypatch.delenv(variable) if value is None else monkeypatch.setenv(variable, value)
    with pytest.raises(InputError, match=variable):
        caller.ask(server.model)
    assert not server.bodies


@pytest.mark.parametrize(
    ("settings", "fix"),
    [
        ({"model": "opnai/gpt-4o"}, "provider/name"),
        ({"api_base": "127.0.0.1:1"}, "http://"),
        ({"params": {"n": 4}}, "cannot set n"),
        ({"model": "openai/o3", "temperature": 0.3}, "temperature"),
    ],
)
def test_a_mistake_is_refused_before_any_call(caller, settings, fix):
    with pytest.raises(InputError, match=fix):
        caller.ask(TargetModel(**{"model": OPENAI, "api_base": "http://127.0.0.1:1"} | settings))


def test_no_key_reaches_the_store_the_logs_or_an_error(caller, provider, capfd, caplog):
    secrets = (KEY, "pa55-in-the-url", "t0ken-in-a-header")
    echo = " ".join(secrets)
    server = provider(OPENAI, error(500, echo), error(400, echo), document(openai(echo, "done")))
    address = server.model.api_base.replace("://", f"://me:{secrets[1]}@")
    model = server.model.model_copy(
        update={"api_base": address, "params": {"extra_headers": {"x-token": secrets[2]}}}
    )
    [failure], [reply] = caller.ask(model), caller.ask(model)
    assert (type(failure), type(reply)) == (CallFailed, Reply)
    stored = b"".join(path.read_bytes() for path in Path("runs").iterdir()).decode("latin-1")
    assert "*** *** ***" in stored
    everything = " ".join([stored, str(failure), reply.text, caplog.text, *capfd.readouterr()])
    assert not [secret for secret in secrets if secret in everything]


def test_no_header_value_is_stored_or_shown_when_echoed(caller, provider):
    headers = {
        "X-Auth": "lettersonlysecret",
        "Cookie": "a=1; sid=c00kie-value",
        "accessToken": "acc3ss-value",
    }
    echo = "lettersonlysecret c00kie-value acc3ss-value"
    server = provider(
        OPENAI, error(400, echo), document(openai(echo, "done")), params={"extra_headers": headers}
    )
    [failure], [reply] = caller.ask(server.model), caller.ask(server.model)
    assert str(failure).endswith("*** *** ***)")
    assert reply.text == "*** *** ***"


def test_a_setting_that_does_not_sign_in_stays_in_an_answer(caller, provider):
    headers = {"X-Title": "Shop24", "HTTP-Referer": "https://shop24.example"}
    params = {"extra_headers": headers, "prompt_cache_key": "customer-support"}
    keys = {"accessToken": "letters-only-token", "subscription_key": "more-letters-only"}
    kept = "Shop24 https://shop24.example customer-support"
    response = document(openai(f"{kept} letters-only-token more-letters-only", "done"))
    server = provider(OPENAI, response, params=params | {"extra_body": keys})
    assert caller.ask(server.model)[0].text == f"{kept} *** ***"


def test_a_word_under_a_keys_name_stays_in_an_answer_and_a_random_key_does_not(caller, provider, monkeypatch):
    monkeypatch.setenv("DYNAMO_PARTITION_KEY", "order_number")
    monkeypatch.setenv("DYNAMO_SORT_KEY", "address_line_1")
    monkeypatch.setenv("SIGNING_KEY", "9f86d081884c7d659a2f")
    response = document(openai("order_number address_line_1 Customer support 9f86d081884c7d659a2f", "done"))
    server = provider(OPENAI, response, params={"extra_headers": {"X-Title": "Customer support"}})
    assert caller.ask(server.model)[0].text == "order_number address_line_1 Customer support ***"


@every_format
def test_thinking_that_the_prompt_asks_for_is_part_of_the_answer(caller, provider, name):
    text = '<thinking>Two and two.</thinking>\n{"sum": 4}'
    body = FORMATS[name](text, "done") | {"response": text}
    for message in (body.get("message", {}), body.get("choices", [{}])[0].get("message", {})):
        message.pop("thinking", None), message.pop("reasoning_content", None)
    model, asked = provider(name, document(body)).model, "Reason in <thinking> tags, then give JSON."
    assert caller.ask(model, [asked])[0].text == text
    assert caller.ask(model, [asked], purpose="judge", fresh=True)[0].text == '{"sum": 4}'


def test_azure_runs_with_a_key_and_an_address_and_else_names_what_is_missing(caller, provider, monkeypatch):
    model = provider("azure/my-deployment", document(openai("Fine.", "done"))).model
    with pytest.raises(InputError, match="set AZURE_API_KEY in"):
        caller.ask(model)
    monkeypatch.setenv("AZURE_API_KEY", KEY)
    assert caller.ask(model)[0].text == "Fine."
    with pytest.raises(InputError, match=r"^azure/my-deployment needs an address: set `api_base`"):
        caller.ask(model.model_copy(update={"api_base": None}))


def test_ollama_is_asked_for_a_context_that_holds_the_prompt(caller, provider):
    server = provider("ollama_chat/llama3", document(FORMATS["ollama_chat/llama3"]("Fine.", "done")))
    caller.ask(server.model, ["word " * 12_000])
    caller.ask(server.model.model_copy(update={"params": {"num_ctx": 2048}}))
    assert [body["options"]["num_ctx"] for body in server.bodies] == [32_768, 2048]


@pytest.mark.parametrize("name", [OPENAI, "ollama_chat/llama3"])
def test_a_prompt_that_the_server_cut_gives_no_answer(caller, provider, name):
    counts = {"prompt_eval_count": 512, "usage": {"prompt_tokens": 512, "completion_tokens": 5}}
    model = provider(name, document(FORMATS[name]("[[A]]", "done") | counts)).model
    cut, whole = caller.ask(model, ["word " * 1100, "word " * 500])
    assert isinstance(cut, CallFailed)
    assert "read only 512 of about 1,379 tokens" in str(cut)
    assert whole.text == "[[A]]"


CHAT = [{"role": "system", "content": "The rubric."}, {"role": "user", "content": "Two answers."}]


@pytest.mark.parametrize("purpose", ["target", "judge", "audit", "writer"])
@pytest.mark.parametrize("name", [OPENAI, ANTHROPIC, GEMINI])
def test_the_stable_part_is_marked_where_a_cache_needs_it_and_never_for_a_target(
    caller, provider, name, purpose
):
    server = provider(name, document(FORMATS[name]("Fine.", "done")))
    caller.ask(server.model, [CHAT], purpose=purpose)
    if name == ANTHROPIC and purpose != "target":
        marked = {"type": "text", "text": "The rubric.", "cache_control": {"type": "ephemeral"}}
        assert server.bodies[0].pop("system") == [marked]
    assert "cache" not in json.dumps(server.bodies)
    assert CHAT[0] == {"role": "system", "content": "The rubric."}


def test_cached_tokens_lower_the_bill_and_not_the_cost_of_serving(caller, provider):
    usage = {"input_tokens": 100, "cache_read_input_tokens": 9000, "cache_creation_input_tokens": 900}
    body = FORMATS[ANTHROPIC]("Fine.", "done") | {"usage": usage | {"output_tokens": 10}}
    model = provider(ANTHROPIC, document(body), price=None).model
    [reply] = caller.ask(model)
    price = price_of(model)
    assert reply.input_tokens == 10_000
    assert caller.spent.usd == pytest.approx((price.input * (100 + 900 + 1125) + price.output * 10) / 1e6)


TOOL = {
    "type": "function",
    "function": {
        "name": "find_order",
        "description": "Looks an order up. " * 50,
        "parameters": {"type": "object", "properties": {"id": {"type": "string"}}},
    },
}
EARLIER_CALL = {
    "id": "c1",
    "type": "function",
    "function": {"name": "find_order", "arguments": '{"id": "6"}'},
}
WITH_TOOL_TURNS = [
    {"role": "user", "content": "Where is order 6?"},
    {"role": "assistant", "content": None, "tool_calls": [EARLIER_CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "No such order."},
    {"role": "user", "content": "Then order 7?"},
]


@every_format
@pytest.mark.parametrize("content", [None, ""])
def test_a_tool_call_is_an_answer_with_its_keys_hidden_and_comes_back_from_the_cache(
    caller, provider, name, content
):
    server = provider(name, document(tool_call(name, "find_order", {"id": "7", "notes": [KEY]})))
    chat = [turn | {"content": turn["content"] or content} for turn in WITH_TOOL_TURNS]
    replies = [caller.ask(server.model, [chat], tools=[TOOL])[0] for _ in range(2)]
    assert replies[0] == replies[1]
    assert (replies[0].text, replies[0].cut_off) == ("", False)
    assert replies[0].tool_calls == (ToolCall("find_order", {"id": "7", "notes": ["***"]}),)
    [sent] = map(json.dumps, server.bodies)
    assert "Looks an order up." in sent
    assert "No such order." in sent


def test_tools_and_tool_calls_count_in_an_estimate_of_tokens(caller, provider):
    body = tool_call(OPENAI, "find_order", {"id": "7" * 400}) | {"usage": None}
    [reply] = caller.ask(provider(OPENAI, document(body)).model, [WITH_TOOL_TURNS], tools=[TOOL])
    assert reply.input_tokens > 300
    assert reply.output_tokens > 100
