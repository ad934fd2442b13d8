"""One run from its audit to its decision."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from dataclasses import asdict
from functools import partial
from typing import Any

from promptopt.auditing.api import short_audit
from promptopt.budget.forecast import Forecast, forecast, usd_a_call
from promptopt.budget.preflight import preflight
from promptopt.budget.rates import Rates
from promptopt.budget.reserve import HoldoutReserve
from promptopt.data.split import split
from promptopt.decision.holdout_plan import plan_with_no_budget
from promptopt.errors import BudgetSpent, CheckTripped
from promptopt.evaluator import Evaluator
from promptopt.proposers.examples import variants_of
from promptopt.records import Comparison, digest
from promptopt.results import Prompt, Result, Spend
from promptopt.reviewing.verdict import under_review, under_stored_labels
from promptopt.searching.finalist import FinalistSearch
from promptopt.searching.holdout import HoldoutTest
from promptopt.searching.identity import begin
from promptopt.searching.scoring import JournaledEvaluator, once, stored
from promptopt.spec.variants import Variants
from promptopt.store.folder import Phase, RunFolder, StoredPair
from promptopt.store.journal import Journal

NO_BETTER = "A larger budget confirmed no other prompt, so the winner that was confirmed before stands."


class Run:
    def __init__(self, evaluator: Evaluator, folder: RunFolder) -> None:
        self._evaluator, self._folder, self._task = evaluator, folder, evaluator.task
        space = self._task.space
        self._start, self._plan = begin(evaluator, folder)
        self._search_rows, self._holdout_rows = split(self._task, self._start.holdout_rows)
        self._journal = Journal(evaluator.database, evaluator.ledger.account)
        self._baseline = Variants(space).baseline
        self._scorer = JournaledEvaluator(evaluator, self._journal, self._baseline)
        # Another budget or guard reopens the run, and so gives it another ending.
        guards = [space.segment] if space.segment and evaluator.ledger.began_in_format > 1 else []
        self._ending = digest(space.budget.model_dump(exclude_none=True), space.stop_early, *guards)
        self.stage = "Trying each model"
        self.forecast: Forecast | None = None
        self.audit: dict[str, Any] | None = None
        self.search: FinalistSearch | None = None

    async def result(self) -> Result:
        """Leaves the pairs and the result in the run's folder."""
        step = f"result-{self._ending}"
        first, saved = stored(self._journal, step, Result), self._folder.whole_result()
        if first and saved and saved.spent == first.spent:
            return saved
        # Every worker searches, since each needs the pairs for its own folder. The first result stands.
        ours = await self._search(saved)
        result = await once(self._journal, step, Result, lambda: asyncio.sleep(0, ours))
        self._folder.save_result(self._with_review(result, saved))
        return self._folder.result()

    async def by_one_worker(self, name: str, work: Callable[[], Awaitable[Any]]) -> Any:
        """Work that a lone command repeats each time it is run, and that workers must not do twice."""
        if self._evaluator.database.shared:
            return await self._journal.once(f"{name}-{self._ending}", work)
        return await work()

    async def _audit(self) -> dict[str, Any] | None:
        if self._task.space.judge is None:
            return None
        self.stage = "Checking the judge"
        step = f"audit-{digest([asdict(anchor) for anchor in self._task.anchors])}"
        # What an earlier command could not measure gets another try. The rest comes from the cache.
        while (audit := self._journal.stored(step)) and (
            audit["probes_skipped"] or audit["anchors"]["missing"]
        ):
            step += "+"
        audit = await self._journal.once(step, partial(short_audit, self._evaluator, self._search_rows))
        self.audit = audit
        if audit["failed"]:
            raise CheckTripped(audit["failed"])
        return audit

    async def _open_reserve(self, rates: Rates) -> HoldoutReserve:
        ledger = self._evaluator.ledger

        async def spent() -> Any:
            return ledger.spent().model_dump(mode="json")

        first = before = Spend.model_validate(await self._journal.once("spent-before-trials", spent))
        if self._task.space.writer:
            # Later than that only where a format 1 writer had trials, which cannot be replayed.
            before = Spend.model_validate(await self._journal.once("spent-before-writing", spent))
        space, plan, abandoned = self._task.space, self._plan, before.calls - first.calls
        return HoldoutReserve(
            ledger, space, plan, usd_a_call(plan, rates), before, plan.holdout.calls, abandoned
        )

    async def _search(self, saved: Result | None) -> Result:
        """`saved` is what an earlier budget ended in."""
        try:
            rates = await preflight(self._evaluator, self._journal, self._search_rows)
            self.forecast = forecast(self._task, self._plan, rates, [])
            audit = await self._audit()
            self.stage = "Searching"
            self._reserve = await self._open_reserve(rates)
            variants = await variants_of(self._task.space, self._search_rows)
            search = self.search = FinalistSearch(self._scorer, variants, self._search_rows, self._reserve)
            found = await search.run(self._ending, f"{self._folder.path.name}-{self._ending[:8]}")
        except BudgetSpent as refusal:
            raise BudgetSpent(
                f"The budget ended before any variant was judged. {refusal} Raise it and run the same "
                "command again: what was paid for is kept."
            ) from None
        finalist, planner = found.candidate(variants), search.planner
        self.stage = "Testing the finalist on the holdout"
        holdout = HoldoutTest(
            self._scorer, self._reserve, self._holdout_rows, self._start.fingerprints, self._ending
        )
        tested = await holdout.run(finalist, found.holdout_pairs, search.log.pairs, audit)
        self.stage = "Writing the results"
        is_other = saved is not None and saved.winner is not None and saved.winner.id != finalist.id
        if saved and is_other and saved.decision == "confirmed" and tested.fields["decision"] != "confirmed":
            notes = [*dict.fromkeys([*saved.notes, NO_BETTER])]
            return saved.model_copy(update={"spent": self._evaluator.ledger.spent(), "notes": notes})
        self._folder.save_pairs(
            self._stored_pairs({"search": self._scorer.stored(search.steps), **tested.pairs})
        )
        most_pairs = plan_with_no_budget(self._task.space, len(self._task.by_input)).pairs
        return Result(
            **tested.fields,
            name=self._task.space.name,
            baseline=Prompt.of(variants.baseline),
            spent=self._evaluator.ledger.spent(),
            stopped_by=found.stopped_by,
            used_every_row=len(tested.pairs.get("holdout", ())) >= most_pairs,
            overturned=planner.overturned(),
            trials=[*filter(None, [found.trial]), *planner.trials()],
            writing=found.writing,
            effects=planner.effects(),
            audit=audit,
            notes=[*self._task.notes, *self._evaluator.notes, *search.log.notes(), *found.notes],
        )

    def _stored_pairs(self, phases: Mapping[Phase, Iterable[Comparison]]) -> Iterator[StoredPair]:
        for phase, pairs in phases.items():
            for pair in pairs:
                row = self._task.by_id[pair.example].values
                yield StoredPair(phase, self._task.shown_input(row), row, pair)

    def _with_review(self, result: Result, saved: Result | None) -> Result:
        """A person's verdict on this winner outlasts a raised budget."""
        if saved and saved.review and saved.winner == result.winner:
            return under_review(result.model_copy(update={"folder": self._folder.path}), saved.review)
        return under_stored_labels(self._folder, result)
