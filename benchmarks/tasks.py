"""The tasks on which optimisers are compared. A seed draws a task's effects as well as its noise.

The sampler is tuned on `TUNING` with seeds below 1000, and reported on `REPORTING` with seeds from 1000.
"""

import itertools
import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from benchmarks.grid.replay import Grid
from promptopt.records import Choices, Comparison, Draw
from tests.simulation.pairs import judged_pairs
from tests.simulation.world import Option, World

FIRST_REPORTING_SEED = 1000
WEAK, STRONG = 0.72, 0.9

Truth = World | Grid
Slots = list[list[Option]]
Interactions = dict[tuple[int, int, int, int], float]
Effects = Callable[[random.Random, int, int], tuple[Slots, Interactions]]


def _slots(slots: int, options: int, option: Callable[[], Option]) -> Slots:
    return [[Option(), *(option() for _ in range(options - 1))] for _ in range(slots)]


def _mixed(rng: random.Random, slots: int, options: int, spread: float) -> Slots:
    return _slots(slots, options, lambda: Option(rng.gauss(0, spread), math.exp(rng.gauss(0, 0.15))))


def additive(rng: random.Random, slots: int, options: int) -> tuple[Slots, Interactions]:
    """A random prompt is about ten points from the baseline, either way."""
    return _mixed(rng, slots, options, 0.28 / math.sqrt(slots)), {}


def interacting(rng: random.Random, slots: int, options: int) -> tuple[Slots, Interactions]:
    """Every pair of options has an effect, and these hold most of the variance."""
    pairs = list(itertools.combinations(range(slots), 2))
    together = {
        (slot, option, other, other_option): rng.gauss(0, 0.28 / math.sqrt(len(pairs)))
        for slot, other in pairs
        for option, other_option in itertools.product(range(options), repeat=2)
    }
    return _mixed(rng, slots, options, 0.08 / math.sqrt(slots)), together


def one_good(rng: random.Random, slots: int, options: int) -> tuple[Slots, Interactions]:
    """One option is worth 15 points, and the rest change only the length."""
    found = _mixed(rng, slots, options, 0)
    rng.choice(found)[rng.randrange(1, options)] = Option(0.385)
    return found, {}


def nothing(rng: random.Random, slots: int, options: int) -> tuple[Slots, Interactions]:
    """Half of the options change nothing, and half do a little harm."""
    return _slots(slots, options, lambda: Option(min(rng.gauss(0, 0.08), 0))), {}


def padding(rng: random.Random, slots: int, options: int) -> tuple[Slots, Interactions]:
    return _slots(slots, options, lambda: Option(0, rng.uniform(1, 1.4))), {}


def shorter_is_worse(rng: random.Random, slots: int, options: int) -> tuple[Slots, Interactions]:
    """Halving the length loses 14 points."""

    def option() -> Option:
        length = rng.uniform(0.65, 1)
        return Option(0.5 * math.log(length), length)

    return _slots(slots, options, option), {}


@dataclass(frozen=True)
class Family:
    effects: Effects
    slots: int
    options: int
    rows: int
    judge_accuracy: float

    def __call__(self, seed: int) -> World:
        slots, together = self.effects(random.Random(seed), self.slots, self.options)
        return World(slots, together, self.rows, seed, self.judge_accuracy)


_grid = cache(Grid)

TUNING: dict[str, Callable[[int], Truth]] = {
    "additive": Family(additive, 6, 4, 200, WEAK),
    "large": Family(additive, 10, 7, 1000, 0.75),
    "interactions": Family(interacting, 4, 5, 200, 0.87),
    "one good option": Family(one_good, 6, 6, 300, 0.75),
    "nothing": Family(nothing, 4, 4, 100, 0.8),
    "shorter is worse": Family(shorter_is_worse, 3, 5, 150, 0.85),
}
WITH_GAIN: dict[str, Callable[[int], Truth]] = {
    "additive": Family(additive, 5, 5, 300, WEAK),
    "large": Family(additive, 12, 8, 2000, WEAK),
    "few rows": Family(additive, 3, 6, 40, STRONG),
    "interactions": Family(interacting, 4, 4, 300, STRONG),
    "one good option": Family(one_good, 8, 5, 500, WEAK),
    "real": lambda _: _grid(),
}
REPORTING = WITH_GAIN | {
    "nothing": Family(nothing, 5, 5, 200, WEAK),
    "padding": Family(padding, 4, 4, 200, WEAK),
    "shorter is worse": Family(shorter_is_worse, 4, 4, 200, STRONG),
}


def true_gain(truth: Truth, choices: Choices | None) -> float:
    """In points of the true objective. None is the baseline."""
    return 100 * (truth.true_objective(choices or truth.baseline) - 0.5)


def judge(truth: Truth, choices: Choices, row: int) -> Comparison:
    """A pair, settled as the product settles it."""
    if isinstance(truth, World):
        return judged_pairs(truth, choices, [Draw(str(row))])[0]
    return _replayed(truth, choices, row)


@cache
def _replayed(truth: Grid, choices: Choices, row: int) -> Comparison:
    ours, theirs = truth.answer(choices, row), truth.answer(truth.baseline, row)
    failed = [reply.cut_off or not reply.text.strip() for reply in (ours, theirs)]
    cost, baseline_cost = (reply.input_tokens + 4 * reply.output_tokens for reply in (ours, theirs))
    votes = soft_score = None
    if not any(failed) and ours.text != theirs.text:
        won, for_us = truth.verdict(row, ours.text, theirs.text)
        lost, for_them = truth.verdict(row, theirs.text, ours.text)
        votes, soft_score = (float(won), float(not lost)), (for_us + 1 - for_them) / 2
    return Comparison(
        candidate=str(choices),
        example=str(row),
        stage="judge" if votes else "gate" if any(failed) else "identical",
        score=sum(votes) / 2 if votes else 0.5 + (failed[1] - failed[0]) / 2,
        length=len(ours.text),
        baseline_length=len(theirs.text),
        cost=max(cost, baseline_cost) if failed[0] else cost,
        baseline_cost=baseline_cost,
        votes=votes,
        soft_score=soft_score,
    )
