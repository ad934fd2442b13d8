"""An event loop whose clock jumps to the next timer, so that minutes of waiting take no time."""

import asyncio
import selectors
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


class _Jumping(selectors.SelectSelector):
    now = 0.0
    threads = 0
    """Work in threads takes no simulated time, so the clock waits for it."""

    def select(self, timeout: float | None = None) -> list[Any]:
        if self.threads:
            return super().select(0 if timeout == 0 else None)
        if timeout is None:
            raise RuntimeError("Every task is waiting, and no timer is set.")
        self.now += timeout + 1e-7
        return []


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self._clock = _Jumping()
        super().__init__(self._clock)

    def time(self) -> float:
        return self._clock.now

    def run_in_executor(self, *arguments: Any) -> Any:
        def ended(_: object) -> None:
            self._clock.threads -= 1

        self._clock.threads += 1
        future = super().run_in_executor(*arguments)
        future.add_done_callback(ended)
        return future


def run_fast(work: Coroutine[Any, Any, T]) -> T:
    """For work that waits only on timers and threads, and not on sockets."""
    loop = _Loop()
    try:
        return loop.run_until_complete(work)
    finally:
        loop.close()
