import math
from collections import defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptopt.stats.sequential import direction, evidence

scores = st.lists(st.sampled_from([0.0, 0.5, 1.0]), max_size=200)


def chances_of_deciding(win, tie, labels, even=0.5):
    """Exact, over every sequence of labels, looking after each."""
    going, decided = {(0, 0): 1.0}, defaultdict(float)
    for seen in range(1, labels + 1):
        reached = defaultdict(float)
        for (wins, ties), chance in going.items():
            for step, odds in (((1, 0), win), ((0, 1), tie), ((0, 0), 1 - win - tie)):
                if odds:
                    reached[wins + step[0], ties + step[1]] += chance * odds
        going = {}
        for (wins, ties), chance in reached.items():
            if found := direction([1.0] * wins + [0.5] * ties + [0.0] * (seen - wins - ties), even):
                decided[found] += chance
            else:
                going[wins, ties] = chance
    return decided


def test_a_person_who_tosses_a_coin_rarely_decides_however_often_we_look():
    decided = chances_of_deciding(win=0.5, tie=0, labels=200)
    assert 0.02 < decided[1] + decided[-1] <= 0.05


def test_a_prompt_at_the_margin_rarely_passes_when_most_pairs_tie():
    assert 0 < chances_of_deciding(win=0.1, tie=0.7, labels=50, even=0.45)[1] <= 0.025


def test_a_clear_gain_is_found():
    assert chances_of_deciding(win=0.8, tie=0, labels=50)[1] > 0.9


def test_ten_labels_expose_only_a_gross_error():
    assert direction([0.0] * 10) == -1
    assert direction([0.0] * 9 + [1.0]) == 0


@given(scores)
def test_it_is_the_likelihood_ratio_under_a_beta_prior(labels):
    wins, losses = labels.count(1), labels.count(0)
    log_beta = math.lgamma(wins + 2) + math.lgamma(losses + 2) - math.lgamma(wins + losses + 4)
    assert evidence(labels) == pytest.approx(log_beta + math.log(6) + (wins + losses) * math.log(2), abs=0.1)


@given(scores)
def test_it_favours_neither_side(labels):
    assert direction(labels) == -direction([1 - score for score in labels])
