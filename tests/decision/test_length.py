import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from promptopt import InputError, length_controlled

COLUMNS = ["candidate", "example", "score", "length", "baseline_length"]
LENGTHS = st.integers(0, 10**6)
PAIR = st.tuples(st.sampled_from("abc"), st.integers(0, 5), st.sampled_from([0, 0.5, 1]), LENGTHS, LENGTHS)
FRAMES = st.lists(PAIR, min_size=1, max_size=30).map(lambda rows: pd.DataFrame(rows, columns=COLUMNS))


def judged(slope, rows=3000, **candidates):
    """Each candidate is a quality in logits and a length ratio."""
    rng = np.random.default_rng(0)
    frames = []
    for name, (quality, ratio) in candidates.items():
        log_ratio = np.log(ratio) + rng.normal(0, 0.4, rows)
        won = rng.random(rows) < expit(quality + slope * np.tanh(log_ratio))
        columns = name, range(rows), won, 500 * np.exp(log_ratio), 500
        frames.append(pd.DataFrame(dict(zip(COLUMNS, columns, strict=True))))
    return pd.concat(frames)


def test_padding_loses_its_lead_and_a_real_gain_keeps_it():
    table = length_controlled(judged(2, padded=(0, 2), better=(0.4, 1)))
    assert table["raw_win_rate"].idxmax() == "padded"
    assert table["win_rate"].to_dict() == pytest.approx({"padded": 0.5, "better": 0.6}, abs=0.03)
    assert table.attrs["length_slope"] == pytest.approx(2, abs=0.25)


def test_a_judge_that_prefers_shorter_answers_gives_padding_no_credit():
    table = length_controlled(judged(-2, padded=(0, 2)))
    assert table["win_rate"].tolist() == pytest.approx(table["raw_win_rate"].tolist())


@given(FRAMES)
def test_rates_are_rates_whatever_the_order_of_rows(frame):
    table = length_controlled(frame)
    assert table["win_rate"].between(0, 1).all()
    assert length_controlled(frame[::-1])["win_rate"].tolist() == pytest.approx(table["win_rate"].tolist())


@given(FRAMES)
def test_swapping_sides_mirrors_the_rate(frame):
    swapped = frame.assign(score=1 - frame.score, length=frame.baseline_length, baseline_length=frame.length)
    total = length_controlled(frame)["win_rate"] + length_controlled(swapped)["win_rate"]
    assert np.allclose(total, 1)


@given(FRAMES)
def test_being_longer_never_raises_a_rate_and_equal_length_leaves_it(frame):
    longer = length_controlled(frame.assign(length=frame.length + frame.baseline_length))
    equal = length_controlled(frame.assign(length=frame.baseline_length))
    assert (longer["win_rate"] <= longer["raw_win_rate"] + 1e-9).all()
    assert np.allclose(equal["win_rate"], equal["raw_win_rate"])


def test_missing_scores_are_left_out():
    frame = pd.DataFrame(
        [("a", 1, 1, 9, 9), ("a", 2, None, None, None), ("b", 1, None, 9, 9)], columns=COLUMNS
    )
    assert length_controlled(frame)[["win_rate", "pairs"]].to_dict("index") == {
        "a": {"win_rate": 1, "pairs": 1}
    }
    assert length_controlled(frame[:0]).empty


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (("a", 1, 7, 9, 9), "score must hold numbers from 0 to 1; row 0 has 7"),
        (("a", 1, "win", 9, 9), "score must hold numbers"),
        (("a", 1, 1, -1, 9), "length must hold numbers of characters"),
        (("a", 1, 1, 9, None), "baseline_length must hold"),
        (("a", 1, 1, 9), "lacks baseline_length"),
    ],
)
def test_a_bad_frame_is_refused(row, words):
    with pytest.raises(InputError, match=words):
        length_controlled(pd.DataFrame([row], columns=COLUMNS[: len(row)]))


def test_alpaca_eval_prompts_of_one_model_score_alike_and_cut_answers_score_low(shared_data):
    rates = length_controlled(pd.read_csv(shared_data / "alpaca-eval" / "comparisons.csv"))["win_rate"]
    styles = [rates.filter(regex=f"^{model}(_concise|_verbose)?$") for model in ("alpaca-7b", "claude-2.1")]
    assert [len(rates) for rates in styles] == [3, 2]
    assert np.mean([rates.std() / rates.mean() for rates in styles]) <= 0.10
    assert rates["gpt4_gamed"] <= 0.16
