"""A loopback OpenAI-compatible endpoint that keeps its own count."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

from promptopt.models.request import Reply
from promptopt.records import Message

Body = dict[str, Any]
Handler = Callable[[list[Message]], Reply | str]
Fault = Callable[[web.Request, Body], web.StreamResponse | Awaitable[web.StreamResponse | None] | None]
"""Sees each request first, on any path, and may answer in the handler's place."""


@dataclass
class Endpoint:
    handler: Handler
    fault: Fault | None = None
    latency: float = 0.0
    record: bool = True
    url: str = ""
    """The `api_base`."""
    calls: int = 0
    in_flight: int = 0
    most_in_flight: int = 0
    requests: list[Body] = field(default_factory=list)

    async def respond(self, request: web.Request) -> web.StreamResponse:
        body = await request.json()
        self.calls += 1
        if self.record:
            self.requests.append(body)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            instead = self.fault(request, body) if self.fault else None
            if inspect.isawaitable(instead):
                instead = await instead
            if instead is not None:
                return instead
            await asyncio.sleep(self.latency)
            return web.json_response(completion(self.handler(body["messages"]), body))
        finally:
            self.in_flight -= 1


def completion(reply: Reply | str, body: Body) -> Body:
    if isinstance(reply, str):
        reply = Reply(reply, len(str(body["messages"])) // 4, len(reply) // 4 + 1)
    finish = "content_filter" if reply.refusal else "length" if reply.cut_off else "stop"
    message = {"role": "assistant", "content": reply.text}
    return {
        "id": "chatcmpl-0",
        "object": "chat.completion",
        "created": 0,
        "model": reply.version or body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": reply.input_tokens,
            "completion_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
        },
    }


@contextmanager
def serve(handler: Handler, **settings: Any) -> Iterator[Endpoint]:
    """Serve from a thread until the block ends. The endpoint's fields may be changed meanwhile."""
    endpoint = Endpoint(handler, **settings)
    app = web.Application(client_max_size=2**26)
    app.router.add_post("/{path:.*}", endpoint.respond)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    loop = asyncio.new_event_loop()
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start())
    endpoint.url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield endpoint
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
