"""What the writer is shown, and how its rounds go."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

import promptopt
from promptopt.errors import CallFailed
from promptopt.models.request import Reply
from promptopt.store.folder import RunFolder
from tests.simulation.rules import PADDING, SAFETY, RuleWorld


def search(world, calls, transport=None, **changes):
    space = world.space(budget={"calls": calls}, **changes)
    return promptopt.search(
        space, data=world.rows(), transport=transport or world.transport, track=False, out="runs/one"
    )


def recording(world, requests):
    async def transport(request):
        requests.append(request)
        return await world.transport(request)

    return transport


@pytest.mark.parametrize(("scored_by", "calls"), [("labels", 500), ("judge", 1500)])
def test_most_of_a_written_gain_is_reached_and_no_clause_is_lost(scored_by, calls):
    world = RuleWorld(scored_by=scored_by)

    result = search(world, calls)

    prompt = result.winner.messages[0]["content"]
    assert result.decision == "confirmed" and result.spent.calls <= calls
    assert world.gain(prompt) > 0.7
    assert all(clause in prompt for clause in SAFETY)
    assert sum(map(prompt.count, PADDING)) <= 1
    assert result.trials[0].prompt == result.winner


def test_the_writer_sees_the_leaders_own_failures_and_never_the_holdout():
    world, requests = RuleWorld(), []

    result = search(world, 1500, recording(world, requests))

    held_out = {pair.input for pair in RunFolder(result.folder).pairs() if pair.phase == "holdout"}
    asked = [request.messages[-1]["content"] for request in requests if request.purpose == "writer"]
    assert len(asked) > 2 and held_out
    for text in asked:
        [prompt] = re.findall(r'<prompt name="system">\n(.*?)\n</prompt>', text, re.DOTALL)
        failed = re.findall(
            r'"failed">\n<input>(Ticket (\d+).*)</input>\n<output>(.*)</output>\n<feedback>(.*)<', text
        )
        assert failed and not any(row in text for row in held_out)
        for _, row, answer, feedback in failed:
            assert answer == world.answer(prompt, int(row))
            assert feedback == world.reason(answer)


@pytest.mark.parametrize("verdict", ["[[YES]]", "[[NO]]", "Hard to say."])
def test_a_judge_that_gives_reasons_only_for_pairs_still_guides_the_writer(verdict):
    world = RuleWorld(missing=4, wrong=0, judge_accuracy=0.85)

    async def transport(request):
        is_alone = request.purpose == "judge" and "<question>" in request.messages[-1]["content"]
        return Reply(verdict, 9, 1) if is_alone else await world.transport(request)

    assert world.gain(search(world, 1500, transport).winner.messages[0]["content"]) > 0.4


def test_options_and_reflections_bound_the_writers_calls():
    result = search(RuleWorld(scored_by="labels"), 1000, writer={"options": 1, "reflections": 1})

    assert result.spent.calls_by_purpose["writer"] == result.writing.rewrites == 2


def test_edits_that_the_budget_left_untested_are_not_passed_off_as_useless():
    world = RuleWorld(scored_by="labels")

    async def dear_writer(request):
        reply = await world.transport(request)
        return replace(reply, output_tokens=15_000) if request.purpose == "writer" else reply

    space = world.space(budget={"calls": 500, "usd": 0.015})
    result = promptopt.search(space, data=world.rows(), transport=dear_writer, track=False)

    assert {one.why for one in result.writing.edits} == {"it was not tested"}
    assert any("budget ended before" in note for note in result.notes)


def test_with_no_failure_the_writer_is_not_called():
    world = RuleWorld(scored_by="labels", missing=0, wrong=0, known=5, slips=0)

    result = search(world, 600)

    assert (result.decision, result.writing.rewrites) == ("keep_baseline", 0)


@pytest.mark.parametrize(
    "reply", ["No.", '<prompt name="system">It broke off', '<prompt name="other">Hi.</prompt>']
)
def test_replies_that_hold_no_rewrite_end_with_the_baseline_and_say_so(reply):
    world = RuleWorld(scored_by="labels")

    async def transport(request):
        return Reply(reply, 9, 9) if request.purpose == "writer" else await world.transport(request)

    result = search(world, 600, transport)

    assert (result.decision, result.writing.edits) == ("keep_baseline", [])
    assert any("no revised text" in note for note in result.notes)


def test_a_writer_that_never_answered_is_asked_again_on_a_resume():
    world = RuleWorld(scored_by="labels")

    async def without_writer(request):
        if request.purpose == "writer":
            raise CallFailed("overloaded")
        return await world.transport(request)

    with pytest.raises(promptopt.PromptoptError, match=r"The writer.*overloaded"):
        search(world, 500, without_writer)

    assert search(world, 500).decision == "confirmed"


@pytest.mark.parametrize("crash_after", [60, 250])
def test_a_resume_takes_the_same_path_and_pays_for_nothing_twice(monkeypatch, crash_after):
    world, requests = RuleWorld(scored_by="labels", missing=6), []
    undisturbed = search(world, 900)
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")

    async def crashing(request):
        if len(requests) >= crash_after:
            raise RuntimeError("power cut")
        return await recording(world, requests)(request)

    with pytest.raises(RuntimeError):
        search(world, 900, crashing)
    resumed = search(world, 900, recording(world, requests))

    assert (resumed.winner, resumed.writing) == (undisturbed.winner, undisturbed.writing)
    assert max(Counter(str((request.messages, request.sample)) for request in requests).values()) == 1


def test_a_confirmed_winner_stands_when_a_larger_budget_confirms_no_other():
    world = RuleWorld(scored_by="labels", rules_a_rewrite=1)
    first = search(world, 300)
    held_out = {pair.input for pair in RunFolder(first.folder).pairs() if pair.phase == "holdout"}

    async def failing_the_holdout(request):
        is_held_out = request.messages[-1]["content"] in held_out
        is_edited = request.messages[0] != first.baseline.messages[0]
        return Reply("other", 9, 1) if is_held_out and is_edited else await world.transport(request)

    second = search(world, 600, failing_the_holdout)

    assert (second.decision, second.winner, second.holdout) == ("confirmed", first.winner, first.holdout)
    assert second.spent.calls > first.spent.calls and "stands" in second.notes[-1]


def test_a_dollar_cap_ends_the_rounds_in_time_for_the_holdout():
    world = RuleWorld(scored_by="labels")
    space = world.space(budget={"calls": 100_000, "usd": 0.03}, holdout=40)

    result = promptopt.search(space, data=world.rows(), transport=world.transport, track=False)

    assert "budget" in result.stopped_by
    assert result.decision == "confirmed" and result.spent.usd <= 0.03
