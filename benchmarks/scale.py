"""Time and memory as rows and calls grow tenfold: python -m benchmarks.scale [MOST_CALLS]"""

import sys
import tempfile
from pathlib import Path

from benchmarks.processes import PROMPTOPT, measure
from tests.simulation.project import write_project
from tests.simulation.server import serve
from tests.simulation.world import Option, World

ROWS_AND_CALLS = [(10_000, 10_000), (100_000, 10_000), (100_000, 100_000)]


def main() -> None:
    options = [Option(), Option(0.1), Option(-0.2), Option(0, 1.2), Option(0.05, 0.9)]
    for rows, calls in ROWS_AND_CALLS:
        if sys.argv[1:] and calls > int(sys.argv[1]):
            continue
        world = World([options] * 8, row_count=rows)
        with tempfile.TemporaryDirectory() as name, serve(world.reply, record=False) as endpoint:
            space = write_project(world, endpoint.url, Path(name), budget={"calls": calls}, stop_early=False)
            used = measure(*PROMPTOPT, "search", space, folder=Path(name))
        print(
            f"{rows:,} rows, {endpoint.calls:,} calls: {used.seconds:.0f} s, "
            f"{used.cpu_seconds:.0f} s of CPU, {used.peak_megabytes:.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    main()
