"""A process to kill. Six calls fail once; three are then answered, and three hang within a step."""

import asyncio
import sys

from promptopt.errors import CallFailed
from promptopt.models.client import Client
from promptopt.models.request import Reply, Request
from promptopt.spec.space import Budget, Model, Price
from promptopt.store.database import open_store
from promptopt.store.journal import Journal
from promptopt.store.ledger import Ledger

MODEL = Model(model="openai/small", price=Price(input=0, output=10), max_tokens=1000, concurrency=4)


async def main(storage):
    throttled, hanging = set(), []

    async def transport(request):
        number = int(request.messages[0]["content"])
        if number not in throttled:
            throttled.add(number)
            raise CallFailed("429")
        if number < 3:
            return Reply("paid", 10, 10)
        hanging.append(number)
        return await asyncio.Future()

    async def step():
        for numbers in (range(3), range(3, 6)):
            calls = asyncio.gather(
                *(
                    client.complete(Request(MODEL, [{"role": "user", "content": str(n)}], "target"))
                    for n in numbers
                )
            )
            while not calls.done() and len(hanging) < 3:
                await asyncio.sleep(0.01)
        print("ready", flush=True)
        await calls

    database = open_store(storage or None)
    async with Client(database, Ledger(database, "run", Budget(usd=1)), transport) as client:
        await Journal(database, "run").once("step", step)


asyncio.run(main(sys.argv[1]))
