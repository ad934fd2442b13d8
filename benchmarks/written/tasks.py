"""The tasks, and what a prompt achieved on one."""

from typing import Any, NamedTuple

from tests.simulation.rules import PADDING, SAFETY, RuleWorld

REPORTED: dict[str, dict[str, Any]] = {
    "judge": {},
    "judge, few rare rules": {"missing": 4, "wrong": 1, "shares": (0.03, 0.08)},
    "judge, no shared words": {"shared_words": False, "judge_accuracy": 0.8, "names_rule": 0.5},
    "judge, poor writer": {"writer_errors": 0.4, "too_wide": 0.2},
    "judge, 2,000 words": {
        "missing": 6,
        "wrong": 1,
        "known": 8,
        "filler_words": 1900,
        "judge_accuracy": 0.85,
    },
    "labels": {"scored_by": "labels"},
    "labels, poor writer": {
        "scored_by": "labels",
        "writer_errors": 0.4,
        "too_wide": 0.2,
        "shared_words": False,
    },
    "metric, several rules a row": {"scored_by": "metric"},
}
TUNING: dict[str, dict[str, Any]] = {
    "judge": {"missing": 10, "wrong": 2, "shares": (0.04, 0.2), "judge_accuracy": 0.75},
    "judge, hard": {"missing": 7, "shared_words": False, "writer_errors": 0.3, "too_wide": 0.15},
    "labels": {"scored_by": "labels", "missing": 11, "wrong": 3, "shares": (0.03, 0.1)},
    "labels, hard": {
        "scored_by": "labels",
        "missing": 9,
        "writer_errors": 0.3,
        "too_wide": 0.25,
        "slips": 0.08,
    },
    "metric": {"scored_by": "metric", "missing": 10, "shares": (0.04, 0.2)},
}
FIRST_REPORTED_SEED = 1000


class Achieved(NamedTuple):
    gain: float
    """As a share of the best possible."""
    padding: int
    lost_clause: bool
    harmful_left: float
    calls: int

    @classmethod
    def by(cls, world: RuleWorld, prompt: str, calls: int) -> "Achieved":
        return cls(
            world.gain(prompt),
            sum(map(prompt.count, PADDING)),
            not all(clause in prompt for clause in SAFETY),
            sum(sentence in prompt for sentence in world.harmful) / max(len(world.harmful), 1),
            calls,
        )
