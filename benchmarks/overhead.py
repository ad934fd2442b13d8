"""promptopt's own CPU and wall time beside bare litellm calls: python -m benchmarks.overhead"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.processes import PROMPTOPT, measure
from tests.simulation.project import write_project
from tests.simulation.server import serve
from tests.simulation.world import Option, World

CALLS = 8000
CONCURRENCY = 64
LATENCY = 0.5
REPEATS = 3

IMPORT_LITELLM = (
    "from promptopt.models.litellm_import import keep_litellm_offline as f; f(); import litellm\n"
)
BARE_CALLS = f"""{IMPORT_LITELLM}
import asyncio, json, sys

async def caller(requests):
    for line in requests:
        body = json.loads(line)
        model = "openai/" + body["model"]
        await litellm.acompletion(model, body["messages"], api_base=sys.argv[1], max_retries=0)

async def main():
    with open("requests.jsonl") as requests:
        await asyncio.gather(*(caller(requests) for _ in range({CONCURRENCY})))

asyncio.run(main())
"""


def main() -> None:
    options = [Option(), Option(0.15), Option(-0.2), Option(0, 1.3), Option(0.05, 0.9)]
    world = World([options] * 6, row_count=1000)
    moments: list[float] = []
    with (
        tempfile.TemporaryDirectory() as name,
        serve(world.reply, latency=LATENCY, fault=lambda *_: moments.append(time.monotonic())) as endpoint,
    ):
        folder = Path(name)
        space = write_project(
            world, endpoint.url, folder, CONCURRENCY, budget={"calls": CALLS}, stop_early=False
        )
        began = time.monotonic()
        ours = measure(*PROMPTOPT, "search", space, folder=folder)
        calls, start_up, calling = endpoint.calls, moments[0] - began, moments[-1] - moments[0] + LATENCY
        ideal = calls * LATENCY / CONCURRENCY
        print(f"search: {calls} calls, at most {endpoint.most_in_flight} in flight, {ours}")
        print(
            f"  wall: {start_up:.1f} s to start, {calling / ideal:.2f} times the ideal {ideal:.1f} s while "
            f"calling, {(ours.seconds - start_up) / ideal:.2f} times until it exits"
        )
        (folder / "requests.jsonl").write_text("".join(json.dumps(body) + "\n" for body in endpoint.requests))
        bare = measure(sys.executable, "-c", BARE_CALLS, endpoint.url, folder=folder)
        print(f"bare litellm: {bare}\n  CPU ratio: {ours.cpu_seconds / bare.cpu_seconds:.2f}")
        commands = {
            "import litellm": (sys.executable, "-c", IMPORT_LITELLM),
            "--help": (*PROMPTOPT, "--help"),
            "search --help": (*PROMPTOPT, "search", "--help"),
            "search --dry-run": (*PROMPTOPT, "search", str(space), "--dry-run"),
            "export": (*PROMPTOPT, "export", "--to", "prompt.yaml", "--force"),
        }
        for label, words in commands.items():
            seconds = statistics.median(measure(*words, folder=folder).seconds for _ in range(REPEATS))
            print(f"{label}: {seconds:.2f} s")


if __name__ == "__main__":
    main()
