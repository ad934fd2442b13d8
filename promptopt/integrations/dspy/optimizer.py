"""promptopt's search as a DSPy optimiser."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from promptopt.errors import InputError
from promptopt.integrations.dspy.library import dspy
from promptopt.integrations.dspy.program import Program
from promptopt.loading import MetricLike
from promptopt.models.request import Transport
from promptopt.searching.api import search
from promptopt.searching.progress import Progress
from promptopt.spec.space import Judge


class Optimizer(dspy.teleprompt.Teleprompter):
    """Tunes the instructions of every predictor together, by a metric or a judge of the final answer.

    `metric` is a function in DSPy's form or GEPA's, or a space's `metric`.
    `judge` and `keys` (`budget`, `writer`, `objective`, `seed` and so on) are a search space's keys.
    `outputs` names the fields that the judge reads. `lms` states what DSPy does not know of the program's
    models, by name: `{"openai/my-model": {"family": "qwen", "price": {"input": 0.2, "output": 0.6}}}`.
    """

    def __init__(
        self,
        *,
        metric: MetricLike | None = None,
        judge: Judge | Mapping[str, Any] | None = None,
        outputs: Sequence[str] | None = None,
        lms: Mapping[str, Mapping[str, Any]] | None = None,
        out: str | Path | None = None,
        track: bool = True,
        on_progress: Callable[[Progress], None] | None = None,
        transport: Transport | None = None,
        **keys: Any,
    ) -> None:
        self._keys = {"writer": {}, **keys, "judge": judge, "metric": None if callable(metric) else metric}
        self._metric = metric if callable(metric) else None
        self._outputs = outputs
        self._lms = lms or {}
        self._running: dict[str, Any] = {
            "out": out,
            "track": track,
            "on_progress": on_progress,
            "transport": transport,
        }

    def compile(
        self,
        student: Any,
        *,
        trainset: Sequence[Any],
        teacher: Any = None,
        valset: Sequence[Any] | None = None,
    ) -> Any:
        """A copy of `student`, with the winner's instructions only if the holdout confirmed them.

        Its `promptopt_result` says what was found. `valset` joins `trainset`: the holdout is split off both.
        """
        if teacher is not None:
            raise InputError("`teacher` has no use here. Name the model that writes in `writer.model`.")
        examples = [*trainset, *(valset or ())]
        has_transport = self._running["transport"] is not None
        program = Program(
            student, self._keys, self._outputs, self._lms, self._metric, has_transport=has_transport
        )
        result = search(program.task(examples), target=program, **self._running)
        chosen = result.winner if result.decision == "confirmed" and result.winner else result.baseline
        compiled = program.copy(chosen.prompts)
        compiled.promptopt_result = result
        compiled._compiled = True
        return compiled
