"""Pacing and giving up, on a simulated clock."""

import asyncio
import itertools
import random

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from promptopt.errors import CallFailed, ProviderDown
from promptopt.models.client import Client
from promptopt.models.failures import Failure
from promptopt.models.headers import allowance, retry_after, seconds_until
from promptopt.models.request import Reply, Request
from promptopt.spec.space import Model
from tests.simulation.fast_clock import run_fast
from tests.simulation.limiters import Bucket, FixedWindow, SlidingWindow
from tests.simulation.server import completion


class Provider:
    def __init__(self, fault=lambda now, text: None, latency=0.5):
        self.fault, self.latency = fault, latency
        self.attempts, self.in_flight, self.seconds = [], [0], 0.0
        self.now = None

    async def send(self, request):
        text = request.messages[0]["content"]
        self.attempts.append((self.now(), text))
        if failure := self.fault(self.now(), text):
            await asyncio.sleep(0.01)
            raise failure
        self.in_flight.append(self.in_flight[-1] + 1)
        try:
            await asyncio.sleep(self.latency(self.in_flight[-1]) if callable(self.latency) else self.latency)
        finally:
            self.in_flight.append(self.in_flight[-1] - 1)
        return Reply("answer", 100, 900)

    def run(self, work):
        async def timed():
            self.now = asyncio.get_running_loop().time
            outcome = await work(Client(None, None, self.send))
            self.seconds = self.now()
            return outcome

        random.seed(0)
        return run_fast(timed())

    def ask(self, count, **settings):
        def all_at_once(client):
            calls = (client.complete(request(number, **settings)) for number in range(count))
            return asyncio.gather(*calls, return_exceptions=True)

        return self.run(all_at_once)


def request(number, **settings):
    return Request(
        Model(model="openai/any", **settings), [{"role": "user", "content": str(number)}], "target"
    )


def kinds(outcomes):
    return {type(outcome) for outcome in outcomes}


@pytest.mark.parametrize(("settings", "most"), [({}, 64), ({"concurrency": 5}, 5)])
def test_concurrency_reaches_its_limit_by_the_second_wave(settings, most):
    provider = Provider()
    provider.ask(300, **settings)
    assert max(provider.in_flight) == most == sum(0.4 < time < 0.6 for time, _ in provider.attempts)


def test_models_at_one_address_share_its_concurrency_evenly():
    def both(client):
        models = [Model(model=name, api_base="http://127.0.0.1:1", concurrency=8) for name in "ab"]
        requests = [
            Request(model, [{"role": "user", "content": model.model}], "target", n)
            for model in models
            for n in range(80)
        ]
        return asyncio.gather(*map(client.complete, requests))

    provider = Provider()
    provider.run(both)
    assert max(provider.in_flight) == 8
    assert 30 <= [text for _, text in provider.attempts[:80]].count("b") <= 50


@pytest.mark.parametrize("limiter", [Bucket, FixedWindow, SlidingWindow])
@pytest.mark.parametrize(("rate", "seconds"), [(20, 1), (4, 60)])
def test_an_unstated_rate_limit_is_found_and_used(limiter, rate, seconds):
    limit = limiter(rate, seconds)

    def fault(now, text):
        return limit.take(now) if limit.state(now)[0] else Failure("throttled", "slow down")

    provider = Provider(fault)
    assert kinds(provider.ask(1500)) == {Reply}
    assert 1500 / provider.seconds >= 0.9 * rate
    assert len(provider.attempts) <= 1.15 * 1500


@pytest.mark.parametrize("stated", [{"requests_per_minute": 120}, {"tokens_per_minute": 120_000}])
def test_a_stated_limit_is_kept_in_every_minute_and_used(stated):
    provider = Provider()
    provider.ask(400, **stated)
    times = [time for time, _ in provider.attempts]
    assert min(later - earlier for earlier, later in zip(times, times[120:], strict=False)) >= 59
    assert 400 / provider.seconds >= 0.9 * 2


def test_a_stated_limit_on_tokens_holds_where_the_provider_counts_max_tokens():
    provider = Provider()
    provider.ask(100, tokens_per_minute=80_000, max_tokens=8000)
    times = [time for time, _ in provider.attempts]
    assert min(later - earlier for earlier, later in zip(times, times[10:], strict=False)) >= 59


@pytest.mark.parametrize(("concurrency", "seconds"), [(64, 185), (4, 185), (1, 220)])
def test_a_provider_that_falls_silent_is_given_one_time_out_and_a_little_more(concurrency, seconds):
    provider = Provider(latency=lambda in_flight: 0.5 if provider.now() < 2 else 1e6)
    assert kinds(provider.ask(1000, concurrency=concurrency)) == {Reply, ProviderDown}
    assert provider.seconds < seconds


def test_a_request_waits_as_long_as_it_was_told():
    provider = Provider(
        lambda now, text: now < 20 and Failure("throttled", "wait", headers={"retry-after": "20"})
    )
    assert kinds(provider.ask(100)) == {Reply}
    assert not [time for time, _ in provider.attempts if 1 < time < 19]
    tries = [time for time, text in provider.attempts if text == "0"]
    assert tries[1] - tries[0] >= 20


@pytest.mark.parametrize("seed", range(3))
def test_one_failure_in_five_neither_stops_nor_stalls_a_run(seed):
    chance = random.Random(seed)
    mix = ["throttled", "overloaded", "timeout", "transient"]
    provider = Provider(lambda now, text: chance.random() < 0.2 and Failure(chance.choice(mix), "fault"))
    outcomes = provider.ask(2000)
    assert kinds(outcomes) <= {Reply, CallFailed}
    assert sum(isinstance(outcome, CallFailed) for outcome in outcomes) <= 4
    assert provider.seconds <= 1.25 * 2000 * 0.5 / 64


@pytest.mark.parametrize(("kind", "seconds"), [("transient", 6), ("overloaded", 8), ("throttled", 80)])
def test_when_every_call_fails_it_stops_soon_and_names_the_cause(kind, seconds):
    provider = Provider(lambda now, text: Failure(kind, "the cause"))
    outcomes = provider.ask(1000)
    assert kinds(outcomes) == {ProviderDown}
    assert "the cause" in str(outcomes[0])
    assert provider.seconds < seconds
    assert len(provider.attempts) < 60


@pytest.mark.parametrize(("requests", "time_outs"), [(4, 2), (100, 1)])
def test_a_server_that_never_answers_is_given_up_on(requests, time_outs):
    provider = Provider(latency=1e6)
    assert ProviderDown in kinds(provider.ask(requests, timeout=120))
    assert max(time for time, _ in provider.attempts) < 120 * time_outs + 1


@pytest.mark.parametrize("kind", ["transient", "overloaded", "throttled"])
def test_a_short_outage_loses_nothing_and_full_speed_returns(kind):
    provider = Provider(lambda now, text: 5 < now < 20 and Failure(kind, "outage"))
    assert kinds(provider.ask(2000)) == {Reply}
    assert provider.seconds < 2000 * 0.5 / 64 + 15 + 12


def test_a_lasting_outage_stops_the_run_without_turning_into_missing_data():
    provider = Provider(lambda now, text: now > 5 and Failure("transient", "outage"))
    assert kinds(provider.ask(2000)) == {Reply, ProviderDown}
    assert provider.seconds < 45


def test_requests_that_always_fail_are_missing_data_and_no_outage():
    provider = Provider(lambda now, text: int(text) % 3 == 0 and Failure("transient", "hard row"))
    outcomes = provider.ask(300)
    assert (kinds(outcomes[::3]), kinds(outcomes[1::3])) == ({CallFailed}, {Reply})


def test_a_long_lived_client_recovers_after_an_outage():
    async def every_second(client):
        outcomes = []
        for number in range(120):
            outcomes += await asyncio.gather(client.complete(request(number)), return_exceptions=True)
            await asyncio.sleep(1)
        return outcomes

    outcomes = Provider(lambda now, text: now < 60 and Failure("transient", "outage")).run(every_second)
    assert [kind for kind, _ in itertools.groupby(map(type, outcomes))] == [CallFailed, ProviderDown, Reply]


def test_a_server_that_queues_calls_past_their_time_out_is_given_fewer():
    provider = Provider(latency=lambda in_flight: 2.0 * in_flight)
    outcomes = provider.ask(400, timeout=20)
    assert sum(isinstance(outcome, Reply) for outcome in outcomes) >= 398
    assert len(provider.attempts) < 1.4 * 400


def test_headers_hold_calls_back_until_the_limit_resets(serve):
    def limited(request, body):
        headers = {"x-ratelimit-remaining-requests": "0", "x-ratelimit-reset-requests": "250s"}
        return web.json_response(completion("answer", body), headers=headers)

    server = serve(str, fault=limited)
    model = {"api_base": server.url}

    async def run():
        loop, client = asyncio.get_running_loop(), Client(None, None)
        skipped, time = [0], loop.time
        loop.time = lambda: time() + skipped[0]
        await client.complete(request(0, **model))
        waiting = asyncio.create_task(client.complete(request(1, **model)))
        await Client(None, None).complete(request(2, **model))
        held_back = not waiting.done() and server.calls == 2
        skipped[0] = 250
        await waiting
        return held_back

    assert asyncio.run(run())


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("2", 2),
        ("0.5", 0.5),
        ("20ms", 0.02),
        ("6m0s", 360),
        ("1h2m3.5s", 3723.5),
        ("Wed, 21 Oct 2015 07:28:00 GMT", 0),
        ("2015-10-21T07:28:00Z", 0),
        ("soon", None),
        ("-1", None),
    ],
)
def test_waits_are_read_in_every_providers_form(value, seconds):
    assert seconds_until(value) == seconds


def test_anthropics_headers_are_read():
    headers = {"anthropic-ratelimit-tokens-remaining": "900", "anthropic-ratelimit-tokens-reset": "3"}
    assert (allowance(headers, "tokens"), allowance(headers, "requests")) == ((900, 3), None)


@given(st.text() | st.text("0123456789.msh-:TZ ") | st.datetimes().map(str))
def test_no_header_breaks_the_reader(value):
    assert (retry_after({"retry-after": value}) or 0) >= 0
