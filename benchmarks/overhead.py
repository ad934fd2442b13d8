"""promptopt's own CPU and wall time beside bare litellm calls: python -m benchmarks.overhead [ROUNDS]"""

import contextlib
import json
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import promptopt
from benchmarks.processes import PROMPTOPT, Usage, measure
from promptopt.models.request import Reply, Request
from tests.simulation.project import write_project
from tests.simulation.server import serve
from tests.simulation.world import Option, World

CONCURRENCY = 64
LATENCY = 0.5
COMMAND = (*PROMPTOPT, "search", "space.yaml")
PYTHON = (sys.executable, "-c", "import promptopt; promptopt.search('space.yaml')")
# litellm takes longer over a name that its price table lacks.
UNLISTED = {"target": "openai/target", "judge": "openai/judge"}
LISTED = {"target": "openai/gpt-4o-mini", "judge": "openai/gpt-4o"}

IMPORT_LITELLM = (
    "from promptopt.models.litellm_import import keep_litellm_offline as f; f(); import litellm\n"
)
BARE_CALLS = f"""{IMPORT_LITELLM}
import asyncio, json, sys

async def caller(requests):
    for line in requests:
        await litellm.acompletion(*json.loads(line), api_base=sys.argv[1], max_retries=0)

async def main():
    with open("requests.jsonl") as requests:
        await asyncio.gather(*(caller(requests) for _ in range({CONCURRENCY})))

asyncio.run(main())
"""


class Case(NamedTuple):
    words: tuple[str, ...]
    calls: int
    names: dict[str, str]


CASES = {
    "command": Case(COMMAND, 8000, UNLISTED),
    "command, listed models": Case(COMMAND, 8000, LISTED),
    "Python, listed models": Case(PYTHON, 8000, LISTED),
    "command, small": Case(COMMAND, 800, LISTED),
}


def record_requests(world: World, space: dict[str, Any], path: Path) -> None:
    """A search is repeatable, so one in process gives the requests that the measured one will send."""
    with path.open("w") as lines, tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):

        async def transport(request: Request) -> Reply:
            print(json.dumps([request.model.model, request.messages]), file=lines)
            return await world.transport(request)

        promptopt.search(space, data=world.rows(), transport=transport, track=False)


def side_by_side(case: Case, seed: int, folder: Path) -> tuple[int, int, Usage, Usage]:
    """A search, and its requests through litellm alone. They run at once, as a machine's speed drifts."""
    options = [Option(), Option(0.15), Option(-0.2), Option(0, 1.3), Option(0.05, 0.9)]
    world = World([options] * 6, row_count=1000, seed=seed)
    with (
        serve(world.reply, latency=LATENCY, record=False) as one,
        serve(world.reply, latency=LATENCY, record=False) as other,
        ThreadPoolExecutor(1) as beside,
    ):
        usual = world.space(one.url)
        changes: dict[str, Any] = {role: usual[role] | {"model": name} for role, name in case.names.items()}
        changes |= {"budget": {"calls": case.calls}, "stop_early": False}
        write_project(world, one.url, folder, CONCURRENCY, **changes)
        record_requests(world, world.space(**changes), folder / "requests.jsonl")
        bare = beside.submit(measure, sys.executable, "-c", BARE_CALLS, other.url, folder=folder)
        usages = measure(*case.words, folder=folder), bare.result()
        return one.calls, other.calls, *usages


def time_short_commands(folder: Path) -> None:
    commands = {
        "import litellm": (sys.executable, "-c", IMPORT_LITELLM),
        "--help": (*PROMPTOPT, "--help"),
        "search --dry-run": (*COMMAND, "--dry-run"),
        "export": (*PROMPTOPT, "export", "--to", "prompt.yaml", "--force"),
    }
    for label, words in commands.items():
        print(f"{label}: {statistics.median(measure(*words, folder=folder).seconds for _ in range(3)):.2f} s")


def main() -> None:
    print("search | seed | calls | bare calls | CPU s | bare CPU s | CPU ratio | wall ratio")
    with tempfile.TemporaryDirectory() as name:
        for seed in range(int(sys.argv[1]) if sys.argv[1:] else 3):
            for label, case in CASES.items():
                calls, bare_calls, ours, bare = side_by_side(case, seed, Path(name, f"{label} {seed}"))
                print(
                    f"{label} | {seed} | {calls} | {bare_calls} | "
                    f"{ours.cpu_seconds:.1f} | {bare.cpu_seconds:.1f} | "
                    f"{ours.cpu_seconds / bare.cpu_seconds:.2f} | {ours.seconds / bare.seconds:.2f}",
                    flush=True,
                )
        time_short_commands(Path(name, "command 0"))


if __name__ == "__main__":
    main()
