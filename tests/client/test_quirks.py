"""What providers are documented to send, and what must come of it. A new quirk is one more row."""

import pytest

from promptopt.errors import CallFailed, ProviderDown
from promptopt.gate import Gate
from tests.simulation.providers import (
    ANTHROPIC,
    FORMATS,
    GEMINI,
    OPENAI,
    anthropic,
    document,
    error,
    gemini,
    openai,
)

OPENROUTER = "openrouter/vendor/my-model"
SOON = {"Retry-After": "0.01"}
OUTPUT_SPENT = "Could not finish the message because max_tokens or model output limit was reached."


def choice(text="Half an ans", **fields):
    message = {"role": "assistant", "content": text}
    return document(openai("", "done") | {"choices": [{"index": 0, "message": message, **fields}]})


def usage(**counts):
    return document(openai("Fine.", "done") | {"usage": counts})


def gemini_ending(reason):
    body = gemini("Half an ans", "done")
    body["candidates"][0]["finishReason"] = reason
    return document(body)


def too_long(status, message, **details):
    return OPENAI, error(status, message, **details), "refused: context"


# The first attempt gets the row's response, and a later one "Again.". A million tokens cost $1 in, $10 out.
QUIRKS = {
    "broken off": (OPENAI, choice(finish_reason="error"), "Again."),
    "out of resources": (OPENAI, choice(finish_reason="insufficient_system_resource"), "Again."),
    "aborted": (OPENAI, choice(finish_reason="abort"), "Again."),
    "OpenRouter, broken off": (OPENROUTER, choice(finish_reason="error"), "Again."),
    "OpenRouter, odd native end": (
        OPENROUTER,
        choice("Whole.", finish_reason="stop", native_finish_reason="finished"),
        "Whole.",
    ),
    "an error in the choice": (OPENAI, choice(finish_reason=None, error={"code": 502}), "Again."),
    "no reason given": (OPENAI, choice("Whole.", finish_reason=None), "Whole."),
    "ended by eos": (OPENAI, choice("Whole.", finish_reason="eos"), "Whole."),
    "Gemini, malformed": (GEMINI, gemini_ending("MALFORMED_RESPONSE"), "Again."),
    "Anthropic, paused": (
        ANTHROPIC,
        document(anthropic("Half", "done") | {"stop_reason": "pause_turn"}),
        "Again.",
    ),
    "output limit as a 400": (OPENAI, error(400, OUTPUT_SPENT), "cut off"),
    "output limit through a gateway": (OPENROUTER, error(400, OUTPUT_SPENT), "cut off"),
    "thinking in the text": (OPENAI, choice("<think>Hm.</think>\n\nWhole."), "Whole."),
    "thinking that is only closed": (OPENAI, choice("Hm, [[B]]?\n</think>\n\nWhole."), "Whole."),
    "text about thinking": (OPENAI, choice("Use <think> and </think>."), "Use <think> and </think>."),
    "filtered": (OPENAI, document(openai(None, "filtered")), "refused: filter"),
    "declined": (
        OPENAI,
        choice(finish_reason="stop", message={"role": "assistant", "refusal": "No."}),
        "refused: filter",
    ),
    "prompt filtered": (
        OPENAI,
        error(400, "The prompt was filtered", code="content_filter"),
        "refused: filter",
    ),
    "Bedrock's filter": (OPENAI, choice(finish_reason="content_filtered"), "refused: filter"),
    "Anthropic, refusal": (ANTHROPIC, document(anthropic("", "filtered")), "refused: filter"),
    "Gemini, safety": (GEMINI, document(gemini("", "filtered")), "refused: filter"),
    "Gemini, recitation": (GEMINI, gemini_ending("RECITATION"), "refused: filter"),
    "Gemini, prompt blocked": (
        GEMINI,
        document({"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": {"promptTokenCount": 20}}),
        "refused: filter",
    ),
    "too long": too_long(400, "Too many tokens", code="context_length_exceeded"),
    "too long, llama.cpp": too_long(500, "the request exceeds the available context size, try increasing it"),
    "too long, llama.cpp in mid-reply": too_long(500, "Context size has been exceeded."),
    "too long, vLLM": too_long(
        500, "The prompt (length 9000) is longer than the maximum model length of 8192"
    ),
    "too long, TGI": too_long(422, "Input validation error: `inputs` must have less than 4096 tokens."),
    "too long, xAI": too_long(400, "This model's maximum prompt length is 131072"),
    "too long, Bedrock": too_long(424, "Input is too long for requested model."),
    "too long, a gateway": too_long(502, "Your input exceeds the context window of this model."),
    "too long, inside a 200": too_long(
        200, "This endpoint's maximum context length is 8192 tokens.", code=400
    ),
    "too long, Anthropic": (ANTHROPIC, error(400, "prompt is too long: 210000 tokens"), "refused: context"),
    "too long, Gemini": (
        GEMINI,
        error(400, "The input token count exceeds the maximum number of tokens allowed"),
        "refused: context",
    ),
    "too long, Moonshot": too_long(400, "Your request exceeded model token limit: 8192"),
    "too long, Groq": too_long(400, "Please reduce the length of the messages or completion."),
    "too long, LM Studio": too_long(400, "Trying to keep the first 5000 tokens when context the overflows."),
    "too long, Cohere": too_long(400, "too many tokens: the prompt cannot exceed 4081"),
    "Bedrock's limit is no overflow": (OPENAI, error(429, "Too many tokens per day, please wait."), "Again."),
    "a wait is no overflow": (OPENAI, error(429, "Wait(n=1) would exceed context deadline"), "Again."),
    "Groq, no capacity": (OPENAI, error(498, "Flex Tier Capacity Exceeded"), "Again."),
    "DashScope's filter": (
        OPENAI,
        error(400, "Not allowed.", code="data_inspection_failed"),
        "refused: filter",
    ),
    "a deadline is no overflow": (OPENAI, error(500, "context deadline exceeded"), "Again."),
    "429 inside a 200": (OPENAI, error(200, "Rate limited upstream", code=429), "Again. $0.004840"),
    "OpenRouter, 429 inside a 200": (OPENROUTER, error(200, "Rate limited", code=429), "Again. $0.004840"),
    "OpenRouter, credit in use": (OPENROUTER, error(402, "Retry when calls settle", SOON), "Again."),
    "Gemini, limit by the minute": (
        GEMINI,
        error(429, "You exceeded your current quota", details=[{"retryDelay": "0.01s"}]),
        "Again.",
    ),
    "OpenRouter, no credit": (OPENROUTER, error(402, "Insufficient credits"), "stopped: credit"),
    "no quota": (OPENAI, error(429, "You exceeded your quota", code="insufficient_quota"), "stopped: quota"),
    "Moonshot, no credit": (OPENAI, error(429, "Suspended due to insufficient balance"), "stopped: credit"),
    "a proxy's budget": (OPENAI, error(400, "Budget has been exceeded! Max budget: 10"), "stopped: credit"),
    "OpenRouter, key's limit": (OPENROUTER, error(403, "Key limit exceeded"), "stopped: credit"),
    "xAI, wrong key": (OPENAI, error(400, "Incorrect API key provided"), "stopped: key was refused"),
    "no such model": (OPENAI, error(404, "The model does not exist"), "stopped: no such model"),
    "limit by the day": (OPENAI, error(429, "Daily limit", {"Retry-After": "7200"}), "stopped: 120 minutes"),
    "Anthropic, no credit": (ANTHROPIC, error(400, "Your credit balance is too low."), "stopped: credit"),
    "Anthropic, own spend limit": (
        ANTHROPIC,
        error(400, "You have reached your specified workspace API usage limits."),
        "stopped: credit",
    ),
    "Anthropic, tier's spend limit": (
        ANTHROPIC,
        error(429, "Access resumes next month.", details={"error_code": "enforced_spend_limit_reached"}),
        "stopped: credit",
    ),
    "Gemini, wrong key": (GEMINI, error(400, "API key not valid."), "stopped: key was refused"),
    "reasoning only in the total": (
        OPENAI,
        usage(prompt_tokens=40, completion_tokens=20, total_tokens=960),
        "Fine. $0.009240",
    ),
    "reasoning only in the details": (
        OPENAI,
        usage(prompt_tokens=40, completion_tokens=20, completion_tokens_details={"reasoning_tokens": 900}),
        "Fine. $0.009240",
    ),
    "a cache write": (
        OPENAI,
        usage(prompt_tokens=2000, completion_tokens=10, prompt_tokens_details={"cache_write_tokens": 2000}),
        "Fine. $0.002600",
    ),
    "a stated cost": (OPENAI, usage(prompt_tokens=40, completion_tokens=20, cost=0.5), "Fine. $0.500000"),
    "OpenRouter, own key": (
        OPENROUTER,
        usage(
            prompt_tokens=40,
            completion_tokens=20,
            cost=0.01,
            is_byok=True,
            cost_details={"upstream_inference_cost": 0.2},
        ),
        "Fine. $0.210000",
    ),
    "a billed 502": (OPENAI, error(502, "Bad gateway"), "Again. $0.009680"),
}


@pytest.mark.parametrize(("name", "response", "expected"), QUIRKS.values(), ids=QUIRKS)
def test_quirk(caller, provider, name, response, expected):
    server = provider(name, response, document(FORMATS.get(name, openai)("Again.", "done")))

    [outcome] = caller.ask(server.model)

    assert not isinstance(outcome, CallFailed), outcome
    assert len(server.bodies) == caller.spent.calls == (2 if expected.startswith("Again.") else 1)
    kind, _, words = expected.partition(": ")
    if kind == "stopped":
        assert isinstance(outcome, ProviderDown)
        assert words in str(outcome)
    elif kind == "refused":
        assert words in outcome.refusal
    else:
        bill = f" ${caller.spent.usd:.6f}" if "$" in expected else ""
        assert ("cut off" if outcome.cut_off else outcome.refusal or outcome.text) + bill == expected


@pytest.mark.parametrize(
    ("reasons", "gate"),
    [
        ([None, "stop", "STOP", "end_turn", "tool_calls", "completed"], None),
        (["length", "MAX_TOKENS", "error", "insufficient_system_resource", "OTHER", "incomplete"], "cut_off"),
        (["content_filter", "content_filtered", "SPII", "RECITATION", "guardrail_intervened"], "refused"),
    ],
)
def test_a_gate_passes_only_a_known_good_ending(reasons, gate):
    for reason in reasons:
        result = Gate().check("Half an ans", finish_reason=reason)
        assert [found.gate for found in result.reasons] == ([gate] if gate else []), reason
