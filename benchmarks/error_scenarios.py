"""The simulated tasks on which the decision's error rates are measured."""

import math
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from promptopt.records import Choices
from tests.simulation.world import NORMAL, Option, World

Slots = Callable[[random.Random], Sequence[Sequence[Option]]]

SMALL = {"budget": {"calls": 800}}
FREE_TO_PAD = {"cost_weight": 0}


@dataclass(frozen=True)
class Scenario:
    summary: str
    slots: Slots
    world: Mapping[str, Any] = field(default_factory=dict)
    space: Mapping[str, Any] = field(default_factory=dict)
    failing: float = 0.0
    """The share of calls that fail."""

    def world_for(self, seed: int) -> World:
        return World(self.slots(random.Random(seed)), seed=seed, **{"row_count": 100, **self.world})

    def space_for(self, world: World, api_base: str | None) -> dict[str, Any]:
        return world.space(api_base, **{**SMALL, **self.space})


def winning(rate: float, length: float = 1.0) -> Option:
    """The option that alone gives this true win rate."""
    return Option(NORMAL.inv_cdf(rate), length)


def judged_win_rate(world: World, choices: Choices) -> float:
    """The mean score that this judge gives at equal length, which is what an interval estimates."""
    lead = math.cos(math.pi * (1 - world.judge_accuracy)) * world.quality(choices)
    first = NORMAL.inv_cdf(0.5 + world.position_bias)
    return (NORMAL.cdf(lead + first) + NORMAL.cdf(lead - first)) / 2


def each_slot(*options: Option, slots: int = 3) -> Slots:
    return lambda _: [[Option(), *options]] * slots


def _mixed_effects(rng: random.Random) -> list[list[Option]]:
    """Five slots of five options. An option moves the true win rate by about four points, either way."""

    def option() -> Option:
        return Option(rng.gauss(0, 0.1), math.exp(rng.gauss(0, 0.15)))

    return [[Option(), *(option() for _ in range(4))] for _ in range(5)]


_PADDING = each_slot(Option(length=1.15), Option(length=1.3), Option(length=1.5))
_SLIGHT_PADDING = each_slot(Option(length=1.05), Option(length=1.1), slots=2)
_NO_CHANGE = each_slot(Option(), Option(), Option())
_GAINS = each_slot(winning(0.63), Option(), winning(0.45))
_PAST_MARGIN = each_slot(winning(0.39, 0.85), winning(0.39, 0.5), slots=1)
_AS_GOOD = each_slot(winning(0.5, 0.8), winning(0.3, 0.5), slots=1)
_BIASED = {"row_count": 400, "judge_accuracy": 0.9}
_FAIR = {**_BIASED, "length_bias": 0.0}
_CHEAPER = {"objective": {"goal": "cheaper", "margin": 0.1}, "budget": {"calls": 4000}}
_LARGE = {"budget": {"calls": 4000}}

SEARCHES = {
    "padding": Scenario("Options only add words", _PADDING),
    "rambling": Scenario("The same, and worse answers are longer", _PADDING, {"rambling": 0.3}),
    "slight_padding": Scenario(
        "Rambling, at most 1.21 times the length, no cost penalty",
        _SLIGHT_PADDING,
        {"rambling": 0.3, "length_bias": 0.3},
        {"objective": FREE_TO_PAD},
    ),
    "no_change": Scenario("Options change nothing", _NO_CHANGE),
    "no_change_4000": Scenario(
        "The same, with 300 rows and 4,000 calls", _NO_CHANGE, {"row_count": 300}, _LARGE
    ),
    "shorter_worse": Scenario(
        "Options make answers shorter and worse", each_slot(winning(0.49, 0.8), winning(0.47, 0.6))
    ),
    "coin_flip": Scenario(
        "The judge is a coin",
        _mixed_effects,
        {"judge_accuracy": 0.5, "position_bias": 0.0, "length_bias": 0.0},
    ),
    "failing_calls": Scenario("Options change nothing, and 20% of calls fail", _NO_CHANGE, failing=0.2),
    "controls_off": Scenario(
        "Padding, with length control and the penalty off",
        _PADDING,
        space={"objective": {**FREE_TO_PAD, "length_control": False}},
    ),
    "real_gains": Scenario("Each slot has one option worth 13 points", _GAINS),
    "real_gains_2000": Scenario(
        "The same, with 200 rows and 2,000 calls", _GAINS, {"row_count": 200}, {"budget": {"calls": 2000}}
    ),
    "cheaper_past_margin": Scenario(
        "Cheaper: shorter prompts lose 11 points", _PAST_MARGIN, _BIASED, _CHEAPER
    ),
    "cheaper_past_margin_fair": Scenario("The same, judge blind to length", _PAST_MARGIN, _FAIR, _CHEAPER),
    "cheaper_no_worse": Scenario("Cheaper: one shorter prompt is as good", _AS_GOOD, _BIASED, _CHEAPER),
    "cheaper_no_worse_fair": Scenario("The same, judge blind to length", _AS_GOOD, _FAIR, _CHEAPER),
    "power": Scenario("Mixed effects, 300 rows, 4,000 calls", _mixed_effects, {"row_count": 300}, _LARGE),
}

RIVALS = {
    "equally good": winning(0.5),
    "ten points worse": winning(0.4),
    "ten points worse, half as long": winning(0.4, 0.5),
    "equally good, 1.5 times as long": winning(0.5, 1.5),
    "ten points worse, 1.5 times as long": winning(0.4, 1.5),
    "equally good, twice as long": winning(0.5, 2),
    "ten points worse, twice as long": winning(0.4, 2),
}
COMPARE_SETTINGS: dict[str, dict[str, float]] = {
    "72% judge, fixed answers": {},
    "72% judge, random target": {"temperature": 1.0},
    "90% judge, fixed answers": {"judge_accuracy": 0.9},
}
