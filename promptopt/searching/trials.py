"""Trials as stored steps, within the budget."""

import asyncio
from collections import Counter, deque
from typing import Self

from promptopt.bridge import cancel
from promptopt.budget.plan import PAIRS_A_STEP
from promptopt.budget.reserve import HoldoutReserve
from promptopt.decision.evidence import require_enough
from promptopt.errors import BudgetSpent
from promptopt.records import Comparison, Proposal
from promptopt.samplers.planner import Planner
from promptopt.searching.scoring import JournaledEvaluator, ScoredStep, stored, without_texts
from promptopt.spec.variants import Variants

PAIRS_BEFORE_GIVING_UP = 24


class PairLog:
    """The search's pairs without their texts, and what went wrong in them."""

    def __init__(self) -> None:
        self.pairs: list[Comparison] = []
        self._missing: Counter[str] = Counter()
        self._both_failed: Counter[str] = Counter()

    def add(self, pairs: list[Comparison]) -> None:
        """Raises when too many have no verdict."""
        # A missing pair's reason is its only text, and names the cause.
        self.pairs += (pair if pair.score is None else without_texts(pair) for pair in pairs)
        self._missing.update(pair.reason for pair in pairs if pair.score is None)
        self._both_failed.update(pair.reason for pair in pairs if pair.fault and pair.baseline_fault)
        if len(self.pairs) >= PAIRS_BEFORE_GIVING_UP and any(pair.score is None for pair in pairs):
            require_enough(self.pairs)

    def close(self) -> None:
        if self._missing.total() >= PAIRS_A_STEP:
            require_enough(self.pairs)

    def notes(self) -> list[str]:
        notes = []
        if self._missing:
            cause = self._missing.most_common(1)[0][0].rstrip(".")
            notes.append(
                f"{self._missing.total()} of {len(self.pairs)} pairs have no verdict (mostly: {cause}). "
                "They were left out."
            )
        if 2 * self._both_failed.total() > len(self.pairs):
            notes.append(
                f"Both answers failed a gate or a `must` question in {self._both_failed.total()} of "
                f"{len(self.pairs)} pairs, so the rubric had little say. Check `gates`, `must` and "
                f"`max_tokens`. Most often: {self._both_failed.most_common(1)[0][0]}"
            )
        return notes


class JournaledTrials:
    """A trial that is already stored is read and not run."""

    def __init__(
        self,
        variants: Variants,
        planner: Planner,
        evaluator: JournaledEvaluator,
        reserve: HoldoutReserve,
        log: PairLog,
        closing_step: str,
    ) -> None:
        """No new trial begins once `closing_step` is stored: another worker has picked the finalist."""
        self.steps: list[str] = []
        self.refusal: BudgetSpent | None = None
        self._variants, self._planner, self._evaluator = variants, planner, evaluator
        self._reserve, self._log, self._closing_step = reserve, log, closing_step
        self._pending: deque[tuple[Proposal, asyncio.Task[ScoredStep]]] = deque()
        self._trial_size = PAIRS_A_STEP

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await cancel(task for _, task in self._pending)

    @property
    def running(self) -> int:
        return len(self._pending)

    def has_room(self) -> bool:
        calls = self._calls_for(self._trial_size)
        return not self._reserve.limit_for(calls) and self._reserve.has_room_for(calls)

    def stored(self, number: int) -> Proposal | None:
        step = stored(self._evaluator.journal, self._step(number), ScoredStep)
        return step.context if step else None

    def limit(self, number: int) -> str | None:
        if limit := self._reserve.reason_to_stop(number, self._calls_for(self._trial_size)):
            return limit
        if self.refusal or self._evaluator.journal.stored(self._closing_step) is not None:
            return "its share of the budget was spent"
        return None

    async def start(self, proposal: Proposal) -> None:
        self._trial_size = len(proposal.draws)
        self._reserve.keep_back(self._calls_for(self._trial_size))
        candidate = self._variants.candidate(proposal.choices)
        scoring = self._evaluator.score(
            self._step(proposal.number), candidate, proposal.draws, trial=proposal
        )
        self._pending.append((proposal, asyncio.create_task(scoring)))
        await asyncio.sleep(0)

    async def finish_oldest(self) -> tuple[Proposal, list[Comparison]] | None:
        proposal, scoring = self._pending.popleft()
        try:
            scored = await scoring
        except BudgetSpent as refusal:
            self.refusal = refusal
            return None
        self.steps.append(self._step(proposal.number))
        self._reserve.charge(scored.charges)
        self._reserve.expect(self._planner.outlook())
        self._reserve.keep_back(self._calls_for(0))
        self._log.add(scored.pairs)
        return scored.context or proposal, scored.pairs

    def _calls_for(self, more_pairs: int) -> int:
        """With the trials that are running."""
        pairs = more_pairs + sum(len(proposal.draws) for proposal, _ in self._pending)
        return pairs * self._reserve.plan.pair_calls

    def _step(self, number: int) -> str:
        # Format 1 numbered a writer's trials in the same way, over slots that no longer exist.
        return f"options-{number}" if self._variants.space.writer else f"trial-{number}"
