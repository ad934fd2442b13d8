"""What the judge is told of the task."""

import re

import pytest

import promptopt
from promptopt.models.request import Reply
from promptopt.store.folder import RunFolder
from tests.seams.tickets import HINT, PLAIN, ROWS, classify, space_for
from tests.simulation.world import SHOWN_ANSWERS

JUDGE = {"model": "openai/judge", "family": "j", "rubric": ["Follows our policy."]}


def test_the_judge_sees_the_baselines_instructions_and_never_a_candidates():
    systems = set()

    async def transport(request):
        if request.purpose == "target":
            return Reply(classify(request.messages), 10, 2)
        systems.add(request.messages[0]["content"])
        assert HINT not in str(request.messages)
        return Reply("[[C]]", 10, 2)

    prompt = [
        {"role": "system", "content": "{{advice}}"},
        {"role": "user", "content": "In German: {{ticket}}"},
    ]
    space = space_for(prompt=prompt, judge=JUDGE, metric=None)
    result = promptopt.search(space, data=ROWS, transport=transport, track=False)
    assert result.spent.calls_by_purpose["judge"] > 0
    (task,) = {re.search(r"<task>(.*?)</task>", system, re.DOTALL)[1] for system in systems}
    assert PLAIN in task and "In German: {{ticket}}" in task
    assert all("outranks" in system for system in systems)


def test_the_first_positions_rate_means_the_same_in_a_trial_and_on_the_holdout():
    async def transport(request):
        if request.purpose == "target":
            return Reply(f"{classify(request.messages)}, {request.messages[0]['content']}", 10, 2)
        first, _ = SHOWN_ANSWERS.search(request.messages[-1]["content"]).groups()
        is_tied = int(re.search(r"Ticket (\d+)", request.messages[-1]["content"])[1]) % 3 == 0
        return Reply("[[A]]" if HINT in first else "[[C]]" if is_tied else "[[B]]", 10, 2)

    space = space_for(
        judge=JUDGE,
        metric=None,
        slots={"advice": [PLAIN, HINT]},
        objective={"length_control": False},
        budget={"calls": 600},
    )
    result = promptopt.search(space, data=ROWS, transport=transport, track=False)
    stored = list(RunFolder(result.folder).pairs())
    for phase, estimate in (("search", result.trials[0]), ("holdout", result.holdout)):
        votes = [pair.comparison.votes for pair in stored if pair.phase == phase]
        assert set(votes) == {(1, 1), (1, 0.5)}
        assert estimate.first_position_rate == pytest.approx(len(votes) / (len(votes) + votes.count((1, 1))))
