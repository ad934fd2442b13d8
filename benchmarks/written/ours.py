"""A whole promptopt search on one task."""

import contextlib
import tempfile
from typing import Any

import promptopt
from benchmarks.written.tasks import Achieved
from tests.simulation.rules import RuleWorld


def search(world: RuleWorld, calls: int, **changes: Any) -> promptopt.Result:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return promptopt.search(
            world.space(budget={"calls": calls}, **changes),
            data=world.rows(),
            metric=world.score if world.scored_by == "metric" else None,
            transport=world.transport,
            storage="sqlite://",
            track=False,
        )


def achieved(world: RuleWorld, result: promptopt.Result) -> Achieved:
    """Only a prompt that `export` would write counts."""
    shipped = result.winner if result.winner and result.decision == "confirmed" else result.baseline
    return Achieved.by(world, shipped.messages[0]["content"], result.spent.calls)
