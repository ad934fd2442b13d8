"""Judging as stored steps, so that a resume or another worker finds the work done."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from promptopt.errors import BudgetSpent
from promptopt.evaluator import Evaluator
from promptopt.records import Candidate, Comparison, Draw
from promptopt.store.folder import comparison_from
from promptopt.store.journal import Journal

Document = dict[str, Any]


@dataclass(frozen=True)
class Scored:
    step: str
    comparisons: list[Comparison]
    charges: dict[str, float]
    context: Document
    """What the worker that ran the step stored beside it."""


def without_texts(comparison: Comparison) -> Comparison:
    """Texts stay in the store, so that memory does not grow with the answers' length."""
    return replace(comparison, answer="", baseline_answer="", reason="")


class Scorer:
    def __init__(self, evaluator: Evaluator, steps: Journal, baseline: Candidate) -> None:
        self._evaluator, self._journal, self._baseline = evaluator, steps, baseline
        self._began = time.time()
        space = evaluator.task.space
        # Enough steps to fill this worker's own concurrency, and no more, or it would starve the others.
        calls = space.concurrency
        self._slots = asyncio.Semaphore(2 + calls // 2)

    async def score(
        self,
        step: str,
        candidate: Candidate,
        draws: Sequence[Draw],
        *,
        equal_length: bool = False,
        context: Document | None = None,
    ) -> Scored:
        async def judge(draws: Sequence[Draw], earlier: Document) -> Document:
            with self._evaluator.client.metered() as charges:
                pairs = await self._evaluator.score(candidate, self._baseline, draws, equal_length)
            kept = [pair for pair in earlier.get("pairs", ()) if pair["score"] is not None]
            return {
                "at": time.time(),
                "pairs": [*kept, *map(asdict, pairs)],
                "charges": {**earlier.get("charges", {}), **charges},
                "context": earlier.get("context", context or {}),
            }

        record = await self._journal.once(step, partial(judge, draws, {}), slots=self._slots)
        # Pairs that an earlier command left missing get another try.
        while record["at"] < self._began and (missing := _missing_draws(record)):
            try:
                record = await self._journal.once(
                    f"{step}+", partial(judge, missing, record), slots=self._slots
                )
            except BudgetSpent:
                break
            step += "+"
        return Scored(step, list(map(comparison_from, record["pairs"])), record["charges"], record["context"])

    def stored(self, steps: Sequence[str]) -> Iterator[Comparison]:
        for step in steps:
            record: Any = self._journal.stored(step)
            yield from map(comparison_from, record["pairs"])


def _missing_draws(record: Document) -> list[Draw]:
    return [Draw(pair["example"], pair["sample"]) for pair in record["pairs"] if pair["score"] is None]
