"""What running a search again can mend, and what it must not get for free."""

import pytest

import promptopt
from promptopt.errors import ProviderDown
from tests.simulation.world import Option, World

TWO_PROMPTS = World([[Option(), Option(1.0)]], row_count=120, judge_accuracy=0.9)


def test_another_column_or_other_spacing_does_not_make_a_used_holdout_new(search):
    def use(option, rows, **keys):
        slots = {"s0": ["Rule 0.0.", option]}
        return search(TWO_PROMPTS, data=rows, slots=slots, holdout=30, **keys).holdout.use

    rows = [{**row, "team": "a"} for row in TWO_PROMPTS.rows()]
    spaced = [{"question": row["question"] + " "} for row in rows]

    assert use("Rule 0.1.", rows) == 1
    assert use("Rule 0.1.!", rows, segment="team") == 2
    assert use("Rule 0.1.!!", spaced) == 3


def test_buying_more_of_a_holdout_that_was_cut_short_is_another_try(search):
    def holdout(usd):
        budget = {"calls": 5000, "usd": usd, "trials": 6}
        return search(TWO_PROMPTS, out="runs/one", budget=budget, holdout=90).holdout

    first, second = holdout(0.016), holdout(0.02)

    assert first.pairs < second.pairs
    assert (first.use, second.use) == (1, 2)


def test_a_raised_budget_does_not_test_a_confirmed_finalist_again(search):
    world = World([[Option(), Option(1.0)]], row_count=400, judge_accuracy=0.9, temperature=1.0)

    first, second = (
        search(world, out="runs/one", budget={"calls": calls}, stop_early=False) for calls in (1500, 2500)
    )

    assert (first.decision, second.decision) == ("confirmed", "confirmed")
    assert (second.holdout.pairs, second.holdout.use) == (first.holdout.pairs, 1)


def test_an_outage_during_the_audit_is_mended_by_a_resume(search):
    async def down(request):
        raise ProviderDown("the key is wrong")

    with pytest.raises(ProviderDown):
        search(TWO_PROMPTS, out="runs/one", transport=down)

    assert not search(TWO_PROMPTS, out="runs/one").audit["probes_skipped"]


def test_the_same_command_is_a_new_run_once_a_changed_judge_is_accepted(serve):
    space = TWO_PROMPTS.space(serve(TWO_PROMPTS.reply).url, budget={"calls": 200, "trials": 2}, holdout=6)
    settings = {"data": TWO_PROMPTS.rows()[:10], "track": False}

    first = promptopt.search(space, **settings)
    promptopt.audit(space, accept=True, **settings)
    second, third = promptopt.search(space, **settings), promptopt.search(space, **settings)

    assert first.folder != second.folder == third.folder


def test_a_segment_added_to_a_finished_run_guards_its_decision(search):
    def guards(**keys):
        return [guard.name for guard in search(TWO_PROMPTS, out="runs/one", **keys).guards]

    assert "segment" not in guards()
    assert "segment" in guards(segment="question")


def test_the_result_says_whether_a_larger_budget_could_buy_a_larger_test(search):
    few, many = (World(TWO_PROMPTS.slots, row_count=count, judge_accuracy=0.9) for count in (40, 1000))
    assert search(few).used_every_row
    assert not search(many).used_every_row
