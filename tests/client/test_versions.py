"""A model can be replaced behind its name. Its old answers must not then be compared with new ones."""

import asyncio
import itertools
import sqlite3
import time
from contextlib import closing

import pytest

from promptopt.errors import CallFailed
from promptopt.models.request import Reply, Request
from promptopt.spec.space import Model

MODEL = Model(model="openai/small")
DATED = "small-2026-01-01"


class Upgradable:
    def __init__(self, caller, monkeypatch):
        self.caller, self.release, self.version, self.hours, self.calls = caller, "old", "", 0, 0
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + 3600 * self.hours)

    async def __call__(self, request):
        self.calls += 1
        return Reply(self.release, 1, 1, version=self.version)

    def pair(self, candidate, run, old_model=MODEL):
        sides = (MODEL, candidate), (old_model, "baseline")

        async def compared():
            async with self.caller.client(self, run) as client:
                requests = [Request(model, [{"content": text}], "target") for model, text in sides]
                return await client.from_one_version([lambda r=r: client.complete(r) for r in requests])

        return [reply.text for reply in asyncio.run(compared())]


@pytest.fixture
def model(caller, monkeypatch):
    return Upgradable(caller, monkeypatch)


@pytest.mark.parametrize(
    ("before", "after", "run", "hours"),
    [
        (DATED, "small-2026-06-01", "second", 0),
        (DATED, "small-2026-06-01", "first", 0),
        ("", "", "second", 0),
        ("small", "small", "second", 0),
        ("", "", "first", 25),
        (DATED, DATED, "second", 25),
    ],
)
def test_both_sides_come_from_one_version_and_each_pair_is_paid_for_once(model, before, after, run, hours):
    model.version = before
    assert model.pair("one", "first") == ["old", "old"]
    model.release, model.version, model.hours = "new", after, hours

    assert [model.pair(candidate, run) for candidate in ("two", "three")] == [["new", "new"]] * 2
    assert model.calls == 5

    model.hours += 100
    assert [model.pair(candidate, "third") for candidate in ("one", "two")] == [
        ["old", "old"],
        ["new", "new"],
    ]
    assert model.calls == 5


@pytest.mark.parametrize(("version", "run"), [(DATED, "second"), ("", "first")])
def test_a_recent_answer_is_reused_by_its_own_run_and_by_any_if_its_version_is_dated(model, version, run):
    model.version = version
    model.pair("one", "first")
    model.hours = 20
    model.pair("two", run)
    assert model.calls == 3


def test_a_baseline_on_another_model_is_as_recent_as_its_rival(model):
    other = Model(model="openai/other")
    model.pair("one", "first", other)
    model.release = "new"

    pairs = [model.pair(candidate, "second", other) for candidate in ("two", "three", "one")]

    assert (pairs, model.calls) == ([["new", "new"], ["new", "new"], ["old", "old"]], 5)


def test_answers_that_never_agree_in_version_are_missing_data(model, monkeypatch):
    numbers = itertools.count()
    monkeypatch.setattr(Upgradable, "version", property(lambda _: f"v{next(numbers)}"), raising=False)
    with pytest.raises(CallFailed, match="different versions"):
        model.pair("one", "first")


@pytest.mark.parametrize(("run", "paid"), [("first", 1), ("second", 2)])
def test_replies_of_format_1_serve_their_own_run_and_each_other(model, run, paid):
    model.pair("one", "first")
    with closing(sqlite3.connect("runs/promptopt.db")) as database, database:
        later_fields = "'$.time', '$.run', '$.began_in_format', '$.tallies', '$.in_flight'"
        database.execute(f"UPDATE promptopt_documents SET value = json_remove(value, {later_fields})")
    model.calls, model.hours = 0, 1000

    model.pair("one", run)
    assert model.calls == 0
    model.pair("two", run)
    assert model.calls == paid
