"""Whether each edit helps, from pairs of answers with and without it.

An edit decides an unknown share of the rows that it is tested on. On the rest, chance gives as many wins as
losses, at a rate that all edits share. So one model covers an edit that mends a few rows outright under an
exact metric, and one that shifts every row a little under a noisy judge.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

NOISE = np.array([0.005, 0.02, 0.05, 0.1, 0.15, 0.2, 0.27, 0.35, 0.45])
"""The chance of a win, and equally of a loss, on a row that the edit does not decide."""
NOISE_PRIOR = np.array([0.15, 0.12, 0.12, 0.13, 0.14, 0.14, 0.12, 0.06, 0.02])
NET = np.array([0.15, 0.3, 0.5, 0.75, 0.95, 0, -0.3, -0.75])
"""The share of rows that it decides: won, or below zero lost."""
AIMED = np.array([0.02, 0.06, 0.14, 0.2, 0.16, 0.36, 0.03, 0.03])
"""The prior for an edit that is tested on the rows that it was written for."""
UNAIMED = np.array([0.1, 0.08, 0.04, 0.02, 0.01, 0.65, 0.07, 0.03])

_BY_CHANCE = np.outer(NOISE, 1 - abs(NET))
_WINS, _LOSSES = _BY_CHANCE + NET.clip(0), _BY_CHANCE + (-NET).clip(0)
_LOG_CHANCES = np.log([_WINS, _LOSSES, 1 - _WINS - _LOSSES])


class Chances(NamedTuple):
    helps: float
    harms: float


def chances(counts: ArrayLike, aimed: ArrayLike) -> Chances:
    """For the first edit. `counts` has each edit's wins, losses and ties; the others show the noise."""
    joint = np.tensordot(np.maximum(counts, 0), _LOG_CHANCES, 1)
    joint += np.log(np.where(np.asarray(aimed)[:, None], AIMED, UNAIMED))[:, None]
    noise = np.log(NOISE_PRIOR) + np.logaddexp.reduce(joint[1:], axis=2).sum(axis=0)
    first = joint[0] + noise[:, None]
    posterior = np.exp(first - np.logaddexp.reduce(first, axis=None)).sum(axis=0)
    return Chances(float(posterior[NET > 0].sum()), float(posterior[NET < 0].sum()))
