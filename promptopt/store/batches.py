"""Many small database operations in few round trips."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from promptopt.store.base import JSON, Store

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_SHORTEST_SLEEP = 0.001


class Batches(Generic[Item, Outcome]):
    """Applies items in order, taking together all that arrived while the last batch ran.

    `delay` gives the seconds for which a batch waits for more.
    """

    def __init__(
        self,
        database: Store,
        apply: Callable[[list[Item]], Sequence[Outcome]],
        delay: Callable[[], float] = lambda: 0.0,
    ) -> None:
        self._remote = database.shared
        self._apply, self._delay = apply, delay
        self._waiting: list[tuple[Item, asyncio.Future[Outcome]]] = []
        self._worker: asyncio.Task[None] | None = None

    def submit(self, item: Item) -> asyncio.Future[Outcome]:
        """The item is applied even if its future is cancelled."""
        future: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return future

    async def drain(self) -> None:
        if self._worker and not self._worker.done():
            await asyncio.shield(self._worker)

    async def _work(self) -> None:
        while self._waiting:
            if (seconds := self._delay()) >= _SHORTEST_SLEEP:
                await asyncio.sleep(seconds)
            batch, self._waiting = self._waiting, []
            items = [item for item, _ in batch]
            try:
                # A write to a local file takes less time than the hop to a thread.
                outcomes = await asyncio.to_thread(self._apply, items) if self._remote else self._apply(items)
            except Exception as error:
                for _, future in batch:
                    if not future.done():
                        future.set_exception(error)
            else:
                for (_, future), outcome in zip(batch, outcomes, strict=True):
                    if not future.done():
                        future.set_result(outcome)


class KeyValueStore:
    """One namespace of documents that never change once stored."""

    def __init__(self, database: Store, namespace: str) -> None:
        self._database = database
        self._namespace = namespace
        self._reads = Batches(database, self._read)
        self._writes = Batches(database, self._write)

    def first(self, *keys: str) -> asyncio.Future[JSON | None]:
        """The document of the first key that has one."""
        return self._reads.submit(keys)

    def add(self, key: str, value: JSON) -> asyncio.Future[JSON]:
        """Gives the document that was stored first, which may be another worker's."""
        return self._writes.submit((key, value))

    async def drain(self) -> None:
        await self._reads.drain()
        await self._writes.drain()

    def _read(self, wanted: list[tuple[str, ...]]) -> list[JSON | None]:
        with self._database.documents() as documents:
            found = documents.get_many(self._namespace, {key for keys in wanted for key in keys})
        return [next((found[key] for key in keys if key in found), None) for keys in wanted]

    def _write(self, entries: list[tuple[str, JSON]]) -> list[JSON]:
        with self._database.documents() as documents:
            stored = documents.add_many(self._namespace, dict(reversed(entries)))
        return [stored[key] for key, _ in entries]
