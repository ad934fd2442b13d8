"""A provider that keeps its own bill, and fails in mixed ways, some of them after doing the work."""

import asyncio
import random
from dataclasses import dataclass

from aiohttp import web

from promptopt.models.request import Reply
from promptopt.spec.space import Price
from tests.simulation.server import Body, completion

PRICE = Price(input=2.0, output=8.0)
_UNBILLED = (429, 503)
QUIRKS = (
    "dropped",
    "no choices",
    "no usage",
    "gateway time-out",
    "bad gateway",
    "broken off",
    "reasoning apart",
    "cache write",
)
"""All of these are billed."""


@dataclass
class Biller:
    """A `fault` hook for the loopback server. Replies are mostly short, with a long tail."""

    random: random.Random
    failing: float = 0.0
    latency: float = 0.0
    faults: tuple[int | str, ...] = (*_UNBILLED, "429 inside a 200", *QUIRKS)
    usd: float = 0.0

    async def __call__(self, request: web.Request, body: Body) -> web.StreamResponse:
        fault = self.random.choice(self.faults) if self.random.random() < self.failing else None
        if isinstance(fault, int):
            return web.json_response({"error": {"message": "try later"}}, status=fault)
        if fault == "429 inside a 200":
            return web.json_response({"error": {"message": "try later", "code": 429}})
        wanted = int(self.random.lognormvariate(6, 1.2)) + 1
        written = min(wanted, body.get("max_tokens", wanted))
        read = sum(len(message["content"]) for message in body["messages"]) // 2 + 10
        thought = 900 if fault == "reasoning apart" else 0
        charged_for = read * (1.25 if fault == "cache write" else 1)
        self.usd += (PRICE.input * charged_for + PRICE.output * (written + thought)) / 1e6
        document = completion(Reply("answer", read, written, cut_off=written < wanted), body)
        await asyncio.sleep(self.latency)
        if fault == "dropped" and request.transport:
            request.transport.close()
        elif fault == "no choices":
            document["choices"] = []
        elif fault == "no usage":
            del document["usage"]
        elif fault == "broken off":
            document["choices"][0]["finish_reason"] = "error"
        elif fault == "reasoning apart":
            document["usage"]["total_tokens"] += thought
            document["usage"]["completion_tokens_details"] = {"reasoning_tokens": thought}
        elif fault == "cache write":
            document["usage"]["prompt_tokens_details"] = {"cache_write_tokens": read}
        status = {"gateway time-out": 504, "bad gateway": 502}.get(str(fault), 200)
        return web.json_response(document, status=status)
