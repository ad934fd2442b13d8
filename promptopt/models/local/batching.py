"""Gathers waiting work into batches, and runs one batch a core."""

import os
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

Kind = TypeVar("Kind", bound=Hashable)
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Each running batch holds its own attention state, so more workers would cost memory.
WORKERS = min(os.cpu_count() or 1, 4)

# Shared by all models, which share the cores.
_pool = ThreadPoolExecutor(WORKERS, thread_name_prefix="promptopt-local")


class Batcher(Generic[Kind, Item, Outcome]):
    """Only items of one kind share a batch. Nothing waits for a batch to fill."""

    def __init__(self, run: Callable[[Kind, list[Item]], list[Outcome]], size: Callable[[Kind], int]) -> None:
        self._run = run
        self._size = size
        self._waiting: dict[Kind, list[tuple[Item, Future[Outcome]]]] = {}
        self._lock = threading.Lock()

    def submit(self, kind: Kind, item: Item) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        with self._lock:
            self._waiting.setdefault(kind, []).append((item, future))
        _pool.submit(self._work, kind)
        return future

    def _take(self, kind: Kind) -> list[tuple[Item, Future[Outcome]]]:
        size = self._size(kind)
        with self._lock:
            waiting = self._waiting.pop(kind, [])
            if waiting[size:]:
                self._waiting[kind] = waiting[size:]
        return [(item, future) for item, future in waiting[:size] if future.set_running_or_notify_cancel()]

    def _work(self, kind: Kind) -> None:
        if not (batch := self._take(kind)):
            return
        try:
            outcomes = self._run(kind, [item for item, _ in batch])
        except Exception as error:
            for _, future in batch:
                future.set_exception(error)
        else:
            for (_, future), outcome in zip(batch, outcomes, strict=True):
                future.set_result(outcome)
