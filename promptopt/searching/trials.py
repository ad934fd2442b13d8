"""The ask/tell loop.

A resume and every worker run this same loop. A trial that is already stored is read and not run.
"""

import asyncio
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from promptopt.bridge import cancel
from promptopt.budget.plan import PAIRS_A_STEP
from promptopt.budget.reserve import HoldoutReserve
from promptopt.decision.bounds import MOST_MISSING
from promptopt.errors import BudgetSpent, PromptoptError
from promptopt.records import Comparison, Draw, Example, Proposal
from promptopt.samplers.planner import Planner
from promptopt.searching.revisions import Reviser
from promptopt.searching.scoring import Document, Scored, Scorer, without_texts
from promptopt.spec.variants import Variants
from promptopt.store.journal import Journal

PAIRS_BEFORE_GIVING_UP = 24


class Trials:
    def __init__(
        self,
        variants: Variants,
        rows: Sequence[Example],
        steps: Journal,
        scorer: Scorer,
        reserve: HoldoutReserve,
        reviser: Reviser,
    ) -> None:
        self.variants = variants
        self.planner = Planner(variants, [row.id for row in rows], reserve.plan.search_pairs)
        self.pairs: list[Comparison] = []
        self.steps_told: list[str] = []
        self._missing: Counter[str] = Counter()
        self._both_failed: Counter[str] = Counter()
        self._journal, self._scorer, self._reserve, self._reviser = steps, scorer, reserve, reviser
        self._pending: deque[tuple[Proposal, asyncio.Task[Scored]]] = deque()
        self._trial_size = PAIRS_A_STEP
        self._refused: BudgetSpent | None = None

    async def run(self, closing_step: str) -> str:
        """Run trials until a limit, or until `closing_step` is stored. Returns why they ended."""
        try:
            number = 0
            while isinstance(proposal := await self._next(number, closing_step), Proposal):
                self._launch(proposal)
                number += 1
                await asyncio.sleep(0)
            await self._drain()
            if self._refused and not self.pairs:
                raise self._refused
            # Ties and failed gates need no judge, so they say nothing of whether it works.
            needed_calls = [pair for pair in self.pairs if pair.stage not in ("identical", "gate")]
            self._require_verdicts(self._missing.total(), len(self.pairs))
            self._require_verdicts(sum(pair.missing == "judge" for pair in needed_calls), len(needed_calls))
            return proposal
        finally:
            await cancel(task for _, task in self._pending)

    def leader(self) -> tuple[dict[str, str], float | None]:
        """The options in which the best candidate so far differs from the baseline, and its objective."""
        if (leader := self.planner.leader()) is None:
            return {}, None
        options = zip(self.variants.dimensions.items(), leader[0], strict=True)
        return {name: labels[choice] for (name, labels), choice in options if choice}, leader[1]

    def notes(self) -> list[str]:
        notes = [f"{self._missing_in_words()} They were left out."] if self._missing else []
        if 2 * self._both_failed.total() > len(self.pairs):
            notes.append(
                f"Both answers failed a gate or a `must` question in {self._both_failed.total()} of "
                f"{len(self.pairs)} pairs, so the rubric had little say. Check `gates`, `must` and "
                f"`max_tokens`. Most often: {self._both_failed.most_common(1)[0][0]}"
            )
        return notes

    def _missing_in_words(self) -> str:
        cause = self._missing.most_common(1)[0][0].rstrip(".")
        return f"{self._missing.total()} of {len(self.pairs)} pairs have no verdict (mostly: {cause})."

    async def _next(self, number: int, closing_step: str) -> Proposal | str:
        while self._pending and (len(self._pending) >= self.planner.lag or self._limit() or self._crowded()):
            await self._tell_oldest()
        stored: Any = self._journal.stored(_step(number))
        if stored is not None:
            while self._reviser.rounds < stored["context"]["rounds"]:
                await self.reflect()
            return _proposal_in(stored["context"])
        if reason := self._reason_to_stop(number, closing_step):
            return reason
        settled = self.planner.settled()
        proposal = None if settled else self.planner.propose(number)
        if self._reviser.is_due(len(self.pairs), self._reserve.share_spent, stuck=proposal is None):
            try:
                await self.reflect()
            except BudgetSpent as refusal:
                self._refused = refusal
            return await self._next(number, closing_step)
        return proposal or ("more calls were unlikely to pay" if settled else "every variant had been tried")

    def _reason_to_stop(self, number: int, closing_step: str) -> str | None:
        most = self.variants.space.budget.trials
        if most is not None and number >= most:
            return "the `trials` budget was reached"
        if limit := self._limit():
            return f"its share of the `{limit}` budget was spent"
        if self._refused or self._journal.stored(closing_step) is not None:
            return "its share of the budget was spent"
        return None

    @property
    def _pairs_in_flight(self) -> int:
        return sum(len(proposal.draws) for proposal, _ in self._pending)

    def _limit(self) -> str | None:
        return self._reserve.limit_for(self._pairs_in_flight + self._trial_size)

    def _crowded(self) -> bool:
        return not self._reserve.has_room_for(self._pairs_in_flight + self._trial_size)

    def _launch(self, proposal: Proposal) -> None:
        self.planner.expect(proposal)
        self._trial_size = len(proposal.draws)
        self._reserve.keep_back(self._pairs_in_flight + len(proposal.draws))
        scoring = self._scorer.score(
            _step(proposal.number),
            self.variants.candidate(proposal.choices),
            proposal.draws,
            context={**asdict(proposal), "rounds": self._reviser.rounds},
        )
        self._pending.append((proposal, asyncio.create_task(scoring)))

    async def _drain(self) -> None:
        while self._pending:
            await self._tell_oldest()

    async def _tell_oldest(self) -> None:
        try:
            scored = await self._pending[0][1]
        except BudgetSpent as refusal:
            self._refused = refusal
            self._pending.popleft()
            return
        self._pending.popleft()
        # Another worker may have had the writer's next round before it took this trial.
        while self._reviser.rounds < scored.context["rounds"]:
            await self._grow()
        pairs = list(map(without_texts, scored.comparisons))
        self.planner.tell(_proposal_in(scored.context), pairs)
        self.pairs += pairs
        self.steps_told.append(scored.step)
        self._reserve.charge(scored.charges)
        plan = self._reserve.plan.holdout
        self._reserve.holdout_calls = plan.calls_for(self.variants.space, self.planner.outlook())
        self._reserve.keep_back(self._pairs_in_flight)
        self._reviser.notice(scored.comparisons)
        self._missing.update(pair.reason for pair in scored.comparisons if pair.score is None)
        self._both_failed.update(
            pair.reason for pair in scored.comparisons if pair.stage in ("gate", "must") and pair.score == 0.5
        )
        if len(self.pairs) >= PAIRS_BEFORE_GIVING_UP:
            self._require_verdicts(self._missing.total(), len(self.pairs))

    def _require_verdicts(self, missing: int, pairs: int) -> None:
        if missing >= PAIRS_A_STEP and missing > MOST_MISSING * pairs:
            raise PromptoptError(f"{self._missing_in_words()} That is too many to go on.")

    async def reflect(self) -> None:
        wanted = self._reviser.rounds + 1
        await self._drain()
        if self._reviser.rounds < wanted:
            await self._grow()

    async def _grow(self) -> None:
        leader = self.planner.leader()
        self.variants = await self._reviser.reflect(self.variants, leader[0] if leader else None)
        self.planner.grow(self.variants)


def _step(number: int) -> str:
    return f"trial-{number}"


def _proposal_in(context: Document) -> Proposal:
    return Proposal(context["number"], tuple(context["choices"]), tuple(Draw(*d) for d in context["draws"]))
