"""Intervals and tests for shares."""

from math import comb, sqrt
from statistics import NormalDist


def wilson(successes: float, n: float, level: float = 0.95) -> tuple[float, float]:
    """Wilson's interval for a share. A tie may count as half a success, which makes it a little too wide."""
    if n == 0:
        return 0.0, 1.0
    z = NormalDist().inv_cdf(0.5 + level / 2)
    centre = (successes + z * z / 2) / (n + z * z)
    half = z * sqrt(successes * (n - successes) / n + z * z / 4) / (n + z * z)
    return (0.0 if successes == 0 else centre - half), (1.0 if successes == n else centre + half)


def sign_test(ahead: int, behind: int, against: int = 1) -> float:
    """The chance that a named side gets at least this far ahead, at odds of `against` to one each time."""
    n = ahead + behind
    return sum(comb(n, k) * against ** (n - k) for k in range(ahead, n + 1)) / (against + 1) ** n
