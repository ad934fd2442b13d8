"""Putting one question to the judge's model, in the form that the model can answer."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from promptopt.errors import CallFailed
from promptopt.models.request import Purpose, Reply, Request
from promptopt.records import Answer, Grade, Side
from promptopt.scorers.base import Case
from promptopt.scorers.judge import short_form, wire
from promptopt.spec.space import Judge, Space

if TYPE_CHECKING:
    from promptopt.models.client import Client

T = TypeVar("T")


class JudgeRefused(CallFailed):
    """The provider will not let the judge read this: a content filter, or too long a context."""


class Preference(NamedTuple):
    side: Side
    reasons: str = ""
    chance_of_first: float | None = None
    """Known only for a judge that is read by token probability."""


@dataclass(frozen=True)
class JudgeModel:
    """Raises CallFailed when there is no verdict."""

    client: "Client"
    space: Space
    purpose: Purpose
    versions: set[str] = field(default_factory=set)
    """Those that the provider has reported so far."""

    @property
    def judge(self) -> Judge:
        return self.space.required_judge

    async def prefers(self, case: Case, first: Answer, second: Answer) -> Preference:
        if self.judge.is_local:
            request = short_form.compare_request(
                self.judge, case.input, case.reference, first.shown, second.shown
            )
            side, reply = await self._ask(request, case, short_form.read_preference)
            return Preference(side, chance_of_first=(reply.probabilities or {}).get("A"))
        messages = wire.compare_messages(case, first, second)
        side, reply = await self._ask(Request(self.judge, messages, self.purpose), case, wire.read_side)
        return Preference(side, wire.without_markers(reply.text))

    async def reads(self, case: Case, answer: Answer) -> bool:
        try:
            await self.prefers(case, answer, answer)
        except CallFailed:
            return False
        return True

    async def unmet(self, case: Case, answer: Answer) -> str | None:
        """The first `must` question that an answer fails. The later ones are not paid for."""
        for question in case.must:
            if not (await self._meets(case, question, answer)).value:
                return question
        return None

    async def grade(self, case: Case, answer: Answer) -> Grade:
        """Whether an answer has any fault, and which. A small local judge can only match the reference."""
        points = [*case.must, *case.rubric]
        if self.judge.is_local:
            question = case.reference or points[0]
            return Grade(
                (await self._meets(case, question, answer)).value, f"It should meet this: {question}"
            )
        return await self._meets(case, wire.grading_question(points, case.reference), answer)

    async def holds_more(self, case: Case, answer: Answer, other: Answer) -> Grade:
        """Whether an answer holds something that is needed, and that the other lacks."""
        request = Request(self.judge, wire.content_messages(case, answer, other), self.purpose)
        more, reply = await self._ask(request, case, wire.read_yes)
        return Grade(float(more), wire.without_markers(reply.text))

    async def _meets(self, case: Case, question: str, answer: Answer) -> Grade:
        if self.judge.is_local:
            request = short_form.must_request(self.judge, case.input, question, answer.shown)
            return Grade(float((await self._ask(request, case, short_form.read_must))[0]))
        request = Request(self.judge, wire.must_messages(case, question, answer), self.purpose)
        met, reply = await self._ask(request, case, wire.read_yes)
        return Grade(float(met), wire.without_markers(reply.text))

    async def _ask(self, request: Request, case: Case, read: Callable[[Reply], T | None]) -> tuple[T, Reply]:
        request = replace(request, purpose=self.purpose, sample=case.sample)
        for _ in range(2):
            reply = await self.client.complete(
                request, accept=lambda reply: not reply.refusal and read(reply) is not None
            )
            if reply.refusal:
                raise JudgeRefused(
                    f"the provider would not let the judge {self.judge.model} answer ({reply.refusal})"
                )
            if reply.version:
                self.versions.add(reply.version)
            if (verdict := read(reply)) is not None:
                return verdict, reply
            request = replace(request, messages=wire.with_reminder(request.messages))
        if reply.cut_off:
            raise CallFailed("the judge's reply was cut off before its verdict; raise judge.max_tokens")
        raise CallFailed(f"the judge gave no readable verdict, twice; its reply ended {reply.text[-120:]!r}")
