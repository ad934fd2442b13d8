import re

import promptopt
from benchmarks.reflection import HiddenNeed
from promptopt.models.request import Reply
from promptopt.records import Comparison
from promptopt.store.folder import RunFolder
from tests.simulation.world import Option, World


def lost(writer, reason="It names no next step."):
    return [
        Comparison("c", row.id, "judge", 0.0, reason=reason, answer="No.") for row in writer.task.examples
    ]


def test_reflection_finds_what_only_the_judges_reasons_tell():
    task = HiddenNeed()
    result = task.search(reflections=3)
    assert task.is_found(result)
    assert result.decision == "confirmed"

    held_out = {pair.input for pair in RunFolder(result.folder).pairs() if pair.phase == "holdout"}
    shown = set(re.findall(r"Question \d+\?", str([request.messages for request in task.writer_requests])))
    assert shown
    assert held_out
    assert not shown & held_out


def test_a_search_without_reflection_does_not_find_it():
    task = HiddenNeed()
    result = task.search(reflections=0)
    assert result.trials
    assert not any(task.needed in str(trial.prompt.messages) for trial in result.trials)


def test_a_writer_that_gives_only_bad_output_does_not_stop_the_search():
    world = World([[Option(), Option(quality=0.8)]])

    async def transport(request):
        if request.purpose == "writer":
            return Reply("<think>Hmm", cut_off=request.sample % 2 == 0)
        return await world.transport(request)

    space = world.space(writer={}, budget={"calls": 1500})
    result = promptopt.search(space, data=world.rows(), transport=transport, track=False)
    assert result.decision == "confirmed"
    assert any(note.startswith("0 of the variant writer's") for note in result.notes)


def test_new_options_are_appended_and_build_on_the_leader(desk):
    writer = desk("Be brief.", "Stay calm.")
    opened = writer.open()["slots"]
    writer.reply = "Give a next step."
    slots = writer.reflect(lost(writer), leader=(1, 1))["slots"]
    assert slots == {
        "part_1": [*opened["part_1"], "Give a next step."],
        "added_1": [*opened["added_1"], "\nStay calm.\nGive a next step."],
    }
    asked = writer.requests[-1].messages[-1]["content"]
    assert "It names no next step." in asked
    assert "Be brief." not in asked


def test_a_row_outside_the_search_rows_is_never_shown(desk):
    writer = desk("Be brief.", "Stay calm.")
    hidden, *writer.search_rows = writer.task.examples
    writer.open()
    writer.reflect(lost(writer))
    asked = "".join(message["content"] for request in writer.requests for message in request.messages)
    assert [row.values["question"] in asked for row in (hidden, *writer.search_rows)] == [False, *[True] * 3]


def test_with_nothing_lost_no_call_is_made(desk):
    writer = desk("Be brief.", "Stay calm.")
    slots = writer.open()["slots"]
    writer.requests.clear()
    assert writer.reflect([])["slots"] == slots
    assert not writer.requests
