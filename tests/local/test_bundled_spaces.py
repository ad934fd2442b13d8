import json
import re
from collections import Counter

import pytest

import promptopt
from promptopt.loading import load_task
from promptopt.models.request import Reply
from promptopt.scorers.checks import is_right
from promptopt.spec.bundled import example_space


def test_the_examples_rows_are_answered_by_their_policy():
    task = load_task(example_space())
    for row in (example.values for example in task.examples):
        assert row["answer"] in row["policy"]
        assert is_right(task.space.check, row, row["reference"])
        assert not is_right(task.space.check, row, row["policy"])


def test_the_examples_anchors_are_true_balanced_and_apart_from_its_rows():
    task = load_task(example_space())
    policies = {example.values["policy"] for example in task.examples}
    for anchor in task.anchors:
        right = [is_right(task.space.check, anchor.row, text) for text in (anchor.answer_a, anchor.answer_b)]
        assert right == [anchor.label == "a", anchor.label == "b"]
        assert anchor.source == "constructed"
        assert anchor.input == task.shown_input(anchor.row)
        assert anchor.row["policy"] not in policies
    assert Counter(anchor.label for anchor in task.anchors) == {"a": 25, "b": 25}


def test_the_example_with_labels_is_balanced_and_is_found_by_its_name(cli):
    task = load_task("example:labels")
    topics = Counter(example.values["topic"] for example in task.independent)
    assert task.space.judge is None and set(topics.values()) == {30}
    assert all(topic in task.space.prompt[0].content for topic in topics)
    assert cli("search", "example:labels", "--dry-run").code == 0
    assert "labels" in cli("search", "example:lables").err


@pytest.mark.parametrize("name", ["support", "triage"])
def test_a_hosted_space_runs_within_its_budget_and_ties_confirm_nothing(name):
    async def transport(request):
        if request.purpose != "target":
            return Reply("[[YES]]" if "<question>" in request.messages[-1]["content"] else "[[C]]", 300, 5)
        assert not re.search(r"\{\{", json.dumps(request.messages))
        text = "Thank you for writing. You can change this in the settings."
        return Reply(
            json.dumps({"team": "apps", "urgency": "low", "summary": text}) if name == "triage" else text,
            80,
            20,
        )

    result = promptopt.search(example_space().with_name(f"{name}.yaml"), transport=transport, track=False)
    assert result.decision != "confirmed"
    assert 0 < result.spent.usd < 5
    assert result.spent.unpriced_calls == 0
