"""Testing the finalist on the held-out rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

from promptopt.bridge import together
from promptopt.budget.plan import PAIRS_A_STEP
from promptopt.budget.reserve import HoldoutReserve
from promptopt.decision.evidence import Evidence, has_drifted
from promptopt.decision.holdout import gather
from promptopt.decision.rule import decide
from promptopt.errors import BudgetSpent
from promptopt.records import Candidate, Comparison, Control, Draw, Example, digest
from promptopt.results import Accuracy, Prompt
from promptopt.scorers.confusions import with_confusions
from promptopt.searching.scoring import JournaledEvaluator
from promptopt.spec.goal import Goal
from promptopt.store.folder import Phase
from promptopt.store.holdouts import record_use
from promptopt.targets.chat import ChatTarget

NOTHING_FOUND = {
    "better": "No variant looked better than the baseline for its cost, so none was tested on the holdout.",
    "cheaper": "No variant looked cheaper and no worse, so none was tested on the holdout.",
    "no_worse": "No variant looked as good as the baseline, so none was tested on the holdout.",
}
_CUT_SHORT = "holdout-tests-cut-short"
_CONFIRMED_ON = "holdout-pairs-that-confirmed"


class Tested(NamedTuple):
    fields: dict[str, Any]
    """Of the `Result`: decision, reason, goal, winner, holdout, accuracy, metric and guards."""
    pairs: dict[Phase, Sequence[Comparison]]


@dataclass(frozen=True)
class HoldoutTest:
    scorer: JournaledEvaluator
    reserve: HoldoutReserve
    rows: Sequence[Example]
    fingerprints: Mapping[str, str]
    ending: str
    """Names the budget, since another budget gives the run another ending."""

    async def run(
        self,
        finalist: Candidate,
        most_pairs: int,
        search_pairs: Sequence[Comparison],
        audit: Mapping[str, Any] | None,
    ) -> Tested:
        """A finalist that is the baseline is not tested."""
        evaluator = self.scorer.evaluator
        task, database, account = evaluator.task, evaluator.database, evaluator.ledger.account
        goal = Goal.of(task.space).kind
        if finalist.id == self.scorer.baseline.id:
            nothing = {"decision": "keep_baseline", "reason": NOTHING_FOUND[goal], "winner": None}
            return Tested(nothing | {"goal": goal}, {})
        # The baseline may have answered these rows for an earlier finalist, before an unannounced upgrade.
        evaluator.client.begin_test(self.ending)
        # A raised budget must not put a confirmed finalist to a larger, and so a second, test.
        in_this_run, this_try = digest(account, finalist.id), digest(account, self.ending)
        most_pairs = database.get(_CONFIRMED_ON, in_this_run) or most_pairs
        # Going on with a test that a budget cut short is another try, or small raises could fish.
        test = self._name(finalist, most_pairs)
        while database.get(_CUT_SHORT, test) not in (None, this_try):
            test = digest(test)
        evidence = Evidence(
            task.space,
            rows={row.id: row.values for row in self.rows},
            search_pairs=search_pairs,
            use=record_use(database, map(task.input_key, self.rows), test),
            drifted=has_drifted(audit),
        )
        score = _InSteps(self.scorer, self.reserve, finalist)
        evidence = await gather(score, evidence, list(evidence.rows), most_pairs)
        verdict = decide(evidence)
        if verdict.holdout and score.cut_short:
            database.put(_CUT_SHORT, test, this_try)
        if verdict.decision == "confirmed":
            database.put(_CONFIRMED_ON, in_this_run, most_pairs)
        fields = vars(verdict) | {
            "goal": goal,
            "winner": Prompt.of(finalist),
            "accuracy": _accuracy(evidence.pairs),
            "metric": with_confusions(task, verdict.metric, evidence.pairs),
        }
        return Tested(fields, dict([("holdout", evidence.pairs), *evidence.controls.items()]))

    def _name(self, finalist: Candidate, pairs: int) -> str:
        """The same question, answered from the cache, is not another try."""
        evaluator = self.scorer.evaluator
        scored_by = [self.fingerprints.get(name) for name in ("target", "judge", "gates", "objective")]
        scored_by += filter(None, map(self.fingerprints.get, ("metric", "code", "baseline")))
        uncached = None if isinstance(evaluator.target, ChatTarget) else evaluator.ledger.account
        rows, epoch = [row.id for row in self.rows], evaluator.scorers.cache_epoch
        return digest(finalist.id, self.scorer.baseline.id, scored_by, rows, pairs, uncached, epoch)


@dataclass
class _InSteps:
    """Scores in small steps, which workers share, and stops where the budget ends."""

    scorer: JournaledEvaluator
    reserve: HoldoutReserve
    finalist: Candidate
    cut_short: bool = field(default=False, init=False)
    """Whether the budget left some pair unjudged, controls aside."""

    async def __call__(self, draws: Sequence[Draw], control: Control | None) -> list[Comparison]:
        waiting = [draws[start : start + PAIRS_A_STEP] for start in range(0, len(draws), PAIRS_A_STEP)]
        pairs: list[Comparison] = []
        while waiting:
            size = max(1, self.reserve.pairs_affordable() // PAIRS_A_STEP)
            wave, waiting = waiting[:size], waiting[size:]
            scored = await together(self._step(step, control) for step in wave)
            pairs += (pair for step in scored for pair in step)
            if not all(scored):
                self.cut_short |= control is None
                break
        return pairs

    async def _step(self, draws: Sequence[Draw], control: Control | None) -> list[Comparison]:
        name = f"holdout-{digest(self.finalist.id, draws, control)}"
        try:
            return (await self.scorer.score(name, self.finalist, draws, control=control)).pairs
        except BudgetSpent:
            return []


def _accuracy(pairs: Sequence[Comparison]) -> Accuracy | None:
    if not (checked := [pair for pair in pairs if pair.right is not None]):
        return None
    return Accuracy(
        baseline=fmean(bool(pair.baseline_right) for pair in checked),
        winner=fmean(bool(pair.right) for pair in checked),
        n=len({pair.example for pair in checked}),
    )
