"""One run from its audit to its decision."""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

from promptopt.auditing.api import short_audit
from promptopt.budget.forecast import usd_a_call
from promptopt.budget.reserve import HoldoutReserve
from promptopt.data.split import split
from promptopt.decision.holdout import Confirmation, confirm
from promptopt.errors import BudgetSpent, CheckTripped
from promptopt.evaluator import Evaluator
from promptopt.proposers.examples import variants_of
from promptopt.records import Candidate, Comparison, digest
from promptopt.results import Prompt, Result, Spend
from promptopt.reviewing.verdict import under_review
from promptopt.searching.finalist import FinalistSearch
from promptopt.searching.holdout import HoldoutScorer, accuracy
from promptopt.searching.identity import begin
from promptopt.searching.scoring import JournaledEvaluator
from promptopt.spec.variants import Variants
from promptopt.store.folder import Phase, RunFolder, StoredPair
from promptopt.store.holdouts import record_use
from promptopt.store.journal import Journal
from promptopt.targets.chat import ChatTarget

NOTHING_FOUND = {
    "better": "No variant looked better than the baseline for its cost, so none was tested on the holdout.",
    "cheaper": "No variant looked cheaper and no worse, so none was tested on the holdout.",
}
_CUT_SHORT = "holdout-tests-cut-short"
_CONFIRMED_ON = "holdout-pairs-that-confirmed"


class Run:
    def __init__(self, evaluator: Evaluator, folder: RunFolder) -> None:
        self._evaluator, self._folder, self._task = evaluator, folder, evaluator.task
        space = self._task.space
        self._start, self._plan = begin(evaluator, folder)
        self._search_rows, self._holdout_rows = split(self._task, self._start.holdout_rows)
        self._journal = Journal(evaluator.database, evaluator.ledger.account)
        self._baseline = Variants(space).baseline
        self._scorer = JournaledEvaluator(evaluator, self._journal, self._baseline)
        # Another budget reopens the run, and so gives it another ending.
        self._ending = digest(space.budget.model_dump(exclude_none=True), space.stop_early)
        self.stage = "Checking the judge"
        self.audit: dict[str, Any] | None = None
        self.search: FinalistSearch | None = None

    async def result(self) -> Result:
        """Leaves the pairs and the result in the run's folder."""
        step = f"result-{self._ending}"
        stored = self._journal.stored(step)
        if stored is None or not self._is_saved(Result.model_validate(stored)):
            result = await self._search()

            async def decided() -> Any:
                return result.model_dump(mode="json")

            stored = await self._journal.once(step, decided)
            self._folder.save_result(self._with_review(Result.model_validate(stored)))
        return self._folder.result()

    async def by_one_worker(self, name: str, work: Callable[[], Awaitable[Any]]) -> Any:
        """Work that a lone command repeats each time it is run, and that workers must not do twice."""
        if self._evaluator.database.shared:
            return await self._journal.once(f"{name}-{self._ending}", work)
        return await work()

    async def _audit(self) -> dict[str, Any] | None:
        if self._task.space.judge is None:
            return None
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

    async def _open_reserve(self) -> HoldoutReserve:
        ledger = self._evaluator.ledger

        async def spent() -> Any:
            return ledger.spent().model_dump(mode="json")

        before = Spend.model_validate(await self._journal.once("spent-before-trials", spent))
        forecast = usd_a_call(self._task, self._plan) or 0.0
        return HoldoutReserve(
            ledger, self._task.space, self._plan, forecast, before, self._plan.holdout.calls
        )

    async def _search(self) -> Result:
        try:
            audit = await self._audit()
            self.stage = "Searching"
            self._reserve = await self._open_reserve()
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
        tested = await self._test(finalist, search.log.pairs, found.holdout_pairs)
        self.stage = "Writing the results"
        self._folder.save_pairs(self._stored_pairs(search.steps, tested))
        decision, reason = tested.decision, tested.reason
        if decision == "confirmed" and audit and audit["drift"]["detected"]:
            decision = "needs_review"
            reason += " But the judge has drifted from its reference, so a person must check this result."
        return Result(
            name=self._task.space.name,
            decision=decision,
            reason=reason,
            goal=self._task.space.objective.goal,
            winner=None if finalist.id == self._baseline.id else Prompt.of(finalist),
            baseline=Prompt.of(variants.baseline),
            holdout=tested.holdout,
            accuracy=accuracy(self._task, tested.pairs),
            spent=self._evaluator.ledger.spent(),
            stopped_by=found.stopped_by,
            overturned=planner.overturned(),
            trials=[*filter(None, [found.trial]), *planner.trials()],
            writing=found.writing,
            effects=planner.effects(),
            audit=audit,
            notes=[*self._task.notes, *self._evaluator.notes, *search.log.notes(), *found.notes],
        )

    async def _test(self, finalist: Candidate, search_pairs: list[Comparison], pairs: int) -> Confirmation:
        space = self._task.space
        if finalist.id == self._baseline.id:
            return Confirmation("keep_baseline", NOTHING_FOUND[space.objective.goal], None, [], [])
        rows = [row.id for row in self._holdout_rows]
        # A raised budget must not put a confirmed finalist to a larger, and so a second, test.
        database, in_this_run = self._evaluator.database, digest(self._evaluator.ledger.account, finalist.id)
        pairs = database.get(_CONFIRMED_ON, in_this_run) or pairs
        # The same question, answered from the cache, is not another try.
        judged_by = [self._start.fingerprints.get(name) for name in ("target", "judge", "gates", "objective")]
        uncached = None if isinstance(self._evaluator.target, ChatTarget) else self._evaluator.ledger.account
        test = digest(
            finalist.id,
            self._baseline.id,
            judged_by,
            rows,
            pairs,
            uncached,
            self._evaluator.scorers.cache_epoch,
        )
        # Going on with a test that a budget cut short is another try, or small raises could fish.
        this_try = digest(self._evaluator.ledger.account, self._ending)
        while database.get(_CUT_SHORT, test) not in (None, this_try):
            test = digest(test)
        use = record_use(database, map(self._task.input_key, self._holdout_rows), test)
        score = HoldoutScorer(self._scorer, self._reserve, finalist)
        tested = await confirm(score, rows, search_pairs, space, pairs, use=use)
        if tested.holdout and score.cut_short:
            database.put(_CUT_SHORT, test, this_try)
        if tested.decision == "confirmed":
            database.put(_CONFIRMED_ON, in_this_run, pairs)
        return tested

    def _stored_pairs(self, steps: list[str], tested: Confirmation) -> Iterator[StoredPair]:
        phases: dict[Phase, Any] = {
            "search": self._scorer.stored(steps),
            "holdout": tested.pairs,
            "equal_length": tested.equal_length_pairs,
        }
        for phase, pairs in phases.items():
            for pair in pairs:
                row = self._task.by_id[pair.example].values
                yield StoredPair(phase, self._task.shown_input(row), row, pair)

    def _is_saved(self, result: Result) -> bool:
        return self._folder.finished and self._folder.result().spent == result.spent

    def _with_review(self, result: Result) -> Result:
        """A person's verdict on this winner outlasts a raised budget."""
        saved = self._folder.result() if self._folder.finished else None
        if saved and saved.review and saved.winner == result.winner:
            return under_review(result, saved.review)
        return result
