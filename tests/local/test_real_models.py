"""Run with `pytest -m local_models`. The first run downloads the example's models."""

import pytest

import promptopt
from promptopt.loading import load_task
from promptopt.spec.bundled import example_space
from promptopt.spec.space import Budget

pytestmark = pytest.mark.local_models


def test_a_short_search_finds_a_truly_better_prompt():
    task = load_task(example_space())
    persona, style = task.space.slots["persona"], task.space.slots["style"]
    changes = {"slots": {"persona": persona, "style": style[:2]}, "examples": None, "holdout": 14}
    space = task.space.model_copy(update={**changes, "budget": Budget(calls=500)})

    result = promptopt.search(space, data=[example.values for example in task.examples[:22]], track=False)

    assert result.audit["anchors"]["agreement"] > 0.55
    assert result.audit["blind_spot"]["passes_copied_input"] > 0.5
    assert result.holdout.win_rate > 0.5
    assert result.accuracy.winner > result.accuracy.baseline
