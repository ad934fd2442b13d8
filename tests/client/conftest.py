import asyncio
import os
import uuid
from contextlib import asynccontextmanager
from dataclasses import dataclass

import pytest
from aiohttp import web

from promptopt.bridge import wait_for
from promptopt.models.client import Client
from promptopt.models.request import Request
from promptopt.spec.space import Budget, Model, Price, TargetModel
from promptopt.store.database import open_store
from promptopt.store.ledger import Ledger
from tests.simulation.providers import KEY


class Caller:
    """Each `ask` is a command of its own: a new client, ledger and connection on the same store."""

    def __init__(self):
        self.url = None
        self.spent = None

    @asynccontextmanager
    async def client(self, transport=None, account="run", **budget):
        with open_store(self.url) as database:
            ledger = self.ledger = Ledger(
                database, account, Budget(**budget), asyncio.get_running_loop().time
            )
            try:
                async with Client(database, ledger, transport) as client:
                    yield client
            finally:
                self.spent = ledger.spent()

    async def gather(self, model, texts, *, purpose="target", accept=None, fresh=False, tools=(), **settings):
        """A reply or an error for each text, or list of messages."""
        async with self.client(**settings) as client:
            client.check([model])
            chats = (
                text if isinstance(text, list) else [{"role": "user", "content": str(text)}] for text in texts
            )
            requests = (Request(model, messages, purpose, tools=tools) for messages in chats)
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


@dataclass
class Provider:
    model: Model
    bodies: list


@pytest.fixture
def provider(serve, monkeypatch):
    """Plays the given responses in turn, and the last one from then on."""
    for name in ("OPENAI", "ANTHROPIC", "GEMINI", "OPENROUTER"):
        monkeypatch.setenv(f"{name}_API_KEY", KEY)

    def start(name, *responses, **settings):
        bodies = []

        def play(request, body):
            if request.path.endswith("/api/show"):
                return web.json_response({})
            bodies.append(body)
            return responses[min(len(bodies), len(responses)) - 1](request)

        url = serve(str, fault=play).url
        monkeypatch.setenv("OLLAMA_API_BASE", url)
        settings = {"price": Price(input=1, output=10), **settings}
        return Provider(TargetModel(model=name, api_base=url, **settings), bodies)

    return start
