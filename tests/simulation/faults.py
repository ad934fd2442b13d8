"""A simulated provider on which a share of the calls fail, in mixed ways."""

import asyncio
import random
from dataclasses import dataclass

from aiohttp import web

from promptopt.errors import CallFailed
from promptopt.models.request import Reply, Request
from tests.simulation.server import Body, completion
from tests.simulation.world import World

KINDS = ("server error", "throttled", "dropped", "timed out", "empty", "garbled")


@dataclass
class Flaky:
    world: World
    rate: float
    calls: int = 0
    """The provider's own count, with the calls that failed."""

    def __post_init__(self) -> None:
        self._rng = random.Random(self.world.seed)

    async def transport(self, request: Request) -> Reply:
        kind = self._next_fault()
        if kind in ("server error", "throttled"):
            raise CallFailed(kind)
        if kind == "dropped":
            raise ConnectionError(kind)
        if kind == "timed out":
            raise TimeoutError
        return _spoiled(kind) if kind else await self.world.transport(request)

    async def over_http(self, request: web.Request, body: Body) -> web.StreamResponse | None:
        kind = self._next_fault()
        if kind == "dropped" and request.transport:
            request.transport.abort()
            await asyncio.sleep(0)
        status = {"server error": 500, "dropped": 500, "throttled": 429, "timed out": 408}.get(kind or "")
        if status:
            return web.json_response({"error": {"message": kind}}, status=status)
        return web.json_response(completion(_spoiled(kind), body)) if kind else None

    def _next_fault(self) -> str | None:
        self.calls += 1
        return self._rng.choice(KINDS) if self._rng.random() < self.rate else None


def _spoiled(kind: str) -> Reply:
    return Reply("", 10, 0) if kind == "empty" else Reply("Upstream said something else.", 10, 6)
