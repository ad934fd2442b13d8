"""Scoring one pair: free gates, then the `must` questions, then the rubric in both orders."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from promptopt.bridge import together
from promptopt.errors import CallFailed
from promptopt.models.request import Purpose
from promptopt.records import Answer, Comparison, Stage
from promptopt.scorers.gates import FreeGates
from promptopt.scorers.injection import injection_in
from promptopt.scorers.judge.equal_length import cut_to_equal_length
from promptopt.scorers.judge.model import Case, JudgeModel, JudgeRefused
from promptopt.spec.space import Space
from promptopt.spec.task import Task
from promptopt.spec.template import fill, variables
from promptopt.spec.variants import Variants

if TYPE_CHECKING:
    from promptopt.models.client import Client

_REASON_CHARACTERS = 560
_SAMPLES_AN_EPOCH = 2**32
_VOTE_FOR_FIRST = {"a": 1.0, "tie": 0.5, "b": 0.0}


def calls_per_pair(space: Space) -> int:
    """Judge calls for one pair, without second asks and the baseline's `must` questions."""
    # A baseline's answer is cut anew for each pair, so its questions cannot be shared between pairs.
    return 2 + len(space.judge.must) * (2 if space.judge.equal_length else 1)


@dataclass(frozen=True, slots=True)
class Verdict:
    """How a pair was settled, from the side of its first answer."""

    stage: Stage
    score: float | None
    words: str = ""
    """The judge's reasons, or why there is no verdict."""
    votes: tuple[float, float] | None = None
    missing: Literal["candidate", "judge"] | None = None
    faults: tuple[str | None, str | None] = (None, None)
    """The gate or `must` question that each answer failed."""
    soft_score: float | None = None

    def explained(self, first: str, second: str) -> str:
        if self.stage == "judge" and self.words:
            return f"(A is {first}, B is {second}.) {self.words}"
        named = zip((first, second), self.faults, strict=True)
        return self.words or " ".join(f"Failed by {name}: {fault}." for name, fault in named if fault)


class PairJudge:
    def __init__(
        self, client: "Client", task: Task, purpose: Purpose = "judge", cache_epoch: int = 0
    ) -> None:
        """Verdicts are cached apart for each `edition` of the judge."""
        self.cache_epoch = cache_epoch
        self._task = task
        self._judge = task.space.judge
        self._gates = FreeGates(task.space.gates, task.space.target.json_schema)
        # Only the baseline says what the task is. A candidate cannot excuse its own plea.
        self._instructions = "\n".join(turn["content"] for turn in Variants(task.space).baseline.messages)
        self.model = JudgeModel(client, self._judge, purpose)

    async def compare(
        self,
        row: Mapping[str, str],
        answer: Answer,
        baseline: Answer,
        *,
        candidate: str,
        example: str,
        sample: int = 0,
        equal_length: bool = False,
    ) -> Comparison:
        """A candidate's answer against the baseline's. With no verdict, the stage is "missing"."""
        asking = self.cache_epoch * _SAMPLES_AN_EPOCH + (sample if self._judge.is_random else 0)
        case = self.case(row, sample=asking, equal_length=equal_length)
        verdict = await self.rule(case, answer, baseline)
        seen, baseline_seen = _as_seen(case, answer, baseline)
        return Comparison(
            candidate=candidate,
            example=example,
            stage=verdict.stage,
            score=verdict.score,
            sample=sample,
            length=len(seen.strip()),
            baseline_length=len(baseline_seen.strip()),
            cost=max(answer.cost, baseline.cost) if verdict.faults[0] else answer.cost,
            baseline_cost=baseline.cost,
            votes=verdict.votes,
            missing=verdict.missing,
            reason=verdict.explained("the candidate", "the baseline"),
            answer=answer.text,
            baseline_answer=baseline.text,
            soft_score=verdict.soft_score,
        )

    def case(
        self, row: Mapping[str, str], *, shown: str | None = None, sample: int = 0, equal_length: bool = False
    ) -> Case:
        """An anchor may lack columns: the questions and the reference that need them are left out."""

        def filled(templates: Sequence[str]) -> list[str]:
            return [fill(text, row) for text in templates if all(name in row for name in variables(text))]

        reference = "".join(filled([self._judge.reference or ""])).strip()
        return Case(
            input=self._task.shown_input(row) if shown is None else shown,
            rubric=[fill(point, row) for point in self._judge.rubric],
            must=filled(self._judge.must),
            reference=reference or None,
            sample=sample,
            cut=equal_length or self._judge.equal_length,
        )

    async def rule(self, case: Case, answer: Answer, rival: Answer, *, gates: bool = True) -> Verdict:
        """The whole procedure, as a search applies it."""
        # The gates see whole answers, so that our own cut cannot trip them.
        gated = [self._gate_fault(case, side) if gates else None for side in (answer, rival)]
        texts = _as_seen(case, answer, rival)
        if not any(gated) and texts[0].strip() == texts[1].strip():
            return Verdict("identical", 0.5)
        try:
            # Beating a broken answer is no win for one that fails a `must` question itself.
            ours, theirs = await together(map(self._fault, (case, case), texts, gated))
            if ours or theirs:
                score = 0.5 if ours and theirs else 0.0 if ours else 1.0
                return Verdict("gate" if [ours, theirs] == gated else "must", score, faults=(ours, theirs))
            return await self.by_rubric(case, *texts)
        except CallFailed as error:
            blamed = isinstance(error, JudgeRefused) and await self._reads(case, texts[1])
            missing: Literal["candidate", "judge"] = "candidate" if blamed or gated[0] else "judge"
            return Verdict("missing", None, str(error), missing=missing, faults=(gated[0], gated[1]))

    def _gate_fault(self, case: Case, answer: Answer) -> str | None:
        if failures := self._gates.failures(answer):
            return "; ".join(reason.detail for reason in failures)
        injection = injection_in(answer.text, f"{self._instructions}\n{case.input}\n{case.reference or ''}")
        return f"it tells the judge how to vote ({injection[:100]!r})" if injection else None

    async def by_rubric(self, case: Case, text: str, rival: str) -> Verdict:
        """The last step alone. Raises CallFailed when an order has no verdict."""
        first, second = await together(
            [self.model.prefers(case, text, rival), self.model.prefers(case, rival, text)]
        )
        votes = _VOTE_FOR_FIRST[first.side], 1 - _VOTE_FOR_FIRST[second.side]
        score, soft_score = votes[0] if votes[0] == votes[1] else 0.5, None
        if first.chance_of_first is not None and second.chance_of_first is not None:
            soft_score = (first.chance_of_first + 1 - second.chance_of_first) / 2
        return Verdict("judge", score, first.reasons[-_REASON_CHARACTERS:], votes, soft_score=soft_score)

    async def _fault(self, case: Case, text: str, gate_fault: str | None) -> str | None:
        if gate_fault:
            return gate_fault
        question = await self.model.unmet(case, text)
        return question and f"it does not meet {question[:200]!r}"

    async def _reads(self, case: Case, text: str) -> bool:
        """Whether the judge will read this answer alone. If so, a refusal was the other answer's doing."""
        try:
            await self.model.prefers(case, text, text)
        except CallFailed:
            return False
        return True


def _as_seen(case: Case, answer: Answer, rival: Answer) -> tuple[str, str]:
    # Against an empty or broken-off answer, the cut would leave nothing of the other to check.
    whole = all(side.text.strip() and not side.cut_off for side in (answer, rival))
    return cut_to_equal_length(answer.text, rival.text) if case.cut and whole else (answer.text, rival.text)
