import asyncio
import itertools
import re
import subprocess
import sys
from dataclasses import replace

import pytest

import promptopt
from tests.simulation.project import write_project
from tests.simulation.world import Option


def test_too_few_calls_are_refused_with_the_least_that_would_do(world, search):
    async def no_call(request):
        pytest.fail("a call was made")

    with pytest.raises(promptopt.InputError, match="least that would do") as refusal:
        search(world, budget={"calls": 20}, transport=no_call)

    least = int(re.search(r"do is (\d+)", str(refusal.value))[1])
    assert search(world, budget={"calls": least}).spent.calls <= least
    with pytest.raises(promptopt.InputError):
        search(world, budget={"calls": least - 1})


def test_too_few_dollars_are_refused(world, search):
    with pytest.raises(promptopt.InputError, match=r"budget.usd.*least that would do"):
        search(world, budget={"usd": 0.00001})


def test_a_dollar_budget_that_ends_the_search_still_ends_in_a_decision(sure_world, search):
    result = search(sure_world, budget={"calls": 100_000, "usd": 0.04}, stop_early=False)

    assert 0.02 < result.spent.usd <= 0.04
    assert result.decision == "confirmed"


def test_a_time_budget_that_ends_the_search_still_ends_in_a_decision(sure_world, search):
    async def slow(request):
        await asyncio.sleep(0.15)
        return await sure_world.transport(request)

    result = search(
        sure_world, transport=slow, fast=True, budget={"calls": 100_000, "minutes": 0.15}, stop_early=False
    )

    assert "budget" in result.stopped_by
    assert result.holdout.n > 0


def test_failed_calls_do_not_eat_the_holdout(sure_world, search):
    attempts = []

    async def flaky(request):
        attempts.append(request)
        if len(attempts) % 5 == 0:
            raise ConnectionError("dropped")
        return await sure_world.transport(request)

    result = search(sure_world, transport=flaky, fast=True, holdout=40, stop_early=False)

    assert result.spent.calls == len(attempts) <= 600
    assert result.holdout.pairs + result.holdout.missing == 40


def test_failed_calls_leave_enough_to_judge_a_longer_finalist_at_equal_length(sure_world, search):
    longer = replace(sure_world, slots=[[Option(), Option(2.5, 2.2)], [Option(), Option(0.5)]], row_count=400)
    attempts = itertools.count(1)

    async def flaky(request):
        if next(attempts) % 10 == 0:
            raise ConnectionError("dropped")
        return await longer.transport(request)

    result = search(longer, transport=flaky, fast=True, budget={"calls": 1500}, stop_early=False)

    assert result.decision == "confirmed"
    assert result.holdout.equal_length_bound > 0.5


def test_a_clear_leader_leaves_part_of_the_holdouts_calls_to_the_search(sure_world, search):
    world, keys = replace(sure_world, row_count=400), {"budget": {"calls": 2500}, "stop_early": False}
    planned = promptopt.dry_run(world.space(**keys), data=world.rows()).holdout_rows

    free, stated = search(world, **keys), search(world, holdout=planned, **keys)

    assert (free.decision, stated.decision) == ("confirmed", "confirmed")
    assert 40 <= free.holdout.n < stated.holdout.n == planned
    assert sum(trial.pairs for trial in free.trials) > sum(trial.pairs for trial in stated.trials) + 100


def test_a_missing_key_is_bad_input(world, serve, cli, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    space = write_project(world, None)

    ran = cli("search", space)

    assert ran.code == 2
    assert "OPENAI_API_KEY" in ran.err


def test_a_dry_run_makes_no_call_and_loads_no_search_library(world, serve):
    endpoint = serve(world.reply)
    space = write_project(world, endpoint.url, budget={"calls": 600, "usd": 2})

    command = [sys.executable, "-X", "importtime", "-m", "promptopt", "search", space, "--dry-run"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)

    assert endpoint.calls == 0
    assert "worst case 600" in ran.stdout
    assert "worst case $2.00" in ran.stdout
    assert "Smallest gain" in ran.stdout
    assert not re.findall(r"\| +(mlflow|optuna|dspy|sqlalchemy|matplotlib)$", ran.stderr, re.M)


def test_the_forecast_bounds_what_a_search_spends(world, search):
    forecast = promptopt.dry_run(world.space(budget={"calls": 600}), data=world.rows())

    spent = search(world, stop_early=False).spent

    assert 0.7 * forecast.expected_calls < spent.calls <= forecast.worst_calls
    assert spent.usd < forecast.expected_usd < forecast.worst_usd


def test_a_dry_run_refuses_a_dollar_cap_on_a_model_with_no_price(world):
    space = world.space(budget={"usd": 5})
    del space["judge"]["price"]

    with pytest.raises(promptopt.InputError, match=r"openai/judge.*`price"):
        promptopt.dry_run(space, data=world.rows())
