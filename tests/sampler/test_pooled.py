import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from promptopt.stats.pooled import Pairs, fit_pooled


def fitted(sizes, choices, pairs, fits=6):
    model = None
    for _ in range(fits):
        model = fit_pooled(sizes, choices, pairs, model)
    return model


def drawn(rng, sizes, log_odds, count, slope=0.0):
    choices = np.unique([[0] * len(sizes), *rng.integers(sizes, size=(120, len(sizes)))], axis=0)
    candidate, row = rng.integers(1, len(choices), count), rng.permutation(np.arange(count) % 100)
    length = np.tanh(rng.normal(0.3 * choices[candidate, 0], 0.35))
    chance = expit(log_odds(choices[candidate]) + slope * length)
    return choices, Pairs(candidate, row, rng.binomial(2, chance) / 2, length, np.ones(count), np.ones(count))


def test_it_recovers_effects_an_interaction_and_the_slope():
    def log_odds(choices):
        return 0.5 * choices[:, 1] - 1.2 * choices[:, 1] * choices[:, 2]

    choices, pairs = drawn(np.random.default_rng(0), (2, 2, 2), log_odds, 6000, slope=1.2)
    model = fitted((2, 2, 2), choices, pairs)
    assert 0.5 + model.forecast(choices).edge == pytest.approx(expit(log_odds(choices)), abs=0.035)
    assert 4 * model.quality.slope == pytest.approx(1.2, abs=0.15)


def test_the_slope_is_never_below_zero():
    choices, pairs = drawn(np.random.default_rng(0), (2, 2), lambda c: 0 * c[:, 0], 500, slope=-2)
    assert fitted((2, 2), choices, pairs).quality.slope == 0


def test_intervals_cover_about_as_often_as_they_claim():
    rng, sizes, covered = np.random.default_rng(0), (4, 4, 4, 4), []
    for _ in range(30):
        effects = rng.normal(0, 0.2, (4, 4))
        effects -= effects[:, :1]

        def log_odds(choices, effects=effects):
            return effects[np.arange(4), choices].sum(axis=1)

        choices, pairs = drawn(rng, sizes, log_odds, 600, slope=1)
        low, high = 0.5 + fitted(sizes, choices, pairs, 4).edge_range(choices[1:], 1.96)
        truth = expit(log_odds(choices[1:]))
        covered.append(((low <= truth) & (truth <= high)).mean())
    assert 0.9 <= np.mean(covered) < 0.999


PAIR = st.tuples(
    st.integers(1, 5),
    st.integers(0, 9),
    st.sampled_from([0, 0.5, 1]),
    st.floats(-1, 1),
    *[st.just(0.0) | st.floats(1e-9, 1e6)] * 2,
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(PAIR, max_size=40))
def test_any_pairs_give_finite_rates_and_pin_the_baseline(rows):
    candidate, row, *measures = np.array(rows).reshape(-1, 6).T
    choices = np.array([(a, b) for a in range(2) for b in range(3)])
    model = fitted((2, 3), choices, Pairs(candidate.astype(int), row.astype(int), *measures), 3)
    edge, cost_ratio, _ = model.forecast(choices)
    low, high = model.edge_range(choices, 2)
    assert np.all((low >= -0.5) & (low <= edge + 1e-12) & (edge <= high + 1e-12) & (high <= 0.5))
    assert np.all(np.isfinite(cost_ratio) & (cost_ratio > 0))
    assert (edge[0], cost_ratio[0]) == pytest.approx((0, 1))
