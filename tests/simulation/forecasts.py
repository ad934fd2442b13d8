"""A search's own forecast beside its bill, on a provider that counts every message and may think."""

import asyncio
import random
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import promptopt
from promptopt.budget.forecast import Forecast
from promptopt.models.request import Reply, Request
from promptopt.results import Result
from promptopt.searching.progress import Progress
from tests.simulation.fast_clock import run_fast
from tests.simulation.world import World


def forecast_and_bill(world: World, thinking: Mapping[str, int], **changes: Any) -> tuple[Forecast, Result]:
    """`thinking` is the median number of hidden tokens in a reply, by model."""
    chance, shown = random.Random(world.seed), list[Progress]()

    async def transport(request: Request) -> Reply:
        await asyncio.sleep(1)
        reply = await world.transport(request)
        read = sum(len(turn["content"]) for turn in request.messages) // 3
        thought = round(thinking.get(request.model.model, 0) * chance.lognormvariate(0, 0.3))
        return replace(reply, input_tokens=read, output_tokens=reply.output_tokens + thought)

    space = world.space(**{"budget": {"calls": 800}, "stop_early": False, **changes})
    search = promptopt.search_async(
        space, data=world.rows(), transport=transport, track=False, on_progress=shown.append
    )
    result = run_fast(search)
    return next(progress.forecast for progress in shown if progress.forecast), result


def usd_for_its_ending(forecast: Forecast, result: Result) -> float:
    """The forecast names two figures: with a finalist to test, and with none."""
    return (forecast.expected_usd or 0) - (0 if result.holdout else forecast.holdout_usd or 0)
