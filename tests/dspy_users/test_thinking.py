"""A model that thinks gets the request that plain DSPy sends."""

import pytest
from aiohttp import web

import promptopt
from promptopt.integrations.dspy.library import dspy

GOLD = dspy.Example(question="Why?").with_inputs("question")


class Quoting(dspy.Module):
    def __init__(self):
        self.respond = dspy.ChainOfThought("question -> answer")

    def forward(self, question):
        said = self.respond(question=question)
        return dspy.Prediction(answer=f"{said.answer} ({said.reasoning})")


def messages_api(request, body):
    assert request.path == "/v1/messages"
    thinking = [{"type": "thinking", "thinking": "Hmm.", "signature": "s"}] if "thinking" in body else []
    text = ("" if thinking else "<plan>Hmm.</plan>") + "<answer>So.</answer>"
    return web.json_response(
        {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": [*thinking, {"type": "text", "text": text}],
            "stop_reason": "end_turn",
            "usage": {
                "input_tokens": 50,
                "output_tokens": 700,
                "cache_read_input_tokens": 0,
                "cache_creation_input_tokens": 0,
            },
        }
    )


@pytest.fixture
def claude(endpoint):
    endpoint.fault = messages_api
    return lambda **options: dspy.context(
        lm=dspy.LM(
            "anthropic/claude-sonnet-4-5", api_base=endpoint.url, api_key="test", cache=False, **options
        )
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_tokens": 3000, "reasoning_effort": "high"},
        {"max_tokens": 5000, "thinking": {"type": "enabled", "budget_tokens": 2000}},
        {"reasoning_effort": "none", "top_k": 5},
    ],
)
def test_the_request_and_the_reasoning_are_plain_dspys(claude, endpoint, judge, options):
    with claude(**options):
        own = Quoting()(question="Why?")
        # Each metric buys the baseline's answer once, since the model may have changed since the last.
        for _ in range(2):
            with promptopt.JudgeMetric(Quoting(), judge=judge) as metric:
                scores = [metric(GOLD, own), metric(GOLD, own)]
                assert (scores, metric.missing, metric.spent.calls) == ([0.5, 0.5], 0, 1)
    plain, *routed = endpoint.requests
    assert routed == [plain] * 2 and own.answer == "So. (Hmm.)"


def test_a_dollar_cap_covers_the_thinking_that_dspy_adds_to_the_limit(claude, endpoint, judge):
    keys = {
        "judge": judge | {"price": {"input": 0, "output": 0}},
        "lms": {"anthropic/claude-sonnet-4-5": {"price": {"input": 0, "output": 1000}}},
    }
    with claude(max_tokens=1000), promptopt.JudgeMetric(Quoting(), budget={"usd": 3}, **keys) as metric:
        with pytest.raises(metric.Stopped, match="budget"):
            metric(GOLD, "So. (Hmm.)")
        with promptopt.JudgeMetric(Quoting(), budget={"usd": 3.1}, **keys) as roomy:
            assert (roomy(GOLD, "So. (Hmm.)"), roomy.spent.usd) == (0.5, pytest.approx(0.7))
    assert [body["max_tokens"] for body in endpoint.requests] == [3048]


def test_a_refused_key_stops_the_run(claude, endpoint, judge):
    refusal = {"type": "error", "error": {"type": "authentication_error", "message": "invalid x-api-key"}}
    endpoint.fault = lambda request, body: web.json_response(refusal, status=401)
    stopped = pytest.raises(promptopt.JudgeMetric.Stopped, match="invalid x-api-key")
    with claude(), promptopt.JudgeMetric(Quoting(), judge=judge) as metric, stopped:
        metric(GOLD, "So.")
    assert endpoint.calls == 1
