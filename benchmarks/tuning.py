"""The search's true gain on the tuning tasks, to run before and after a change to the sampler."""

from statistics import fmean

from scipy.stats import sem

from benchmarks.pooled_search import search_alone
from benchmarks.tasks import TUNING, Truth, true_gain

SEEDS = range(100)
BUDGETS = (1500, 2200, 3000)


def mean_gain(truth: Truth, seed: int) -> float:
    picks = search_alone(truth, seed, BUDGETS, stop_early=False)
    return fmean(true_gain(truth, pick.choices) for pick in picks)


def main() -> None:
    print(f"Simulated. Mean gain at {BUDGETS} calls, with its standard error over {len(SEEDS)} seeds.")
    for name, task in TUNING.items():
        gains = [mean_gain(task(seed), seed) for seed in SEEDS]
        print(f"{name}: {fmean(gains):.1f} ± {sem(gains):.1f}", flush=True)


if __name__ == "__main__":
    main()
