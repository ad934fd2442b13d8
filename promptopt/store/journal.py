"""Steps of a run that are computed once, whichever worker gets there first and however often it resumes."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from weakref import WeakValueDictionary

from promptopt.store.base import JSON, Store
from promptopt.store.batches import KeyValueStore

POLL_SECONDS = 0.1


class Journal:
    def __init__(self, database: Store, run: str) -> None:
        self._database = database
        self._namespace = f"steps/{run}"
        # Each value is stored in a list of one, to tell a step that gave None from one not yet taken.
        self._store = KeyValueStore(database, self._namespace)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def stored(self, name: str) -> JSON | None:
        found = self._database.get(self._namespace, name)
        return found[0] if found else None

    async def once(
        self, name: str, compute: Callable[[], Awaitable[JSON]], *, slots: asyncio.Semaphore | None = None
    ) -> JSON:
        """The step's value as JSON gives it back: stored, computed here, or awaited from another worker.

        A step is claimed only while one of `slots` is held, and none is held while waiting for a worker.
        """
        async with self._turns.setdefault(name, asyncio.Lock()):
            while not (found := await self._store.first(name)):
                async with slots or nullcontext():
                    found = await self._take(name, compute)
                if found:
                    break
                await asyncio.sleep(POLL_SECONDS)
        return found[0]

    async def _take(self, name: str, compute: Callable[[], Awaitable[JSON]]) -> list[JSON] | None:
        async with self._database.claim(f"{self._namespace}/{name}") as ours:
            if not ours:
                return None
            return await self._store.first(name) or await self._store.add(name, [await compute()])
