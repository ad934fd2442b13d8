"""Paid replies, kept for every run that uses the same database."""

import asyncio
from collections.abc import Callable
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from promptopt.errors import PromptoptError
from promptopt.models.failures import TOO_LONG
from promptopt.models.request import Reply

if TYPE_CHECKING:
    from promptopt.store.base import Store
    from promptopt.store.ledger import Ledger

Accept = Callable[[Reply], bool]

_STOPS = "stops"
_FIELDS = [field.name for field in fields(Reply)]


class Cache:
    """A failed reply, such as an empty one, is kept for one account alone, to serve its resumes."""

    def __init__(self, database: "Store", ledger: "Ledger | None") -> None:
        # Imported here, since a client without a database should not load SQLAlchemy.
        from promptopt.store.batches import KeyValueStore

        self._store = KeyValueStore(database, "replies")
        self._database, self._ledger = database, ledger
        self._account = ledger.account if ledger else ""
        self._stops: int = database.get(_STOPS, self._account) or 0

    async def find(self, key: str) -> Reply | None:
        # The account's own reply comes first, so that a resume sees what the first run saw.
        found = await self._store.first(self._own(key), key)
        return Reply(**found) if found else None

    def keep(self, key: str, accept: Accept | None, reply: Reply) -> asyncio.Future[Reply]:
        """The write begins now, and goes ahead even if the caller is cancelled."""
        # A server can be given higher limits, and an empty reply may be a passing fault.
        lasting = reply.refusal != TOO_LONG and (reply.has_content or reply.refusal)
        if not lasting or (accept and not accept(reply)):
            key = self._own(key)
        kept = asyncio.create_task(
            self._kept(self._store.add(key, {name: getattr(reply, name) for name in _FIELDS}))
        )
        # When the ledger fails first, nobody is left to ask how this ended.
        kept.add_done_callback(lambda task: task.cancelled() or task.exception())
        return kept

    def forget_failures(self) -> None:
        """For a command that could not finish. The next one must find out whether the cause is mended."""
        self._database.put(_STOPS, self._account, self._stops + 1)

    async def drain(self) -> None:
        await self._store.drain()

    async def _kept(self, written: asyncio.Future[dict[str, Any]]) -> Reply:
        try:
            return Reply(**await written)
        except PromptoptError as error:
            if self._ledger:
                self._ledger.halt(error)
            raise

    def _own(self, key: str) -> str:
        return f"{key}/{self._account}{'+' * self._stops}"
