"""What a search is for, on the scale of a win rate, where the baseline has 0.5."""

from dataclasses import dataclass
from typing import Any, Self

from promptopt.results import GoalKind
from promptopt.spec.space import Space


@dataclass(frozen=True)
class Goal:
    kind: GoalKind
    cost_weight: float
    margin: float
    length_control: bool
    format_control: bool
    scale: float = 1.0
    """The win rate that one point on the user's scale is worth."""

    @classmethod
    def of(cls, space: Space) -> Self:
        stated = space.objective
        moving = space.baseline is not None and "goal" not in stated.model_fields_set
        # One more right answer turns a tie into a win, so a point of accuracy is half a point of win rate.
        scale = 1.0 if space.judge else 0.5
        return cls(
            kind="no_worse" if moving else stated.goal,
            cost_weight=scale * stated.cost_weight,
            margin=scale * stated.margin,
            length_control=stated.length_control and space.judge is not None,
            format_control=stated.format_control and space.judge is not None,
            scale=scale,
        )

    @property
    def floor(self) -> float:
        """What a finalist must be shown to exceed."""
        return 0.5 if self.kind == "better" else 0.5 - self.margin

    def objective(self, win_rate: Any, cost_ratio: Any) -> Any:
        """For numbers or arrays."""
        return win_rate - self.cost_weight * (cost_ratio - 1)
