import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

from promptopt.bridge import wait_for
from promptopt.errors import CallFailed
from promptopt.models.request import Reply, Request
from promptopt.spec.space import Model, Price, TargetModel
from tests.simulation.fast_clock import run_fast

MODEL = Model(model="openai/small", price=Price(input=1, output=2))
QUESTION = [{"role": "user", "content": "question"}]


class Counting:
    def __init__(self):
        self.calls = 0

    async def __call__(self, request):
        self.calls += 1
        reply = Reply(f"reply {self.calls}", 100, 10)
        await asyncio.sleep(0.001)
        return reply


def test_a_warm_cache_spends_nothing_and_gives_the_same_serving_cost(caller, storage):
    caller.url, transport = storage, Counting()

    async def run(account):
        async with caller.client(transport, account) as client:
            with client.metered() as charges:
                reply = await asyncio.create_task(client.complete(Request(MODEL, QUESTION, "target")))
            return reply, client.cost(MODEL, reply), charges

    cold = wait_for(run("first"))
    assert (caller.spent.calls, caller.spent.usd) == (1, pytest.approx(120e-6))
    assert wait_for(run("second")) == cold
    assert (caller.spent.calls, caller.spent.usd, transport.calls) == (0, 0, 1)
    assert [cold[1]] == list(cold[2].values()) == [pytest.approx(120e-6)]


def test_identical_requests_in_flight_share_one_call(caller):
    transport = Counting()
    assert {reply.text for reply in caller.ask(MODEL, ["same"] * 20, transport=transport)} == {"reply 1"}


def test_a_waiter_takes_over_from_a_cancelled_call(caller):
    async def run():
        started = asyncio.Event()

        async def hangs_once(request):
            if not started.is_set():
                started.set()
                await asyncio.Event().wait()
            return Reply("second try", 1, 1)

        async with caller.client(hangs_once) as client:
            first, second = (
                asyncio.create_task(client.complete(Request(MODEL, QUESTION, "target"))) for _ in range(2)
            )
            await started.wait()
            first.cancel()
            return await second

    assert wait_for(run()).text == "second try"
    assert caller.spent.calls == 2


@pytest.mark.parametrize(
    ("change", "calls"),
    [
        ({"temperature": 0.5}, 2),
        ({"max_tokens": 9}, 2),
        ({"params": {"top_p": 0.5}}, 2),
        ({"json_schema": {"type": "object"}}, 2),
        ({"api_base": "http://127.0.0.1:2/v1?key=old-key-0001"}, 2),
        ({"api_base": "http://127.0.0.1:1/v1?key=new-key-0002"}, 1),
        ({"timeout": 5, "concurrency": 2, "price": Price(input=3, output=3)}, 1),
    ],
)
def test_only_what_shapes_a_reply_separates_cached_replies(caller, change, calls):
    model, transport = (
        TargetModel(model="openai/small", api_base="http://127.0.0.1:1/v1?key=old-key-0001"),
        Counting(),
    )
    caller.ask(model, transport=transport)
    caller.ask(model.model_copy(update=change), transport=transport)
    assert transport.calls == calls


def test_an_address_from_the_environment_separates_cached_replies(caller, serve, monkeypatch):
    for text in ("one server", "another"):
        monkeypatch.setenv("OPENAI_API_BASE", serve(lambda messages, text=text: text).url)
        assert caller.ask(MODEL)[0].text == text


def test_a_retrained_local_model_is_asked_again(caller, tmp_path):
    model, transport = Model(model=f"local/{tmp_path / 'tuned'}"), Counting()
    (tmp_path / "tuned").mkdir()
    for weights in ("first", None, "trained again"):
        if weights:
            (tmp_path / "tuned" / "model.safetensors").write_text(weights)
        caller.ask(model, transport=transport)
    assert transport.calls == 2


def test_fresh_neither_reads_nor_writes(caller):
    transport = Counting()
    texts = [
        caller.ask(MODEL, transport=transport, fresh=fresh)[0].text for fresh in (True, False, True, False)
    ]
    assert texts == ["reply 1", "reply 2", "reply 3", "reply 2"]


def test_a_rejected_reply_serves_a_resume_but_not_another_run(caller):
    settings = {"transport": Counting(), "accept": lambda reply: reply.text != "reply 1"}
    texts = [caller.ask(MODEL, account=account, **settings)[0].text for account in "aaba"]
    assert texts == ["reply 1", "reply 1", "reply 2", "reply 1"]


def test_a_failure_is_never_cached(caller):
    async def broken(request):
        raise CallFailed("boom")

    assert "boom" in str(run_fast(caller.gather(MODEL, ["question"], transport=broken))[0])
    assert caller.ask(MODEL, transport=Counting())[0].text == "reply 1"


def test_any_text_survives_the_store(caller, storage):
    async def odd(request):
        return Reply("Привет 🙂 \0 '%s' :name \ud800 sk-0123456789abcdefghijklmnop", 1, 1)

    caller.url = storage
    expected = "Привет 🙂 \0 '%s' :name ? sk-0123456789abcdefghijklmnop"
    assert [caller.ask(MODEL, transport=odd)[0].text for _ in range(2)] == [expected] * 2


def test_with_no_price_an_output_token_costs_four_input_tokens(caller):
    async def run():
        async with caller.client(Counting()) as client:
            return client.cost(Model(model="openai/unlisted"), Reply("", 100, 10))

    assert wait_for(run()) == 140


def test_a_bare_client_with_a_transport_loads_no_heavy_library():
    program = """
import asyncio, sys
from promptopt.models.client import Client
from promptopt.models.request import Reply, Request
from promptopt.spec.space import Model
async def transport(request): return Reply("hello")
print(asyncio.run(Client(None, None, transport).complete(Request(Model(model="gpt-4o"), [], "gate"))).text)
print({"litellm", "sqlalchemy"} & set(sys.modules))
"""
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", program], cwd=root, text=True) == "hello\nset()\n"
