import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import promptopt
from promptopt.integrations.dspy.library import dspy
from promptopt.models.request import Reply

LOAD_AND_RUN = """
import sys
dspy.configure(lm=dspy.LM("openai/gpt-4o-mini", "chat", temperature=0, api_base=sys.argv[1], cache=False))
for path in sys.argv[2:]:
    program = Pipeline()
    program.load(path)
    for number in range(3):
        print(program(question=f"What happened at {number}?").answer)
assert "promptopt" not in sys.modules
"""


def instructions(program):
    return [predictor.signature.instructions for predictor in program.predictors()]


@pytest.fixture
def optimize(lm, judge, examples, endpoint):
    """Compiles through an injected transport, which is quicker than the endpoint."""
    sent = []

    def run(program, handler=endpoint.handler, examples=examples, **keys):
        async def transport(request):
            sent.append(request)
            return Reply(handler(request.messages), 10, 10)

        keys = {"judge": judge, "budget": {"calls": 450}, **keys}
        return promptopt.Optimizer(transport=transport, track=False, **keys).compile(
            program, trainset=examples
        )

    run.sent = sent
    return run


def test_two_predictors_are_compiled_saved_and_loaded_by_plain_dspy(
    lm, judge, program, examples, endpoint, source, cli
):
    before = instructions(program)
    optimizer = promptopt.Optimizer(judge=judge, budget={"calls": 750}, track=False)
    compiled = optimizer.compile(program, trainset=examples[:50], valset=examples[50:])

    result = compiled.promptopt_result
    assert isinstance(optimizer, dspy.teleprompt.Teleprompter)
    assert result.decision == "confirmed"
    assert "Find the date." in instructions(compiled)[0]
    assert "Cite the source." in instructions(compiled)[1]
    assert instructions(program) == before
    assert endpoint.calls == result.spent.calls <= 750
    assert not lm.history
    stored = b"".join(path.read_bytes() for path in Path("runs").rglob("*") if path.is_file())
    assert lm.kwargs["api_key"].encode() not in stored

    compiled.save("compiled.json")
    program.save("exported.json")
    assert cli("export", "--to", "exported.json").code == 0
    evaluated = [request["messages"] for request in endpoint.requests]
    endpoint.requests.clear()
    command = [sys.executable, "-c", source + LOAD_AND_RUN, endpoint.url, "compiled.json", "exported.json"]
    answers = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert len(answers) == 6
    assert all("date+" in answer and "source+" in answer for answer in answers)
    systems = [messages[0] for messages in evaluated]
    assert all(request["messages"][0] in systems for request in endpoint.requests)
    assert any(request["messages"] in evaluated for request in endpoint.requests)


def test_an_unconfirmed_search_returns_the_instructions_unchanged(optimize, program, endpoint):
    def indifferent(messages):
        return "[[A]]" if "<answer_a>" in messages[-1]["content"] else endpoint.handler(messages)

    compiled = optimize(program, indifferent)
    assert compiled.promptopt_result.decision != "confirmed"
    assert compiled is not program
    assert instructions(compiled) == instructions(program)


def test_a_predictors_own_model_and_settings_go_through_the_client(optimize, program, endpoint):
    program.research.lm = dspy.LM("openai/gpt-4.1-nano", api_base=endpoint.url, temperature=0, top_p=0.5)
    program.respond.predict.config["max_tokens"] = 77
    compiled = optimize(program)
    models = [request.model for request in optimize.sent if request.purpose == "target"]
    assert {(model.model, model.params.get("top_p"), model.max_tokens) for model in models} == {
        ("openai/gpt-4.1-nano", 0.5, None),
        ("openai/gpt-4o-mini", None, 77),
    }
    assert endpoint.calls == 0
    assert compiled.research.lm.engine == "auto"


def test_a_call_that_would_pass_the_budget_by_is_refused_before_it_is_made(optimize, lm, endpoint):
    class Roundabout(dspy.Module):
        def __init__(self):
            self.respond = dspy.Predict("question -> notes")

        def forward(self, question):
            with dspy.context(lm=lm):
                return self.respond(question=question)

    with pytest.raises(promptopt.InputError, match="cannot hold to the budget"):
        optimize(Roundabout())
    assert endpoint.calls == 0


def test_a_program_that_always_raises_ends_in_its_error_and_not_in_a_result(optimize, program):
    type(program).forward = lambda self, question: 1 / 0
    with pytest.raises(promptopt.PromptoptError, match="ZeroDivisionError"):
        optimize(program)


def test_a_judge_of_any_predictors_family_is_refused(optimize, program, endpoint):
    program.respond.set_lm(dspy.LM("openai/qwen3-8b", api_base=endpoint.url))
    with pytest.raises(promptopt.InputError, match="qwen"):
        optimize(program)
    assert not optimize.sent


def test_export_refuses_the_state_of_another_program(optimize, program, cli):
    optimize(program)
    program.research.demos = [dspy.Example(question="Why?", notes="Because.")]
    program.save("other.json")
    before = json.loads(Path("other.json").read_text())
    ran = cli("export", "--to", "other.json", "--force")
    assert (ran.code, "demos that were evaluated" in ran.err) == (2, True)
    assert json.loads(Path("other.json").read_text()) == before


def complete(answer):
    return ("date+" in answer) / 2 + ("source+" in answer) / 2


def in_dspys_form(example, prediction, trace=None):
    assert example.question.startswith("What") and prediction.reasoning == "Think."
    return complete(prediction.answer) if trace is None else False


def in_gepas_form(gold, pred, trace, pred_name, pred_trace):
    return dspy.Prediction(score=complete(pred.answer), feedback="Dates and sources matter.")


def by_predictor(gold, pred, trace=None, pred_name=None, pred_trace=None):
    if pred_name is None:
        return complete(pred.answer)
    ((_, _, outputs),) = pred_trace
    return {"score": complete(pred.answer), "feedback": f"Of {len(trace)} steps it gave {[*outputs][-1]}."}


@pytest.mark.parametrize(
    ("metric", "with_judge", "feedback"),
    [
        (in_dspys_form, False, "labels are year: 19"),
        (in_dspys_form, True, "labels are year: 19"),
        (in_gepas_form, False, "Dates and sources matter."),
        (by_predictor, False, "research: Of 2 steps it gave notes."),
    ],
)
def test_a_metric_steers_and_its_feedback_reaches_the_writer(
    optimize, program, examples, judge, metric, with_judge, feedback
):
    labelled = [example.copy(year=1900 + n).with_inputs("question") for n, example in enumerate(examples)]
    compiled = optimize(
        program, examples=labelled, metric=metric, judge=judge if with_judge else None, budget={"calls": 900}
    )
    result = compiled.promptopt_result
    assert result.decision == "confirmed"
    assert instructions(compiled) == [
        "Take notes. Be quick. Find the date.",
        "Answer {{kindly}}. Cite the source.",
    ]
    assert (result.audit is not None) == with_judge
    first = next(request for request in optimize.sent if request.purpose == "writer").messages[-1]["content"]
    assert feedback in first and "<input>What happened at" in first
    assert re.findall(r'<prompt name="(.*)">', first) == ["research", "respond.predict"]


def test_a_spaces_metric_reads_the_examples_fields(optimize, program, examples):
    labelled = [example.copy(wanted=r"date\+").with_inputs("question") for example in examples]
    compiled = optimize(
        program, examples=labelled, judge=None, metric={"kind": "pattern", "expected": "{{wanted}}"}
    )
    assert instructions(compiled) == ["Take notes. Be quick. Find the date.", "Answer {{kindly}}."]


def test_a_metric_reads_fields_that_the_judge_is_not_shown(optimize, program):
    def forward(self, question):
        return dspy.Prediction(answer="Same.", notes=self.research(question=question).notes)

    type(program).forward = forward
    compiled = optimize(
        program, judge=None, outputs=["answer"], metric=lambda gold, pred: "date+" in pred.notes
    )
    assert "Find the date." in instructions(compiled)[0]


def test_an_adapter_that_can_read_no_reply_stops_the_search_at_once(optimize, program):
    with pytest.raises(promptopt.PromptoptError, match=r"could read none.*fields notes.*'Sure thing!'"):
        optimize(
            program,
            lambda messages: "[[A]]" if "[[A]]" in str(messages) else "Sure thing!",
            budget={"calls": 4000},
        )
    assert len(optimize.sent) < 200


def test_mistakes_are_named(lm, judge, program, examples):
    with pytest.raises(promptopt.InputError, match="with_inputs"):
        promptopt.Optimizer(judge=judge).compile(program, trainset=[dspy.Example(question="Why?")])
    with pytest.raises(promptopt.InputError, match="nothing would score"):
        promptopt.Optimizer().compile(program, trainset=examples)
    with pytest.raises(promptopt.InputError, match="budget"):
        promptopt.Optimizer(judge=judge, budjet={}).compile(program, trainset=examples)
    with dspy.context(lm=None), pytest.raises(promptopt.InputError, match="no model"):
        promptopt.Optimizer(judge=judge).compile(program, trainset=examples)
