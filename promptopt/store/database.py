"""Choosing a store."""

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from promptopt.errors import InputError
from promptopt.spec.redaction import remember
from promptopt.store.base import Store
from promptopt.store.layout import runs_folder
from promptopt.store.sqlite import SqliteStore


def open_store(url: str | None = None) -> Store:
    """`runs/promptopt.db` by default, a PostgreSQL URL for several workers, or "sqlite://" for memory."""
    if not url:
        return SqliteStore(URL.create("sqlite", database=str(runs_folder() / "promptopt.db")))
    remember(url)
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        parsed = URL.create("unreadable")
    if parsed.drivername == "sqlite":
        return SqliteStore(parsed)
    if parsed.drivername not in ("postgres", "postgresql", "postgresql+psycopg"):
        raise InputError("The storage must be a URL such as postgresql://user:password@host:5432/database.")
    try:
        from promptopt.store.postgres import PostgresStore
    except ModuleNotFoundError as error:
        raise InputError(f"PostgreSQL needs {error.name}: install promptopt[postgres].") from None
    return PostgresStore(parsed.set(drivername="postgresql+psycopg"))
