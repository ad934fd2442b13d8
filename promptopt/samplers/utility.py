"""What a candidate is worth to the user. The baseline is worth zero."""

import numpy as np
from scipy.special import ndtr

from promptopt.spec.goal import Goal
from promptopt.stats.gaussian_process import Floats
from promptopt.stats.pooled import Prediction

VISIBLE_SHARE = 0.6
"""Of a true difference, through a noisy judge."""
HOLDOUT_ERROR = 0.025
"""A usual standard error of the holdout's win rate."""
ONE_SIDED_95 = 1.645
CLEAR_EDGE = 0.1
"""An edge that the holdout usually confirms."""
CREDITED_GAIN, CREDITED_SAVING = 0.75, 0.4
"""What a result is worth when it rests on the fitted credit for being shorter, which padding may refute."""


def objective_gain(goal: Goal, forecast: Prediction) -> Floats:
    return goal.objective(forecast.edge, forecast.cost_ratio)


def utility(goal: Goal, forecast: Prediction) -> Floats:
    """The gain in the objective, or for the goal `cheaper` the saving that is likely to be confirmed."""
    if goal.kind != "cheaper":
        gain = objective_gain(goal, forecast)
        credit_needed = np.minimum(forecast.edge, CLEAR_EDGE) - forecast.strict_edge
        kept = 1 - (1 - CREDITED_GAIN) * (credit_needed / CLEAR_EDGE).clip(0, 1)
    else:
        gain = 1 - forecast.cost_ratio
        kept = CREDITED_SAVING * _chance_within(goal.margin, forecast.edge)
        kept += (1 - CREDITED_SAVING) * _chance_within(goal.margin, forecast.strict_edge)
    return np.minimum(gain, gain * kept)


def _chance_within(margin: float, edge: Floats) -> Floats:
    return ndtr((edge + VISIBLE_SHARE * margin) / HOLDOUT_ERROR - ONE_SIDED_95)
