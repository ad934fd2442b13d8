import asyncio

import pandas as pd
import pytest

import promptopt


def test_every_public_name_loads():
    assert all(getattr(promptopt, name) for name in promptopt.__all__)


def test_search_works_inside_a_running_event_loop_on_a_data_frame(world, search):
    async def notebook_cell():
        return search(world, data=pd.DataFrame(world.rows()))

    assert asyncio.run(notebook_cell()).decision == "confirmed"


@pytest.mark.parametrize("is_async", [False, True])
def test_the_target_may_be_a_function(world, search, is_async):
    rows = []

    def pipeline(messages, row):
        rows.append(row)
        return world.reply(messages).text

    async def async_pipeline(messages, row):
        return pipeline(messages, row)

    result = search(world, target=async_pipeline if is_async else pipeline)

    assert result.decision == "confirmed"
    assert rows[0] in world.rows()
    assert result.spent.calls_by_purpose["target"] <= len(rows) <= result.spent.calls


def test_a_changed_function_is_not_answered_from_the_cache(world, search):
    def run(answer):
        return search(world, target=lambda messages, row: answer(messages))

    assert run(lambda messages: world.reply(messages).text).decision == "confirmed"
    assert run(lambda messages: world.reply(messages[1:]).text).decision == "keep_baseline"


def test_a_function_that_always_raises_stops_the_search_with_its_error(world, search):
    def broken(messages, row):
        raise KeyError("index not built")

    with pytest.raises(promptopt.PromptoptError, match="index not built"):
        search(world, target=broken)
