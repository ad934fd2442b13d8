"""What a candidate is worth to the user. The baseline is worth zero."""

import numpy as np
from scipy.special import ndtr

from promptopt.spec.space import Objective
from promptopt.stats.pooled import Forecast
from promptopt.stats.pooled_surface import Floats

HOLDOUT_ERROR = 0.025
"""A usual standard error of the holdout's win rate."""
ONE_SIDED_95 = 1.645
CREDIT_KEPT = 0.5
"""The holdout gives no credit for being shorter, since some of that credit is quality really lost."""


def objective_gain(objective: Objective, forecast: Forecast) -> Floats:
    return forecast.edge - objective.cost_weight * (forecast.cost_ratio - 1)


def worth(objective: Objective, forecast: Forecast) -> Floats:
    if objective.goal == "better":
        return objective_gain(objective, forecast) - (1 - CREDIT_KEPT) * forecast.credit
    slack = forecast.edge - forecast.credit + objective.margin
    confirmed = ndtr(slack / HOLDOUT_ERROR - ONE_SIDED_95)
    saving = 1 - forecast.cost_ratio
    return np.where(saving > 0, saving * confirmed, saving)
