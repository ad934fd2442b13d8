"""JSON documents in SQLite or PostgreSQL: replies, spend, steps and references."""

import json
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, Self, cast

from filelock import FileLock
from sqlalchemy import URL, Connection, bindparam, create_engine, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError

from promptopt.errors import InputError, PromptoptError
from promptopt.records import digest
from promptopt.spec.redaction import redact, remember
from promptopt.store.layout import runs_folder

VERSION = 1

JSON = Any

_CREATE = """CREATE TABLE IF NOT EXISTS promptopt_documents
    (namespace TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (namespace, key))"""
_SELECT = "SELECT key, value FROM promptopt_documents WHERE namespace = :namespace AND key "
_INSERT = "INSERT INTO promptopt_documents VALUES (:namespace, :key, :value) ON CONFLICT (namespace, key) DO "
_GET_ONE = text(_SELECT + "= :key")
_GET_MANY = text(_SELECT + "IN :keys").bindparams(bindparam("keys", expanding=True))
_ADD = text(_INSERT + "NOTHING")
_PUT = text(_INSERT + "UPDATE SET value = excluded.value")
_KEYS_A_QUERY = 500
# The server notices within half a minute that a worker's machine has gone, and frees its locks.
_KEEPALIVE = "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3"


def lock_number(name: str) -> int:
    """A name as the key of a PostgreSQL advisory lock."""
    return int(digest(name)[:15], 16)


class Documents:
    """The documents, as seen through one connection."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def get(self, namespace: str, key: str) -> JSON | None:
        row = self.connection.execute(_GET_ONE, {"namespace": namespace, "key": key}).first()
        return json.loads(row[1]) if row else None

    def get_many(self, namespace: str, keys: Collection[str]) -> dict[str, JSON]:
        wanted = list(keys)
        found: dict[str, str] = {}
        for start in range(0, len(wanted), _KEYS_A_QUERY):
            values = {"namespace": namespace, "keys": wanted[start : start + _KEYS_A_QUERY]}
            found.update(self.connection.execute(_GET_MANY, values).all())
        return {key: json.loads(value) for key, value in found.items()}

    def put_many(self, namespace: str, values: Mapping[str, JSON]) -> None:
        self.connection.execute(_PUT, _rows(namespace, values))

    def add_many(self, namespace: str, values: Mapping[str, JSON]) -> dict[str, JSON]:
        """Store those that are new. Returns what each key now holds."""
        rows = _rows(namespace, values)
        if self.connection.execute(_ADD, rows).rowcount == len(rows):
            return {row["key"]: json.loads(row["value"]) for row in rows}
        return self.get_many(namespace, values)


def _rows(namespace: str, values: Mapping[str, JSON]) -> list[dict[str, str]]:
    # Sorted, so that two workers who write the same keys cannot deadlock.
    return [{"namespace": namespace, "key": key, "value": json.dumps(values[key])} for key in sorted(values)]


class Database:
    """`runs/promptopt.db` by default, a PostgreSQL URL for several workers, or "sqlite://" for memory."""

    def __init__(self, url: str | None = None) -> None:
        self.url = _parsed(url) if url else URL.create("sqlite", database=str(runs_folder() / "promptopt.db"))
        self.shared = self.url.get_backend_name() == "postgresql"
        """Whether other workers may use the same account and steps."""
        options = {"connect_timeout": 10} if self.shared else {"timeout": 60, "check_same_thread": False}
        try:
            self._engine = create_engine(self.url, isolation_level="AUTOCOMMIT", connect_args=options)
        except ModuleNotFoundError as error:
            raise InputError(f"PostgreSQL needs {error.name}: install promptopt[postgres].") from None
        self._turn = threading.RLock()
        with ExitStack() as opened, self._explained():
            opened.callback(self._engine.dispose)
            self._session = opened.enter_context(self._engine.connect())
            self._prepare()
            self._opened = opened.pop_all()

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
    def documents(self) -> Iterator[Documents]:
        with self._pooled() if self.shared else self.session() as connection:
            yield Documents(connection)

    @contextmanager
    def transaction(self, name: str) -> Iterator[Documents]:
        """All or nothing, and alone among the transactions of this name."""
        with self.documents() as documents, _undone_on_error(documents.connection):
            documents.connection.exec_driver_sql(_begin_alone(name) if self.shared else "BEGIN IMMEDIATE")
            yield documents
            documents.connection.exec_driver_sql("COMMIT")

    @contextmanager
    def editing(self, namespace: str, key: str) -> Iterator[tuple[dict[str, JSON], Documents]]:
        """One document to change in place, with nobody else editing it."""
        if not self.shared:
            with self.transaction(key) as documents:
                document = documents.get(namespace, key) or {}
                yield document, documents
                documents.put_many(namespace, {key: document})
            return
        from psycopg import ClientCursor

        # Every worker queues for this lock. Statements go together, so it is held for one round trip.
        with self._pooled() as connection, _undone_on_error(connection):
            cursor = ClientCursor(cast(Any, connection.connection.driver_connection))
            place = {"namespace": namespace, "key": key}
            cursor.execute(f"{_begin_alone(key)}; {_GET_ONE.compile(connection)}", place)
            row = cursor.set_result(-1).fetchone()
            document = json.loads(row[1]) if row else {}
            yield document, Documents(connection)
            cursor.execute(f"{_PUT.compile(connection)}; COMMIT", place | {"value": json.dumps(document)})

    @contextmanager
    def _pooled(self) -> Iterator[Connection]:
        with self._explained(), self._engine.connect() as connection:
            yield connection

    def _prepare(self) -> None:
        if self.shared:
            self._session.exec_driver_sql(_KEEPALIVE)
        elif self.url.database:
            # Two processes that switch a new file to WAL at once fail without waiting for each other.
            with FileLock(f"{self.url.database}.lock"):
                self._session.exec_driver_sql("PRAGMA journal_mode = WAL").close()
            self._session.exec_driver_sql("PRAGMA synchronous = NORMAL")
        with self.transaction("schema") as documents:
            documents.connection.exec_driver_sql(_CREATE)
            version = documents.add_many("store", {"version": VERSION})["version"]
        if version > VERSION:
            raise InputError(
                f"{self._place} has format {version}, and this promptopt reads up to {VERSION}. "
                "Upgrade promptopt."
            )

    @property
    def _place(self) -> str:
        return redact(self.url.render_as_string()) if self.shared else self.url.database or "memory"

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, self._engine.dialect.loaded_dbapi.Error) as error:
            cause = redact(str(getattr(error, "orig", error))).strip().partition("\n")[0]
            if any(sign in cause for sign in ("is full", "No space left", "disk I/O error")):
                advice = "The disk is full or failing. Free some space and run the same command again."
            elif any(sign in cause for sign in ("not a database", "malformed")):
                advice = "Move the file away to start afresh, without its cache and record of spend."
            else:
                advice = "Run the same command again once that is mended."
            raise PromptoptError(f"Cannot use the database {self._place}: {cause}. {advice}") from None


def _begin_alone(name: str) -> str:
    return f"BEGIN; SELECT pg_advisory_xact_lock({lock_number(name)})"


@contextmanager
def _undone_on_error(connection: Connection) -> Iterator[None]:
    driver = connection.connection
    try:
        yield
    except BaseException:
        if driver.is_valid:
            driver.rollback()
        raise


def _parsed(url: str) -> URL:
    remember(url)
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        parsed = None
    if parsed and parsed.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        return parsed.set(drivername="postgresql+psycopg")
    if parsed and parsed.drivername == "sqlite":
        return parsed
    raise InputError("The storage must be a URL such as postgresql://user:password@host:5432/database.")
