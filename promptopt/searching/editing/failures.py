"""The leader's own failures: finding them, and grouping like ones."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import chain

from promptopt.errors import CallFailed
from promptopt.proposers.base import Attempt
from promptopt.proposers.draft import Draft
from promptopt.records import Candidate, Comparison, Example
from promptopt.searching.editing.evidence import EditEvidence, Graded, ShareSpent
from promptopt.searching.editing.trials import second_try
from promptopt.stats.overlap import WordIndex

FAILURES_SHOWN, SUCCESSES_SHOWN = 8, 3
FEW_FAILURES, ROWS_A_ROUND = 2, 16
"""Once this many rows have been graded in a round, a few failures will do."""
MOST_ROWS_A_ROUND = 120
SHOWINGS = 2
"""A failure that has been shown this often waits until the fresh ones are used up."""


class Failures:
    """The latest grade of each row. One from an earlier leader is a guess, and is never shown."""

    def __init__(self, rows: Sequence[Example], evidence: EditEvidence) -> None:
        self.rows = {row.id: row for row in rows}
        self.grades: dict[str, Graded] = {}
        self._evidence = evidence
        self._is_by_judge = evidence.scoring.evaluator.task.space.metric is None
        self._is_by_pairs = self._has_reasons = False
        self._graded_by: dict[str, str] = {}
        self._shown: Counter[str] = Counter()
        self._passed: set[str] = set()

    @property
    def known(self) -> dict[str, str]:
        """The feedback on each row that failed when last graded, the worst first."""
        values = [grade.value for grade in self.grades.values() if grade.value is not None]
        best = max([*values, 1.0] if all(0 <= value <= 1 for value in values) else values)
        failed = (one for one in self.grades.values() if one.is_unusable or (one.value or 0) < best)
        return {
            one.row: one.feedback for one in sorted(failed, key=lambda one: (not one.is_unusable, one.value))
        }

    def mended(self, rows: Iterable[tuple[str, float | None]]) -> None:
        """Rows that a kept edit won, each with the metric's value if there is one."""
        for row, value in rows:
            if row in self.grades and value is not None:
                self.grades[row] = Graded(row, value=value, feedback=self.grades[row].feedback)

    def forget(self, rows: Iterable[str]) -> None:
        for row in rows:
            self.grades.pop(row, None)
            self._graded_by.pop(row, None)

    def surprises(self, leader: Candidate, meant: Collection[str]) -> tuple[list[str], int]:
        """The leader's failures that once passed or are in `meant`, and how many rows it was graded on."""
        rows = [row for row in self._current(leader) if row in meant or row in self._passed]
        return sorted(rows, key=lambda row: (row not in self._passed, self._shown[row])), sum(
            by == leader.id for by in self._graded_by.values()
        )

    async def find(self, draft: Draft, *, any_cases: bool) -> tuple[list[Attempt], list[Attempt]]:
        """Failures that are worth showing, with like ones together, and some successes.

        With `any_cases`, one batch of rows will do, whatever its grades.
        """
        may_change = self._is_by_judge and not (self._is_by_pairs or any_cases)
        try:
            await self._grade_enough(draft, any_cases)
        except CallFailed:
            if self.grades or not self._is_by_judge:
                raise
        # Some judges pass or fail every answer alone, and give reasons only for preferring one to another.
        if may_change and not self._has_reasons and len({one.value for one in self.grades.values()}) < 2:
            self.forget(list(self.grades))
            self._is_by_pairs = True
            await self._grade_enough(draft, any_cases)
        leader = draft.candidate
        failing = self._current(leader)
        chosen = sorted(failing, key=self._shown.__getitem__)[:FAILURES_SHOWN]
        self._shown.update(chosen)
        passed = [row for row, by in self._graded_by.items() if by == leader.id and row not in failing]
        successes = [row for row in passed if self.grades[row].answer][-SUCCESSES_SHOWN:]
        return self._attempts(chain(*self.groups(chosen))), self._attempts(successes)

    async def _grade_enough(self, draft: Draft, any_cases: bool) -> None:
        leader, known, graded = draft.candidate, self.known, 0
        self._passed.update(row for row in self.grades if row not in known)
        stale = [
            row for row in self.rows if self._graded_by.get(row) != leader.id and row not in leader.shown
        ]
        # Earlier failures are the likeliest to fail again, then rows that were never graded.
        stale.sort(
            key=lambda row: (
                self._shown[row] >= SHOWINGS,
                row not in known,
                row in self.grades,
                self._shown[row],
            )
        )
        while graded < min(len(stale), 1 if any_cases else MOST_ROWS_A_ROUND):
            fresh = sum(self._shown[row] < SHOWINGS for row in self._current(leader))
            if fresh >= (FAILURES_SHOWN if graded < ROWS_A_ROUND else FEW_FAILURES):
                break
            # A judge may find no fault with any answer, and yet prefer another.
            if graded >= 2 * ROWS_A_ROUND and not self.known and self._is_by_judge:
                break
            batch = stale[graded : graded + max(FAILURES_SHOWN - fresh, 4)]
            try:
                await self._grade(draft, batch)
            except ShareSpent:
                if not (self._current(leader) or (graded and self._is_by_judge)):
                    raise
                break
            graded += len(batch)

    async def _grade(self, draft: Draft, rows: Sequence[str]) -> None:
        if self._is_by_pairs:
            # Not the second try that edits are held against, or its failures would flatter them.
            [pairs] = await self._evidence.compare([(draft.candidate, second_try(draft, "----"), rows)])
            grades = list(map(_worse_answer, pairs))
        else:
            grades = await self._evidence.grade(draft.candidate, [self.rows[row] for row in rows])
        for grade in grades:
            if grade.value is not None:
                self.grades[grade.row], self._graded_by[grade.row] = grade, draft.candidate.id
                self._has_reasons |= not grade.value and bool(grade.feedback.strip())

    def groups(self, rows: Sequence[str]) -> list[list[str]]:
        """Rows with like feedback, the largest group first."""
        index = WordIndex({row: self.grades[row].feedback for row in rows})
        groups: dict[str, list[str]] = {}
        for row in rows:
            like = index.likeness(index.words[row])
            groups.setdefault(
                next((first for first in groups if like[first] >= like[row] / 2), row), []
            ).append(row)
        return sorted(groups.values(), key=lambda group: -len(group))

    def _current(self, leader: Candidate) -> list[str]:
        return [row for row in self.known if self._graded_by[row] == leader.id]

    def _attempts(self, rows: Iterable[str]) -> list[Attempt]:
        return [Attempt(self.rows[row], self.grades[row].answer, self.grades[row].feedback) for row in rows]


def _worse_answer(pair: Comparison) -> Graded:
    """Of two tries by one prompt. Where the judge's two verdicts differ, the first has the stored reason."""
    vote = pair.votes[0] if pair.votes else pair.score
    if vote is None or vote == 0.5:
        return Graded(pair.example, pair.answer, None if vote is None else 1.0)
    answer, shown_as = (pair.baseline_answer, "B") if vote else (pair.answer, "A")
    reason = pair.reason.partition(".) ")[2] or pair.reason
    return Graded(pair.example, answer, 0.0, f"As answer {shown_as}, it lost to another try: {reason}")
