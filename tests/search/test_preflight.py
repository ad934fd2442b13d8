"""The first calls of a search, its forecast, and what a dry run refuses."""

import random
import re
from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest
from aiohttp import web

import promptopt
from promptopt.models.failures import TOO_LONG
from promptopt.models.prices import retirement
from promptopt.models.request import Reply
from promptopt.spec.space import Model
from tests.simulation.fast_clock import run_fast
from tests.simulation.forecasts import forecast_and_bill, usd_for_its_ending
from tests.simulation.project import write_project
from tests.simulation.server import completion
from tests.simulation.world import PRICE, Option

LABELS = {"judge": None, "metric": {"kind": "pattern", "expected": "q=[0-9]"}}
OLD_MODEL = {"model": "openai/old", "family": "t", "price": {"input": 3, "output": 12}}


def refuses(status, message):
    return web.json_response({"error": {"message": message}}, status=status)


def test_one_message_lists_what_is_wrong_with_each_model_after_a_few_calls(world, serve, cli):
    def faults(request, body):
        if body["model"] == "judge":
            return web.json_response(completion("I cannot decide.", body))
        mistakes = {"writer": (401, "Incorrect key"), "other": (400, "Unknown parameter: top_q")}
        return refuses(*mistakes[body["model"]]) if body["model"] in mistakes else None

    endpoint = serve(world.reply, fault=faults)
    served = {"api_base": endpoint.url, "price": PRICE, "family": "t"}
    more = {
        "models": [{"model": "openai/other", **served}],
        "writer": {"model": {"model": "openai/writer", **served}},
    }

    ran = cli("search", write_project(world, endpoint.url, **more))

    assert ran.code == 1
    assert re.search(r"3 things need mending:\n- .*\n- .*\n- ", ran.err)
    assert all(cause in ran.err for cause in ("top_q", "no readable verdict", "key was refused"))
    assert endpoint.calls <= 20


def test_a_judge_whose_server_cuts_the_rubric_is_refused(world, serve, cli):
    def cuts(request, body):
        if body["model"] == "judge":
            return web.json_response(completion(Reply("[[A]]", 512, 4), body))
        return None

    endpoint = serve(world.reply, fault=cuts)
    judge = world.space(endpoint.url)["judge"] | {"rubric": ["It keeps to our policy on this. " * 200]}

    ran = cli("search", write_project(world, endpoint.url, judge=judge))

    assert ran.code == 1
    assert "read only 512" in ran.err
    assert [body["model"] for body in endpoint.requests].count("judge") == 1


def test_a_target_that_only_thinks_is_told_to_raise_max_tokens(world, search):
    async def starved(request):
        return Reply("", 10, 50, cut_off=True) if request.purpose == "target" else Reply("[[A]]", 10, 4)

    with pytest.raises(promptopt.PromptoptError, match=r"^openai/target ran out of tokens.*`max_tokens`"):
        search(world, transport=starved)


@pytest.mark.parametrize(
    ("purpose", "failed"),
    [
        ("target", Reply("", refusal=TOO_LONG)),
        ("target", Reply("", 10, 50, cut_off=True)),
        ("judge", Reply("", refusal=TOO_LONG)),
        ("judge", Reply("assistant assistant", 10, 4)),
    ],
)
def test_the_same_command_works_once_the_server_is_mended(sure_world, search, purpose, failed):
    async def broken(request):
        return failed if request.purpose == purpose else await sure_world.transport(request)

    with pytest.raises(promptopt.PromptoptError):
        search(sure_world, out="runs/one", transport=broken)

    assert search(sure_world, out="runs/one").decision == "confirmed"


@pytest.mark.parametrize(
    ("thinking", "changes"),
    [
        ({}, {}),
        ({"openai/judge": 1200}, {}),
        ({"openai/target": 1200}, {}),
        ({"openai/target": 1200}, LABELS),
        ({}, {"baseline": OLD_MODEL}),
    ],
    ids=["plain", "reasoning judge", "reasoning target", "no judge", "baseline"],
)
def test_after_the_first_calls_the_forecast_is_near_the_bill(world, thinking, changes):
    forecast, result = forecast_and_bill(world, thinking, **changes)

    assert 0.7 <= usd_for_its_ending(forecast, result) / result.spent.usd <= 1.3


def test_a_search_with_no_finalist_costs_about_the_lower_figure(world):
    hopeless = replace(world, slots=[[Option(), Option(-1), Option(-1.5), Option(-2)]] * 3)

    forecast, result = forecast_and_bill(hopeless, {})

    assert result.winner is None
    assert 0.7 <= (forecast.expected_usd - forecast.holdout_usd) / result.spent.usd <= 1.3


def test_the_command_prints_the_forecast_once(world, serve, cli):
    ran = cli("search", write_project(world, serve(world.reply).url, budget={"calls": 300}))

    [(calls, usd, fewer, less)] = re.findall(
        r"Expect (\d+) calls and \$([\d.]+)\. If .* (\d+) .*\$(0.\d+)", ran.err
    )
    assert int(fewer) < int(calls) and float(less) < float(usd)


def test_a_dry_run_knows_which_models_reason(world):
    def dollars(name, **params):
        judge = {"model": name, "rubric": ["Is right."], "price": {"input": 1, "output": 5}, "params": params}
        return promptopt.dry_run(world.space(judge=judge), data=world.rows()).expected_usd

    plain = dollars("anthropic/claude-haiku-4-5")
    assert dollars("openai/gpt-5.4-mini") == plain
    assert dollars("openai/gpt-5.4-mini", reasoning_effort="high") == dollars("openai/gpt-5.5") > 2 * plain


def test_a_dry_run_forecasts_a_function_with_named_prompts_and_runs_no_code(world):
    Path("app.py").write_text("raise SystemExit")
    prompts = {name: world.space()["prompt"] for name in ("route", "reply")}
    space = world.space(target={"function": "app.py:answer", "family": "t"}, prompt=[], prompts=prompts)

    unpriced = promptopt.dry_run(space, data=world.rows())
    space["target"]["price"] = PRICE
    priced = promptopt.dry_run(space, data=world.rows())

    assert 0 < unpriced.expected_usd < priced.expected_usd
    assert any("leave out the target function" in note for note in unpriced.notes)


@pytest.mark.parametrize(
    "changes",
    [
        {"target": {"model": "opnai/target", "family": "t"}},
        {"target": {"model": "anthropic/claude-sonnet-5-5", "temperature": 0.3}},
        {"target": {"model": "openai/target", "family": "t", "params": {"n": 2}, "api_base": "host"}},
        {"target": {"model": "openai/unlisted", "family": "t"}, "budget": {"usd": 5}},
        {
            "target": {
                "model": "local/tiny",
                "family": "t",
                "tools": [{"type": "function", "function": {"name": "f"}}],
            }
        },
        {"models": [{"model": "openai/unlisted", "family": "t"}]},
        {"gates": {"language": "xx"}},
    ],
    ids=str,
)
def test_a_dry_run_refuses_what_a_search_does_in_the_same_words(world, monkeypatch, changes):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "anything")
    refusals = []
    for command in (promptopt.dry_run, promptopt.search):
        with pytest.raises(promptopt.InputError) as refusal:
            command(world.space("http://127.0.0.1:1", **changes), data=world.rows())
        refusals.append(str(refusal.value))
    assert refusals[0] == refusals[1]


def test_a_dry_run_names_a_missing_key(world, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")

    notes = promptopt.dry_run(world.space(), data=world.rows()).notes

    assert sum("would not start" in note and "OPENAI_API_KEY" in note for note in notes) == 2


def test_a_model_that_retires_is_warned_of(world, monkeypatch):
    import litellm

    listed = {"input_cost_per_token": 1e-6, "output_cost_per_token": 1e-6, "deprecation_date": "2020-06-01"}
    monkeypatch.setitem(litellm.model_cost, "openai/target", listed)
    model = Model(model="openai/target")

    assert retirement(model, date(2020, 1, 1)) is None
    assert "retires on 2020-06-01" in retirement(model, date(2020, 5, 1))
    assert any("was retired on" in note for note in promptopt.dry_run(world.space(), data=world.rows()).notes)


@pytest.mark.parametrize("lost", [ConnectionError, TimeoutError])
def test_with_one_call_in_twenty_lost_three_times_the_real_cost_buys_a_full_holdout(sure_world, search, lost):
    chance = random.Random(0)

    async def loses_some(request):
        if chance.random() < 0.05:
            raise lost
        return await sure_world.transport(request)

    cost = search(sure_world, holdout=40, stop_early=False, out="runs/whole").spent.usd
    target = sure_world.space()["target"] | {"model": "openai/uncached"}
    judge = sure_world.space()["judge"] | {"model": "openai/uncached-judge"}
    settings = {"holdout": 40, "stop_early": False}
    space = sure_world.space(
        **settings | {"target": target, "judge": judge, "budget": {"calls": 600, "usd": 3 * cost}}
    )

    result = run_fast(
        promptopt.search_async(space, data=sure_world.rows(), transport=loses_some, track=False)
    )

    assert (result.decision, result.holdout.pairs) == ("confirmed", 40)
    assert "usd" not in result.stopped_by


@pytest.mark.parametrize("version", ["target-2026-06-01", ""])
def test_an_option_that_changes_nothing_is_not_confirmed_after_an_upgrade(world, search, version):
    alike = replace(world, slots=[world.slots[0][:1] * 2], judge_accuracy=0.99)

    def serving(quality, version):
        async def transport(request):
            if request.purpose != "target":
                return await alike.transport(request)
            return Reply(f"q={quality:.6f} It is so.", 10, 10, version=version)

        return transport

    search(alike, transport=serving(0, version and "target-2026-01-01"))
    slots = {"s0": ["Rule 0.0.", "Rule 0.1. Again."]}
    result = search(alike, transport=serving(3, version), slots=slots)

    assert result.decision == "keep_baseline"
    assert {trial.raw_win_rate for trial in result.trials} == {0.5}
