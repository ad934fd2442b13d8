"""What a candidate is worth to the user. The baseline is worth zero."""

import numpy as np
from scipy.special import ndtr

from promptopt.decision.holdout_plan import VISIBLE_SHARE
from promptopt.spec.space import Objective
from promptopt.stats.gaussian_process import Floats
from promptopt.stats.pooled import Prediction

HOLDOUT_ERROR = 0.025
"""A usual standard error of the holdout's win rate."""
ONE_SIDED_95 = 1.645
CLEAR_EDGE = 0.1
"""An edge that the holdout usually confirms."""
REVIEWED_GAIN, REVIEWED_SAVING = 0.75, 0.4
"""What a result is worth, beside a confirmed one, when it rests on the credit for being shorter."""


def objective_gain(objective: Objective, forecast: Prediction) -> Floats:
    return forecast.edge - objective.cost_weight * (forecast.cost_ratio - 1)


def utility(objective: Objective, forecast: Prediction) -> Floats:
    """The gain in the objective, or for the goal `cheaper` the saving that is likely to be confirmed."""
    if objective.goal == "better":
        gain = objective_gain(objective, forecast)
        credit_needed = np.minimum(forecast.edge, CLEAR_EDGE) - forecast.strict_edge
        kept = 1 - (1 - REVIEWED_GAIN) * (credit_needed / CLEAR_EDGE).clip(0, 1)
    else:
        gain = 1 - forecast.cost_ratio
        kept = REVIEWED_SAVING * _chance_within(objective.margin, forecast.edge)
        kept += (1 - REVIEWED_SAVING) * _chance_within(objective.margin, forecast.strict_edge)
    return np.minimum(gain, gain * kept)


def _chance_within(margin: float, edge: Floats) -> Floats:
    return ndtr((edge + VISIBLE_SHARE * margin) / HOLDOUT_ERROR - ONE_SIDED_95)
