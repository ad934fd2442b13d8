"""Rounds of the writer: find the leader's failures, have it rewritten, and keep the edits that earn it."""

import random
from collections.abc import Sequence
from contextlib import suppress

from promptopt.decision.holdout_plan import Outlook
from promptopt.errors import BudgetSpent, CallFailed, PromptoptError
from promptopt.proposers.base import Attempt, History
from promptopt.proposers.writer import VariantWriter, first_draft, most_rewrites, writer_model
from promptopt.records import Candidate, Comparison, Example
from promptopt.samplers.edits import EditSampler, EditSettings
from promptopt.searching.editing.evidence import EditEvidence, ShareSpent, step_of
from promptopt.searching.editing.failures import Failures
from promptopt.searching.editing.harm import check_new_edits, trace_surprises
from promptopt.searching.editing.leader import Leader
from promptopt.searching.editing.mending import FEW_CHANGES, aim, keep_helpful, settle
from promptopt.searching.editing.shortening import keep_safe_cuts
from promptopt.searching.editing.trials import UNTESTED, EditTrial
from promptopt.spec.goal import Goal
from promptopt.spec.space import Writer

SETTINGS = EditSettings()
MOST_SEARCH_ROWS = 2000
PATIENCE = 4
"""Rewrites in a row that may bring nothing."""
SAMPLE_ROWS = 12


class EditSearch:
    """A pure function of its evidence, so that a resume and every worker take the same path."""

    def __init__(
        self, evidence: EditEvidence, start: Candidate, rows: Sequence[Example], outlook: Outlook
    ) -> None:
        """`outlook` is that of the prompt that it starts from."""
        evaluator = evidence.scoring.evaluator
        self.task = evaluator.task
        self._space = space = self.task.space
        self._evidence, self._has_lead, goal = evidence, bool(outlook.lead), Goal.of(space)
        self._is_shortening = goal.kind == "cheaper"
        # A judge's reasons bring harm to the writer instead.
        self._looks_for_harm = bool(space.metric) and not self._is_shortening
        usable = [row for row in rows if row.id not in start.shown]
        self._rows = random.Random(space.seed).sample(usable, min(len(usable), MOST_SEARCH_ROWS))
        inputs = {row.id: self.task.shown_input(row.values) for row in self._rows}
        sampler, self._checked = EditSampler(inputs, goal.length_control, SETTINGS), first_draft(space, start)
        self._writer = VariantWriter(evaluator.client, self.task, self._rows)
        failures = Failures(self._rows, evidence)
        self.leader = Leader(self._checked, self._writer.checks, evidence, sampler, failures, outlook)
        self.rewrites = 0
        self.sample: list[Comparison] = []
        """The finalist against the baseline, on rows taken at random."""
        self.steps: list[str] = []
        """Where the journal holds that sample."""
        self.notes: list[str] = []

    async def run(self) -> str:
        """Returns why the rounds ended."""
        if not self.leader.draft.own:
            return "the prompt has no text that `export` could write back"
        plan = self._evidence.reserve.plan
        sample_rows = min(SAMPLE_ROWS, plan.search_calls // 10 // plan.pair_calls)
        self._evidence.kept_calls = sample_rows * plan.pair_calls
        try:
            reason = await self._rounds()
            if not self._is_shortening:
                await settle(self.leader)
        except BudgetSpent as spent:
            if not (self.rewrites or self._has_lead):
                raise
            reason = spent.reason if isinstance(spent, ShareSpent) else "its share of the budget was spent"
            if not self.leader.kept and any(trial.why == UNTESTED for trial in self.leader.trials):
                self.notes.append(
                    "The budget ended before all the writer's edits were tested. Raise it to go on."
                )
        if self.rewrites and not self.leader.trials:
            self.notes.append(
                f"The writer, {writer_model(self._space).model}, gave no revised text. It needs a strong "
                "model, feedback that says what was wrong, and a `max_tokens` that the whole prompt fits in."
            )
        self._evidence.kept_calls = 0
        with suppress(BudgetSpent):
            await self._check_new_edits()
            await self._sample(sample_rows)
        return reason

    async def _rounds(self) -> str:
        leader, most, barren = self.leader, most_rewrites(self._space.writer or Writer()), 0
        while barren < (PATIENCE if self._space.stop_early else 4 * PATIENCE):
            if self.rewrites == most:
                return "the writer had made all its `reflections`"
            if reason := self._evidence.reserve.reason_to_stop(
                sum(one.tests > 0 for one in leader.trials), 0
            ):
                return reason
            failures, successes = await self._cases()
            if self._looks_for_harm and await trace_surprises(leader, barren):
                self._checked = leader.draft
                continue
            if self._looks_for_harm and not failures:
                return "no failure was left to mend"
            before = leader.draft
            if (trials := await self._rewrite(failures, successes)) is None:
                return "the writer stopped answering"
            await (keep_safe_cuts if self._is_shortening else keep_helpful)(leader, trials)
            await self._check_new_edits()
            barren = barren + 1 if leader.draft.texts == before.texts else 0
        return "more rewrites were unlikely to pay"

    async def _cases(self) -> tuple[list[Attempt], list[Attempt]]:
        failures = self.leader.failures
        try:
            cases = await failures.find(self.leader.draft, any_cases=self._is_shortening)
        except CallFailed as failure:
            raise PromptoptError(
                f"No answer could be graded, so the writer has nothing to go on: {failure}"
            ) from None
        known = failures.known
        self.leader.sampler.notice(known, {row: failures.grades[row].answer for row in known})
        return cases

    async def _rewrite(self, failures: list[Attempt], successes: list[Attempt]) -> list[EditTrial] | None:
        """The new edits that may be tested, or None if the writer gave no reply."""
        leader = self.leader
        tried = [
            (one.edit, one.why) for one in leader.trials if not one.kept and (one.tests or one.is_settled)
        ]
        history = History(self._rows, leader.draft, failures, successes, tried, self.rewrites)
        try:
            proposed = await self._evidence.rewrite(self._writer, history)
        except CallFailed as failure:
            message = f"The writer, {writer_model(self._space).model}, gave no reply: {failure}"
            if not self.rewrites:
                raise PromptoptError(f"{message} Check it, and run the same command again.") from None
            self.notes.append(message)
            return None
        self.rewrites += 1
        prompted, trials = [attempt.row.id for attempt in failures], []
        settled = {(one.edit.old, one.edit.new) for one in leader.trials if one.is_settled or one.tests > 1}
        is_sweeping = sum(bool(one.edit.old and one.edit.new) for one in proposed) > 2 * FEW_CHANGES
        for one in proposed:
            if (one.edit.old, one.edit.new) not in settled:
                trial = EditTrial.of(leader.draft, one.edit, prompted, aim(leader, one, is_sweeping))
                trial.why, trial.is_settled = one.fault or UNTESTED, bool(one.fault)
                trials.append(trial)
        leader.trials += trials
        return [trial for trial in trials if not trial.is_settled]

    async def _check_new_edits(self) -> None:
        if self._looks_for_harm:
            await check_new_edits(self.leader, self._checked)
            self._checked = self.leader.draft

    async def _sample(self, size: int) -> None:
        if self.leader.kept and size:
            rows = [row.id for row in self._rows[:size]]
            contest = (self.leader.draft.candidate, self._evidence.scoring.baseline, rows)
            [self.sample], self.steps = await self._evidence.compare([contest]), [step_of(contest)]
