"""Each optimiser's true gain against calls, as stored in `optimisers.jsonl`."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple, Self

from filelock import FileLock

from promptopt.files import write_atomically

RESULTS = Path(__file__).with_name("optimisers.jsonl")
WHOLE, SEARCH_ALONE = "promptopt", "promptopt, search alone"
HEADLINE = 3000


class Point(NamedTuple):
    budget: int
    calls: int
    gain: float
    decision: str = ""


@dataclass(frozen=True)
class Run:
    """One optimiser on one task. The tables have a row for each budget and a column for each seed."""

    optimiser: str
    task: str
    budgets: list[int]
    gains: list[list[float]]
    calls: list[list[int]] | None = None
    """Those spent, where that is not the whole budget."""
    decisions: list[list[str]] | None = None

    @classmethod
    def of(cls, optimiser: str, task: str, seeds: Sequence[Sequence[Point]]) -> Self:
        table = list(zip(*seeds, strict=True))
        decided = optimiser == WHOLE
        return cls(
            optimiser,
            task,
            [points[0].budget for points in table],
            [[round(point.gain, 1) for point in points] for points in table],
            [[point.calls for point in points] for points in table] if decided else None,
            [[point.decision for point in points] for points in table] if decided else None,
        )


def load() -> dict[tuple[str, str], Run]:
    """By task and optimiser."""
    lines = RESULTS.read_text().splitlines() if RESULTS.exists() else []
    return {(run.task, run.optimiser): run for run in (Run(**json.loads(line)) for line in lines)}


def save(run: Run) -> None:
    with FileLock(Path(tempfile.gettempdir(), "promptopt-optimisers.lock")):
        runs = load() | {(run.task, run.optimiser): run}
        lines = (json.dumps(asdict(runs[key]), separators=(",", ":")) + "\n" for key in sorted(runs))
        write_atomically(RESULTS, "".join(lines))
