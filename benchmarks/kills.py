"""What a search pays twice when it is killed at random moments: python -m benchmarks.kills"""

import json
import random
import tempfile
from collections import Counter
from pathlib import Path

from promptopt.store.folder import RunFolder
from tests.simulation.disturbances import search_through_kills
from tests.simulation.project import write_project
from tests.simulation.server import serve
from tests.simulation.world import Option, World

KILLS = 20
IN_FLIGHT = 8


def main() -> None:
    world = World([[Option(), Option(0.25), Option(-0.2), Option(0, 1.5)]] * 4, row_count=200)
    results, calls = [], 0
    for kills in (0, KILLS):
        with tempfile.TemporaryDirectory() as name, serve(world.reply, latency=0.03) as endpoint:
            budget = {"calls": 4000, "trials": 80}
            space = write_project(
                world, endpoint.url, Path(name), IN_FLIGHT // 2, budget=budget, stop_early=False
            )
            search_through_kills(space, endpoint, random.Random(0).sample(range(calls), kills))
            results.append(RunFolder(next(Path(name).glob("runs/simulated-*"))).result())
        calls = endpoint.calls
        asked = Counter(json.dumps(body["messages"]) for body in endpoint.requests)
        print(
            f"{kills} kills: {calls} calls served, {calls - len(asked)} of them repeats, "
            f"{results[-1].spent.calls} counted as spent, {results[-1].decision}"
        )
    print(f"At most {IN_FLIGHT} calls were in flight, so at most {KILLS * IN_FLIGHT} may be repeats.")
    for part in ("winner", "trials", "holdout"):
        print(f"Same {part}: {getattr(results[0], part) == getattr(results[1], part)}")


if __name__ == "__main__":
    main()
