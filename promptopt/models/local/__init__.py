"""Models that run in this process, on CTranslate2. Its libraries load on first use."""

import asyncio
import threading
from concurrent.futures import Future
from typing import TYPE_CHECKING

from promptopt.models.local.layout import fingerprint, folder_of
from promptopt.models.request import Reply, Request
from promptopt.spec.space import LOCAL_PREFIX, Model

if TYPE_CHECKING:
    from promptopt.models.local.runtime import Runtime

__all__ = ["folder_version", "prepare", "send"]

_runtimes: dict[tuple[str, str | None], "Future[Runtime]"] = {}
# One at a time, so that two conversions never add up in memory.
_loading = threading.Lock()


async def prepare(model: Model) -> None:
    """Download, convert and load a model, as far as that has not been done, and check its settings."""
    runtime = await _runtime(model)
    runtime.sampling(model)


async def send(request: Request) -> Reply:
    runtime = await _runtime(request.model)
    return await runtime.reply(request)


def folder_version(model: Model) -> str | None:
    """For a model in a folder, which can be trained again under the same name: it changes with the files."""
    folder = folder_of(model.model.removeprefix(LOCAL_PREFIX)) if model.is_local else None
    return fingerprint(folder) if folder else None


async def _runtime(model: Model) -> "Runtime":
    key = model.model.removeprefix(LOCAL_PREFIX), folder_version(model)
    fresh: Future[Runtime] = Future()
    fresh.set_running_or_notify_cancel()  # Others share it, so no caller may cancel it.
    loaded = _runtimes.setdefault(key, fresh)
    if loaded is fresh:
        # A daemon, so that Ctrl-C does not wait for a download to end.
        threading.Thread(target=_load, args=(key, fresh), daemon=True).start()
    return await asyncio.wrap_future(loaded)


def _load(key: tuple[str, str | None], loaded: "Future[Runtime]") -> None:
    try:
        with _loading:
            from promptopt.models.local.runtime import Runtime

            loaded.set_result(Runtime(key[0]))
    except Exception as error:
        del _runtimes[key]
        loaded.set_exception(error)
