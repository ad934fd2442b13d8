"""The store of one machine. A run has one worker, which its folder's lock makes sure of."""

from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, contextmanager, nullcontext

from filelock import FileLock
from sqlalchemy import URL, Connection, create_engine

from promptopt.store.base import JSON
from promptopt.store.sql import SqlStore


class SqliteStore(SqlStore):
    shared = False

    def __init__(self, url: URL) -> None:
        options = {"timeout": 60, "check_same_thread": False}
        engine = create_engine(url, isolation_level="AUTOCOMMIT", connect_args=options)
        super().__init__(engine, url.database or "memory")

    @contextmanager
    def editing(self, namespace: str, key: str) -> Iterator[dict[str, JSON]]:
        with self.transaction(key) as documents:
            document = documents.get(namespace, key) or {}
            yield document
            documents.put_many(namespace, {key: document})

    def claim(self, name: str) -> AbstractAsyncContextManager[bool]:
        return nullcontext(True)

    def join(self, worker: str) -> None:
        """Nobody else will ask."""

    def is_living(self, worker: str) -> bool:
        return False

    def _configure(self, session: Connection) -> None:
        if self.url.database:
            # Two processes that switch a new file to WAL at once fail without waiting for each other.
            with FileLock(f"{self.url.database}.lock"):
                session.exec_driver_sql("PRAGMA journal_mode = WAL").close()
            session.exec_driver_sql("PRAGMA synchronous = NORMAL")

    def _connection(self) -> AbstractContextManager[Connection]:
        return self.session()

    def _begin_alone(self, name: str) -> str:
        return "BEGIN IMMEDIATE"
