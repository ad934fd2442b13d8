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
    controls: tuple[Control, ...] = (
        ("equal_length", "content", "keep_end") if shift > 0 else ("padded", "content")
    )
    return tuple(control for control in controls if not (control == "content" and judge.is_local))


def is_much_longer(pair: Comparison) -> bool:
    return pair.length > SETTINGS.much_longer * pair.baseline_length
