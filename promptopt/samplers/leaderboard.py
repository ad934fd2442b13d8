"""The pooled model's view of each tried candidate and each option, for people to read."""

from collections.abc import Callable
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from promptopt.records import Choices
from promptopt.results import OptionEffect, Prompt, Trial
from promptopt.samplers.observations import Observations, Tally
from promptopt.samplers.utility import objective_gain
from promptopt.spec.goal import Goal
from promptopt.spec.variants import Variants
from promptopt.stats.agreement import order_effects
from promptopt.stats.gaussian_process import Ints
from promptopt.stats.pooled import Pooled, Prediction

TWO_SIDED_95 = 1.96
CLEAR_LEAD = 0.02


def _objectives(model: Pooled, goal: Goal, choices: Ints) -> tuple[Prediction, list[list[float]]]:
    """For each candidate, its gain in the objective and the two ends of that gain's interval."""
    forecast = model.forecast(choices)
    edges = np.vstack([forecast.edge, model.edge_range(choices, TWO_SIDED_95)])
    return forecast, objective_gain(goal, forecast._replace(edge=edges)).T.tolist()


def trials_of(
    model: Pooled, observations: Observations, goal: Goal, prompt_of: Callable[[Choices], Prompt]
) -> list[Trial]:
    alike: dict[str, list[Choices]] = {}
    for choices in observations.tallies:
        alike.setdefault(prompt_of(choices).id, []).append(choices)
    if not alike:
        return []
    shown = [max(group, key=lambda choices: observations.tallies[choices].pairs) for group in alike.values()]
    forecast, gains = _objectives(model, goal, np.array(shown, dtype=np.intp))
    trials = (
        Trial(
            number=observations.first_trial[group[0]],
            prompt=prompt_of(choices),
            win_rate=0.5 + edge,
            cost_ratio=cost_ratio,
            objective=0.5 + gain,
            interval=(0.5 + low, 0.5 + high),
            **measured(reduce(add, (observations.tallies[each] for each in group))),
        )
        for choices, group, edge, cost_ratio, (gain, low, high) in zip(
            shown, alike.values(), forecast.edge, forecast.cost_ratio, gains, strict=True
        )
    )
    return sorted(trials, key=lambda trial: -trial.objective)


def measured(tally: Tally) -> dict[str, Any]:
    return {
        "pairs": tally.pairs,
        "raw_win_rate": tally.score / tally.pairs,
        "length_ratio": tally.length / tally.baseline_length if tally.baseline_length else 1.0,
        **order_effects(tally.votes),
    }


def overturned_in(model: Pooled, observations: Observations, goal: Goal) -> Choices | None:
    """The leader by raw win rate, when it is length or cost, not luck, that put it behind.

    Raw rates are the model's, since the best of a hundred four-pair trials always looks perfect.
    """
    tried = observations.choices()
    forecast = model.forecast(tried)
    gains = objective_gain(goal, forecast)
    leader, best = forecast.raw_edge.argmax(), gains.argmax()
    if (
        forecast.raw_edge[leader] - forecast.raw_edge[best] < CLEAR_LEAD
        or gains[best] - gains[leader] < CLEAR_LEAD
    ):
        return None
    choices: Choices = tuple(tried[leader].tolist())
    tally = observations.tallies.get(choices)
    return choices if tally and tally.score > tally.pairs / 2 else None


def effects_of(model: Pooled, observations: Observations, variants: Variants) -> list[OptionEffect]:
    named = [
        (slot, name, option, text)
        for slot, (name, texts) in enumerate(variants.dimensions.items())
        for option, text in enumerate(texts)
        if option
    ]
    points = np.zeros((len(named), len(variants.dimensions)), dtype=np.intp)
    for point, (slot, _, option, _) in zip(points, named, strict=True):
        point[slot] = option
    _, gains = _objectives(model, Goal.of(variants.space), points)
    pairs = observations.option_pairs()
    return [
        OptionEffect(slot=name, option=text, effect=gain, interval=(low, high), pairs=pairs[slot, option])
        for (slot, name, option, text), (gain, low, high) in zip(named, gains, strict=True)
    ]
