"""When the variant writer runs, and what it is shown."""

from collections import Counter, deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any

from promptopt.decision.bounds import MOST_MISSING
from promptopt.errors import PromptoptError
from promptopt.evaluator import Evaluator
from promptopt.proposers.writer import Revision, VariantWriter, writer_model
from promptopt.records import Choices, Comparison, Example
from promptopt.spec.variants import Variants
from promptopt.store.journal import Journal

LOSSES_KEPT = 200
LAST_ROUND_AT = 0.6
"""As a share of the search, so that the last options written still get tried."""


class Reviser:
    """Does nothing for a space with no `writer`."""

    def __init__(
        self, evaluator: Evaluator, steps: Journal, rows: Sequence[Example], planned_pairs: int
    ) -> None:
        settings = evaluator.task.space.writer
        self._evaluator, self._journal, self._rows, self._planned_pairs = (
            evaluator,
            steps,
            rows,
            planned_pairs,
        )
        self._reflections = settings.reflections if settings else 0
        self._lost: deque[Comparison] = deque(maxlen=LOSSES_KEPT)
        self._revisions: list[Revision] = []
        self.rounds = 0

    async def open(self, variants: Variants) -> Variants:
        if variants.space.writer is None:
            return variants
        self._writer = VariantWriter(self._evaluator.client, self._evaluator.task, self._rows)
        return await self._revise(variants, 0, lambda: self._first_options(variants))

    def notice(self, pairs: Iterable[Comparison]) -> None:
        if self.rounds < self._reflections:
            self._lost.extend(pair for pair in pairs if pair.score in (0, 0.5) and pair.reason)

    def is_due(self, pairs: int, share_spent: Callable[[], float], *, stuck: bool) -> bool:
        if self.rounds >= self._reflections:
            return False
        due_at = LAST_ROUND_AT * (self.rounds + 1) / self._reflections
        return stuck or pairs >= self._planned_pairs * due_at or share_spent() >= due_at

    async def reflect(self, variants: Variants, leader: Choices | None) -> Variants:
        """A round that the budget refuses is not counted, so that a resume finds no gap."""
        number = self.rounds + 1
        return await self._revise(
            variants, number, lambda: self._writer.reflect(variants, leader, list(self._lost), number)
        )

    def notes(self) -> list[str]:
        if not self._revisions:
            return []
        written = sum(revision["written"] for revision in self._revisions)
        usable = sum(revision["usable"] for revision in self._revisions)
        rejected = sum((Counter(revision["rejected"]) for revision in self._revisions), Counter[str]())
        causes = "; ".join(f"{cause}: {count}" for cause, count in rejected.most_common())
        note = f"{usable} of the variant writer's {written} rewrites were usable."
        return [f"{note} Rejected: {causes}." if causes else note]

    async def _first_options(self, variants: Variants) -> Revision:
        revision = await self._writer.open(variants)
        if revision["rejected"].get("no reply", 0) > MOST_MISSING * revision["written"]:
            raise PromptoptError(
                f"The variant writer got no reply to {revision['rejected']['no reply']} of its "
                f"{revision['written']} calls. Check {writer_model(variants.space).model}, and run the same "
                "command again."
            )
        return revision

    async def _revise(self, variants: Variants, number: int, write: Callable[[], Awaitable[Any]]) -> Variants:
        revision: Revision = await self._journal.once(f"variants-{number}", write)
        self.rounds = number
        self._revisions.append(revision)
        return variants.revised(revision["prompt"], revision["slots"])
