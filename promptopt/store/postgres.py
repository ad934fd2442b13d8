"""The store that workers share. The server frees a dead worker's advisory locks, so nothing needs a lease."""

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, cast

import psycopg
from sqlalchemy import URL, Connection, create_engine, event

from promptopt.records import digest
from promptopt.spec.redaction import redact
from promptopt.store.base import JSON
from promptopt.store.batches import Batches
from promptopt.store.sql import GET_ONE, PUT, SqlStore, undone_on_error

SILENT_SECONDS = 30.0
"""Longer than the server takes to notice that the holder of a lock has gone."""
_KEEPALIVE = "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3"


class _ImpatientConnection(psycopg.Connection[Any]):
    """The server's own time-outs are no help when it is the server that has gone silent."""

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, timeout or SILENT_SECONDS)
        except psycopg.OperationalError:
            if self.pgconn.transaction_status != psycopg.pq.TransactionStatus.ACTIVE:
                raise
            self.pgconn.finish()
            raise psycopg.OperationalError(f"it has not answered for {SILENT_SECONDS:g} s") from None


class PostgresStore(SqlStore):
    shared = True

    def __init__(self, url: URL) -> None:
        engine = create_engine(url, isolation_level="AUTOCOMMIT", connect_args={"connect_timeout": 10})
        event.listen(
            engine, "do_connect", lambda _, __, args, named: _ImpatientConnection.connect(*args, **named)
        )
        self._locks = Batches(self, self._call_lock_functions)
        super().__init__(engine, redact(url.render_as_string()))

    @contextmanager
    def editing(self, namespace: str, key: str) -> Iterator[dict[str, JSON]]:
        # Every worker queues for this lock. Statements go together, so it is held for one round trip.
        with self._connection() as connection, undone_on_error(connection):
            cursor = psycopg.ClientCursor(cast(Any, connection.connection.driver_connection))
            cursor.execute(f"{self._begin_alone(key)}; {GET_ONE}", (namespace, key))
            row = cursor.set_result(-1).fetchone()
            document = json.loads(row[1]) if row else {}
            yield document
            cursor.execute(f"{PUT}; COMMIT", (namespace, key, json.dumps(document)))

    @asynccontextmanager
    async def claim(self, name: str) -> AsyncIterator[bool]:
        claim = self._locks.submit(f"pg_try_advisory_lock({_lock_number(name)})")
        try:
            yield await claim
        finally:
            if claim.cancelled() or claim.result():
                await self._locks.submit(f"pg_advisory_unlock({_lock_number(name)})")

    def join(self, worker: str) -> None:
        self._call_lock_functions([f"pg_try_advisory_lock({_lock_number(worker)})"])

    def is_living(self, worker: str) -> bool:
        return not self._call_lock_functions([f"pg_try_advisory_xact_lock_shared({_lock_number(worker)})"])[0]

    def _call_lock_functions(self, calls: list[str]) -> list[bool]:
        with self.session() as session:
            return session.exec_driver_sql(f"SELECT ARRAY[{', '.join(calls)}]").scalar_one()

    def _configure(self, session: Connection) -> None:
        session.exec_driver_sql(_KEEPALIVE)

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        with self._explained(), self._engine.connect() as connection:
            yield connection

    def _begin_alone(self, name: str) -> str:
        return f"BEGIN; SELECT pg_advisory_xact_lock({_lock_number(name)})"


def _lock_number(name: str) -> int:
    return int(digest(name)[:15], 16)
