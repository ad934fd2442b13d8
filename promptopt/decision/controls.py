"""Which controls a difference in length calls for."""

from promptopt.decision.settings import SETTINGS
from promptopt.records import Comparison, Control
from promptopt.spec.goal import Goal
from promptopt.spec.space import Space


def length_controls(space: Space, shift: int) -> tuple[Control, ...]:
    """For a longer (1) or a shorter (-1) candidate, in the order of trial. Each can only count against it."""
    judge = space.judge
    if not (shift and judge and Goal.of(space).length_control) or judge.equal_length:
        return ()
    at_equal_length: tuple[Control, ...] = ("equal_length", "keep_end") if shift > 0 else ("padded",)
    return at_equal_length if judge.is_local else (*at_equal_length, "content")


def is_much_longer(pair: Comparison) -> bool:
    return pair.length > SETTINGS.much_longer * pair.baseline_length
