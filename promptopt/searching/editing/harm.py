"""An edit may mend its own rows and spoil others. A metric makes the search for that cheap and sharp."""

from collections.abc import Sequence

from promptopt.proposers.draft import Draft
from promptopt.samplers.edits import EditTest
from promptopt.searching.editing.leader import HARMED, Leader
from promptopt.searching.editing.trials import EditTrial, Sides, second_try, sides, undone

ROWS_A_STEP = 2
FIRST_ROWS, MOST_ROWS = 4, 12
CLEARING_ROWS = 3
"""How many failures an edit is tried for before it is cleared of them."""


async def check_new_edits(leader: Leader, before: Draft) -> None:
    """Runs the leader on rows that passed before its latest edits, and tries each alone on those it loses.

    Alone, since several may do the same harm, and then undoing any one mends nothing.
    """
    new = [trial for trial in leader.kept if before.current(trial.edit.place) != trial.edit.new]
    won = {row: trial.test.pairs[row].answer for trial in new for row in trial.test.rows_with(1)}
    grades, known = leader.failures.grades, leader.failures.known
    passed = [row for row in reversed(grades) if row not in known and row not in won]
    # An edit that pulls every answer one way spares the rows for which that way is right.
    passed.sort(key=lambda row: grades[row].answer in won.values())
    rows = [*passed, *(row for row in leader.failures.rows if row not in grades and row not in won)]
    while new:
        draft, lost = leader.draft, list[str]()
        for batch in filter(None, (rows[:FIRST_ROWS], rows[FIRST_ROWS:MOST_ROWS])):
            [pairs] = await leader.evidence.compare([(draft.candidate, before.candidate, batch)])
            if not (lost := lost + [pair.example for pair in pairs if pair.score == 0]):
                return
        # Rows that are known to pass stand for the failing ones too.
        drawn = sum(len(grades) / len(passed) if row in grades else 1 for row in rows[:MOST_ROWS])
        suspects = {trial: sides(before, trial.edit) for trial in new}
        await _drop_harmful(leader, suspects, lost, len(lost) / max(drawn, 1), CLEARING_ROWS)
        new = [trial for trial in new if trial.kept and leader.draft is not draft]


async def trace_surprises(leader: Leader, barren_rewrites: int) -> bool:
    """Undoes each edit in turn on failures that should not be there. Returns whether one was taken out."""
    draft, failures = leader.draft, leader.failures
    meant = {row for trial in leader.kept for row in leader.sampler.pointed_at(trial.test.words)}
    # Once rewrites stop paying, any failure may be one that no new rule can mend.
    rows, graded = failures.surprises(draft.candidate, failures.known if barren_rewrites else meant)
    if not (rows and leader.kept):
        return False
    unchanged = second_try(draft)
    pairs_of = {
        one: (unchanged, draft.with_edits([undone(draft, one.edit)]).candidate) for one in leader.kept
    }
    await _drop_harmful(leader, pairs_of, rows, len(rows) / graded, CLEARING_ROWS * (1 + barren_rewrites))
    return leader.draft is not draft


async def _drop_harmful(
    leader: Leader, suspects: dict[EditTrial, Sides], failed: Sequence[str], share: float, clearing_rows: int
) -> None:
    """Takes out the edits that harm more rows than they mend. `failed` stand for this share of all rows."""
    if len(failed) < ROWS_A_STEP:
        return

    def next_rows(test: EditTest) -> list[str]:
        room = (MOST_ROWS if _net(test) > 0 else clearing_rows) - len(test.pairs)
        return [row for row in failed if row not in test.pairs][: min(ROWS_A_STEP, max(room, 0))]

    while wave := {one: rows for one in suspects if one.kept and (rows := next_rows(one.undoing))}:
        contests = [(suspects[one][1], suspects[one][0], rows) for one, rows in wave.items()]
        for trial, pairs in zip(wave, await leader.evidence.compare(contests), strict=False):
            leader.sampler.tell(trial.undoing, pairs)
            net = _net(trial.undoing)
            if net > 1 and net / len(trial.undoing.pairs) * share >= trial.effect:
                leader.take_out(trial, HARMED)


def _net(test: EditTest) -> int:
    return len(test.rows_with(1)) - len(test.rows_with(0))
