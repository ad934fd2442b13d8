"""What the SQLite and PostgreSQL stores have in common: one table of JSON documents."""

import json
import threading
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Self

from sqlalchemy import URL, Connection, Engine
from sqlalchemy.exc import DBAPIError

from promptopt.errors import InputError, PromptoptError
from promptopt.spec.redaction import redact
from promptopt.store.base import JSON

VERSION = 2

_CREATE = """CREATE TABLE IF NOT EXISTS promptopt_documents
    (namespace TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (namespace, key))"""
_SELECT = "SELECT key, value FROM promptopt_documents WHERE namespace = %s AND key "
_INSERT = "INSERT INTO promptopt_documents VALUES (%s, %s, %s) ON CONFLICT (namespace, key) DO "
GET_ONE = _SELECT + "= %s"
_ADD = _INSERT + "NOTHING"
PUT = _INSERT + "UPDATE SET value = excluded.value"
_KEYS_A_QUERY = 500


class SqlDocuments:
    """On the driver's own cursor: each call makes several statements, and SQLAlchemy doubles their cost."""

    def __init__(self, connection: Connection) -> None:
        self._cursor = connection.connection.cursor()
        self._mark = "?" if connection.dialect.paramstyle == "qmark" else "%s"

    def execute(self, statement: str, *values: str) -> None:
        self._cursor.execute(statement.replace("%s", self._mark), values)

    def get(self, namespace: str, key: str) -> JSON | None:
        return self.get_many(namespace, [key]).get(key)

    def get_many(self, namespace: str, keys: Collection[str]) -> dict[str, JSON]:
        wanted = list(keys)
        found: dict[str, str] = {}
        for start in range(0, len(wanted), _KEYS_A_QUERY):
            some = wanted[start : start + _KEYS_A_QUERY]
            self.execute(f"{_SELECT}IN ({', '.join(['%s'] * len(some))})", namespace, *some)
            found.update(self._cursor.fetchall())
        return {key: json.loads(value) for key, value in found.items()}

    def put_many(self, namespace: str, values: Mapping[str, JSON]) -> None:
        self._insert(PUT, namespace, values)

    def add_many(self, namespace: str, values: Mapping[str, JSON]) -> dict[str, JSON]:
        """Store those that are new. Returns what each key now holds."""
        rows = self._insert(_ADD, namespace, values)
        if self._cursor.rowcount == len(rows):
            return {key: json.loads(value) for _, key, value in rows}
        return self.get_many(namespace, values)

    def _insert(self, statement: str, namespace: str, values: Mapping[str, JSON]) -> list[tuple[str, ...]]:
        # Sorted, so that two workers who write the same keys cannot deadlock.
        rows: list[tuple[str, ...]] = [(namespace, key, json.dumps(values[key])) for key in sorted(values)]
        self._cursor.executemany(statement.replace("%s", self._mark), rows)
        return rows


class SqlStore(ABC):
    shared: bool

    def __init__(self, engine: Engine, place: str) -> None:
        """`place` names the database in messages."""
        self.url: URL = engine.url
        self._engine, self._place = engine, place
        self._turn = threading.RLock()
        self._lost = ""
        with ExitStack() as opened, self._explained():
            opened.callback(engine.dispose)
            self._session = opened.enter_context(engine.connect())
            self._configure(self._session)
            self._upgrade()
            self._opened = opened.pop_all()

    @abstractmethod
    def _configure(self, session: Connection) -> None: ...

    @abstractmethod
    def _connection(self) -> AbstractContextManager[Connection]: ...

    @abstractmethod
    def _begin_alone(self, name: str) -> str: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._turn:
            self._opened.close()

    def get(self, namespace: str, key: str) -> JSON | None:
        with self.documents() as documents:
            return documents.get(namespace, key)

    def put(self, namespace: str, key: str, value: JSON) -> None:
        with self.documents() as documents:
            documents.put_many(namespace, {key: value})

    def setdefault(self, namespace: str, key: str, value: JSON) -> JSON:
        with self.documents() as documents:
            return documents.add_many(namespace, {key: value})[key]

    @contextmanager
    def session(self) -> Iterator[Connection]:
        """The connection that lasts as long as this object, and so can hold locks."""
        with self._turn, self._explained():
            yield self._session

    @contextmanager
    def documents(self) -> Iterator[SqlDocuments]:
        with self._connection() as connection:
            yield SqlDocuments(connection)

    @contextmanager
    def transaction(self, name: str) -> Iterator[SqlDocuments]:
        with self._connection() as connection, undone_on_error(connection):
            documents = SqlDocuments(connection)
            documents.execute(self._begin_alone(name))
            yield documents
            documents.execute("COMMIT")

    def _upgrade(self) -> None:
        with self.transaction("schema") as documents:
            documents.execute(_CREATE)
            version = documents.get("store", "version") or 0
            if version > VERSION:
                raise InputError(
                    f"{self._place} has format {version}, and this promptopt reads up to {VERSION}. "
                    "Upgrade promptopt."
                )
            if version < VERSION:
                documents.put_many("store", {"version": VERSION})

    @contextmanager
    def _explained(self) -> Iterator[None]:
        if self._lost:
            raise PromptoptError(self._lost)
        try:
            yield
        except (DBAPIError, self._engine.dialect.loaded_dbapi.Error, json.JSONDecodeError) as error:
            cause = redact(str(getattr(error, "orig", error))).strip().partition("\n")[0]
            if isinstance(error, json.JSONDecodeError):
                cause = "a stored document is malformed"
            if any(sign in cause for sign in ("is full", "No space left", "disk I/O error")):
                advice = "The disk is full or failing. Free some space and run the same command again."
            elif any(sign in cause for sign in ("not a database", "malformed")):
                advice = (
                    "Move the file away, and search again with a new --out. That starts afresh, without the "
                    "cache and the record of spend. Finished runs still open and export."
                )
            else:
                advice = "Run the same command again once that is mended."
            message = f"Cannot use the database {self._place}: {cause}. {advice}"
            # A worker's locks may have gone with its connection, and each further try could wait as long.
            self._lost = message if self.shared else ""
            raise PromptoptError(message) from None


@contextmanager
def undone_on_error(connection: Connection) -> Iterator[None]:
    driver = connection.connection
    try:
        yield
    except BaseException:
        if driver.is_valid:
            with suppress(connection.dialect.loaded_dbapi.Error):
                driver.rollback()
        raise
