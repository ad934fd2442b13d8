import asyncio
import contextlib
import random
from dataclasses import replace

import pytest
from aiohttp import web

from promptopt.bridge import wait_for
from promptopt.errors import BudgetSpent, CallFailed, InputError
from promptopt.models import prices
from promptopt.models.attempts import TooLongForTheCap
from promptopt.models.request import Reply, Request
from promptopt.spec.space import Model, Price
from tests.simulation.billing import PRICE, QUIRKS, Biller
from tests.simulation.fast_clock import run_fast
from tests.simulation.server import completion

MODEL = Model(model="openai/small", price=PRICE)


async def instant(request):
    return Reply("answer", 10, 10)


def answered(outcomes):
    return sum(isinstance(outcome, Reply) for outcome in outcomes)


def request(text):
    return Request(MODEL, [{"role": "user", "content": str(text)}], "judge")


@pytest.mark.parametrize("budget", [{"calls": 90}, {"usd": 0.3}])
def test_the_servers_own_count_stays_within_the_cap_despite_faults(caller, serve, budget):
    biller = Biller(random.Random(0), failing=0.2, latency=0.01)
    server = serve(str, fault=biller)
    outcomes = caller.ask(MODEL.model_copy(update={"api_base": server.url}), range(200), **budget)
    assert {type(outcome) for outcome in outcomes} - {TooLongForTheCap} == {Reply, BudgetSpent}
    assert server.calls == caller.spent.calls <= budget.get("calls", 2000)
    if "usd" in budget:
        assert 0.03 < biller.usd <= caller.spent.usd + 1e-9 <= 0.3


@pytest.mark.parametrize("quirk", QUIRKS)
@pytest.mark.parametrize("max_tokens", [300, None])
def test_a_dollar_cap_holds_when_one_call_in_three_has_a_billing_quirk(caller, serve, quirk, max_tokens):
    biller = Biller(random.Random(0), failing=1 / 3, faults=(quirk,))
    model = MODEL.model_copy(update={"api_base": serve(str, fault=biller).url, "max_tokens": max_tokens})
    outcomes = caller.ask(model, (f"{number} {'word ' * 300}" for number in range(100)), usd=0.15)
    assert BudgetSpent in {type(outcome) for outcome in outcomes}
    assert 0 < biller.usd <= 0.15


def test_a_dollar_cap_holds_when_the_output_limit_does_not_bind_reasoning(caller):
    bill = []

    async def thinks(request):
        bill.append(prices.usd(PRICE, 40, 920))
        await asyncio.sleep(1)
        return Reply("answer", 40, 920)

    run_fast(
        caller.gather(MODEL.model_copy(update={"max_tokens": 20}), range(200), transport=thinks, usd=0.1)
    )
    assert 0.07 < sum(bill) <= 0.1
    assert caller.spent.usd == pytest.approx(sum(bill))


@pytest.mark.parametrize("lost", [ConnectionError, TimeoutError])
@pytest.mark.parametrize(("budget", "most"), [({}, 1.02), ({"usd": 3}, 1.4)])
def test_lost_calls_are_priced_by_the_others_and_shown_as_assumed(caller, lost, budget, most):
    sent = []

    async def loses_some(request):
        sent.append(request)
        if len(sent) % 20 == 19:
            raise lost
        return Reply("answer", 10, 100)

    run_fast(caller.gather(MODEL, range(1000), transport=loses_some, **budget))
    each = prices.usd(PRICE, 10, 100)
    assert 0.999 <= caller.spent.usd / (len(sent) * each) <= most
    assert caller.spent.usd - caller.spent.assumed_usd == pytest.approx(1000 * each)
    assert caller.spent.assumed_calls == len(sent) - 1000


@pytest.mark.parametrize(("budget", "most"), [({}, 1.05), ({"usd": 0.15}, 2.2)])
def test_a_server_that_sends_no_usage_is_priced_by_its_text(caller, serve, budget, most):
    def uncounted(request, body):
        return web.json_response(completion("word " * 80, body) | {"usage": None})

    model = MODEL.model_copy(update={"api_base": serve(str, fault=uncounted).url})
    assert answered(caller.ask(model, range(50), **budget)) == 50
    assert 1 <= caller.spent.usd / (50 * prices.usd(PRICE, 5, 100)) + 1e-9 <= most
    assert (caller.spent.assumed_usd, caller.spent.assumed_calls) == (caller.spent.usd, 50)


@pytest.mark.parametrize("by_row", [True, False], ids=["on some rows", "by chance"])
def test_a_dollar_cap_holds_when_the_replies_that_are_lost_are_the_long_ones(caller, by_row):
    bill = []

    async def drops_the_long(request):
        loops = (int(request.messages[0]["content"]) if by_row else len(bill)) % 10 == 9
        bill.append(prices.usd(PRICE, 10, 4000 if loops else 50))
        await asyncio.sleep(30 if loops else 1)
        if loops:
            raise ConnectionError
        return Reply("answer", 10, 50)

    model = MODEL.model_copy(update={"max_tokens": 4000})
    run_fast(caller.gather(model, range(1000), transport=drops_the_long, usd=0.5))
    assert 0.4 < sum(bill) <= 0.5


def test_an_outage_is_not_taken_for_long_replies(caller):
    async def down_for_a_while(request):
        is_down = 10 < asyncio.get_running_loop().time() < 30
        await asyncio.sleep(1)
        if is_down:
            raise ConnectionError
        return Reply("answer", 10, 50)

    model = MODEL.model_copy(update={"max_tokens": 4000, "concurrency": 4})
    run_fast(caller.gather(model, range(100), transport=down_for_a_while, usd=1))
    assert caller.spent.assumed_calls >= 7
    assert caller.spent.assumed_usd < prices.usd(PRICE, 10, 4000)


def test_a_reply_with_no_usage_from_a_model_that_reasons_is_taken_to_have_reasoned(caller):
    async def uncounted(request):
        return Reply("answer")

    model = MODEL.model_copy(update={"params": {"reasoning_effort": "high"}})
    caller.ask(model, transport=uncounted)
    assert caller.spent.assumed_usd == pytest.approx(prices.usd(PRICE, 6, 1000))


def test_one_answer_that_loops_is_paid_for_once_and_leaves_room_for_the_others(caller):
    limits = []

    async def loops_on_one(request):
        limits.append(limit := request.model.max_tokens)
        looping = request.messages[0]["content"] == "loop"
        return Reply("and again", 10, limit if looping else 50, cut_off=looping)

    async def run():
        async with caller.client(loops_on_one, usd=1.5) as client:
            for _ in range(3):
                with pytest.raises(CallFailed, match=r"had not ended after 16,384 tokens.*max_tokens"):
                    await client.complete(request("loop"))
            return await asyncio.gather(*(client.complete(request(number)) for number in range(500)))

    assert answered(wait_for(run())) == 500
    assert limits[:3] == [4096, 16_384, 4096]
    assert limits[-1] == 256


def test_an_output_limit_that_reasoning_spends_is_raised(caller, serve):
    def starved(request, body):
        message = "Could not finish the message because max_tokens or model output limit was reached."
        error = {"error": {"message": message}}
        return web.json_response(error, status=400) if body["max_tokens"] < 5000 else None

    server = serve(lambda messages: "fine", fault=starved)
    [reply] = caller.ask(MODEL.model_copy(update={"api_base": server.url}), usd=5)
    assert (reply.text, server.calls, caller.spent.assumed_calls) == ("fine", 2, 1)


def test_a_dollar_cap_holds_with_64_calls_in_flight_that_all_cost_their_worst(caller, storage):
    caller.url, flying, peak, bill = storage, set(), [0], []
    crowded = asyncio.Event()

    async def dear(request):
        flying.add(id(request))
        peak[0] = max(peak[0], len(flying))
        bill.append(prices.usd(PRICE, 60, request.model.max_tokens))
        if len(flying) == 64:
            crowded.set()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(crowded.wait(), 0.5)
        await asyncio.sleep(0.05 if len(bill) < 200 else 0)
        flying.remove(id(request))
        return Reply("answer", 60, request.model.max_tokens)

    caller.ask(MODEL.model_copy(update={"max_tokens": 100}), range(400), transport=dear, usd=0.3)
    assert peak[0] == 64
    assert 0.298 < sum(bill) <= 0.3


def test_calls_wait_for_reservations_in_flight_to_come_back(caller):
    assert answered(caller.ask(MODEL, range(100), transport=instant, usd=0.06)) == 100


def test_spend_carries_across_resumes_and_a_raised_budget_goes_on(caller, storage):
    caller.url = storage
    done = [answered(caller.ask(MODEL, range(30), transport=instant, calls=calls)) for calls in (10, 10, 25)]
    assert done == [10, 10, 25]
    assert (caller.spent.calls_by_purpose, caller.spent.output_tokens) == ({"target": 25}, 250)


def test_what_is_kept_back_is_there_when_released(caller):
    async def run():
        async with caller.client(instant, calls=5) as client:
            caller.ledger.keep_back(calls=4)
            await client.complete(request(0))
            with pytest.raises(BudgetSpent, match=r"budget\.calls"):
                await client.complete(request(1))
            caller.ledger.keep_back()
            await asyncio.gather(*(client.complete(request(number)) for number in range(1, 5)))

    wait_for(run())
    assert caller.spent.calls == 5


def test_minutes_end_a_call_in_flight_and_stay_spent_on_a_resume(caller):
    async def hangs(request):
        await asyncio.Event().wait()

    outcomes = run_fast(caller.gather(MODEL, range(30), transport=hangs, minutes=1.5))
    assert {str(outcome) for outcome in outcomes} == {
        "The next call does not fit in budget.minutes, which is 1.5."
    }
    calls = caller.spent.calls
    assert isinstance(caller.ask(MODEL, transport=instant, minutes=1.5)[0], BudgetSpent)
    assert caller.spent.calls == calls


def test_the_clock_stands_still_between_resumes(caller):
    async def an_hour_apart():
        await caller.gather(MODEL, ["before"], transport=instant, minutes=30)
        await asyncio.sleep(3600)
        return await caller.gather(MODEL, ["after"], transport=instant, minutes=30)

    assert answered(run_fast(an_hour_apart())) == 1


def test_a_dollar_cap_and_no_price_is_refused(caller):
    with pytest.raises(InputError, match=r"openai/unlisted is not known\. Add `price"):
        caller.ask(Model(model="openai/unlisted"), transport=instant, usd=1)


def test_a_local_model_is_free_under_a_dollar_cap(caller):
    assert answered(caller.ask(Model(model="local/tiny"), transport=instant, usd=1e-9)) == 1
    assert (caller.spent.usd, caller.spent.unpriced_calls) == (0, 0)


def test_a_dollar_cap_never_shortens_an_answer(caller):
    rooms = []

    async def wordy(request):
        rooms.append(request.model.max_tokens)
        return Reply("long", 10, min(20_000, rooms[-1]), cut_off=rooms[-1] < 20_000)

    [reply] = caller.ask(MODEL, transport=wordy, usd=5)
    assert (reply.cut_off, reply.output_tokens, rooms) == (False, 20_000, [4096, 16_384, 65_536])
    assert caller.spent.usd == pytest.approx(prices.usd(PRICE, 30, 4096 + 16_384 + 20_000))


def test_no_length_is_sent_without_a_dollar_cap_and_a_stated_one_is_kept(caller, serve):
    server = serve(lambda messages: Reply("cut", 5, 7, cut_off=True))
    caller.ask(Model(model="openai/gpt-4o", api_base=server.url))
    [reply] = caller.ask(Model(model="openai/gpt-4o", api_base=server.url, max_tokens=7), usd=1)
    assert [body.get("max_tokens") for body in server.requests] == [None, 7]
    assert reply.cut_off


@pytest.mark.parametrize(
    "complaint",
    [
        "This model's maximum context length is 2048 tokens.",
        "max_tokens is too large: 4096.",
        "Range of max_tokens should be [1, 2000]",
        "Request too large for small on tokens per min (TPM): Limit 4000, Requested 4101.",
    ],
)
def test_a_model_too_small_for_the_room_is_asked_without_it(caller, serve, complaint):
    def small(request, body):
        return (
            web.json_response({"error": {"message": complaint}}, status=400) if "max_tokens" in body else None
        )

    model = MODEL.model_copy(update={"api_base": serve(lambda messages: "fine", fault=small).url})
    assert [reply.text for reply in caller.ask(model, range(3), usd=1)] == ["fine"] * 3


def test_a_rejection_for_another_cause_leaves_the_limit_on(caller, serve):
    def rejects_one(request, body):
        error = {"error": {"message": "unexpected tokens remaining in message header"}}
        return web.json_response(error, status=400) if server.calls == 1 else None

    server = serve(lambda messages: "fine", fault=rejects_one)
    caller.ask(MODEL.model_copy(update={"api_base": server.url, "concurrency": 1}), range(3), usd=1)
    assert [body.get("max_tokens") for body in server.requests] == [4096] * 3


def test_one_overlong_row_leaves_the_bound_on_the_others(caller, serve):
    def overflows(request, body):
        error = {"error": {"message": "Too long", "code": "context_length_exceeded"}}
        return web.json_response(error, status=400) if len(str(body)) > 50_000 else None

    server = serve(lambda messages: "fine", fault=overflows)
    model = MODEL.model_copy(update={"api_base": server.url, "concurrency": 1})

    async def run():
        async with caller.client(usd=1) as client:
            return [
                await client.complete(replace(request(text), model=model)) for text in ("x" * 60_000, "y")
            ]

    assert [bool(reply.refusal) for reply in wait_for(run())] == [True, False]
    assert [body.get("max_tokens") for body in server.requests] == [4096, None, 4096]


@pytest.mark.parametrize(
    ("name", "known"),
    [
        ("gpt-4o-mini", True),
        ("openai/gpt-4o-mini", True),
        ("gemini/gemini-2.5-pro", True),
        ("hosted_vllm/gpt-4o-mini", False),
        ("openai/my-judge", False),
        ("local/gpt-4o-mini", False),
    ],
)
def test_a_price_is_known_only_for_the_provider_that_charges_it(name, known):
    assert isinstance(prices.price_of(Model(model=name)), Price) == known


def test_a_long_input_is_billed_at_its_dearer_price(caller):
    async def long(request):
        return Reply("answer", 300_000, 10)

    model = Model(model="gemini/gemini-2.5-pro")
    caller.ask(model, transport=long)
    assert caller.spent.usd > 1.5 * prices.usd(prices.price_of(model), 300_000, 10)
