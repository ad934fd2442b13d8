import asyncio
import json

import pytest
from aiohttp import web

import promptopt
from promptopt.integrations.dspy.library import dspy
from tests.simulation.world import SHOWN_ANSWERS

BETTER = "Find the date. Cite the source."


def judged_by(endpoint, verdict):
    """The endpoint's judge becomes `verdict(first, second)`."""
    usual = endpoint.handler

    def handler(messages):
        shown = SHOWN_ANSWERS.search(messages[-1]["content"])
        return verdict(*shown.groups()) if shown else usual(messages)

    endpoint.handler = handler


@pytest.fixture
def metric(lm, judge, program):
    with promptopt.JudgeMetric(program, judge=judge) as made:
        yield made


def test_an_answer_is_scored_against_the_baselines(metric, program, examples):
    gold = examples[0]
    assert metric(gold, dspy.Prediction(answer="date+ luck+ source+", reasoning="Unseen.")) == 1
    assert metric(gold, program(**gold.inputs())) == 0.5
    worse = metric(gold, dspy.Prediction(answer=""), None, "research", None)
    assert (worse.score, "empty" in worse.feedback) == (0, True)
    beaten = metric(gold, dspy.Prediction(answer="date+ luck+ source+"), None, "research", None)
    assert "has a date and a source" in beaten.feedback
    assert metric.spent.calls == 4


@pytest.mark.parametrize(
    "verdict",
    [lambda first, second: "[[A]]", lambda first, second: "[[A]]" if len(first) >= len(second) else "[[B]]"],
    ids=["position", "length"],
)
def test_a_judges_bias_earns_no_win(metric, program, examples, endpoint, verdict):
    judged_by(endpoint, verdict)
    padded = program(**examples[0].inputs()).answer + " And so on." * 20
    assert metric(examples[0], dspy.Prediction(answer=padded)) == 0.5


def test_a_pair_with_no_verdict_is_a_logged_tie_and_many_stop_the_run(metric, examples, endpoint, caplog):
    judged_by(endpoint, lambda first, second: "Hard to say.")
    assert metric(examples[0], dspy.Prediction(answer="Other.")) == 0.5
    assert (metric.missing, "no verdict" in caplog.text) == (1, True)
    with pytest.raises(promptopt.JudgeMetric.Stopped, match="too many"):
        for gold in examples:
            metric(gold, dspy.Prediction(answer="Other."))


def test_an_outage_stops_dspys_evaluation_instead_of_scoring_zero(metric, program, examples, endpoint):
    def wrong_key(request, body):
        if body["model"] == "my-judge":
            return web.json_response({"error": {"message": "Incorrect API key"}}, status=401)
        return None

    endpoint.fault = wrong_key
    program.research.signature = program.research.signature.with_instructions(BETTER)
    with pytest.raises(promptopt.JudgeMetric.Stopped, match="my-judge"):
        dspy.Evaluate(devset=examples[:2], metric=metric, num_threads=2, max_errors=100)(program)


def test_a_spent_budget_stops_it_too(lm, judge, program, examples):
    with promptopt.JudgeMetric(program, judge=judge, budget={"calls": 3}) as metric:
        with pytest.raises(promptopt.JudgeMetric.Stopped, match="budget"):
            metric(examples[0], dspy.Prediction(answer="Other."))
        assert metric.spent.calls <= 3


def test_gepa_reflects_on_the_feedback(metric, program, examples, serve):
    reflector = serve(lambda messages: json.dumps({"new_instruction": BETTER}))
    reflection_lm = dspy.LM("openai/reflector", "chat", api_base=reflector.url, cache=False)
    gepa = dspy.GEPA(metric, max_metric_calls=24, reflection_lm=reflection_lm, num_threads=2)
    tuned = gepa.compile(program, trainset=examples[:6], valset=examples[6:12])
    assert BETTER in [predictor.signature.instructions for predictor in tuned.predictors()]
    assert "Is complete." in str(reflector.requests[0])


def test_miprov2_picks_the_better_instruction(metric, program, examples):
    proposal = {"proposed_instruction": BETTER}
    mipro = dspy.MIPROv2(
        metric,
        prompt_model=dspy.utils.DummyLM({"": proposal}, adapter=dspy.XMLAdapter()),
        auto=None,
        num_candidates=2,
        max_bootstrapped_demos=0,
        max_labeled_demos=0,
        num_threads=2,
    )
    tuned = mipro.compile(
        program,
        trainset=examples[:3],
        valset=examples[3:9],
        num_trials=4,
        minibatch=False,
        program_aware_proposer=False,
        data_aware_proposer=False,
    )
    assert BETTER in [predictor.signature.instructions for predictor in tuned.predictors()]


class Votes(dspy.Module):
    """Async only, with typed inputs and outputs, and two samples of one request."""

    def __init__(self):
        self.count = dspy.Predict("items: list[str] -> total: int", n=2, temperature=0.7)

    async def aforward(self, items):
        counted = await self.count.acall(items=items)
        return dspy.Prediction(total=max(counted.completions.total), size=len(items))


def test_the_baseline_sends_what_the_program_itself_sends(lm, judge, endpoint):
    endpoint.handler = lambda messages: '{"total": 2}'
    gold = dspy.Example(items=["a", "b"]).with_inputs("items")
    with dspy.context(adapter=dspy.JSONAdapter()):
        own = asyncio.run(Votes().acall(**gold.inputs()))
        with promptopt.JudgeMetric(Votes(), judge=judge) as metric:
            assert metric(gold, own) == 0.5
    assert len(endpoint.requests) == 4
    for name in ("messages", "response_format", "temperature"):
        assert endpoint.requests[2][name] == endpoint.requests[0][name]


def test_native_tool_calls_are_refused_with_the_way_out(lm, judge, examples, endpoint):
    def look_up(word: str) -> str:
        """Finds a word."""
        return word

    agent = dspy.ReAct("question -> answer", tools=[look_up])
    with promptopt.JudgeMetric(agent, judge=judge) as metric, pytest.raises(metric.Stopped, match="native"):
        metric(examples[0], dspy.Prediction(answer="Other."))
    assert endpoint.calls == 0
