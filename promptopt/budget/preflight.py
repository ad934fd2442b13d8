"""A search's first calls. They prove each model, and show what its calls really cost."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import Any, TypeVar

from promptopt.bridge import together
from promptopt.budget.plan import PROOF_ROWS
from promptopt.budget.rates import Rates, rates_of
from promptopt.errors import CallFailed, ProviderDown, listed
from promptopt.evaluator import Evaluator
from promptopt.models.failures import TOO_LONG, PromptCut
from promptopt.models.request import Request
from promptopt.proposers.writer import writer_model
from promptopt.records import Answer, Candidate, Example
from promptopt.spec.variants import MODEL, Variants, target_for
from promptopt.store.journal import Journal
from promptopt.validation import models_searched

T = TypeVar("T")

_WRITER_PROOF = [
    {"role": "system", "content": "Send this prompt back unchanged, in the same tags."},
    {"role": "user", "content": '<prompt name="system">\nAnswer briefly.\n</prompt>'},
]


async def preflight(evaluator: Evaluator, journal: Journal, rows: Sequence[Example]) -> Rates:
    """Once for a run. Raises ProviderDown with all that is wrong."""

    async def proven() -> Any:
        return await _Proof(evaluator).run(rows)

    evaluator.client.check(models_searched(evaluator.task))
    if evaluator.ledger.began_in_format == 1:
        return rates_of(evaluator.task)
    return Rates(*await journal.once("preflight", proven))


@dataclass
class _Proof:
    evaluator: Evaluator
    problems: list[str] = field(default_factory=list)

    async def run(self, search_rows: Sequence[Example]) -> Rates:
        task, variants = self.evaluator.task, Variants(self.evaluator.task.space)
        longest = max(search_rows, key=lambda row: len(task.shown_input(row.values)))
        # The audit and the trials use the baseline's answers again.
        rows = [longest, *(row for row in search_rows[:PROOF_ROWS] if row is not longest)][:PROOF_ROWS]
        start = variants.candidate(variants.start)
        others = [self._answers(candidate, rows[:1]) for candidate in _other_models(variants)]
        baseline, moved, *_ = await together(
            [
                self._answers(variants.baseline, rows),
                self._answers(start, rows if start.id != variants.baseline.id else []),
                *others,
            ]
        )
        texts = [answer for _, answer, _ in baseline if answer.shown] or [Answer("Yes."), Answer("No.")]
        verdicts, _ = await together([self._verdicts(rows, texts), self._writer()])
        if self.problems:
            raise ProviderDown(listed(self.problems))
        usual = rates_of(task)

        def corrected(name: str, made: Sequence[tuple[Example, Any, float]]) -> float:
            """The first call fills the provider's prompt cache, and the others' rows may not be typical."""
            if not (made := made[1:] or made):
                return getattr(usual, name)
            on_these = rates_of(task, [row for row, _, _ in made])
            return max(0.0, fmean(usd for *_, usd in made) + getattr(usual, name) - getattr(on_these, name))

        old = corrected("baseline_answer", baseline)
        new = corrected("answer", moved) if moved else old
        return Rates(new, old, corrected("verdict", verdicts), usual.rewrite)

    async def _answers(
        self, candidate: Candidate, rows: Sequence[Example]
    ) -> list[tuple[Example, Answer, float]]:
        made = await self._tried(rows, partial(self.evaluator.answer, candidate))
        answers, name = (
            [one for _, one, _ in made],
            target_for(self.evaluator.task.space.target, candidate).model,
        )
        if answers and all(answer.refusal == TOO_LONG for answer in answers):
            self.problems.append(f"{name}: the prompt is longer than its context. Give it a longer one.")
        elif answers and all(answer.cut_off and not answer.shown for answer in answers):
            self.problems.append(f"{name} ran out of tokens before any answer. Raise `max_tokens`.")
        return made

    async def _verdicts(self, rows: Sequence[Example], answers: Sequence[Answer]) -> list[Any]:
        scorers = self.evaluator.scorers

        def judge(row: Example) -> Awaitable[Any]:
            place = rows.index(row)
            pair = (answers[(place + offset) % len(answers)] for offset in (0, 1))
            return scorers.model.prefers(scorers.case(row.values, sample=scorers.cache_epoch), *pair)

        return await self._tried(rows, judge) if self.evaluator.task.space.judge else []

    async def _writer(self) -> list[Any]:
        """A model that the writer borrows has been proven in its own role."""
        space = self.evaluator.task.space
        if not (space.writer and space.writer.model):
            return []
        request = Request(writer_model(space), _WRITER_PROOF, "writer")
        made = await self._tried([Example("", {})], lambda _: self.evaluator.client.complete(request))
        if any(reply.cut_off for _, reply, _ in made):
            self.problems.append("The writer ran out of tokens on one line. Raise `writer.model.max_tokens`.")
        return made

    async def _tried(
        self, rows: Sequence[Example], call: Callable[[Example], Awaitable[T]]
    ) -> list[tuple[Example, T, float]]:
        """What each row gave, and its bill. One call goes first, so that a wrong key costs no more."""
        failures: list[CallFailed | ProviderDown] = []

        async def attempt(row: Example) -> list[tuple[Example, T, float]]:
            try:
                with self.evaluator.client.metered(as_billed=True) as charges:
                    return [(row, await call(row), sum(charges.values()))]
            except (CallFailed, ProviderDown) as failure:
                failures.append(failure)
                return []

        made = await attempt(rows[0]) if rows else []
        if not any(isinstance(failure, ProviderDown | PromptCut) for failure in failures):
            made += (one for found in await together(map(attempt, rows[1:])) for one in found)
        fatal = [failure for failure in failures if not made or isinstance(failure, ProviderDown | PromptCut)]
        self.problems += map(str, fatal[:1])
        return made


def _other_models(variants: Variants) -> list[Candidate]:
    start = dict(zip(variants.dimensions, variants.start, strict=True))
    indexes = range(start[MODEL] + 1, len(variants.dimensions[MODEL])) if MODEL in start else ()
    return [variants.candidate(tuple((start | {MODEL: index}).values())) for index in indexes]
