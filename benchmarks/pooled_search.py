"""promptopt on a benchmark task: its search alone, and the whole command."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import promptopt
from benchmarks.grid.replay import Grid
from benchmarks.peers.arena import Meter
from benchmarks.tasks import Truth
from promptopt.records import Choices
from promptopt.samplers.planner import Planner
from promptopt.spec.space import Space
from promptopt.spec.variants import Variants
from tests.simulation.trials import SimulatedTrials

CALLS_A_PAIR = 3


class Pick(NamedTuple):
    choices: Choices | None
    calls: int
    decision: str = ""


def search_alone(truth: Truth, seed: int, budgets: Sequence[int], **changes: Any) -> Iterator[Pick]:
    """The finalist after each count of calls, with every row and no holdout, as the peers run."""
    variants = Variants(Space.model_validate(truth.space(seed=seed, **changes)))
    rows = [str(row) for row in range(len(truth.rows()))]
    planner = Planner(variants, rows, budgets[len(budgets) // 2] // CALLS_A_PAIR)
    meter = Meter(truth)
    trials = SimulatedTrials(
        planner, lambda trial: [meter.pair(trial.choices, int(d.example)) for d in trial.draws]
    )
    for budget in budgets:
        trials.run(partial(lambda most: meter.calls >= most, budget))
        yield Pick(planner.finalist(), meter.calls)


def whole_search(truth: Truth, seed: int, budget: int) -> Pick:
    """The audit and the holdout come out of the same budget."""
    if isinstance(truth, Grid):
        truth = truth.split_by(seed)
    space = truth.space(seed=seed, budget={"calls": budget})
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        result = promptopt.search(
            space, data=truth.rows(), transport=truth.transport, storage="sqlite://", track=False
        )
    if result.winner is None or result.decision == "keep_baseline":
        return Pick(None, result.spent.calls, result.decision)
    choices = tuple(options.index(result.winner.slots[name]) for name, options in space["slots"].items())
    return Pick(choices, result.spent.calls, result.decision)
