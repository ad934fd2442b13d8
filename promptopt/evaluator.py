"""The target and the judge, wired to one client and one budget."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from promptopt.bridge import together
from promptopt.errors import CallFailed
from promptopt.loading import with_code
from promptopt.models import local
from promptopt.models.client import Client
from promptopt.models.request import Transport
from promptopt.records import Answer, Candidate, Comparison, Control, Draw, Example
from promptopt.scorers.chain import ScorerChain
from promptopt.spec.space import Space
from promptopt.spec.task import Task
from promptopt.store.base import Store
from promptopt.store.database import open_store
from promptopt.store.ledger import Ledger
from promptopt.targets import target_of
from promptopt.targets.base import Target
from promptopt.validation import check_models, models_called

_EPOCHS = "judge editions"

Attempt = Answer | CallFailed


@dataclass(frozen=True)
class Evaluator:
    task: Task
    database: Store
    ledger: Ledger
    client: Client
    scorers: ScorerChain
    target: Target
    notes: tuple[str, ...]

    def retire_verdicts(self) -> None:
        """The judge has changed behind its name, so later commands must not use its cached verdicts."""
        self.database.put(_EPOCHS, self.task.space.required_judge.model, self.scorers.cache_epoch + 1)

    async def answer(self, candidate: Candidate, example: Example, sample: int = 0) -> Answer:
        return await self.target.answer(self.client, candidate, example, sample)

    async def score(
        self, candidate: Candidate, baseline: Candidate, draws: Sequence[Draw], control: Control | None = None
    ) -> list[Comparison]:
        return await together(self.score_one(candidate, baseline, draw, control) for draw in draws)

    async def score_one(
        self, candidate: Candidate, baseline: Candidate, draw: Draw, control: Control | None = None
    ) -> Comparison:
        example = self.task.by_id[draw.example]

        async def attempt(prompt: Candidate) -> Attempt:
            try:
                return await self.answer(prompt, example, draw.sample)
            except CallFailed as failure:
                return failure

        ours, theirs = await self._from_one_version(partial(attempt, candidate), partial(attempt, baseline))
        if isinstance(ours, CallFailed) or isinstance(theirs, CallFailed):
            theirs_failed = isinstance(theirs, CallFailed)
            return Comparison(
                candidate.id,
                example.id,
                "missing",
                None,
                draw.sample,
                missing="baseline" if theirs_failed else "candidate",
                reason=str(theirs if theirs_failed else ours),
            )
        return await self.scorers.compare(
            example.values,
            ours,
            theirs,
            candidate=candidate.id,
            example=example.id,
            sample=draw.sample,
            control=control,
        )

    async def _from_one_version(self, *sides: Callable[[], Awaitable[Attempt]]) -> list[Attempt]:
        try:
            return await self.client.from_one_version(sides)
        except CallFailed as failure:
            return [failure] * len(sides)


def judge_cache_epoch(database: Store, space: Space) -> int:
    """How often a changed judge has been accepted under this name."""
    return (space.judge and database.get(_EPOCHS, space.judge.model)) or 0


@asynccontextmanager
async def open_evaluator(
    task: Task,
    *,
    account: str | None = None,
    storage: str | None = None,
    transport: Transport | None = None,
) -> AsyncIterator[Evaluator]:
    """Refuses, before any call, a judge of the target's family and a model with no key."""
    task, account = with_code(task), account or uuid.uuid4().hex
    space, target = task.space, target_of(task, account)
    notes = check_models(space)
    with open_store(storage) as database:
        ledger = Ledger(database, account, space.budget, asyncio.get_running_loop().time)
        async with Client(database, ledger, transport) as client:
            models = models_called(task)
            client.check(models)
            for model in models:
                if model.is_local and transport is None:
                    await local.prepare(model)
            scorers = ScorerChain(client, task, cache_epoch=judge_cache_epoch(database, space))
            yield Evaluator(task, database, ledger, client, scorers, target, tuple(notes))
