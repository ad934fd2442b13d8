"""Random search, and Optuna's TPE with its pruner for means over instances."""

import random
from statistics import fmean

import optuna

from benchmarks.peers.arena import Arena
from promptopt.samplers.study import quietly

PRUNING_CHECKS = 5
"""On each trial. The signed-rank test is too slow to run after every row."""


def random_search(arena: Arena) -> None:
    rng = random.Random(arena.seed)
    while True:
        arena.scores(tuple(map(rng.randrange, arena.sizes)), arena.validation)


def tpe(arena: Arena) -> None:
    """As in Optuna's guide to `WilcoxonPruner`: shuffled rows, and a pruned trial returns its mean so far."""
    rng = random.Random(arena.seed)
    with quietly():
        pruner = optuna.pruners.WilcoxonPruner(p_threshold=0.1)
        sampler = optuna.samplers.TPESampler(seed=arena.seed)
        study = optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)
    study.enqueue_trial({str(slot): 0 for slot in range(len(arena.sizes))})
    # Past 13 rows scipy's test is a formula. Below, with ties, it is a slow permutation test.
    step = max(len(arena.validation) // PRUNING_CHECKS, 14)
    while True:
        trial = study.ask()
        choices = tuple(
            trial.suggest_categorical(str(slot), range(size)) for slot, size in enumerate(arena.sizes)
        )
        rows, scores = rng.sample(arena.validation, len(arena.validation)), {}
        for start in range(0, len(rows), step):
            batch = rows[start : start + step]
            for row, scores[row] in zip(batch, arena.scores(choices, batch), strict=True):
                trial.report(scores[row], row)
            if len(scores) < len(rows) and trial.should_prune():
                break
        else:
            arena.scores(choices, rows)  # cached, and makes it a possible pick
        study.tell(trial, fmean(scores.values()))
