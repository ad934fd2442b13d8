"""The one bridge from blocking callers to async code."""

import asyncio
import functools
import inspect
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import Executor, wait
from typing import Any, ParamSpec, TypeVar

T = TypeVar("T")
P = ParamSpec("P")

_THREAD_NAME = "promptopt-loop"
_CTRL_C_SECONDS = 0.2


@functools.cache
def _loop_of(_process: int) -> asyncio.AbstractEventLoop:
    # One lasting loop keeps connections open between calls, and leaves a notebook's own loop alone.
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=_THREAD_NAME, daemon=True).start()
    return loop


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end. Ctrl-C cancels it and waits for its clean-up."""
    if threading.current_thread().name == _THREAD_NAME:
        work.close()
        raise RuntimeError("Inside an async function that promptopt calls, await the async form instead.")
    ended = threading.Event()

    async def run() -> T:
        try:
            return await work
        finally:
            ended.set()

    future = asyncio.run_coroutine_threadsafe(run(), _loop_of(os.getpid()))
    try:
        # On Windows, Ctrl-C is not noticed during a wait that has no time-out.
        while not future.done():
            wait([future], timeout=_CTRL_C_SECONDS)
        return future.result()
    except KeyboardInterrupt:
        future.cancel()
        ended.wait(timeout=30)
        raise


def blocking(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """The blocking form of an async function, with the same signature."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return wait_for(function(*args, **kwargs))

    return call


async def call_user(function: Callable[..., Any], *arguments: Any, threads: Executor | None = None) -> Any:
    """Call a user's function, plain or async, without holding up the loop."""
    try:
        returned = await asyncio.get_running_loop().run_in_executor(threads, function, *arguments)
        return await returned if inspect.isawaitable(returned) else returned
    except SystemExit as error:
        # asyncio would let it end the loop's thread, and the caller would wait for ever.
        raise RuntimeError(f"SystemExit: {error}") from error


async def cancel(tasks: Iterable["asyncio.Future[Any]"]) -> None:
    """Cancel tasks and wait until they have ended."""
    running = list(tasks)
    for task in running:
        task.cancel()
    await asyncio.gather(*running, return_exceptions=True)


async def together(work: Iterable[Awaitable[T]]) -> list[T]:
    """Await all of the work, then raise its first error: a call in flight is paid for, so it may finish."""
    tasks = [asyncio.ensure_future(part) for part in work]
    await asyncio.gather(*tasks, return_exceptions=True)
    return [task.result() for task in tasks]
