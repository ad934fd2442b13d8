"""The one path by which a search gets evidence: stored steps, which a resume or another worker finds done."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, TypeAdapter

from promptopt.decision.evidence import draw_of
from promptopt.errors import BudgetSpent
from promptopt.evaluator import Evaluator
from promptopt.records import Candidate, Comparison, Control, Draw, Proposal
from promptopt.store.journal import Journal

T = TypeVar("T")
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


@dataclass(frozen=True)
class ScoredStep:
    """A batch of pairs, as the journal holds it."""

    at: float = 0.0
    pairs: list[Comparison] = field(default_factory=list)
    charges: dict[str, float] = field(default_factory=dict)
    """The dollars of each request that it needed, whether or not the cache had it."""
    context: Annotated[Proposal | None, BeforeValidator(lambda stored: stored or None)] = None
    """The trial that it is, as the worker that ran it planned it."""


async def once(
    journal: Journal, name: str, kind: type[T], compute: Callable[[], Awaitable[T]], **options: Any
) -> T:
    """`Journal.once` for a typed record."""

    async def as_json() -> Any:
        return _adapter(kind).dump_python(await compute(), mode="json")

    return _adapter(kind).validate_python(await journal.once(name, as_json, **options))


def stored(journal: Journal, name: str, kind: type[T]) -> T | None:
    document = journal.stored(name)
    return None if document is None else _adapter(kind).validate_python(document)


def without_texts(comparison: Comparison) -> Comparison:
    """Texts stay in the store, so that memory does not grow with the answers' length."""
    return replace(comparison, answer="", baseline_answer="", reason="", context="", baseline_context="")


class JournaledEvaluator:
    def __init__(self, evaluator: Evaluator, journal: Journal, baseline: Candidate) -> None:
        self.evaluator, self.journal, self.baseline = evaluator, journal, baseline
        self._began = time.time()
        # Enough steps to fill this worker's own concurrency, and no more, or it would starve the others.
        self._slots = asyncio.Semaphore(2 + evaluator.task.space.concurrency // 2)

    async def score(
        self,
        step: str,
        candidate: Candidate,
        draws: Sequence[Draw],
        *,
        control: Control | None = None,
        against: Candidate | None = None,
        trial: Proposal | None = None,
    ) -> ScoredStep:
        """Against the baseline, unless another candidate is named."""

        async def judge(draws: Sequence[Draw], earlier: ScoredStep) -> ScoredStep:
            with self.evaluator.client.metered() as charges:
                pairs = await self.evaluator.score(candidate, against or self.baseline, draws, control)
            latest = {draw_of(pair): pair for pair in (*earlier.pairs, *pairs)}
            return ScoredStep(time.time(), [*latest.values()], earlier.charges | charges, earlier.context)

        first = partial(judge, draws, ScoredStep(context=trial))
        scored = await once(self.journal, step, ScoredStep, first, slots=self._slots)
        # Pairs that an earlier command left missing, or with an empty baseline, get another try.
        while scored.at < self._began and (failed := _failed_draws(scored)):
            step += "+"
            try:
                again = partial(judge, failed, scored)
                scored = await once(self.journal, step, ScoredStep, again, slots=self._slots)
            except BudgetSpent:
                break
        return scored

    def stored(self, steps: Sequence[str]) -> Iterator[Comparison]:
        """The pairs of each step's latest try."""
        for step in steps:
            while self.journal.stored(f"{step}+") is not None:
                step += "+"
            yield from (stored(self.journal, step, ScoredStep) or ScoredStep()).pairs


def _failed_draws(scored: ScoredStep) -> list[Draw]:
    """Not those where only the candidate's answer is empty: further tries would hide how often it is."""
    return [draw_of(pair) for pair in scored.pairs if pair.score is None or pair.baseline_is_empty]
