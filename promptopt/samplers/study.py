"""The Optuna study. It lives in memory and is rebuilt, on resume, from the run's stored trials."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, TrialState

from promptopt.records import Choices
from promptopt.spec.variants import Variants

POPULATION = 12
"""For NSGA-II, whose default of 50 would never breed on a usual budget."""


def distributions_of(variants: Variants) -> dict[str, BaseDistribution]:
    """Options go by their index, as their texts may be long or alike."""
    dimensions = zip(variants.dimensions.items(), variants.start, strict=True)
    return {
        name: CategoricalDistribution(range(first, len(options))) for (name, options), first in dimensions
    }


@contextmanager
def quietly() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)


def named_sampler(name: str, seed: int) -> BaseSampler:
    samplers, seed = optuna.samplers, seed % 2**32
    with quietly():
        match name:
            case "tpe":
                return samplers.TPESampler(seed=seed)
            case "qmc":
                return samplers.QMCSampler(seed=seed, scramble=True, warn_independent_sampling=False)
            case "nsgaii":
                return samplers.NSGAIISampler(seed=seed, population_size=POPULATION)
            case _:
                return samplers.RandomSampler(seed=seed)


class Study:
    """Ask and tell in terms of `Choices`. A ticket is Optuna's number for a trial."""

    def __init__(self, variants: Variants, sampler: BaseSampler) -> None:
        self._distributions = distributions_of(variants)
        with quietly():
            self._study = optuna.create_study(direction="maximize", sampler=sampler)

    def ask(self, wanted: Choices | None = None) -> tuple[int, Choices]:
        if wanted is not None:
            self._study.enqueue_trial(dict(zip(self._distributions, wanted, strict=True)))
        trial = self._study.ask(self._distributions)
        params = trial.params
        return trial.number, tuple(params[name] for name in self._distributions)

    def tell(self, ticket: int, value: float | None) -> None:
        self._study.tell(ticket, value, TrialState.FAIL if value is None else TrialState.COMPLETE)

    def _copy(self, trials: list[FrozenTrial], study: optuna.Study) -> None:
        study.add_trials(
            optuna.trial.create_trial(
                state=trial.state,
                value=trial.value,
                params=trial.params,
                distributions=self._distributions,
                system_attrs=trial.system_attrs,
            )
            for trial in trials
        )

    def publish(self, storage_url: str, name: str) -> None:
        trials = self._study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        with quietly():
            storage = optuna.storages.RDBStorage(storage_url)
            try:
                if name in optuna.get_all_study_names(storage):
                    if len(optuna.load_study(study_name=name, storage=storage).trials) == len(trials):
                        return
                    optuna.delete_study(study_name=name, storage=storage)
                self._copy(
                    trials, optuna.create_study(storage=storage, study_name=name, direction="maximize")
                )
            finally:
                storage.remove_session()
                storage.engine.dispose()
