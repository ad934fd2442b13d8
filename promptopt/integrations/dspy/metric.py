"""The debiased judge as a metric for DSPy's own optimisers."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from typing import Any, Self

from promptopt.bridge import wait_for
from promptopt.errors import CallFailed, PromptoptError
from promptopt.evaluator import Evaluator, open_evaluator
from promptopt.integrations.dspy.library import dspy
from promptopt.integrations.dspy.program import Program, text_of
from promptopt.integrations.dspy.routing import Stopped
from promptopt.models.request import Transport
from promptopt.records import Answer, Comparison, Example
from promptopt.results import Spend
from promptopt.spec.space import Judge
from promptopt.spec.variants import Variants

TIE = 0.5
_MISSING_ALLOWED = 3
_MISSING_SHARE_ALLOWED = 0.2
_VERDICTS = {1.0: "better than", TIE: "no better than", 0.0: "worse than"}

_log = logging.getLogger("promptopt")


class JudgeMetric:
    """Scores an answer against the one that `baseline`, the program before tuning, gives: 1, 0.5 or 0.

    A pair with no verdict counts as a tie, is logged, and is counted in `missing`. An outage or a spent
    budget raises `JudgeMetric.Stopped`, which DSPy does not catch. The other arguments are `Optimizer`'s.
    """

    Stopped = Stopped

    def __init__(
        self,
        baseline: Any,
        *,
        judge: Judge | Mapping[str, Any],
        outputs: Sequence[str] | None = None,
        lms: Mapping[str, Mapping[str, Any]] | None = None,
        transport: Transport | None = None,
        **keys: Any,
    ) -> None:
        self.pairs = 0
        self.missing = 0
        self._outputs = outputs
        self._program = Program(
            baseline, {**keys, "judge": judge}, outputs, lms or {}, has_transport=transport is not None
        )
        self._transport = transport
        self._opening = asyncio.Lock()
        self._stack = AsyncExitStack()
        self._evaluator: Evaluator | None = None

    def __call__(
        self, gold: Any, pred: Any, trace: Any = None, pred_name: str | None = None, pred_trace: Any = None
    ) -> Any:
        """A number, or with `pred_name`, which GEPA gives when it reflects, a score and feedback."""
        try:
            pair = wait_for(self._compare(gold, text_of(pred, self._outputs)))
        except PromptoptError as error:
            raise Stopped(error) from None
        score = TIE if pair.score is None else pair.score
        return (
            score if pred_name is None else dspy.Prediction(score=score, feedback=self._feedback(gold, pair))
        )

    @property
    def spent(self) -> Spend:
        """On the judge and the baseline's answers. The optimiser's own calls do not pass through here."""
        return self._evaluator.ledger.spent() if self._evaluator else Spend()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        wait_for(self._stack.aclose())

    def __deepcopy__(self, _: object) -> Self:
        # A copy would have a budget of its own.
        return self

    async def _compare(self, gold: Any, text: str) -> Comparison:
        evaluator = await self._opened(gold)
        example = Example("", self._program.row(evaluator.task.space, gold))
        try:
            with evaluator.client.from_this_run():
                baseline = await evaluator.answer(Variants(evaluator.task.space).baseline, example)
        except CallFailed as failure:
            return self._counted(Comparison("", "", "missing", None, reason=str(failure)))
        return self._counted(await evaluator.scorers.compare_alone(example.values, Answer(text), baseline))

    async def _opened(self, gold: Any) -> Evaluator:
        async with self._opening:
            if self._evaluator is None:
                opening = open_evaluator(self._program.task([gold]), transport=self._transport)
                self._evaluator = await self._stack.enter_async_context(opening)
            return self._evaluator

    def _counted(self, pair: Comparison) -> Comparison:
        self.pairs += 1
        if pair.score is None:
            self.missing += 1
            summary = f"{self.missing} of {self.pairs} pairs had no verdict (last: {pair.reason})"
            if self.missing > max(_MISSING_ALLOWED, _MISSING_SHARE_ALLOWED * self.pairs):
                raise PromptoptError(f"{summary}. That is too many to go on.")
            _log.warning("%s. This one counts as a tie.", summary)
        return pair

    def _feedback(self, gold: Any, pair: Comparison) -> str:
        if pair.score is None or self._evaluator is None:
            return "The judge gave no verdict, so this example says nothing about the answer."
        # GEPA starts from the baseline, whose answers tie with themselves and so bring no reasons.
        case = self._evaluator.scorers.case(self._program.row(self._evaluator.task.space, gold))
        wanted = " ".join([*case.rubric, *case.must])
        verdict = f"This answer was {_VERDICTS[pair.score]} the baseline program's."
        return "\n".join(filter(None, [verdict, pair.reason, f"The judge looks for this: {wanted}"]))
