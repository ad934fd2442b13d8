"""Chat logs, nested values and traces, as the messages that a model is sent."""

import json

import pytest

from promptopt import InputError, init, render
from promptopt.loading import load_task

HI, HELLO, WHY = "Hi", "Hello", "Why?"
CHAT = [
    {"role": "user", "content": HI},
    {"role": "assistant", "content": HELLO},
    {"role": "user", "content": WHY},
]
LOGGED = [{"role": "system", "content": "Old"}, *CHAT, {"role": "assistant", "content": "So."}]
CALL = {"id": "1", "type": "function", "function": {"name": "find", "arguments": '{"order": 7}'}}
WITH_TOOLS = [
    CHAT[0],
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "1", "content": "Sent"},
    *CHAT[1:],
]


def sent(task):
    return [render([turn.message for turn in task.space.prompt], row.values) for row in task.examples]


@pytest.fixture
def start(write):
    def run(*lines, prompt="Be kind.", **options):
        data = write("logs.jsonl", "\n".join(map(json.dumps, lines)))
        return init(write("prompt.txt", prompt), data, force=True, **options)

    return run


def spoken(names, shape):
    return [shape(names.get(turn["role"], turn["role"]), turn["content"]) for turn in LOGGED]


@pytest.mark.parametrize(
    "line",
    [
        LOGGED,
        {"input": LOGGED[:-1], "ideal": "It is so, and always has been."},
        {"inputs": {"messages": LOGGED}},
        {"custom_id": "1", "params": {"messages": LOGGED}},
        {
            "body": {
                "input": spoken({}, lambda r, c: {"role": r, "content": [{"type": "input_text", "text": c}]})
            }
        },
        {
            "conversations": spoken(
                {"user": "human", "assistant": "gpt"}, lambda r, c: {"from": r, "value": c}
            )
        },
        {"contents": spoken({"assistant": "model"}, lambda r, c: {"role": r, "parts": [{"text": c}]})},
        {
            "messages": spoken(
                {"user": "human", "assistant": "ai"}, lambda r, c: {"type": r, "data": {"content": c}}
            )
        },
        {"messages": spoken({}, lambda r, c: {"role": r, "content": c, "timestamp": 1})},
    ],
    ids=["bare", "Evals", "MLflow", "batch", "Responses", "ShareGPT", "Gemini", "LangChain", "timestamps"],
)
def test_a_log_is_unfolded_and_its_answer_is_not_sent(line, start):
    assert sent(start(line).task) == [[{"role": "system", "content": "Be kind."}, *CHAT]]


def test_a_space_that_names_input_gets_the_question_and_not_the_json(fields):
    task = load_task(fields(prompt=[{"role": "user", "content": "{{input}}"}]), [{"input": LOGGED}])
    assert sent(task) == [[CHAT[-1]]]


@pytest.mark.parametrize(
    "used",
    [
        [{"role": "assistant", "content": None, "tool_calls": [CALL]}, WITH_TOOLS[2]],
        [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "1", "name": "find", "input": {"order": 7}}],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "Sent"}]},
        ],
        [
            {"type": "function_call", "call_id": "1", **CALL["function"]},
            {"type": "function_call_output", "call_id": "1", "output": "Sent"},
        ],
    ],
    ids=["OpenAI", "Anthropic", "Responses"],
)
def test_tool_turns_and_names_are_kept(used, start):
    named = {"name": "ann"}
    task = start({"messages": [CHAT[0] | named, *used, *CHAT[1:], *used, LOGGED[-1]]}).task
    assert sent(task)[0][1:] == [CHAT[0] | named, *WITH_TOOLS[1:]]
    row = task.examples[0].values
    assert (row["logged_answer"], json.loads(row["logged_tool_calls"])) == ("So.", [CALL["function"]])


def test_nested_values_are_filled(start):
    row = {"input": {"tone": "warm", "items": [{"price": 1.5}]}}
    task = start(row, prompt="{{input.tone}}: {{input.items.0.price}}").task
    assert (
        sent(task)
        == [render([task.space.prompt[0].message], row)]
        == [[{"role": "user", "content": "warm: 1.5"}]]
    )
    with pytest.raises(InputError, match=r"Did you mean `input\.tone`"):
        start(row, prompt="{{input.tones}}")
    with pytest.raises(InputError, match="line 2: `input` is not valid JSON"):
        start(row, {"input": '{"tone": "cut'}, prompt="{{input.tone}}")


def test_the_traces_of_an_experiment_are_rows(write):
    from promptopt.tracking import mlflow_module

    mlflow = mlflow_module()
    client = mlflow.MlflowClient()
    span = client.start_trace(
        "chat", inputs={"messages": CHAT}, experiment_id=client.create_experiment("bot")
    )
    client.end_trace(span.trace_id, outputs={"choices": [{"message": {"content": "So."}}]})
    mlflow.flush_trace_async_logging()
    mlflow.log_expectation(trace_id=span.trace_id, name="label", value="billing")

    init(write("prompt.txt", "Be kind."), "traces:/bot", out="tuning/space.yaml")
    task = load_task("tuning/space.yaml")
    assert sent(task)[0][1:] == CHAT
    assert (task.examples[0].values["logged_answer"], task.space.metric.expected) == ("So.", "{{label}}")
    with pytest.raises(InputError, match="no such experiment"):
        init("prompt.txt", "traces:/absent")
