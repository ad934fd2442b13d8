"""A provider that keeps its own bill, and fails in mixed ways, some of them after doing the work."""

import asyncio
import random
from dataclasses import dataclass

from aiohttp import web

from promptopt.models.request import Reply
from promptopt.spec.space import Price
from tests.simulation.server import Body, completion

PRICE = Price(input=2.0, output=8.0)
_UNBILLED = (429, 500, 503)
_BILLED = ("dropped", "no choices", "no usage", "gateway time-out")


@dataclass
class Biller:
    """A `fault` hook for the loopback server. Replies are mostly short, with a long tail."""

    random: random.Random
    failing: float = 0.0
    latency: float = 0.0
    usd: float = 0.0

    async def __call__(self, request: web.Request, body: Body) -> web.StreamResponse:
        fault = self.random.choice(_UNBILLED + _BILLED) if self.random.random() < self.failing else None
        if isinstance(fault, int):
            return web.json_response({"error": {"message": "try later"}}, status=fault)
        wanted = int(self.random.lognormvariate(6, 1.2)) + 1
        written = min(wanted, body.get("max_tokens", wanted))
        read = sum(len(message["content"]) for message in body["messages"]) // 2 + 10
        self.usd += (PRICE.input * read + PRICE.output * written) / 1e6
        document = completion(Reply("answer", read, written, cut_off=written < wanted), body)
        await asyncio.sleep(self.latency)
        if fault == "dropped" and request.transport:
            request.transport.close()
        elif fault == "no choices":
            document["choices"] = []
        elif fault == "no usage":
            del document["usage"]
        return web.json_response(document, status=504 if fault == "gateway time-out" else 200)
