"""DSPy's MIPROv2, with a predictor for each slot and the slot's options as its proposed instructions."""

import logging
from statistics import fmean
from typing import Any

from benchmarks.peers.arena import Arena
from promptopt.models.litellm_import import keep_litellm_offline

keep_litellm_offline()

import dspy  # noqa: E402

MINIBATCH = 35
"""MIPROv2's default. As in its `auto` modes, up to 50 validation rows are evaluated whole."""
ENDLESS = 10**6


class Slots(dspy.Module):
    def __init__(self, count: int) -> None:
        self.slots = [dspy.Predict(dspy.Signature("question -> answer", "0")) for _ in range(count)]


class GivenOptions(dspy.MIPROv2):
    """Its search is untouched. The arena takes the place of its proposer and of `dspy.Evaluate`."""

    def __init__(self, arena: Arena) -> None:
        unused = dspy.LM("openai/unused")
        super().__init__(
            None, unused, unused, None, 0, 0, auto=None, num_candidates=max(arena.sizes), seed=arena.seed
        )
        self._arena = arena

    def _bootstrap_fewshot_examples(self, *args: Any, **kwargs: Any) -> None:
        return None

    def _propose_instructions(self, *args: Any, **kwargs: Any) -> dict[int, list[str]]:
        return {slot: list(map(str, range(size))) for slot, size in enumerate(self._arena.sizes)}

    def _optimize_prompt_parameters(self, program: Any, options: Any, demos: Any, _: Any, *rest: Any) -> Any:
        return super()._optimize_prompt_parameters(program, options, demos, self._evaluate, *rest)

    def _evaluate(self, program: Slots, devset: list[int], **_: Any) -> dspy.Prediction:
        choices = tuple(int(slot.signature.instructions) for slot in program.slots)
        return dspy.Prediction(score=100 * fmean(self._arena.scores(choices, devset)))


def mipro(arena: Arena) -> None:
    logging.getLogger("dspy").setLevel(logging.ERROR)
    logging.getLogger("optuna.study._optimize").disabled = True  # it prints the ending below as a failure
    try:
        GivenOptions(arena).compile(
            Slots(len(arena.sizes)),
            trainset=arena.rows,
            valset=arena.validation,
            num_trials=ENDLESS,
            minibatch=len(arena.validation) > 50,
            minibatch_size=MINIBATCH,
        )
    except ValueError as error:
        # It ends this way once every candidate that it sampled has had a full evaluation.
        if "No valid program" not in str(error):
            raise
