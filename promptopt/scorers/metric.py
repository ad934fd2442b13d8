"""A number for each answer alone: a built-in check, or the user's function."""

import math
import numbers
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np

from promptopt.bridge import call_user
from promptopt.errors import CallFailed, InputError
from promptopt.records import Answer, Grade, digest
from promptopt.scorers.base import Case, Verdict
from promptopt.scorers.checks import graded
from promptopt.spec.redaction import redact
from promptopt.spec.space import Space
from promptopt.spec.task import Task


class MetricScorer:
    name, rank = "metric", 40

    @staticmethod
    def calls(space: Space) -> int | None:
        return 0 if space.metric else None

    def __init__(self, task: Task, *_: object) -> None:
        self._check = task.space.metric.as_check if task.space.metric else None
        self._function: Any = task.metric_function
        self._known: dict[str, Grade | str] = {}

    async def compare(self, case: Case, answer: Answer, rival: Answer) -> Verdict | None:
        try:
            theirs = await self.grade(case, rival)
        except CallFailed as error:
            return Verdict("missing", None, str(error), missing="baseline")
        try:
            ours = await self.grade(case, answer)
        except CallFailed as error:
            return Verdict("missing", None, str(error), missing="candidate")
        if ours.value == theirs.value:
            return None
        return Verdict(self.name, float(ours.value > theirs.value), min(ours, theirs).feedback)

    async def grade(self, case: Case, answer: Answer) -> Grade:
        """Raises CallFailed when the user's function does."""
        if self._check:
            return graded(self._check, case.row, answer)
        # The function may be slow or paid for, and the baseline's answer is in many pairs.
        key = digest(dict(case.row), repr(replace(answer, cost=0.0)))
        if key not in self._known:
            self._known.setdefault(key, await self._call(case, answer))
        if isinstance(known := self._known[key], str):
            raise CallFailed(known)
        return known

    async def _call(self, case: Case, answer: Answer) -> Grade | str:
        try:
            returned = await call_user(self._function, answer, dict(case.row))
        except Exception as error:
            return redact(f"the metric raised {type(error).__name__}: {error}")[:300]
        value, feedback = returned if isinstance(returned, tuple) and len(returned) == 2 else (returned, "")
        if value is not None and not isinstance(value, numbers.Real | Decimal | np.bool_):
            raise InputError(
                "The metric must return a bool, a number or (score, feedback), and returned "
                f"{type(value).__name__}."
            )
        if value is None or not math.isfinite(value):
            return f"the metric returned {value}"
        return Grade(float(value), str(feedback or ""))


SCORER = MetricScorer
