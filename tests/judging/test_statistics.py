import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from promptopt.stats.agreement import gap, kappa
from promptopt.stats.drift import OddOnes, agreement_moved
from promptopt.stats.proportions import sign_test, wilson

SIDES = st.sampled_from([0.0, 0.5, 1.0])


@given(st.integers(0, 200), st.integers(1, 200))
def test_wilson_and_the_sign_test_match_scipy(successes, failures):
    n = successes + failures
    assert wilson(successes, n) == pytest.approx(
        tuple(binomtest(successes, n).proportion_ci(method="wilson"))
    )
    assert sign_test(successes, failures) == pytest.approx(
        binomtest(successes, n, alternative="greater").pvalue
    )


def test_kappa_of_a_textbook_table():
    pairs = [(1, 1)] * 20 + [(1, 0)] * 5 + [(0, 1)] * 10 + [(0, 0)] * 15
    found = kappa(pairs, np.random.default_rng(0))
    assert found.value == pytest.approx(0.4)
    assert found.interval == pytest.approx((0.15, 0.65), abs=0.06)


@given(st.lists(st.tuples(SIDES, SIDES), min_size=1))
def test_a_gap_changes_sign_with_its_sides(pairs):
    one, other = gap(pairs), gap([pair[::-1] for pair in pairs])
    assert one.value == pytest.approx(-other.value)
    assert one.interval[0] == pytest.approx(-other.interval[1]) and one.interval[0] < one.interval[1]


def test_a_gaps_interval_covers_the_truth():
    rng = np.random.default_rng(0)
    intervals = [gap((rng.random((30, 2)) < [0.7, 0.6]).astype(float).tolist()).interval for _ in range(500)]
    assert np.mean([low <= 0.1 <= high for low, high in intervals]) > 0.93


@pytest.mark.parametrize("noise", [0.05, 0.2, 0.5])
def test_an_unchanged_judge_rarely_alarms_however_noisy(noise):
    def alarms(verdicts):
        return OddOnes.among(verdicts).significant or agreement_moved([three[:2] for three in verdicts])

    right = np.random.default_rng(0).random((2000, 50, 3)) > noise
    assert np.mean([alarms(verdicts) for verdicts in right.tolist()]) <= 0.05
