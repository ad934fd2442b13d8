"""The built-in examples on the real local models: `python -m benchmarks.example [--labels] [SEED ...]`.

Each seed runs through the command line in an empty folder, so no answer comes from the call cache.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.processes import PROMPTOPT, Usage, measure
from promptopt.results import Result
from promptopt.store.folder import RunFolder

MOST_SECONDS, MOST_SECONDS_WITH_LABELS = 300, 120
MOST_MEGABYTES = 6000
LEAST_GAIN = 0.15
HEADER = (
    "| seed | decision | right answers, before → after | controlled win rate | cost ratio "
    "| calls | wall s | CPU s | peak GB | meets the goal |\n" + "|---" * 10 + "|"
)


def run_seed(seed: int, folder: Path, *space: str) -> tuple[Result, Usage]:
    folder.mkdir(parents=True)
    usage = measure(*PROMPTOPT, "search", *space, "--seed", str(seed), "--out", "runs/example", folder=folder)
    return RunFolder(folder / "runs/example").result(), usage


def meets_goal(result: Result, usage: Usage) -> bool:
    accuracy = result.metric or result.accuracy
    gain = accuracy.winner - accuracy.baseline if accuracy else 0
    seconds = MOST_SECONDS_WITH_LABELS if result.metric else MOST_SECONDS
    is_quick = usage.seconds <= seconds and usage.peak_megabytes <= MOST_MEGABYTES
    return result.decision == "confirmed" and gain >= LEAST_GAIN and is_quick


def table_row(seed: int, result: Result, usage: Usage) -> str:
    accuracy, holdout = result.metric or result.accuracy, result.holdout
    cells = (
        seed,
        result.decision,
        f"{accuracy.baseline:.0%} → {accuracy.winner:.0%}" if accuracy else "",
        f"{holdout.win_rate:.2f}" if holdout else "",
        f"{holdout.cost_ratio:.2f}" if holdout else "",
        result.spent.calls,
        round(usage.seconds),
        round(usage.cpu_seconds),
        f"{usage.peak_megabytes / 1024:.1f}",
        "yes" if meets_goal(result, usage) else "no",
    )
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="*", type=int, default=range(5))
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep each seed's working folder here")
    parser.add_argument("--labels", action="store_true", help="the example with labels and no judge")
    args = parser.parse_args()
    space = ["example:labels"] if args.labels else []
    print(HEADER)
    with tempfile.TemporaryDirectory() as scratch:
        for seed in args.seeds:
            folder = (args.keep or Path(scratch)) / f"seed-{seed}"
            print(table_row(seed, *run_seed(seed, folder, *space)), flush=True)


if __name__ == "__main__":
    main()
