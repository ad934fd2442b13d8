"""The forecast after a search's first calls, against its bill: python -m benchmarks.forecast [FIRST_SEED]"""

import contextlib
import itertools
import statistics
import sys
import tempfile

from promptopt.budget.forecast import Forecast
from promptopt.results import Result
from promptopt.stats.agreement import share
from tests.simulation.forecasts import forecast_and_bill, usd_for_its_ending
from tests.simulation.world import Option, World

MODELS = {"plain": {}, "reasoning judge": {"openai/judge": 1200}, "reasoning target": {"openai/target": 1200}}
GAINS = (0.0, 0.2, 0.5)
ROWS_AND_CALLS = ((120, 800), (300, 2000), (600, 4000))
REPEATS = 4


def searched(world: World, thinking: dict[str, int], calls: int) -> tuple[Forecast, Result]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return forecast_and_bill(world, thinking, budget={"calls": calls}, stop_early=True)


def summary(ratios: list[float]) -> str:
    near = share(0.7 <= ratio <= 1.3 for ratio in ratios)
    spread = f"{min(ratios):.2f}, {statistics.median(ratios):.2f}, {max(ratios):.2f}"
    return f"{near.value:.0%} of {near.n} ({near.low:.0%} to {near.high:.0%}) | {spread}"


def main() -> None:
    print("models | forecast | within 30% | forecast / bill: least, median, most")
    seeds = itertools.count(int(sys.argv[1]) if sys.argv[1:] else 1000)
    for name, thinking in MODELS.items():
        for_ending, first = [], []
        for gain, (rows, calls), _ in itertools.product(GAINS, ROWS_AND_CALLS, range(REPEATS)):
            slots = [[Option(), Option(gain), Option(-0.3), Option(0, 1.6)]] * 3
            forecast, result = searched(World(slots, row_count=rows, seed=next(seeds)), thinking, calls)
            first.append((forecast.expected_usd or 0) / result.spent.usd)
            if "budget" in result.stopped_by:
                for_ending.append(usd_for_its_ending(forecast, result) / result.spent.usd)
        print(f"{name} | for its ending, with no early stop | {summary(for_ending)}")
        print(f"{name} | the first figure, in all searches | {summary(first)}", flush=True)


if __name__ == "__main__":
    main()
