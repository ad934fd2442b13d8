"""Each provider's wire format, through litellm, against a loopback server."""

from dataclasses import dataclass
from pathlib import Path

import pytest
from aiohttp import web

from promptopt.errors import CallFailed, InputError, ProviderDown
from promptopt.models.request import Reply
from promptopt.spec.space import Judge, Model, Price, TargetModel

KEY = "k3y-for-tests-0123456789"
PRICE = Price(input=1, output=10)


def openai(text, ending):
    finish = {"done": "stop", "cut": "length", "filtered": "content_filter"}[ending]
    message = {"role": "assistant", "content": text, "reasoning_content": "hmm"}
    usage = {"prompt_tokens": 20, "completion_tokens": 482, "total_tokens": 502}
    return {
        "id": "1",
        "object": "chat.completion",
        "model": "v1",
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": usage | {"completion_tokens_details": {"reasoning_tokens": 448}},
    }


def anthropic(text, ending):
    return {
        "id": "1",
        "type": "message",
        "role": "assistant",
        "model": "v1",
        "content": [
            {"type": "thinking", "thinking": "hmm", "signature": "s"},
            {"type": "text", "text": text},
        ],
        "stop_reason": {"done": "end_turn", "cut": "max_tokens", "filtered": "refusal"}[ending],
        "usage": {"input_tokens": 20, "output_tokens": 482},
    }


def gemini(text, ending):
    content = {"role": "model", "parts": [{"text": "hmm", "thought": True}, {"text": text}]}
    finish = {"done": "STOP", "cut": "MAX_TOKENS", "filtered": "SAFETY"}[ending]
    usage = {
        "promptTokenCount": 20,
        "candidatesTokenCount": 34,
        "thoughtsTokenCount": 448,
        "totalTokenCount": 502,
    }
    return {"candidates": [{"content": content, "finishReason": finish}], "usageMetadata": usage}


def ollama(text, ending):
    return {
        "model": "v1",
        "response": f"<think>hmm</think>\n{text}",
        "message": {"role": "assistant", "content": text, "thinking": "hmm"},
        "done": True,
        "done_reason": "length" if ending == "cut" else "stop",
        "prompt_eval_count": 20,
        "eval_count": 482,
    }


FORMATS = {
    "openai/my-model": openai,
    "anthropic/claude-sonnet-4-5": anthropic,
    "gemini/gemini-2.5-pro": gemini,
    "ollama_chat/llama3": ollama,
    "ollama/llama3": ollama,
}
OPENAI, ANTHROPIC, GEMINI, *_ = FORMATS
every_format = pytest.mark.parametrize("name", FORMATS)


def error(status, message, headers=None, **details):
    return lambda request: web.json_response(
        {"error": {"message": message, **details}}, status=status, headers=headers
    )


def document(body):
    return lambda request: web.json_response(body)


def dropped(request):
    request.transport.close()
    return web.Response()


@dataclass
class Provider:
    model: Model
    bodies: list


@pytest.fixture
def provider(serve, monkeypatch):
    """Plays the given responses in turn, and the last one from then on."""
    for name in ("OPENAI", "ANTHROPIC", "GEMINI"):
        monkeypatch.setenv(f"{name}_API_KEY", KEY)

    def start(name, *responses, **settings):
        bodies = []

        def play(request, body):
            if request.path.endswith("/api/show"):
                return web.json_response({})
            bodies.append(body)
            return responses[min(len(bodies), len(responses)) - 1](request)

        url = serve(str, fault=play).url
        monkeypatch.setenv("OLLAMA_API_BASE", url)
        return Provider(TargetModel(model=name, api_base=url, price=PRICE, **settings), bodies)

    return start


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
    ("name", "response", "cause"),
    [
        (OPENAI, error(429, "You exceeded your current quota", code="insufficient_quota"), "quota"),
        (OPENAI, error(404, "The model does not exist"), "no such model"),
        (OPENAI, error(429, "Daily limit", {"Retry-After": "7200"}), "120 minutes"),
        (ANTHROPIC, error(400, "Your credit balance is too low to access the API."), "credit"),
        (GEMINI, error(400, "API key not valid. Please pass a valid API key."), "key was refused"),
    ],
)
def test_what_cannot_mend_is_not_retried(caller, provider, name, response, cause):
    [outcome] = caller.ask(provider(name, response).model)
    assert isinstance(outcome, ProviderDown)
    assert cause in str(outcome)
    assert caller.spent.calls == 1


def test_geminis_limit_by_the_minute_is_not_a_spent_quota(caller, provider):
    limit = error(429, "You exceeded your current quota", details=[{"retryDelay": "0.01s"}])
    assert caller.ask(provider(GEMINI, limit, document(gemini("Fine.", "done"))).model)[0].text == "Fine."


BLOCKED = {"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": {"promptTokenCount": 20}}
DECLINED = openai(None, "done") | {
    "choices": [{"index": 0, "message": {"role": "assistant", "refusal": "No."}, "finish_reason": "stop"}]
}


@pytest.mark.parametrize(
    ("name", "response", "why"),
    [
        (OPENAI, document(openai(None, "filtered")), "content filter"),
        (OPENAI, document(DECLINED), "content filter"),
        (OPENAI, error(400, "The prompt was filtered", code="content_filter"), "content filter"),
        (OPENAI, error(400, "Too many tokens", code="context_length_exceeded"), "context"),
        (ANTHROPIC, document(anthropic("", "filtered")), "content filter"),
        (ANTHROPIC, error(400, "prompt is too long: 210000 tokens > 200000 maximum"), "context"),
        (GEMINI, document(gemini("", "filtered")), "content filter"),
        (GEMINI, document(BLOCKED), "content filter"),
        (GEMINI, error(400, "The input token count exceeds the maximum number of tokens allowed"), "context"),
    ],
)
def test_a_refusal_is_an_answer_that_fails_and_not_missing_data(caller, provider, name, response, why):
    [reply] = caller.ask(provider(name, response).model)
    assert why in reply.refusal
    assert caller.spent.calls == 1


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


def test_missing_usage_is_estimated_for_cost_and_charged_in_full_under_a_cap(caller, provider):
    body = openai("word " * 80, "done")
    del body["usage"]
    [reply] = caller.ask(provider(OPENAI, document(body), max_tokens=500).model, usd=1)
    assert reply.output_tokens == 100
    assert caller.spent.usd > 500 * 10e-6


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
