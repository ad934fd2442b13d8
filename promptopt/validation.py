"""All that can be found wrong with a task's models before any call. A dry run and a search share it."""

from dataclasses import replace
from datetime import date
from itertools import product

from promptopt.errors import refuse
from promptopt.models import settings_check
from promptopt.models.client import Client, unpriced
from promptopt.models.prices import price_of, retirement
from promptopt.proposers.writer import writer_model
from promptopt.scorers.chain import ScorerChain
from promptopt.spec.consistency import models_in
from promptopt.spec.families import guard_families
from promptopt.spec.space import Model, Space
from promptopt.spec.task import Task
from promptopt.spec.variants import MODEL, Variants, target_for
from promptopt.targets import target_of


def models_called(task: Task) -> list[Model]:
    """A target of the user's own finds its own model, so that one needs no key here."""
    space = task.space
    others = [model for key, model in models_in(space).items() if key[0] in ("judge", "writer")]
    if callable(task.target_function):
        return others
    variants = Variants(space)
    indexes = (
        range(len(options) if name in (MODEL, "target.temperature") else 1)
        for name, options in variants.dimensions.items()
    )
    return [*(target_for(space.target, variants.candidate(point)) for point in product(*indexes)), *others]


def check_models(space: Space) -> list[str]:
    """Refuses models that cannot be compared fairly. Returns notes for the report."""
    targets = [model for model in (space.target, space.baseline, *space.models) if model]
    free = [model for model in targets if not (price := price_of(model)) or not (price.input or price.output)]
    if 0 < len(free) < len(targets):
        refuse(
            f"Costs cannot be compared, since {model.model} has no price and other targets do. Add "
            "`price: {input: ..., output: ...}` to it, in USD per million tokens."
            for model in free
        )
    retiring = (retirement(model, date.today()) for model in models_in(space).values())
    return [*guard_families(space), *dict.fromkeys(filter(None, retiring))]


def models_searched(task: Task) -> list[Model]:
    """With the writer's, which may be borrowed from a target that is never called by its name."""
    return [*models_called(task), *([writer_model(task.space)] if task.space.writer else [])]


def check_without_running(task: Task) -> list[str]:
    """Refuses what a search would, short of running the user's code. A missing key is a note."""
    if task.space.target.function:
        task = replace(task, target_function=lambda *_: "")
    target_of(task, "")
    notes, models = check_models(task.space), models_searched(task)
    hosted = [model for model in models if not model.is_local]
    cap = task.space.budget.usd
    refuse(found for model in hosted for found in (*unpriced(model, cap), *settings_check.mistakes(model)))
    ScorerChain(Client(None, None), task)
    missing = dict.fromkeys(
        found for model in hosted for found in settings_check.missing_from_environment(model)
    )
    return [*(f"The search would not start: {found}" for found in missing), *notes]
