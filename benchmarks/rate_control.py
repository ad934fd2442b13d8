"""Finding an unstated rate limit, beside plain AIMD: python -m benchmarks.rate_control"""

import asyncio
import functools
import math
import random
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

from promptopt.models.adaptive_rate import AdaptiveRate
from promptopt.models.client import Client
from promptopt.models.failures import Failure
from promptopt.models.request import Reply, Request
from promptopt.spec.space import Model
from tests.simulation.fast_clock import run_fast
from tests.simulation.limiters import Bucket, FixedWindow, SlidingWindow

CALLS, LATENCY, IN_FLIGHT = 1500, 0.5, 64


class Aimd:
    """The rate rises by `increase` each second, and is cut by `decrease` once for each wave of 429s."""

    is_pacing = False

    def __init__(self, increase: float, decrease: float) -> None:
        self._increase, self._decrease = increase, decrease
        self._rate, self._cut_at, self.opens = IN_FLIGHT / LATENCY, -math.inf, -math.inf

    def started(self, now: float, waited: bool) -> None:
        self._rate += waited * self._increase / self._rate
        self.opens = now + 1 / self._rate

    def rejected(self, number: int, sent: float, now: float, retry_after: float) -> float:
        if sent > self._cut_at:
            self._rate, self._cut_at = max(0.25, self._rate * self._decrease), now
        return 0.0


def served(is_refused: Callable[[float], bool]) -> tuple[float, float]:
    """Replies a second, and 429s for each reply."""
    attempts = 0

    async def transport(_: Request) -> Reply:
        nonlocal attempts
        attempts += 1
        refused = is_refused(asyncio.get_running_loop().time())
        await asyncio.sleep(0.01 if refused else LATENCY)
        if refused:
            raise Failure("throttled", "slow down")
        return Reply("answer", 1, 1)

    async def run() -> float:
        client, model = Client(None, None, transport), Model(model="openai/simulated")
        calls = (client.complete(Request(model, [], "target", number)) for number in range(CALLS))
        replies = await asyncio.gather(*calls, return_exceptions=True)
        return sum(isinstance(reply, Reply) for reply in replies) / asyncio.get_running_loop().time()

    random.seed(0)
    return run_fast(run()), attempts / CALLS - 1


def limited(kind: Any, rate: float, seconds: float) -> tuple[float, float]:
    limit = kind(rate, seconds)
    speed, lost = served(lambda now: not limit.state(now)[0] or bool(limit.take(now)))
    return speed / rate, lost


def main() -> None:
    rules: dict[str, Any] = {"ours": AdaptiveRate}
    for increase, decrease in ((1, 0.5), (4, 0.5), (0.25, 0.8), (1, 0.8), (1, 0.9), (4, 0.9)):
        rules[f"AIMD +{increase} x{decrease}"] = functools.partial(Aimd, increase, decrease)
    print("rule | throughput / limit, in 6 limiters | 429s a reply | speed with 5% stray 429s and no limit")
    for name, rule in rules.items():
        with patch("promptopt.models.endpoint.AdaptiveRate", rule):
            kinds = (Bucket, FixedWindow, SlidingWindow)
            shares, lost = zip(
                *(limited(k, *size) for k in kinds for size in ((20, 1), (4, 60))), strict=True
            )
            stray = served(lambda _: random.random() < 0.05)[0] / (IN_FLIGHT / LATENCY)
        print(
            f"{name} | {min(shares):.2f} to {max(shares):.2f} | up to {max(lost):.2f} | {stray:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
