"""Hard caps, rate limits, memory and shared storage, against simulated providers.

python -m benchmarks.limits [caps] [rates] [memory] [workers --postgres URL]
"""

import argparse
import asyncio
import contextlib
import itertools
import math
import os
import random
import resource
import statistics
import tempfile
import time
import uuid
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

from aiohttp import web

from promptopt.bridge import wait_for
from promptopt.errors import BudgetSpent, CallFailed
from promptopt.models.client import Client
from promptopt.models.litellm_import import litellm
from promptopt.models.request import Reply, Request, Transport
from promptopt.spec.space import Budget, Model
from promptopt.store.database import open_store
from promptopt.store.ledger import Ledger
from tests.simulation.billing import PRICE, Biller
from tests.simulation.limiters import Bucket, FixedWindow, Limiter, SlidingWindow
from tests.simulation.server import Body, completion, serve

IN_FLIGHT = 64
RATE = 20
LATENCY = 0.5
UNLIMITED = Budget(calls=10**9)


async def spend(
    model: Model,
    numbers: Iterable[int],
    budget: Budget = UNLIMITED,
    transport: Transport | None = None,
    storage: str | None = "sqlite://",
    account: str = "run",
) -> float:
    """Ask until the numbers or the budget end, with more requests waiting than fit. Returns the seconds."""
    remaining = iter(numbers)

    async def ask(client: Client) -> None:
        with contextlib.suppress(BudgetSpent):
            for number in remaining:
                with contextlib.suppress(CallFailed):
                    message = {"role": "user", "content": f"{account} question {number}"}
                    await client.complete(Request(model, [message], "target"))

    with open_store(storage) as database:
        async with Client(database, Ledger(database, account, budget), transport) as client:
            began = time.monotonic()
            await asyncio.gather(*(ask(client) for _ in range(2 * IN_FLIGHT)))
            return time.monotonic() - began


def capped_run(seed: int, max_tokens: int | None, in_dollars: bool) -> float:
    """The share of the cap that the server counted."""
    chance = random.Random(seed)
    biller = Biller(chance, failing=chance.uniform(0.05, 0.4), latency=0.02)
    budget = Budget(usd=chance.uniform(0.1, 0.8)) if in_dollars else Budget(calls=chance.randint(130, 200))
    with serve(str, fault=biller, record=False) as server:
        model = Model(model="openai/simulated", api_base=server.url, price=PRICE, max_tokens=max_tokens)
        wait_for(spend(model, itertools.count(), budget))
    return biller.usd / budget.usd if budget.usd else server.calls / budget.calls


def caps(_: argparse.Namespace) -> None:
    print("cap | runs | over the cap | server's count / cap: least, median, most")
    for name, seeds, max_tokens, in_dollars in (
        ("dollars, max_tokens 600", range(50), 600, True),
        ("dollars, no max_tokens", range(50, 100), None, True),
        ("calls", range(100, 110), 600, False),
    ):
        shares = [capped_run(seed, max_tokens, in_dollars) for seed in seeds]
        spread = ", ".join(f"{pick(shares):.2f}" for pick in (min, statistics.median, max))
        print(f"{name} | {len(seeds)} | {sum(share > 1 for share in shares)} | {spread}", flush=True)


def limited_run(limiter: Limiter, hints: str, calls: int) -> tuple[float, int]:
    """The share of the limit that was used after the first burst, and the number of 429s."""
    accepted: list[float] = []

    async def limit(_: web.Request, body: Body) -> web.StreamResponse:
        now = time.monotonic()
        remaining, wait, _reset = limiter.state(now)
        if remaining < 1:
            headers = {"Retry-After": str(math.ceil(wait))} if hints != "nothing" else {}
            return web.json_response({"error": {"message": "Rate limit"}}, status=429, headers=headers)
        limiter.take(now)
        accepted.append(now)
        remaining, _wait, reset = limiter.state(now)
        headers = {
            "x-ratelimit-remaining-requests": str(remaining),
            "x-ratelimit-reset-requests": f"{reset:.3f}s",
        }
        await asyncio.sleep(LATENCY)
        return web.json_response(completion("answer", body), headers=headers if hints == "headers" else {})

    with serve(str, fault=limit, record=False) as server:
        wait_for(spend(Model(model="openai/simulated", api_base=server.url), range(calls)))
    share = (len(accepted) - limiter.size) / (accepted[-1] - accepted[0]) / limiter.rate
    return share, server.calls - len(accepted)


def rates(_: argparse.Namespace, calls: int = 600) -> None:
    print(f"limiter, {RATE} a second | the server sends | throughput / limit | 429s for {calls} replies")
    for kind, hints in itertools.product(
        (Bucket, FixedWindow, SlidingWindow), ("nothing", "Retry-After", "headers")
    ):
        share, refused = limited_run(kind(RATE, seconds=1), hints, calls)
        print(f"{kind.__name__} | {hints} | {share:.2f} | {refused}", flush=True)


def quiet_run(calls: range, latency: float, storage: str | None, account: str) -> tuple[float, float, float]:
    """Seconds, CPU seconds and peak megabytes for calls that cost nothing but the client's own work."""

    async def transport(_: Request) -> Reply:
        await asyncio.sleep(latency)
        return Reply("word " * 200, 100, 200)

    litellm()  # Its price table is loaded once, and is no cost of a call.
    model, cpu = Model(model="openai/simulated", price=PRICE), time.process_time()
    seconds = wait_for(spend(model, calls, Budget(calls=10**9, usd=10**6), transport, storage, account))
    return seconds, time.process_time() - cpu, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def in_processes(*jobs: tuple[Any, ...]) -> list[tuple[float, float, float]]:
    with ProcessPoolExecutor(len(jobs), get_context("spawn")) as pool:
        return [future.result() for future in [pool.submit(quiet_run, *job) for job in jobs]]


def memory(_: argparse.Namespace) -> None:
    print("calls, on SQLite | CPU a call (ms) | peak memory (MB)")
    for calls in (10_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            [(_seconds, cpu, megabytes)] = in_processes((range(calls), 0, f"sqlite:///{folder}/db", "run"))
        print(f"{calls} | {1000 * cpu / calls:.2f} | {megabytes:.0f}", flush=True)


def workers(args: argparse.Namespace, each: int = 2000) -> None:
    print(f"workers on PostgreSQL, {IN_FLIGHT} in flight each | calls a second | share of the ideal")
    for count in (1, 4):
        account = uuid.uuid4().hex
        jobs = [
            (range(index * each, (index + 1) * each), LATENCY, args.postgres, account)
            for index in range(count)
        ]
        rate = count * each / max(seconds for seconds, _, _ in in_processes(*jobs))
        print(f"{count} | {rate:.0f} | {rate / (count * IN_FLIGHT / LATENCY):.2f}", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (caps, rates, memory, workers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--postgres", default=os.environ.get("PROMPTOPT_TEST_POSTGRES"), metavar="URL")
    args = parser.parse_args()
    os.environ["OPENAI_API_KEY"] = "simulated"
    for name in args.parts or parts:
        if name == "workers" and not args.postgres:
            print("workers: skipped, since --postgres is not given")
        else:
            parts[name](args)


if __name__ == "__main__":
    main()
