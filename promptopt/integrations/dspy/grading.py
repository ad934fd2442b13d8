"""Calls a metric that is written for DSPy's own optimisers."""

import asyncio
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from promptopt.integrations.dspy.library import dspy

_GEPA_ARGUMENTS = 5


class Step(NamedTuple):
    predictor: str | None
    call: Any
    """An entry of DSPy's trace: the predictor, its inputs and its outputs."""


async def grade(metric: Callable[..., Any], gold: Any, prediction: Any, steps: Sequence[Step]) -> Any:
    """The score, with the metric's feedback or else the example's labels."""
    count = _arguments_taken(metric)

    async def ask(trace: Any = None, name: str | None = None, own_trace: Any = None) -> tuple[Any, Any]:
        returned = await asyncio.to_thread(metric, *(gold, prediction, trace, name, own_trace)[:count])
        returned = await returned if inspect.isawaitable(returned) else returned
        if isinstance(returned, dspy.Example | Mapping):
            return returned["score"], returned.get("feedback")
        return returned if isinstance(returned, tuple) else (returned, None)

    # With a trace, DSPy's metrics give a stricter pass or fail in place of the score.
    score, feedback = await ask()
    if not feedback and count == _GEPA_ARGUMENTS and score is not None and score < 1:
        # Many GEPA metrics speak only when asked about one predictor.
        trace = [step.call for step in steps]
        said = {name: (await ask(trace, name, [call]))[1] for name, call in dict(steps).items() if name}
        feedback = "\n".join(f"{name}: {words}" for name, words in said.items() if words)
    labels = "; ".join(f"{name}: {value}" for name, value in gold.labels().items())
    return score, feedback or (labels and f"The example's labels are {labels}")


def _arguments_taken(metric: Callable[..., Any]) -> int:
    """Of (gold, pred, trace, pred_name, pred_trace). Optional ones count only under GEPA's names."""
    parameters = inspect.signature(metric).parameters
    if "pred_name" in parameters and "pred_trace" in parameters:
        return _GEPA_ARGUMENTS
    return max(
        2, sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters.values())
    )
