"""How often the decision is wrong, on simulated tasks: `python -m benchmarks.error_rates`."""

import argparse
import asyncio
import contextlib
import os
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

import promptopt
from benchmarks.error_scenarios import COMPARE_SETTINGS, IN_PROSE, RIVALS, SEARCHES, Scenario, judged_win_rate
from promptopt.comparing.run import compare_by
from promptopt.records import Comparison, Control, Draw, Example
from promptopt.spec.task import Task
from promptopt.stats.proportions import wilson
from tests.simulation.faults import Flaky
from tests.simulation.pairs import judged_pairs
from tests.simulation.server import serve
from tests.simulation.world import Option, World

Route = Literal["in_process", "loopback"]
FIRST_SEED = 1000


@dataclass(frozen=True)
class Searched:
    world: World
    result: promptopt.Result
    within_budget: bool

    @property
    def true_win_rate(self) -> float:
        winner = self.result.winner
        return self.world.true_win_rate(self.world.choices_in(winner.messages)) if winner else 0.5

    def covers(self, cost_weight: float) -> bool:
        assert self.result.winner and self.result.holdout
        choices = self.world.choices_in(self.result.winner.messages)
        truth = judged_win_rate(self.world, choices) - cost_weight * (self.world.true_cost_ratio(choices) - 1)
        low, high = self.result.holdout.interval
        return low <= truth <= high


@contextlib.contextmanager
def _served(provider: Flaky, route: Route) -> Iterator[tuple[str | None, dict[str, Any]]]:
    """The `api_base`, and the options that reach this provider with an empty cache."""
    options: dict[str, Any] = {"data": provider.world.rows(), "storage": "sqlite://"}
    if route == "in_process":
        yield None, options | {"transport": provider.transport}
        return
    os.environ.setdefault("OPENAI_API_KEY", "unused")
    with serve(provider.world.reply, fault=provider.over_http, record=False) as endpoint:
        yield endpoint.url, options


def search_once(scenario: Scenario, seed: int, route: Route = "in_process") -> Searched:
    world = scenario.world_for(seed)
    provider = Flaky(world, scenario.failing)
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        _served(provider, route) as (api_base, options),
    ):
        space = scenario.space_for(world, api_base)
        result = promptopt.search(space, track=False, **options)
    return Searched(world, result, provider.calls <= space["budget"]["calls"])


def compare_once(rival: Option, seed: int, **setting: Any) -> promptopt.CompareResult:
    """The rule and the budget of `compare`, on pairs that are worked out with no client."""
    world = World([[Option(), rival]], seed=seed, row_count=200, **setting)
    rows = tuple(Example(str(number), row) for number, row in enumerate(world.rows()))

    async def score(draws: Sequence[Draw], control: Control | None) -> list[Comparison]:
        return judged_pairs(world, (1,), draws, control)

    return asyncio.run(compare_by(score, Task(promptopt.Space.model_validate(world.space()), rows)))


def share(count: int, total: int) -> str:
    low, high = wilson(count, total)
    return f"{count}/{total} ({low:.0%} to {high:.0%})"


def report_search(name: str, seeds: Sequence[int], route: Route) -> None:
    scenario = SEARCHES[name]
    runs = [search_once(scenario, seed, route) for seed in seeds]
    decisions = Counter(run.result.decision for run in runs)
    others = ", ".join(f"{count} {decision}" for decision, count in sorted(decisions.items()))
    print(f"{name}: {scenario.summary}\n  confirmed {share(decisions['confirmed'], len(runs))}; {others}")
    objective = promptopt.Space.model_validate(scenario.space_for(runs[0].world, None)).objective
    tested = [run for run in runs if run.result.holdout]
    if tested and objective.length_control and name not in IN_PROSE:
        covered = sum(run.covers(objective.cost_weight) for run in tested)
        print(f"  intervals cover {share(covered, len(tested))}")
    spent = fmean(run.result.spent.calls for run in runs)
    print(f"  {len(tested)} finalists tested, {spent:,.0f} calls a search,", end="")
    print(f" {sum(not run.within_budget for run in runs)} over budget", flush=True)
    if name == "power":
        _report_power(runs)


def _report_power(runs: Sequence[Searched]) -> None:
    for label, low, high in (
        ("no better", 0.0, 0.5),
        ("10 or more points better", 0.6, 1.0),
        ("10 to 13 points better", 0.6, 0.63),
    ):
        if band := [run for run in runs if run.result.winner and low <= run.true_win_rate <= high]:
            decisions = Counter(run.result.decision for run in band)
            print(
                f"  winner truly {label}: confirmed {share(decisions['confirmed'], len(band))}, "
                f"needs_review {decisions['needs_review']}"
            )


def report_compare(seeds: Sequence[int]) -> None:
    for label, setting in COMPARE_SETTINGS.items():
        print(f"compare, 200 rows, {label}: exits 3")
        for name, rival in RIVALS.items():
            failed = sum(not compare_once(rival, seed, **setting).passed for seed in seeds)
            print(f"  {name}: {share(failed, len(seeds))}", flush=True)


def main() -> None:
    names = [*SEARCHES, "compare"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names)
    )
    parser.add_argument("--seeds", type=int, help="in place of each scenario's own 50 to 200")
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--loopback", action="store_true", help="search through litellm and a local server")
    args = parser.parse_args()
    print(f"Simulated. Seeds from {args.first_seed}. Ranges are 95% Wilson intervals.")
    for name in args.only:
        count = args.seeds or (SEARCHES[name].seeds if name in SEARCHES else 100)
        seeds = range(args.first_seed, args.first_seed + count)
        if name == "compare":
            report_compare(seeds)
        else:
            report_search(name, seeds, "loopback" if args.loopback else "in_process")


if __name__ == "__main__":
    main()
