"""An edit may mend its own rows and spoil others. Those come back as failures that should not be there."""

from collections.abc import Sequence

from promptopt.proposers.draft import Draft, Edit
from promptopt.samplers.edits import EditSampler, EditTest
from promptopt.searching.editing.evidence import EditEvidence
from promptopt.searching.editing.trials import EditTrial, sides

ROWS_A_STEP = 2
MOST_ROWS = 12


async def harmful_among(
    evidence: EditEvidence,
    sampler: EditSampler,
    leader: Draft,
    kept: Sequence[EditTrial],
    surprises: Sequence[str],
    graded: int,
    clearing_rows: int,
) -> list[EditTrial]:
    """The edits that harm more rows than they mend, found by undoing each in turn.

    `surprises` are the leader's failures, among `graded` rows, that had passed or that an edit was meant for.
    An edit whose undoing mends none of `clearing_rows` such failures is not suspected further.
    """
    if len(surprises) < ROWS_A_STEP or not kept:
        return []
    _, unchanged = sides(leader, kept[0].edit)

    def next_rows(test: EditTest) -> list[str]:
        most = MOST_ROWS if _net(test) > 0 else clearing_rows
        return [row for row in surprises if row not in test.pairs][
            : min(ROWS_A_STEP, max(most - len(test.pairs), 0))
        ]

    def is_harmful(trial: EditTrial) -> bool:
        net = _net(trial.undoing)
        return net > 1 and net / len(trial.undoing.pairs) * len(surprises) / graded >= trial.effect

    while wave := {one: rows for one in kept if not is_harmful(one) and (rows := next_rows(one.undoing))}:
        contests = [
            (leader.with_edits([undone(leader, one.edit)]).candidate, unchanged, wave[one]) for one in wave
        ]
        for trial, pairs in zip(wave, await evidence.compare(contests), strict=False):
            sampler.tell(trial.undoing, pairs)
    return list(filter(is_harmful, kept))


def undone(draft: Draft, edit: Edit) -> Edit:
    return Edit(edit.place, edit.new, draft.original(edit.place))


def _net(test: EditTest) -> int:
    return len(test.rows_with(1)) - len(test.rows_with(0))
