"""The best prompt so far, and which edits earn a place in it."""

from collections.abc import Sequence

import numpy as np

from promptopt.decision.holdout_plan import Outlook
from promptopt.proposers.checks import EditChecks
from promptopt.proposers.draft import Draft, Edit
from promptopt.records import Comparison
from promptopt.samplers.edits import EditSampler
from promptopt.searching.editing.evidence import EditEvidence
from promptopt.searching.editing.failures import Failures
from promptopt.searching.editing.trials import EditTrial, Sides, run_tests, undone
from promptopt.spec.goal import Goal
from promptopt.stats.length import length_term

ROWS_AN_EDIT = 24
CAUTION = 0.7
"""Edits were kept for looking good on these rows, so their sum overstates the lead."""

HARMED = "it harmed more rows than it mended"
_WHY = {
    "helps": "it mended answers",
    "harms": "it made answers worse",
    "no_effect": "it made no difference where it was tested",
    "unclear": "too little evidence that it helps",
}


class Leader:
    def __init__(
        self,
        draft: Draft,
        checks: EditChecks,
        evidence: EditEvidence,
        sampler: EditSampler,
        failures: Failures,
        start: Outlook,
    ) -> None:
        """`start` is the outlook of the prompt before any edit."""
        self.draft, self.evidence, self.sampler, self.failures = draft, evidence, sampler, failures
        self.checks = checks
        self.trials: list[EditTrial] = []
        self._goal, self._start = Goal.of(evidence.scoring.evaluator.task.space), start

    @property
    def kept(self) -> list[EditTrial]:
        return [trial for trial in self.trials if trial.kept]

    def kept_at(self, edit: Edit) -> list[EditTrial]:
        return [trial for trial in self.kept if trial.edit.place == edit.place]

    def outlook(self, sample: Sequence[Comparison] = ()) -> Outlook:
        tested = [pair for trial in self.kept for pair in trial.test.pairs.values()]
        judged = [pair for pair in sample or tested if pair.stage == "judge"]
        terms = length_term([pair.length for pair in judged], [pair.baseline_length for pair in judged])
        # A length that may be noise would hold back calls for controls that will not be needed.
        is_clear = abs(terms.sum()) > 2 * np.linalg.norm(terms)
        length = float(terms.mean()) if is_clear else self._start.length
        gain = CAUTION * min(sum(trial.effect for trial in self.kept), 1) / 2
        return self._start._replace(lead=max(self._start.lead, 0) + gain, length=length)

    async def test(self, trials: dict[EditTrial, Sides], most_rows: int = ROWS_AN_EDIT) -> None:
        """Keeps those that help, even if the budget ends midway."""
        try:
            tests = {trial.test: both for trial, both in trials.items()}
            await run_tests(self.evidence, self.sampler, tests, most_rows)
        finally:
            for trial in trials:
                if trial.test.pairs:
                    self._conclude(trial)
            self.evidence.reserve.expect(self.outlook())

    def take_out(self, trial: EditTrial, why: str) -> None:
        trial.kept, trial.is_settled, trial.why = False, True, why
        self.draft = self.draft.with_edits([undone(self.draft, trial.edit)])
        self.failures.forget(trial.test.rows_with(1))

    def _conclude(self, trial: EditTrial) -> None:
        finding = self.sampler.finding(trial.test)
        trial.tests += 1
        trial.why, trial.is_settled = _WHY[finding], finding == "harms"
        trial.share, trial.effect = self.sampler.reach(trial.test, list(self.failures.grades))
        if finding != "helps":
            return
        earlier = self.kept_at(trial.edit)
        is_undoing = trial.edit.new == self.draft.original(trial.edit.place)
        if is_undoing and trial.effect < sum(one.effect for one in earlier):
            trial.why = "it undid an edit that mends more rows than it harms"
            return
        if not self._pays(trial):
            trial.why = "its gain does not pay for its cost"
            return
        for one in earlier:
            one.kept, one.is_settled = False, True
            one.why = HARMED if is_undoing else "a later edit improved on it"
            trial.share, trial.effect = trial.share + one.share, trial.effect + one.effect
        won, known = trial.test.rows_with(1), self.failures.known
        trial.kept, trial.failures = not is_undoing, {row: known[row] for row in won if row in known}
        self.draft = self.draft.with_edits([trial.edit])
        self.failures.mended((row, trial.test.pairs[row].value) for row in won)

    def _pays(self, trial: EditTrial) -> bool:
        """The added text is paid for on every row, and a longer answer only on those that it bears on."""
        added = (len(trial.edit.new) - len(trial.edit.old)) / max(sum(map(len, self.draft.texts.values())), 1)
        pairs = [pair for pair in trial.test.pairs.values() if pair.baseline_cost]
        measured = sum(pair.cost for pair in pairs) / (sum(pair.baseline_cost for pair in pairs) or 1) - 1
        extra = min(measured, added + trial.share * measured)
        return self._goal.objective(max(trial.effect, 0) / 2, 1 + extra) >= 0
