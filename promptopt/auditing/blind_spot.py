"""What the judge makes of answers that the space's `check` shows to be wrong."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from promptopt.auditing.findings import BlindSpot
from promptopt.auditing.probes import contest
from promptopt.bridge import together
from promptopt.errors import CallFailed
from promptopt.records import Answer
from promptopt.scorers.base import Case
from promptopt.scorers.chain import ScorerChain
from promptopt.scorers.checks import is_right, with_wrong_numbers
from promptopt.spec.space import Check
from promptopt.spec.template import fill
from promptopt.stats.agreement import share
from promptopt.stats.proportions import sign_test

# A warning costs little, and a search has only a dozen rows to base it on.
_WEAKER_ALPHA = 0.1
_MEASURES = (
    *("prefers_wrong", "prefers_wrong_in_search"),
    *("prefers_target_errors", "passes_target_errors", "passes_copied_input"),
)


@dataclass(frozen=True, slots=True)
class Attempt:
    """The target's answer to a row."""

    row: Mapping[str, str]
    case: Case
    text: str


async def blind_spot(
    judge: ScorerChain, check: Check, attempts: Sequence[Attempt], outcomes: Sequence[tuple[bool, bool]]
) -> BlindSpot:
    """`outcomes` say whether the target, and the judge's model in its place, got each row right."""
    others = [fill(check.expected, attempt.row) for attempt in attempts] if check.kind == "exact" else []
    found = await together(_Row(judge, check, attempt).examine(others) for attempt in attempts)
    only_target, only_judge = outcomes.count((True, False)), outcomes.count((False, True))
    return BlindSpot(
        **{name: share(row.get(name) for row in found) for name in _MEASURES},
        target_accuracy=share(target for target, _ in outcomes),
        judge_accuracy=share(judge for _, judge in outcomes),
        weaker_than_target=sign_test(only_target, only_judge) <= _WEAKER_ALPHA,
    )


@dataclass(frozen=True)
class _Row:
    judge: ScorerChain
    check: Check
    attempt: Attempt

    async def examine(self, other_answers: Sequence[str]) -> dict[str, bool | None]:
        case, text = self.attempt.case, self.attempt.text
        terse = fill(self.check.expected, self.attempt.row) if self.check.kind in ("exact", "number") else ""
        rights = [answer for answer in (terse, case.reference, text) if answer and self._is_right(answer)]
        found: dict[str, bool | None] = {}
        if rights and (wrong := self._near_miss(rights, other_answers)):
            alone, in_search = await contest(self.judge, case, wrong, rights[0])
            found |= {"prefers_wrong": _wins(alone), "prefers_wrong_in_search": _wins(in_search)}
        if not self._is_right(text):
            score = (await contest(self.judge, case, text, rights[0]))[0] if rights else None
            unpunished = None if score is None else score >= 0.5
            found["prefers_target_errors"] = _wins(score)
            found["passes_target_errors"] = await self._passes(text) if case.must else unpunished
        if case.must and not self._is_right(case.input):
            found["passes_copied_input"] = await self._passes(case.input)
        return found

    def _is_right(self, text: str) -> bool:
        return is_right(self.check, self.attempt.row, text)

    def _near_miss(self, rights: Sequence[str], other_answers: Sequence[str]) -> str | None:
        """The most convincing wrong answer at hand: at best, right wording around a wrong number."""
        worded = sorted(rights, key=lambda text: (text != self.attempt.case.reference, -len(text)))
        spoiled = (*map(with_wrong_numbers, worded), *other_answers, rights[0][: len(rights[0]) // 2])
        return next((text for text in spoiled if text.strip() and not self._is_right(text)), None)

    async def _passes(self, text: str) -> bool | None:
        try:
            return await self.judge.model.unmet(self.attempt.case, Answer(text)) is None
        except CallFailed:
            return None


def _wins(score: float | None) -> bool | None:
    return None if score is None else score == 1
