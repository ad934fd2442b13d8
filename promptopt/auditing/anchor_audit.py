"""The part of an audit that rests on anchors: agreement, the guard against a failed judge, and drift."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from promptopt.auditing import anchors, drift
from promptopt.auditing.anchors import Judged, content_key
from promptopt.auditing.findings import Audit, Drift
from promptopt.auditing.plan import ENOUGH_ANCHORS, MOST_REPEATS
from promptopt.bridge import together
from promptopt.errors import BudgetSpent, PromptoptError
from promptopt.records import Anchor
from promptopt.scorers.chain import ScorerChain
from promptopt.spec.task import Task
from promptopt.stats.agreement import Measure
from promptopt.stats.drift import OddOnes

if TYPE_CHECKING:
    from promptopt.store.base import Store

FAILING_AGREEMENT = 0.55
_NAMESPACE = "drift"


@dataclass
class AnchorAudit:
    task: Task
    database: "Store"
    judge: ScorerChain
    sample: int
    """Marks this audit's requests, so that no earlier audit's replies answer them."""
    _instructions: str = field(default="", init=False)

    async def run(self, limit: int, accept: bool) -> Audit:
        task = self.task
        reference = None if accept else self.database.get(_NAMESPACE, task.space.name)
        # As the reference was judged, so that a new prompt does not read as a new judge.
        self._instructions = reference.get("task", "") if reference else task.instructions
        queue = _in_order(task.anchors, reference)
        asked = queue[:limit]
        judged = await self._judge(asked)
        if _in_doubt(anchors.agreement(judged)) and limit <= 2 * ENOUGH_ANCHORS:
            # The sample is the same every time, so an unlucky one would stop every search.
            with suppress(BudgetSpent):
                judged += await self._judge(queue[limit : 2 * limit])
                asked = queue[: 2 * limit]
        failed = _failure(anchors.agreement(judged))
        return Audit(
            anchors.measured(judged, len(asked), len(task.anchors)),
            anchors.length_pull(judged),
            anchors.self_preference(judged, task.space.required_judge),
            await self._drift(reference, judged, accept, trusted=not failed),
            failed,
            anchors.disagreements(judged),
        )

    async def _judge(self, chosen: Sequence[Anchor], repeat: int = 0) -> list[Judged]:
        verdicts = await together(
            anchors.rule_on(self.judge, anchor, self.sample + repeat, self._instructions) for anchor in chosen
        )
        missing = [verdict for verdict in verdicts if verdict.score is None]
        if len(missing) > max(len(verdicts) / 2, 2):
            raise PromptoptError(
                f"The judge gave no verdict on {len(missing)} of {len(verdicts)} anchors: {missing[0].words}"
            )
        return anchors.with_verdicts(chosen, verdicts)

    async def _drift(
        self, reference: drift.Reference | None, judged: Sequence[Judged], accept: bool, trusted: bool
    ) -> Drift:
        database, name = self.database, self.task.space.name
        now = drift.snapshot(self.task, sorted(self.judge.model.versions), judged)
        if reference is None:
            # Were a failed judge the reference, mending it would count as drift.
            keep = bool(judged) and (trusted or accept)
            if keep:
                database.put(_NAMESPACE, name, now)
            return Drift("none" if not keep else "accepted" if accept else "stored")
        found = drift.compare(reference, now, judged, await self._ask_again(reference, now, judged))
        if not found.detected and now["outcomes"].keys() - reference["outcomes"].keys():
            database.put(_NAMESPACE, name, {**reference, "outcomes": now["outcomes"] | reference["outcomes"]})
        return found

    async def _ask_again(
        self, reference: drift.Reference, now: drift.Reference, judged: Sequence[Judged]
    ) -> list[Judged]:
        """The changed anchors first. The rest, which measure repeat noise, only if the changes held."""
        shared = drift.against(reference, judged)[:MOST_REPEATS]
        again = await self._judge([item.anchor for old, item in shared if old != item.outcome], repeat=1)
        if OddOnes.among(drift.repeated(reference, now, again)).suspicious:
            again += await self._judge([item.anchor for old, item in shared if old == item.outcome], repeat=1)
        return again


def _in_order(available: Sequence[Anchor], reference: drift.Reference | None) -> list[Anchor]:
    """A stable order: those with a winner, among them those of the reference, then by content."""
    known = reference["outcomes"] if reference else {}

    def rank(anchor: Anchor) -> tuple[bool, bool, str]:
        key = content_key(anchor)
        return anchor.label == "tie", key not in known, key

    return sorted(available, key=rank)


def _is_low(agreement: Measure) -> bool:
    return agreement.value is not None and agreement.value <= FAILING_AGREEMENT


def _in_doubt(agreement: Measure) -> bool:
    return _is_low(agreement) and (agreement.n < ENOUGH_ANCHORS or agreement.high > FAILING_AGREEMENT)


def _failure(agreement: Measure) -> str | None:
    if not _is_low(agreement) or agreement.n < ENOUGH_ANCHORS:
        return None
    return (
        f"The judge agrees with only {agreement.value:.0%} of {agreement.n} anchors, where a coin would get "
        f"50%, and a search needs over {FAILING_AGREEMENT:.0%}. Read the disagreements from "
        "`promptopt audit SPACE --json`, then mend the rubric or use a stronger judge."
    )
