"""The GEPA engine that `dspy.GEPA` wraps. A mutation is another of the slot's options, not a reflection."""

import math
import random
from typing import Any

import gepa

from benchmarks.peers.arena import Arena

MINIBATCH = 12
"""Its default of 3 is sized for a reflection prompt, and would pass blind mutations nearly at random."""
POOL_A_PROMPT = 3
"""GEPA adds known prompts to its pool again and again. It has finished at this many times the space."""


class Adapter:
    def __init__(self, arena: Arena) -> None:
        self._arena = arena
        self._rng = random.Random(arena.seed)

    def evaluate(self, batch: list[int], candidate: dict[str, str], capture_traces: bool = False) -> Any:
        choices = tuple(int(candidate[str(slot)]) for slot in range(len(candidate)))
        scores = self._arena.scores(choices, batch)
        return gepa.EvaluationBatch(
            outputs=batch, scores=scores, trajectories=batch if capture_traces else None
        )

    def make_reflective_dataset(
        self, candidate: Any, eval_batch: Any, components_to_update: list[str]
    ) -> Any:
        return {name: [{}] for name in components_to_update}

    def propose_new_texts(self, candidate: dict[str, str], _: Any, components: list[str]) -> dict[str, str]:
        def another(name: str) -> str:
            size = self._arena.sizes[int(name)]
            return str((int(candidate[name]) + self._rng.randrange(1, size)) % size)

        return {name: another(name) for name in components}


class Silent:
    def log(self, message: str) -> None:
        pass


def genetic(arena: Arena) -> None:
    gepa.optimize(
        seed_candidate={str(slot): "0" for slot in range(len(arena.sizes))},
        trainset=arena.rows,
        valset=arena.validation,
        adapter=Adapter(arena),
        reflection_minibatch_size=MINIBATCH,
        skip_perfect_score=False,
        use_merge=True,
        stop_callbacks=lambda state: len(state.program_candidates) > POOL_A_PROMPT * math.prod(arena.sizes),
        track_best_outputs=False,
        logger=Silent(),
        seed=arena.seed,
    )
