"""What the judge is told of the task."""

import re

import promptopt
from promptopt.models.request import Reply
from tests.seams.tickets import HINT, PLAIN, ROWS, classify, space_for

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
