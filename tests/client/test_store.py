import asyncio
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from promptopt.bridge import wait_for
from promptopt.errors import BudgetSpent, InputError, PromptoptError
from promptopt.models.client import Client
from promptopt.models.request import Reply, Request
from promptopt.spec.space import Budget, Model, Price
from promptopt.store.database import open_store
from promptopt.store.holdouts import record_use
from promptopt.store.journal import Journal
from promptopt.store.ledger import Ledger
from promptopt.store.sql import VERSION

HERE = Path(__file__).parent
MODEL = Model(model="openai/small", price=Price(input=0, output=10), max_tokens=1000)


async def instant(request):
    return Reply("new", 10, 10)


def request(text):
    return Request(MODEL, [{"role": "user", "content": str(text)}], "target")


@contextmanager
def hanging_worker(storage):
    command = [sys.executable, HERE / "worker.py", storage or ""]
    environment = os.environ | {"PYTHONPATH": str(HERE.parents[1])}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield process
        finally:
            process.kill()


def test_documents_last_and_the_first_default_wins(storage):
    with open_store(storage) as database:
        assert database.get("notes", "a") is None
        assert [database.setdefault("notes", "a", value) for value in ({"x": 1}, 2)] == [{"x": 1}] * 2
        database.put("notes", "b", 1)
        database.put("notes", "b", 2)
    with open_store(storage) as database:
        assert (database.get("notes", "b"), database.get("other", "b")) == (2, None)


def test_a_newer_format_is_refused(storage):
    with open_store(storage) as database:
        database.put("store", "version", VERSION + 1)
    with pytest.raises(InputError, match="Upgrade promptopt"):
        open_store(storage)


def test_a_damaged_file_is_named_and_left_alone():
    path = Path("runs/promptopt.db")
    path.parent.mkdir()
    path.write_text("not a database" * 100)
    with pytest.raises(PromptoptError, match=r"promptopt\.db.*Move the file"):
        open_store()
    assert path.read_text() == "not a database" * 100


@pytest.mark.parametrize(
    "url", ["postgresql://me:s3cret-word@127.0.0.1:1/db", "mysql://me:s3cret-word@x", "s3cret"]
)
def test_a_bad_url_is_a_clear_error_without_its_password(url):
    with pytest.raises(PromptoptError, match=r"postgresql|promptopt\[postgres") as raised:
        open_store(url)
    assert "s3cret" not in str(raised.value)


def test_a_full_disk_stops_the_spending_and_loses_no_stored_reply(caller):
    sent = []

    async def bulky(request):
        sent.append(request)
        return Reply("x" * 20_000, 10, 10)

    async def run():
        with open_store() as database:
            with database.session() as session:
                session.exec_driver_sql("PRAGMA max_page_count = 150").close()
            client = Client(database, Ledger(database, "run", Budget()), bulky)
            calls = (client.complete(request(number)) for number in range(500))
            return await asyncio.gather(*calls, return_exceptions=True)

    outcomes = wait_for(run())
    stored = sum(isinstance(outcome, Reply) for outcome in outcomes)
    assert "The disk is full" in str(outcomes[-1])
    assert 0 < stored < len(sent) <= stored + 2 * 64
    resumed = caller.ask(MODEL, range(500), transport=instant)
    assert sum(reply.text != "new" for reply in resumed) >= stored


def test_after_failures_and_a_kill_only_unpaid_calls_are_made_and_lost_ones_count(caller, storage):
    caller.url = storage
    with hanging_worker(storage):
        pass
    replies = caller.ask(MODEL, range(6), transport=instant, usd=1)
    assert [reply.text for reply in replies] == ["paid"] * 3 + ["new"] * 3
    assert caller.spent.calls == 6 + 3 + 3 + 3
    # Twice the average bill for each lost call, and the dearest bill once.
    assert (caller.spent.assumed_calls, caller.spent.assumed_usd) == (3, pytest.approx(7 * 0.0001))
    assert caller.spent.usd == pytest.approx((7 + 6) * 0.0001)


def test_commands_that_start_together_in_one_folder_do_not_harm_each_other(caller, storage):
    def command(account):
        mine = type(caller)()
        mine.url = storage
        texts = [f"{account} {number}" for number in range(200)]
        outcomes = asyncio.run(mine.gather(MODEL, texts, transport=instant, account=account))
        return {type(outcome) for outcome in outcomes}, mine.spent.calls

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(command, "abcd")) == [({Reply}, 200)] * 4


def test_holdout_uses_are_counted_by_row_across_runs(storage):
    rows = [f"row{number}" for number in range(1200)]
    with open_store(storage) as database:
        assert [record_use(database, rows, test) for test in "aba"] == [1, 2, 1]
        assert record_use(database, [*rows[5:], "new", "newer"], "c") == 3
        assert record_use(database, ["other", "another", rows[0]], "d") == 1


def test_a_step_is_computed_once_unless_it_raises(storage):
    outcomes = [RuntimeError("first try"), None]

    async def compute():
        await asyncio.sleep(0.01)
        if error := outcomes.pop(0):
            raise error

    async def run(database):
        steps = Journal(database, "run")
        return await asyncio.gather(*(steps.once("step", compute) for _ in range(3)), return_exceptions=True)

    with open_store(storage) as database:
        assert sorted(map(str, wait_for(run(database)))) == ["None", "None", "first try"]
        assert wait_for(run(database)) == [None] * 3


def test_workers_share_the_steps_the_budget_and_the_cache(postgres_url):
    computed, sent = [], []

    async def sampled(request):
        sent.append(request)
        reply = Reply(f"reply {len(sent)}", 10, 10)
        await asyncio.sleep(0.02)
        return reply

    async def work(database):
        steps, slots = Journal(database, "run"), asyncio.Semaphore(2)
        async with Client(database, Ledger(database, "run", Budget(calls=60)), sampled) as client:

            async def compute(number):
                computed.append((number, id(database)))
                return (await client.complete(request(number))).text

            shared = await client.complete(request("everyone asks this"))
            texts = await asyncio.gather(
                *(steps.once(f"step {n}", lambda n=n: compute(n), slots=slots) for n in range(30))
            )
            more = (client.complete(request((id(database), n))) for n in range(30))
            return shared.text, texts, await asyncio.gather(*more, return_exceptions=True)

    async def run(databases):
        return await asyncio.gather(*map(work, databases))

    with ExitStack() as stack:
        results = wait_for(run([stack.enter_context(open_store(postgres_url)) for _ in range(3)]))
    assert results[0][:2] == results[1][:2] == results[2][:2]
    assert sorted(number for number, _ in computed) == list(range(30))
    assert len({worker for _, worker in computed}) == 3
    assert len(sent) == 60
    assert {type(outcome) for result in results for outcome in result[2]} == {Reply, BudgetSpent}


def test_a_worker_waits_for_a_living_one_and_takes_over_from_a_dead_one(caller, postgres_url):
    caller.url = postgres_url

    async def mine():
        return "taken over"

    async def run(other):
        # The other worker holds $0.03, which leaves no room for this call while it lives.
        async with caller.client(instant, usd=0.05) as client:
            with open_store(postgres_url) as database:
                waiting = asyncio.gather(
                    Journal(database, "run").once("step", mine), client.complete(request(9))
                )
                await asyncio.sleep(0.5)
                assert (caller.ledger.spent().calls, database.get("steps/run", "step")) == (12, None)
                other.kill()
                return await waiting

    with hanging_worker(postgres_url) as other:
        step, reply = wait_for(run(other))
    assert (step, reply.text) == ("taken over", "new")
    assert (caller.spent.assumed_calls, caller.spent.usd) == (3, pytest.approx(0.0011))


def test_a_lost_connection_is_a_clear_error_and_stops_the_spending(caller, postgres_url):
    caller.url, sent = f"{postgres_url}&application_name=to_be_cut_off", []

    async def cuts_off(request):
        sent.append(request)
        with open_store(postgres_url) as other, other.session() as session:
            ours = "pg_stat_activity WHERE application_name = 'to_be_cut_off'"
            session.exec_driver_sql(f"SELECT pg_terminate_backend(pid, 1000) FROM {ours}")
        return Reply("new", 10, 10)

    with pytest.raises(PromptoptError, match="Cannot use the database"):
        caller.ask(MODEL.model_copy(update={"concurrency": 1}), range(10), transport=cuts_off)
    assert len(sent) <= 2


def test_a_database_that_goes_silent_is_given_up_on(caller, postgres_url, monkeypatch):
    caller.url, sent = postgres_url, []
    with open_store(postgres_url) as other, ExitStack() as stack:

        async def blocks_the_table(request):
            if not sent:
                documents = stack.enter_context(other.transaction("blocker"))
                documents.execute("LOCK TABLE promptopt_documents")
                monkeypatch.setattr("promptopt.store.postgres.SILENT_SECONDS", 0.3)
            sent.append(request)
            return Reply("new", 10, 10)

        with pytest.raises(PromptoptError, match=r"Cannot use the database.*has not answered for 0.3 s"):
            caller.ask(MODEL.model_copy(update={"concurrency": 1}), range(10), transport=blocks_the_table)
        monkeypatch.setattr("promptopt.store.postgres.SILENT_SECONDS", 30)
    assert len(sent) <= 2
