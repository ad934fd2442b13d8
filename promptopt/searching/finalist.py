"""Finding the finalist: Optuna picks among the user's own options, and then the writer edits the best."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from promptopt.budget.reserve import HoldoutReserve
from promptopt.decision.holdout_plan import Outlook
from promptopt.records import Candidate, Choices, Example
from promptopt.results import Trial, Writing
from promptopt.samplers.loop import run_trials
from promptopt.samplers.planner import Planner
from promptopt.searching.editing.evidence import EditEvidence, ShareSpent
from promptopt.searching.editing.search import EditSearch
from promptopt.searching.editing.summary import trial_of, writing_of
from promptopt.searching.scoring import JournaledEvaluator, once, stored
from promptopt.searching.trials import JournaledTrials, PairLog
from promptopt.spec.texts import with_texts
from promptopt.spec.variants import Variants

WRITERS_SHARE = 0.5
"""Of the search, where the space has options of its own too. What those leave goes to the writer."""


@dataclass(frozen=True)
class Finalist:
    """As the journal holds it, so that every worker tests the same one."""

    choices: Choices | None
    stopped_by: str
    holdout_pairs: int
    texts: dict[str, str] = field(default_factory=dict)
    """As the writer's edits leave them."""
    writing: Writing | None = None
    trial: Trial | None = None
    """The edited prompt against the baseline, on search rows."""
    steps: list[str] = field(default_factory=list)
    """Those that hold that trial's pairs."""
    notes: list[str] = field(default_factory=list)

    def candidate(self, variants: Variants) -> Candidate:
        chosen = variants.candidate(self.choices) if self.choices else variants.baseline
        return with_texts(chosen, self.texts) if self.texts else chosen


class FinalistSearch:
    def __init__(
        self,
        scoring: JournaledEvaluator,
        variants: Variants,
        rows: Sequence[Example],
        reserve: HoldoutReserve,
    ) -> None:
        self.planner = Planner(variants, [row.id for row in rows], reserve.plan.search_pairs)
        self.log = PairLog()
        self.steps: list[str] = []
        self._scoring, self._variants, self._rows, self._reserve = scoring, variants, rows, reserve

    async def run(self, ending: str, study_name: str) -> Finalist:
        """`ending` names the budget, since another may give another finalist."""
        space, journal = self._variants.space, self._scoring.journal
        step = f"best-options-{ending}" if space.writer else f"finalist-{ending}"
        self._reserve.set_aside = WRITERS_SHARE if space.writer else 0
        stopped_by = await self._try_options(step)

        async def pick() -> Finalist:
            if (database := self._scoring.evaluator.database).shared:
                self.planner.publish(database.url.render_as_string(hide_password=False), study_name)
            return Finalist(
                self.planner.finalist(), stopped_by, self._holdout_pairs(self.planner.outlook(final=True))
            )

        finalist = best = await once(journal, step, Finalist, pick)
        if space.writer:
            self._reserve.set_aside = 0
            finalist = await self._edit(best, f"edited-{ending}")
        self._reserve.release()
        self.steps += finalist.steps
        return finalist

    async def _try_options(self, closing_step: str) -> str:
        async with JournaledTrials(
            self._variants, self.planner, self._scoring, self._reserve, self.log, closing_step
        ) as trials:
            stopped_by = await run_trials(self.planner, trials) if self._variants.has_options else ""
        if trials.refusal and not self.log.pairs:
            raise trials.refusal
        self.log.close()
        self.steps = trials.steps
        return stopped_by

    async def _edit(self, best: Finalist, step: str) -> Finalist:
        if known := stored(self._scoring.journal, step, Finalist):
            return known
        evidence = EditEvidence(self._scoring, self._reserve, PairLog())
        outlook = self.planner.outlook(final=True) if best.choices else Outlook(0.0, 0.0)
        search = EditSearch(evidence, best.candidate(self._variants), self._rows, outlook)
        stopped_by = await search.run()
        evidence.log.close()
        if search.leader.draft.own and not (search.leader.failures.grades or self.log.pairs):
            raise ShareSpent(stopped_by)

        async def edited() -> Finalist:
            return Finalist(
                best.choices,
                stopped_by,
                self._holdout_pairs(search.leader.outlook(search.sample)),
                search.leader.draft.texts if search.leader.draft.edits else {},
                writing_of(search),
                trial_of(search, self.planner.asked),
                search.steps,
                [*search.notes, *evidence.log.notes()],
            )

        return await once(self._scoring.journal, step, Finalist, edited)

    def _holdout_pairs(self, outlook: Outlook) -> int:
        space, reserve = self._variants.space, self._reserve
        return reserve.plan.holdout.pairs_for(space, outlook, reserve.calls_for_holdout())
