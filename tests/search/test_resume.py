import asyncio
import json
import random
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import promptopt
from promptopt.errors import CallFailed, ProviderDown
from promptopt.models.request import Reply
from promptopt.results import Review
from promptopt.reviewing.verdict import under_review
from promptopt.store.folder import RunFolder
from tests.simulation.world import Option, Outcome, World, text_of


class Crash(Exception):
    pass


def counting(world, calls, crash_after=None):
    async def transport(request):
        if crash_after is not None and len(calls) >= crash_after:
            raise Crash
        calls.append(json.dumps(request.messages))
        return await world.transport(request)

    return transport


def test_the_timing_of_replies_does_not_change_the_outcome(world, search, monkeypatch, tmp_path_factory):
    rng = random.Random(0)

    async def jittery(request):
        await asyncio.sleep(rng.random() / 100)
        return await world.transport(request)

    steady = search(world)
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    shaken = search(world, transport=jittery)

    assert (steady.trials, steady.holdout) == (shaken.trials, shaken.holdout)


@pytest.mark.parametrize("crash_after", [30, 150, 330])
def test_a_resume_pays_for_no_reply_twice_and_finds_the_same_winner(
    world, search, monkeypatch, tmp_path_factory, crash_after
):
    settings = {"budget": {"calls": 1000, "trials": 20}, "stop_early": False, "out": "runs/one"}
    undisturbed = search(world, **settings)
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    before, after = [], []

    with pytest.raises(Crash):
        search(world, transport=counting(world, before, crash_after), **settings)
    resumed = search(world, transport=counting(world, after), **settings)

    assert after and not set(before) & set(after)
    assert (resumed.winner, resumed.trials, resumed.holdout) == (
        undisturbed.winner,
        undisturbed.trials,
        undisturbed.holdout,
    )
    assert resumed.spent.calls >= len(before) + len(after)


def test_pairs_lost_to_failures_are_tried_again_on_a_resume(world, search):
    async def failing(request):
        if request.purpose == "judge" and "7?" in request.messages[-1]["content"]:
            raise CallFailed("overloaded")
        return await world.transport(request)

    first = search(world, out="runs/one", transport=failing, budget={"calls": 3000, "trials": 12})
    second = search(world, out="runs/one", budget={"calls": 3001, "trials": 12})

    def missing(result):
        return [note for note in result.notes if "overloaded" in note]

    assert missing(first)
    assert not missing(second)


def test_the_same_command_on_a_finished_run_spends_nothing(world, search):
    first, calls = search(world, out="runs/one"), []

    assert search(world, out="runs/one", transport=counting(world, calls)) == first
    assert not calls


def test_a_second_run_from_a_warm_cache_spends_nothing_and_reports_the_same_cost(world, search):
    first, second = search(world, out="runs/one"), search(world, out="runs/two")

    assert (second.spent.calls, second.spent.usd) == (0, 0)
    assert second.holdout == first.holdout


def test_raising_the_budget_continues_the_run(world, search):
    before, after = [], []
    small = search(world, out="runs/one", transport=counting(world, before), stop_early=False)

    large = search(
        world, out="runs/one", transport=counting(world, after), stop_early=False, budget={"calls": 1200}
    )

    assert large.spent.calls == len(before) + len(after) <= 1200
    assert not set(before) & set(after)
    assert sum(trial.pairs for trial in large.trials) > sum(trial.pairs for trial in small.trials)


def test_a_new_finalist_does_not_meet_answers_from_before_an_unannounced_upgrade(sure_world, search):
    async def upgraded(request):
        """On held-out rows every prompt now gives the best answer, so no finalist is better."""
        if request.messages[-1]["content"] in held_out:
            usual = sure_world.reply([{"content": ""}, request.messages[-1]])
            return replace(usual, text=text_of(Outcome(20, len(usual.text))))
        return await sure_world.transport(request)

    settings = {"out": "runs/one", "stop_early": False, "holdout": 40}
    before = search(sure_world, budget={"calls": 2000, "trials": 1}, **settings)
    held_out = {pair.row["question"] for pair in RunFolder(before.folder).pairs() if pair.phase == "holdout"}
    after = search(sure_world, budget={"calls": 2000, "trials": 40}, transport=upgraded, **settings)

    assert before.decision == "confirmed"
    assert after.winner == before.winner and "stands" in after.notes[-1]


def test_the_baselines_empty_answers_from_an_outage_are_asked_for_again(sure_world, search):
    settings = {"holdout": 40, "budget": {"calls": 1000, "trials": 5}, "stop_early": False}
    undisturbed = search(sure_world, out="runs/undisturbed", **settings)
    held_out = {
        pair.row["question"] for pair in RunFolder(undisturbed.folder).pairs() if pair.phase == "holdout"
    }
    blanks = []

    async def failing(request):
        is_baseline = sure_world.choices_in(request.messages) == sure_world.baseline
        if is_baseline and request.messages[-1]["content"] in held_out:
            blanks.append(request)
            if len(blanks) > 30:
                raise ProviderDown("down")
            return Reply("", 10, 0)
        return await sure_world.transport(request)

    for path in Path("runs").glob("promptopt.db*"):
        path.unlink()
    with pytest.raises(ProviderDown):
        search(sure_world, out="runs/one", transport=failing, **settings)
    resumed = search(sure_world, out="runs/one", **settings)

    assert (resumed.decision, resumed.holdout) == ("confirmed", undisturbed.holdout)


def test_a_resume_names_what_changed(world, search):
    search(world, out="runs/one")
    prompt = [*world.space()["prompt"][:1], {"role": "user", "content": "Please: {{question}}"}]

    with pytest.raises(promptopt.InputError, match="`prompt` changed"):
        search(world, out="runs/one", prompt=prompt)
    with pytest.raises(promptopt.InputError, match="`data` changed"):
        search(world, out="runs/one", data=world.rows()[1:])
    assert RunFolder.find("one").space().prompt[1].content == "{{question}}"


def test_each_new_finalist_on_the_same_holdout_meets_a_stricter_test(world, search):
    def with_option(text):
        return search(world, slots={"s0": ["Rule 0.0.", text], "s1": ["Rule 1.0."], "s2": ["Rule 2.0."]})

    tries = [with_option(f"Rule 0.1. Rule 1.1.{'!' * count}").holdout for count in range(3)]

    assert [held.use for held in tries] == [1, 2, 3]
    assert tries[0].alpha > tries[1].alpha > tries[2].alpha


def test_two_searches_in_one_folder_leave_each_other_alone(world):
    async def both(*outs):
        searches = (
            promptopt.search_async(
                world.space(budget={"calls": 400}, seed=seed),
                data=world.rows(),
                transport=world.transport,
                out=out,
                track=False,
            )
            for seed, out in enumerate(outs)
        )
        return await asyncio.gather(*searches, return_exceptions=True)

    apart = asyncio.run(both("runs/a", "runs/b"))
    first, second = asyncio.run(both("runs/c", "runs/c"))

    assert all(result.winner and result.spent.calls <= 400 for result in (*apart, first))
    assert "Another search is running" in str(second)


def test_a_folder_with_someone_elses_report_is_not_overwritten(world, search):
    Path("report.md").write_text("mine")

    with pytest.raises(promptopt.InputError, match="overwrite"):
        search(world, out=".")


def test_a_run_without_its_store_is_not_started_afresh(world, search):
    search(world, out="kept")
    shutil.rmtree("runs")

    with pytest.raises(promptopt.InputError, match="not in this folder's store"):
        search(world, out="kept")


def test_an_accepted_judge_is_asked_anew_and_the_target_is_not(world, search):
    search(world, out="runs/one")
    promptopt.audit(world.space(), data=world.rows(), transport=world.transport, accept=True, track=False)

    spent = search(world, out="runs/two").spent.calls_by_purpose

    assert spent["judge"] > 0 and "target" not in spent


def test_a_raised_budget_does_not_bring_back_a_winner_that_a_person_rejected(search):
    world = World([[Option(), Option(1.0)]], judge_accuracy=0.9, temperature=1)
    first = search(world, out="runs/one")
    review = Review(labels=20, outcome="not_better", decision_before="confirmed", summary="It is worse.")
    RunFolder(first.folder).save_result(under_review(first, review))

    second = search(world, out="runs/one", budget={"calls": 2000})

    assert second.holdout != first.holdout
    assert (second.decision, second.review.decision_before) == ("keep_baseline", "confirmed")
