"""An edit may mend its own rows and spoil others. Those show as losses of the new leader to an older one."""

from collections.abc import Sequence

from promptopt.proposers.draft import Draft, Edit
from promptopt.samplers.edits import EditSampler, EditTest
from promptopt.searching.editing.evidence import EditEvidence
from promptopt.searching.editing.trials import EditTrial, sides

EDITS_SUSPECTED = 4
LOSSES_TRACED = 3
MORE_ROWS = 8


async def harmful_among(
    evidence: EditEvidence,
    sampler: EditSampler,
    leader: Draft,
    trials: Sequence[EditTrial],
    lost: Sequence[str],
    checked: int,
    other_rows: Sequence[str],
) -> list[EditTrial]:
    """Those that harm more rows than they mend. Each is undone in turn on the rows that were lost.

    `checked` counts the rows among which those were found.
    """
    if not lost:
        return []
    undoings: dict[EditTrial, EditTest] = {
        trial: EditTest(trial.test.text, aimed_at=lost)
        for trial in sorted(trials, key=lambda trial: -sampler.likeness_to(trial.test.text, lost))[
            :EDITS_SUSPECTED
        ]
    }
    for rows in (lost[:LOSSES_TRACED], other_rows[:MORE_ROWS]):
        if not (rows and undoings):
            break
        contests = [(*sides(leader, undone(leader, trial.edit)), rows) for trial in undoings]
        for test, found in zip(undoings.values(), await evidence.compare(contests), strict=False):
            sampler.tell(test, found)
        undoings = {
            trial: test for trial, test in undoings.items() if 2 * _net(test) >= min(len(lost), LOSSES_TRACED)
        }
    checked += len(other_rows[:MORE_ROWS])
    return [
        trial
        for trial, test in undoings.items()
        if _net(test) > 1 and (_net(test) + len(lost[LOSSES_TRACED:])) / checked >= trial.effect
    ]


def undone(draft: Draft, edit: Edit) -> Edit:
    return Edit(edit.place, edit.new, draft.original(edit.place))


def _net(test: EditTest) -> int:
    return len(test.rows_with(1)) - len(test.rows_with(0))
