"""An edit may mend its own rows and spoil others. Those come back as failures that should not be there."""

from collections.abc import Sequence

from promptopt.proposers.draft import Draft, Edit
from promptopt.samplers.edits import EditSampler, EditTest
from promptopt.searching.editing.evidence import EditEvidence
from promptopt.searching.editing.trials import EditTrial, sides

ROWS_A_STEP = 2
CLEARING_ROWS = 4
"""An edit whose undoing has mended none of this many such failures is not suspected again."""


async def harmful_among(
    evidence: EditEvidence,
    sampler: EditSampler,
    leader: Draft,
    kept: Sequence[EditTrial],
    surprises: Sequence[str],
    graded: int,
) -> list[EditTrial]:
    """The edits that harm more rows than they mend, found by undoing each in turn.

    `surprises` are the leader's failures, among `graded` rows, that had passed or that an edit was meant for.
    """
    suspects = [trial for trial in kept if trial.cleared_on < CLEARING_ROWS]
    if len(surprises) < ROWS_A_STEP or not suspects:
        return []
    tests = {trial: EditTest(trial.test.text, aimed_at=surprises) for trial in suspects}
    _, unchanged = sides(leader, suspects[0].edit)
    for rows in (surprises[:ROWS_A_STEP], surprises[ROWS_A_STEP : 3 * ROWS_A_STEP]):
        if not (rows and tests):
            break
        contests = [
            (leader.with_edits([undone(leader, one.edit)]).candidate, unchanged, rows) for one in tests
        ]
        for (trial, test), pairs in zip(tests.items(), await evidence.compare(contests), strict=False):
            sampler.tell(test, pairs)
            trial.cleared_on += 0 if _net(test) > 0 else len(pairs)
        tests = {trial: test for trial, test in tests.items() if _net(test) > 0}
    return [
        trial
        for trial, test in tests.items()
        if _net(test) > 1 and _net(test) / len(test.pairs) * len(surprises) / graded >= trial.effect
    ]


def undone(draft: Draft, edit: Edit) -> Edit:
    return Edit(edit.place, edit.new, draft.original(edit.place))


def _net(test: EditTest) -> int:
    return len(test.rows_with(1)) - len(test.rows_with(0))
