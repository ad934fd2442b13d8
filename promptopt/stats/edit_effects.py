"""Whether each edit helps, from pairs of answers with and without it.

An edit decides an unknown share of the rows that it is tested on. On the rest, chance gives as many wins as
losses, at a rate that all edits share. So one model covers an edit that mends a few rows outright under an
exact metric, and one that shifts every row a little under a noisy judge.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import logsumexp, softmax

NOISE = np.array([0.005, 0.02, 0.05, 0.1, 0.15, 0.2, 0.27, 0.35, 0.45])
"""The chance of a win, and equally of a loss, on a row that the edit does not decide."""
DECIDED = np.array([0.15, 0.3, 0.5, 0.75, 0.95])
HELPS, HARMS = 0.45, 0.1
"""Before any evidence."""

_NET = np.concatenate([DECIDED, [0], -DECIDED])
_PRIOR = np.log(np.where(_NET == 0, 1 - HELPS - HARMS, np.where(_NET > 0, HELPS, HARMS) / len(DECIDED)))
_BY_CHANCE = np.outer(NOISE, 1 - abs(_NET))
_WINS, _LOSSES = _BY_CHANCE + _NET.clip(0), _BY_CHANCE + (-_NET).clip(0)
_LOG_CHANCES = np.log([_WINS, _LOSSES, 1 - _WINS - _LOSSES])


class Chances(NamedTuple):
    helps: NDArray[np.float64]
    harms: NDArray[np.float64]


def chances(counts: ArrayLike) -> Chances:
    """`counts` has each edit's wins, losses and ties."""
    joint = np.tensordot(np.asarray(counts, dtype=float).reshape(-1, 3), _LOG_CHANCES, 1) + _PRIOR
    noise = softmax(logsumexp(joint, axis=2).sum(axis=0))
    posterior = np.tensordot(softmax(joint, axis=2), noise, (1, 0))
    return Chances(posterior[:, _NET > 0].sum(axis=1), posterior[:, _NET < 0].sum(axis=1))
