import asyncio
import os
import uuid
from contextlib import asynccontextmanager

import pytest

from promptopt.bridge import wait_for
from promptopt.models.client import Client
from promptopt.models.request import Request
from promptopt.spec.space import Budget
from promptopt.store.database import Database
from promptopt.store.ledger import Ledger


class Caller:
    """Each `ask` is a command of its own: a new client, ledger and connection on the same store."""

    def __init__(self):
        self.url = None
        self.spent = None

    @asynccontextmanager
    async def client(self, transport=None, account="run", **budget):
        with Database(self.url) as database:
            ledger = self.ledger = Ledger(database, account, Budget(**budget))
            try:
                async with Client(database, ledger, transport) as client:
                    yield client
            finally:
                self.spent = ledger.spent()

    async def gather(self, model, texts, *, purpose="target", accept=None, fresh=False, **settings):
        """A reply or an error for each text."""
        async with self.client(**settings) as client:
            client.check([model])
            requests = (Request(model, [{"role": "user", "content": str(text)}], purpose) for text in texts)
            calls = (client.complete(request, accept=accept, fresh=fresh) for request in requests)
            return await asyncio.gather(*calls, return_exceptions=True)

    def ask(self, model, texts=("question",), **settings):
        return wait_for(self.gather(model, texts, **settings))


@pytest.fixture
def caller():
    return Caller()


@pytest.fixture
def postgres_url():
    """An empty schema of its own on the server that PROMPTOPT_TEST_POSTGRES names."""
    url = os.environ.get("PROMPTOPT_TEST_POSTGRES") or pytest.skip("PROMPTOPT_TEST_POSTGRES is not set")
    psycopg = pytest.importorskip("psycopg")
    schema = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        yield f"{url}{'&' if '?' in url else '?'}options=-csearch_path%3D{schema}"
        connection.execute(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture(params=["sqlite", "postgres"])
def storage(request):
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else None
