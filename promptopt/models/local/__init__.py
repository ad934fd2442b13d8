"""Models that run in this process, on CTranslate2. Its libraries load on first use."""

import asyncio
import threading
from typing import TYPE_CHECKING

from promptopt.models.request import Reply, Request
from promptopt.spec.space import LOCAL_PREFIX, Model

if TYPE_CHECKING:
    from promptopt.models.local.runtime import Runtime

__all__ = ["prepare", "send"]

_loaded: dict[str, "Runtime"] = {}
# One at a time, so that two conversions never add up in memory.
_loading = threading.Lock()


async def prepare(model: Model) -> None:
    """Download, convert and load a model, as far as that has not been done, and check its settings."""
    runtime = await _runtime(model)
    runtime.sampling(model)


async def send(request: Request) -> Reply:
    runtime = await _runtime(request.model)
    return await runtime.reply(request)


async def _runtime(model: Model) -> "Runtime":
    name = model.model.removeprefix(LOCAL_PREFIX)
    return _loaded.get(name) or await asyncio.to_thread(_load, name)


def _load(name: str) -> "Runtime":
    with _loading:
        if name not in _loaded:
            from promptopt.models.local.runtime import Runtime

            _loaded[name] = Runtime(name)
        return _loaded[name]
