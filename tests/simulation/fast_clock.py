"""An event loop whose clock jumps to the next timer, so that minutes of waiting take no time."""

import asyncio
import selectors
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


class _Jumping(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout: float | None = None) -> list[Any]:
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


def run_fast(work: Coroutine[Any, Any, T]) -> T:
    """For work that waits only on timers: no sockets and no threads."""
    loop = _Loop()
    try:
        return loop.run_until_complete(work)
    finally:
        loop.close()
