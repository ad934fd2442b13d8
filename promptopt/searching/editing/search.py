"""Rounds of the writer: find the leader's failures, have it rewritten, and keep the edits that earn it."""

import random
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from promptopt.decision.holdout_plan import Outlook
from promptopt.errors import BudgetSpent, CallFailed, PromptoptError
from promptopt.proposers.base import Attempt, History
from promptopt.proposers.draft import Draft, Edit
from promptopt.proposers.writer import VariantWriter, first_draft, most_rewrites, writer_model
from promptopt.records import Candidate, Comparison, Example
from promptopt.samplers.edits import EditSampler, EditSettings
from promptopt.searching.editing.evidence import EditEvidence, ShareSpent, step_of
from promptopt.searching.editing.failures import Failures
from promptopt.searching.editing.harm import harmful_among, undone
from promptopt.searching.editing.shortening import keep_safe_cuts
from promptopt.searching.editing.trials import EditTrial, Sides, run_tests, sides
from promptopt.spec.goal import Goal
from promptopt.spec.space import Writer
from promptopt.stats.length import length_term

SETTINGS = EditSettings()
MOST_SEARCH_ROWS = 2000
EDITS_A_REWRITE = 12
ROWS_AN_EDIT, ROWS_TO_SETTLE = 24, 200
PATIENCE = 4
"""Rewrites in a row that may bring nothing."""
SAMPLE_ROWS = 12
CLEARING_ROWS = 3
"""How many surprising failures a kept edit is tried for. More, once rewrites stop paying."""
CAUTION = 0.7
"""Edits were kept for looking good on these rows, so their sum overstates the lead."""

_HARMED = "it harmed more rows than it mended"
_UNTESTED = "it was not tested"
_WHY = {
    "helps": "it mended answers",
    "harms": "it made answers worse",
    "no_effect": "it made no difference where it was tested",
    "unclear": "too little evidence that it helps",
}


class EditSearch:
    """A pure function of its evidence, so that a resume and every worker take the same path."""

    def __init__(self, evidence: EditEvidence, start: Candidate, rows: Sequence[Example]) -> None:
        evaluator = evidence.scoring.evaluator
        self.task = evaluator.task
        self._space = space = self.task.space
        self._evidence, self._goal = evidence, Goal.of(space)
        usable = [row for row in rows if row.id not in start.shown]
        self._rows = random.Random(space.seed).sample(usable, min(len(usable), MOST_SEARCH_ROWS))
        self._writer = VariantWriter(evaluator.client, self.task, [*self._rows])
        inputs = {row.id: self.task.shown_input(row.values) for row in self._rows}
        self.sampler = EditSampler(inputs, self._goal.length_control, SETTINGS)
        self.failures = Failures(self._rows, evidence)
        self.leader = first_draft(space, start)
        self.trials: list[EditTrial] = []
        self.rewrites = 0
        self.sample: list[Comparison] = []
        """The finalist against the baseline, on rows taken at random."""
        self.steps: list[str] = []
        """Where the journal holds that sample."""
        self.notes: list[str] = []
        self._start_outlook = Outlook(0.0, 0.0)

    async def run(self, outlook: Outlook) -> str:
        """Returns why the rounds ended. `outlook` is that of the prompt that it starts from."""
        if not self.leader.own:
            return "the prompt has no text that `export` could write back"
        self._start_outlook = outlook
        reserve = self._evidence.reserve
        sample_rows = min(SAMPLE_ROWS, reserve.plan.search_calls // 10 // reserve.plan.pair_calls)
        self._evidence.kept_calls = sample_rows * reserve.plan.pair_calls
        try:
            reason = await self._rounds()
            await self._settle()
        except BudgetSpent as spent:
            if not (self.rewrites or outlook.lead):
                raise
            reason = spent.reason if isinstance(spent, ShareSpent) else "its share of the budget was spent"
        if self.rewrites and not self.trials:
            self.notes.append(
                f"The writer, {writer_model(self._space).model}, gave no revised text. "
                "It needs a strong model, and a `max_tokens` that the whole prompt fits in."
            )
        self._evidence.kept_calls = 0
        with suppress(BudgetSpent):
            await self._sample(sample_rows)
        return reason

    @property
    def kept(self) -> list[EditTrial]:
        return [trial for trial in self.trials if trial.kept]

    @property
    def outlook(self) -> Outlook:
        tested = [pair for trial in self.kept for pair in trial.test.pairs.values()]
        judged = [pair for pair in self.sample or tested if pair.stage == "judge"]
        terms = length_term([pair.length for pair in judged], [pair.baseline_length for pair in judged])
        # A length that may be noise would hold back calls for controls that will not be needed.
        is_clear = abs(terms.sum()) > 2 * np.linalg.norm(terms)
        length = float(terms.mean()) if is_clear else self._start_outlook.length
        gain = CAUTION * min(sum(trial.effect for trial in self.kept), 1) / 2
        return self._start_outlook._replace(lead=max(self._start_outlook.lead, 0) + gain, length=length)

    async def _rounds(self) -> str:
        most, barren = most_rewrites(self._space.writer or Writer()), 0
        while barren < PATIENCE or (not self._space.stop_early and barren < 4 * PATIENCE):
            if self.rewrites == most:
                return "the writer had made all its `reflections`"
            if reason := self._evidence.reserve.reason_to_stop(sum(one.tests > 0 for one in self.trials), 0):
                return reason
            failures, successes = await self._cases()
            if await self._dropped_harmful(barren):
                continue
            if self._space.metric and not failures and self._goal.kind != "cheaper":
                return "no failure was left to mend"
            leader = self.leader
            if (trials := await self._rewrite(failures, successes)) is None:
                return "the writer stopped answering"
            if self._goal.kind == "cheaper":
                self.leader = await keep_safe_cuts(self._evidence, self.sampler, leader, trials)
            else:
                await self._test_together(trials)
                await self._test_again(leader, trials)
            barren = barren + 1 if self.leader.texts == leader.texts else 0
        return "more rewrites were unlikely to pay"

    async def _cases(self) -> tuple[list[Attempt], list[Attempt]]:
        try:
            failures, successes = await self.failures.find(
                self.leader.candidate, self._goal.kind == "cheaper"
            )
        except CallFailed as failure:
            raise PromptoptError(
                f"No answer could be graded, so the writer has nothing to go on: {failure}"
            ) from None
        self.sampler.notice(self.failures.known)
        return failures, successes

    async def _rewrite(self, failures: list[Attempt], successes: list[Attempt]) -> list[EditTrial] | None:
        tried = [(trial.edit, trial.why) for trial in self.trials if not trial.kept]
        history = History(self._rows, self.leader, failures, successes, tried, self.rewrites)
        try:
            proposed = await self._evidence.rewrite(self._writer, history)
        except CallFailed as failure:
            message = f"The writer, {writer_model(self._space).model}, gave no reply: {failure}"
            if not self.rewrites:
                raise PromptoptError(f"{message} Check it, and run the same command again.") from None
            self.notes.append(message)
            return None
        self.rewrites += 1
        prompted, usable = [attempt.row.id for attempt in failures], []
        settled = {
            (trial.edit.old, trial.edit.new) for trial in self.trials if trial.is_settled or trial.tests > 1
        }
        for one in proposed:
            if (one.edit.old, one.edit.new) in settled:
                continue
            # A change to an earlier edit must not lose what that one won.
            won = [
                row
                for old in self._at(one.edit)
                for row in (*old.undoing.rows_with(1), *old.test.rows_with(1)[:1])
            ]
            pointed = self.sampler.pointed_at(f"{one.edit.old} {one.edit.new} {one.successor}")
            trial = EditTrial.of(
                self.leader, one.edit, prompted, [*dict.fromkeys([*one.rows, *pointed[:2], *won, *pointed])]
            )
            trial.why, trial.is_settled = one.fault or _UNTESTED, bool(one.fault)
            self.trials.append(trial)
            usable += [trial] * (not one.fault)
        if self._goal.kind == "cheaper":
            return usable
        # Beside edits aimed at failures, one that is not is mostly padding, and waits for spare calls.
        aimed = [trial for trial in usable if trial.test.aimed_at]
        return (aimed if 2 * len(aimed) >= len(usable) else usable)[:EDITS_A_REWRITE]

    async def _test_together(self, trials: list[EditTrial]) -> None:
        """Each edit is left out in turn from the whole rewrite, since a row may need several."""
        edits = [trial.edit for trial in trials]
        await self._test(
            {trial: sides(self.leader, trial.edit, [e for e in edits if e != trial.edit]) for trial in trials}
        )

        for trial in trials:
            trial.may_be_masked = len(trials) > 1 and not any(one.kept for one in trials)

    async def _test_again(self, before: Draft, latest: list[EditTrial]) -> None:
        """Two edits that do the same each seem needless beside the other, so such a one is tried alone."""
        for trial in latest:
            if len(latest) == 1 or trial.kept or trial.is_settled:
                continue
            if not trial.edit.new:
                # What a new rule has mended, the sentence that caused it is still there to contradict.
                rows, draft = [row for one in latest if one.kept for row in one.test.rows_with(1)], before
            else:
                rows, draft = (
                    [row for row, pair in trial.test.pairs.items() if _both_right(pair)],
                    self.leader,
                )
            if aimed_at := [
                row for row in trial.test.aimed_at if row in rows and row in self.failures.grades
            ]:
                trial.test = trial.test.afresh(aimed_at)
                await self._test({trial: sides(draft, trial.edit)})

    async def _settle(self) -> None:
        """Spare calls go to edits that may shift every row a little, or that a bad edit beside them masked."""
        if self._goal.kind == "cheaper":
            return
        for trial in sorted(self.trials, key=lambda trial: -self.sampler.chances(trial.test).helps):
            if trial.kept or trial.is_settled or self.leader.current(trial.edit.place) != trial.edit.old:
                continue
            if trial.may_be_masked:
                trial.test = trial.test.afresh(trial.test.aimed_at)
            if self.sampler.finding(trial.test) == "unclear":
                await self._test({trial: sides(self.leader, trial.edit)}, ROWS_TO_SETTLE)

    async def _dropped_harmful(self, barren: int) -> bool:
        """A metric makes this check cheap and sharp. A judge's reasons bring harm to the writer instead."""
        if not self._space.metric or self._goal.kind == "cheaper":
            return False
        meant = {row for trial in self.kept for row in self.sampler.pointed_at(trial.test.text)}
        # Once rewrites stop paying, any failure may be one that no new rule can mend.
        surprises = self.failures.surprises(self.leader.candidate, self.failures.known if barren else meant)
        clearing_rows = CLEARING_ROWS * (1 + barren)
        harmful = await harmful_among(
            self._evidence, self.sampler, self.leader, self.kept, *surprises, clearing_rows
        )
        for trial in harmful:
            trial.kept, trial.is_settled, trial.why = False, True, _HARMED
            self.leader = self.leader.with_edits([undone(self.leader, trial.edit)])
            self.failures.forget(trial.test.rows_with(1))
        return bool(harmful)

    async def _sample(self, size: int) -> None:
        if not (self.kept and size):
            return
        contest = (
            self.leader.candidate,
            self._evidence.scoring.baseline,
            [row.id for row in self._rows[:size]],
        )
        [self.sample], self.steps = await self._evidence.compare([contest]), [step_of(contest)]

    async def _test(self, trials: dict[EditTrial, Sides], most_rows: int = ROWS_AN_EDIT) -> None:
        try:
            tests = {trial.test: both for trial, both in trials.items()}
            await run_tests(self._evidence, self.sampler, tests, most_rows)
        finally:
            for trial in trials:
                self._conclude(trial)
            self._evidence.reserve.expect(self.outlook)

    def _conclude(self, trial: EditTrial) -> None:
        if not trial.test.pairs:
            return
        finding, known = self.sampler.finding(trial.test), self.failures.known
        trial.tests += 1
        trial.why, trial.is_settled = _WHY[finding], finding == "harms"
        trial.share, trial.effect = self.sampler.reach(trial.test, list(self.failures.grades))
        if finding != "helps":
            return
        earlier, is_undoing = self._at(trial.edit), trial.edit.new == self.leader.original(trial.edit.place)
        if is_undoing and trial.effect < sum(one.effect for one in earlier):
            trial.why = "it undid an edit that mends more rows than it harms"
            return
        if not self._pays(trial):
            trial.why = "its gain does not pay for its cost"
            return
        for one in earlier:
            one.kept, one.why = (
                False,
                _HARMED if is_undoing else "a later edit improved on it",
            )
            one.is_settled = True
            trial.share, trial.effect = trial.share + one.share, trial.effect + one.effect
        won = trial.test.rows_with(1)
        trial.kept, trial.failures = not is_undoing, {row: known[row] for row in won if row in known}
        self.leader = self.leader.with_edits([trial.edit])
        self.failures.mended((row, trial.test.pairs[row].value) for row in won)

    def _pays(self, trial: EditTrial) -> bool:
        """The added text is paid for on every row, and a longer answer only on those that it bears on."""
        added = len(trial.edit.new) - len(trial.edit.old)
        pairs = [pair for pair in trial.test.pairs.values() if pair.baseline_cost]
        measured = sum(pair.cost for pair in pairs) / (sum(pair.baseline_cost for pair in pairs) or 1) - 1
        extra = min(
            measured, added / max(sum(map(len, self.leader.texts.values())), 1) + trial.share * measured
        )
        return self._goal.objective(max(trial.effect, 0) / 2, 1 + extra) >= 0

    def _at(self, edit: Edit) -> list[EditTrial]:
        return [trial for trial in self.kept if trial.edit.place == edit.place]


def _both_right(pair: Comparison) -> bool:
    """As far as can be told: a judge's tie does not say."""
    return pair.score == 0.5 and (pair.stage == "identical" if pair.value is None else pair.value > 0)
