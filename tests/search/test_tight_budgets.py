"""Dollar and time caps far tighter than the cap on calls."""

import asyncio
import itertools
from dataclasses import replace

import pytest

import promptopt
from promptopt.models.request import Reply


def one_at_a_time(world, seconds):
    turn = asyncio.Lock()

    async def transport(request):
        async with turn:
            await asyncio.sleep(seconds)
        return await world.transport(request)

    return transport


def test_the_first_trials_do_not_spend_the_holdouts_dollars(sure_world):
    # A stated length keeps each call's worst case near its real cost.
    models = {name: {**sure_world.space()[name], "max_tokens": 400} for name in ("target", "judge")}
    space = sure_world.space(budget={"calls": 100_000, "usd": 0.02}, **models)

    result = promptopt.search(space, data=sure_world.rows(), transport=sure_world.transport, track=False)

    assert result.spent.usd <= 0.02
    assert result.holdout.pairs >= 20


def test_calls_with_no_bill_do_not_spend_the_holdouts_dollars(sure_world, search):
    attempts = itertools.count(1)

    async def flaky(request):
        if next(attempts) % 5 == 0:
            raise ConnectionError("dropped")
        return await sure_world.transport(request)

    budget = {"calls": 100_000, "usd": 0.25}
    result = search(sure_world, transport=flaky, fast=True, budget=budget, holdout=20, stop_early=False)

    assert result.spent.usd <= 0.25
    assert result.holdout.pairs + result.holdout.missing == 20


def test_a_slow_server_does_not_leave_every_pair_half_judged(sure_world, search):
    result = search(
        sure_world,
        transport=one_at_a_time(sure_world, 0.04),
        fast=True,
        budget={"calls": 100_000, "minutes": 0.2},
    )

    assert result.holdout.pairs > 0


def test_a_slow_audit_leaves_the_search_a_share_of_the_rest(world, search):
    waited = []

    async def transport(request):
        if not waited:
            waited.append(request)
            await asyncio.sleep(6.5)
        await asyncio.sleep(0.1)
        return await world.transport(request)

    assert search(world, transport=transport, fast=True, budget={"calls": 100_000, "minutes": 0.2}).trials


def test_a_budget_that_buys_no_pair_is_not_a_finding_and_can_be_raised(sure_world, search):
    async def dear(request):
        reply = await sure_world.transport(request)
        return Reply(reply.text, reply.input_tokens, 4000 if request.purpose == "audit" else 100)

    with pytest.raises(promptopt.PromptoptError, match="before any variant was judged"):
        search(sure_world, out="runs/one", transport=dear, budget={"calls": 600, "usd": 0.02})
    result = search(sure_world, out="runs/one", transport=dear, budget={"calls": 600, "usd": 5})

    assert result.holdout
    assert not result.audit["probes_skipped"]


def test_the_writer_reflects_when_dollars_end_the_search(world, search):
    asked = []

    async def transport(request):
        if request.purpose == "writer":
            asked.append(str(request.messages))
            return Reply("No.", 10, 10)
        reply = await world.transport(request)
        return replace(reply, text=f"It is clearer. {reply.text}") if request.purpose == "judge" else reply

    budget = {"calls": 100_000, "usd": 0.05}
    search(world, transport=transport, budget=budget, writer={"options": 1}, stop_early=False)

    assert any("<case " in text for text in asked)


def test_minutes_that_the_audit_uses_up_are_not_a_finding(world, search):
    with pytest.raises(promptopt.PromptoptError, match=r"before any variant was judged.*budget\.minutes"):
        search(world, transport=one_at_a_time(world, 1), fast=True, budget={"minutes": 0.01})
