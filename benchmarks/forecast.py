"""The forecast after a search's first calls, against its bill: python -m benchmarks.forecast"""

import contextlib
import itertools
import tempfile

from tests.simulation.forecasts import forecast_and_bill
from tests.simulation.world import Option, World

MODELS = {"plain": {}, "reasoning judge": {"openai/judge": 1200}, "reasoning target": {"openai/target": 1200}}
GAINS = (0.0, 0.2, 0.5)
ROWS_AND_CALLS = ((120, 800), (300, 2000))


def main() -> None:
    print("models | true gain | forecast / bill | the same, for each call")
    for name, thinking in MODELS.items():
        for seed, (gain, (rows, calls)) in enumerate(itertools.product(GAINS, ROWS_AND_CALLS)):
            slots = [[Option(), Option(gain), Option(-0.3), Option(0, 1.6)]] * 3
            world = World(slots, row_count=rows, seed=seed)
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                forecast, spent = forecast_and_bill(world, thinking, budget={"calls": calls})
            ratio = (forecast.expected_usd or 0) / spent.usd
            for_each = ratio * spent.calls / forecast.expected_calls
            print(f"{name} | {gain} | {ratio:.2f} | {for_each:.2f}", flush=True)


if __name__ == "__main__":
    main()
