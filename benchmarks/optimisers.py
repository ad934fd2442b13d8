"""promptopt beside other optimisers, by true gain against calls: `python -m benchmarks.optimisers`."""

import argparse
import contextlib
import fnmatch
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from benchmarks.curves import HEADLINE, RESULTS, SEARCH_ALONE, WHOLE, Point, Run, save
from benchmarks.peers.arena import Arena, OutOfCalls
from benchmarks.peers.genetic import genetic
from benchmarks.peers.mipro import mipro
from benchmarks.peers.plain_search import random_search, tpe
from benchmarks.pooled_search import search_alone, whole_search
from benchmarks.tasks import FIRST_REPORTING_SEED, REPORTING, WITH_GAIN, Truth, true_gain

PEERS = {"TPE": tpe, "MIPROv2": mipro, "GEPA": genetic, "random": random_search}
SETUPS = (("helped", 35), ("helped", 100), ("plain", 50))
"""With the number of validation rows. Few rows suit a small budget, and many a large one."""
CALLS = (375, 750, 1500, 3000, 6000, 12000)
WHOLE_BUDGETS = (1500, 3000)

Optimiser = Callable[[Truth, int, Sequence[int]], Iterator[Point]]


def peer(
    search: Callable[[Arena], None], help_: str, rows: int, truth: Truth, seed: int, calls: Sequence[int]
) -> Iterator[Point]:
    arena = Arena(truth, seed, calls[-1], rows, helped=help_ == "helped")
    with contextlib.suppress(OutOfCalls):
        search(arena)
    return (Point(budget, budget, true_gain(truth, arena.pick_at(budget))) for budget in calls)


def alone(truth: Truth, seed: int, calls: Sequence[int]) -> Iterator[Point]:
    for budget, pick in zip(calls, search_alone(truth, seed, calls, stop_early=False), strict=True):
        yield Point(budget, budget, true_gain(truth, pick.choices))


def whole(truth: Truth, seed: int, calls: Sequence[int]) -> Iterator[Point]:
    for budget in sorted(set(WHOLE_BUDGETS) & set(calls)):
        pick = whole_search(truth, seed, budget)
        yield Point(budget, pick.calls, true_gain(truth, pick.choices), pick.decision)


OPTIMISERS: dict[str, Optimiser] = {
    WHOLE: whole,
    SEARCH_ALONE: alone,
    **{
        f"{name}, {help_}, {rows} rows": partial(peer, search, help_, rows)
        for help_, rows in SETUPS
        for name, search in PEERS.items()
    },
}


def measure(name: str, task: str, seeds: int) -> Run:
    # With nothing to gain there is no ratio to find, only the comparison at equal calls.
    calls = [count for count in CALLS if task in WITH_GAIN or count <= HEADLINE]
    numbers = range(FIRST_REPORTING_SEED, FIRST_REPORTING_SEED + seeds)
    return Run.of(
        name, task, [list(OPTIMISERS[name](REPORTING[task](seed), seed, calls)) for seed in numbers]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--run", default="*", help=f"a pattern of optimisers to run; others keep {RESULTS.name}"
    )
    parser.add_argument("--tasks", nargs="+", choices=list(REPORTING), default=list(REPORTING))
    parser.add_argument("--seeds", type=int, default=30)
    args = parser.parse_args()
    for name in fnmatch.filter(OPTIMISERS, args.run):
        for task in args.tasks:
            save(measure(name, task, args.seeds))
            print(f"Measured {name} on {task}", flush=True)


if __name__ == "__main__":
    main()
