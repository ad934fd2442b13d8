"""Scoring one pair: each scorer in turn, the free ones first, until one settles it."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from promptopt.decision.controls import is_much_longer, length_controls
from promptopt.errors import CallFailed
from promptopt.models.request import Purpose
from promptopt.plugins import members
from promptopt.records import Answer, Comparison, Control, Grade
from promptopt.scorers.base import Case, Scorer, Verdict
from promptopt.scorers.checks import is_right
from promptopt.scorers.gate_scorer import GateScorer
from promptopt.scorers.judge.equal_length import as_seen, without_markup
from promptopt.scorers.judge.model import JudgeModel, JudgeRefused
from promptopt.scorers.metric import MetricScorer
from promptopt.spec.goal import Goal
from promptopt.spec.space import Space
from promptopt.spec.task import Task
from promptopt.spec.template import fill, variables

if TYPE_CHECKING:
    from promptopt.models.client import Client

_SAMPLES_AN_EPOCH = 2**32


def _kinds(space: Space) -> list[type[Scorer]]:
    used = (kind for kind in members("promptopt.scorers", "SCORER") if kind.calls(space) is not None)
    return sorted(used, key=lambda kind: kind.rank)


def calls_per_pair(space: Space) -> int:
    """The most calls that scoring one pair takes, second asks aside."""
    return sum(kind.calls(space) or 0 for kind in _kinds(space))


class ScorerChain:
    def __init__(
        self, client: "Client", task: Task, purpose: Purpose = "judge", cache_epoch: int = 0
    ) -> None:
        """Verdicts are cached apart for each `cache_epoch` of the judge."""
        self.cache_epoch = cache_epoch
        self.model = JudgeModel(client, task.space, purpose)
        self._task, self.goal = task, Goal.of(task.space)
        self._scorers = {kind.name: kind(task, self.model) for kind in _kinds(task.space)}

    async def compare(
        self,
        row: Mapping[str, str],
        answer: Answer,
        baseline: Answer,
        *,
        candidate: str,
        example: str,
        sample: int = 0,
        control: Control | None = None,
    ) -> Comparison:
        """A candidate's answer against the baseline's. With no verdict, the stage is "missing"."""
        case = self.case(row, sample=self._asking(sample))
        if control != "as_written":
            case = replace(case, control=control or case.control, plain=self.goal.format_control)
        verdict = await self.rule(case, answer, baseline)
        plain = without_markup(case, answer, baseline)
        seen, baseline_seen = as_seen(case, *plain)
        check = self._task.space.check
        return Comparison(
            candidate=candidate,
            example=example,
            stage=verdict.stage,
            score=verdict.score,
            sample=sample,
            length=len(seen.shown.strip()),
            baseline_length=len(baseline_seen.shown.strip()),
            cost=max(answer.cost, baseline.cost) if verdict.faults[0] else answer.cost,
            baseline_cost=baseline.cost,
            votes=verdict.votes,
            missing=verdict.missing,
            reason=verdict.explained("the candidate", "the baseline"),
            answer=answer.shown,
            baseline_answer=baseline.shown,
            soft_score=verdict.soft_score,
            value=await self._value(case, answer),
            baseline_value=await self._value(case, baseline),
            right=is_right(check, row, answer) if check else None,
            baseline_right=is_right(check, row, baseline) if check else None,
            fault=verdict.faults[0],
            baseline_fault=verdict.faults[1],
            context=answer.shown_context,
            baseline_context=baseline.shown_context,
            plain=plain != (answer, baseline) and verdict.stage in ("identical", "judge"),
        )

    async def compare_alone(self, row: Mapping[str, str], answer: Answer, baseline: Answer) -> Comparison:
        """Where no test will follow, a much longer answer's win must hold under a length control."""
        judged = partial(self.compare, row, answer, baseline, candidate="", example="")
        pair = await judged()
        controls = length_controls(self._task.space, shift=1)
        if not (controls and pair.stage == "judge" and pair.score == 1 and is_much_longer(pair)):
            return pair
        for control in controls:
            if (controlled := await judged(control=control)).score != 0.5:
                break
        if controlled.score is None:
            return controlled
        only_longer = "It won only by being longer. Add nothing that the rubric does not ask for."
        return pair if controlled.score == 1 else replace(pair, score=0.5, reason=only_longer)

    async def grade(self, row: Mapping[str, str], answer: Answer) -> Grade:
        """One answer by itself: by the gates, then the metric, or else the judge. Raises CallFailed."""
        case = self.case(row, sample=self._asking(0))
        gate, metric = self._scorers["gate"], self._scorers.get("metric")
        fault = gate.fault(case, answer) if isinstance(gate, GateScorer) else None
        found = Grade(0.0)
        with suppress(CallFailed) if fault else nullcontext():
            if isinstance(metric, MetricScorer):
                found = await metric.grade(case, answer)
            elif not fault:
                found = await self.model.grade(case, answer)
        return (
            Grade(found.value, f"It cannot be used: {fault}. {found.feedback}".strip(), True)
            if fault
            else found
        )

    def case(self, row: Mapping[str, str], *, shown: str | None = None, sample: int = 0) -> Case:
        """An anchor may lack columns: the questions and the reference that need them are left out."""

        def filled(templates: Sequence[str]) -> list[str]:
            return [fill(text, row) for text in templates if all(name in row for name in variables(text))]

        shown = self._task.shown_input(row) if shown is None else shown
        if (judge := self._task.space.judge) is None:
            return Case(shown, (), (), None, row=row)
        return Case(
            input=shown,
            rubric=[fill(point, row) for point in judge.rubric],
            must=filled(judge.must),
            reference="".join(filled([judge.reference or ""])).strip() or None,
            sample=sample,
            control="equal_length" if judge.equal_length else None,
            row=row,
            task=self._task.instructions,
        )

    async def rule(
        self, case: Case, answer: Answer, rival: Answer, only: Collection[str] | None = None
    ) -> Verdict:
        """`only` names the scorers to use."""
        scorers = [scorer for name, scorer in self._scorers.items() if only is None or name in only]
        try:
            for scorer in scorers:
                if verdict := await scorer.compare(case, answer, rival):
                    return verdict
        except CallFailed as error:
            # If the judge will read the rival alone, a refusal was the other answer's doing.
            blamed = isinstance(error, JudgeRefused) and await self.model.reads(
                case, as_seen(case, answer, rival)[1]
            )
            return Verdict("missing", None, str(error), missing="candidate" if blamed else "judge")
        return Verdict(scorers[-1].name, 0.5)

    def _asking(self, sample: int) -> int:
        judge = self._task.space.judge
        return self.cache_epoch * _SAMPLES_AN_EPOCH + (sample if judge and judge.is_random else 0)

    async def _value(self, case: Case, answer: Answer) -> float | None:
        if isinstance(metric := self._scorers.get("metric"), MetricScorer):
            with suppress(CallFailed):
                return (await metric.grade(case, answer)).value
        return None
