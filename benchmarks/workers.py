"""One worker against four on PostgreSQL: python -m benchmarks.workers postgresql://..."""

import sys
import tempfile
import time
import uuid
from pathlib import Path

from promptopt.store.folder import RunFolder
from tests.simulation.disturbances import start_workers, wait_for_calls
from tests.simulation.project import write_project
from tests.simulation.server import serve
from tests.simulation.world import Option, World

CALLS = 3000
CONCURRENCY = 4
LATENCY = 0.5


def timed_search(storage: str, workers: int) -> tuple[float, float]:
    """Seconds from the first call to the last, and for the whole command."""
    world = World([[Option(), Option(0.25), Option(-0.2), Option(0, 1.5)]] * 5, row_count=300)
    moments: list[float] = []
    with (
        tempfile.TemporaryDirectory() as name,
        serve(world.reply, latency=LATENCY, fault=lambda *_: moments.append(time.monotonic())) as endpoint,
    ):
        # A path of its own keeps the shared cache cold.
        run = uuid.uuid4().hex
        address = f"{endpoint.url}/{run}"
        space = write_project(
            world, address, Path(name), CONCURRENCY, budget={"calls": CALLS}, stop_early=False
        )
        began = time.monotonic()
        processes = start_workers(space, storage, run, workers)
        wait_for_calls(endpoint, CALLS + 1, processes)
        whole = time.monotonic() - began
        result = RunFolder(Path(name, "worker-0", "runs", run)).result()
    calling = moments[-1] - moments[0]
    print(f"{workers}: {endpoint.calls} calls in {calling:.0f} s, {whole:.0f} s in all, {result.decision}")
    return calling, whole


def main() -> None:
    one, four = (timed_search(sys.argv[1], workers) for workers in (1, 4))
    print(f"Four are {one[0] / four[0]:.2f} times as fast while calling, and {one[1] / four[1]:.2f} in all.")


if __name__ == "__main__":
    main()
