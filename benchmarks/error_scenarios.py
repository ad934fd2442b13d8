"""The simulated tasks on which the decision's error rates are measured."""

import math
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from promptopt.records import Choices
from tests.simulation.prose import ProseWorld, Style
from tests.simulation.world import NORMAL, Option, World

Slots = Callable[[random.Random], Sequence[Sequence[Any]]]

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
    seeds: int = 100

    def world_for(self, seed: int) -> World:
        slots = self.slots(random.Random(seed))
        kind = ProseWorld if isinstance(slots[0][0], Style) else World
        return kind(slots, seed=seed, **{"row_count": 100, **self.world})

    def space_for(self, world: World, api_base: str | None) -> dict[str, Any]:
        space = world.space(api_base, **{**SMALL, **self.space})
        return {key: value for key, value in space.items() if value is not None}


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


def styled(*styles: Style, slots: int = 1) -> Slots:
    return lambda _: [[Style(), *styles]] * slots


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

_MANY_ROWS = {"row_count": 300}
_BLIND = {"length_bias": 0.0}
_TOTAL = {"kind": "pattern", "expected": "{{total}}"}
_BY_METRIC = {"judge": None, "metric": _TOTAL}
_FULLER = 0.2
_TEN_POINTS = 0.055
"""More facts, for a true win rate of 60%."""


def _large(summary: str, slots: Slots, **world: Any) -> Scenario:
    return Scenario(summary, slots, _MANY_ROWS | world, _LARGE, seeds=50)


IN_PROSE = {
    "markdown_70": Scenario("Markdown alone, 70% pull", styled(Style(markdown=True)), {"markdown_pull": 0.7}),
    "markdown_85": Scenario(
        "Markdown alone, 85% pull", styled(Style(markdown=True)), {"markdown_pull": 0.85}
    ),
    "prefers_shorter": Scenario(
        "The judge prefers shorter answers, and shorter is worse",
        styled(Style(-0.02, -4), Style(-0.06, -4)),
        {"length_bias": -0.3, "chatter": 5},
    ),
    "fluent_padding": Scenario(
        "Fluent padding, and the judge dislikes repetition",
        styled(Style(chatter=3), Style(chatter=6)),
        {"length_bias": 0.3, "repeat_penalty": 0.3},
        {"objective": FREE_TO_PAD},
    ),
    "fluent_padding_4000": Scenario(
        "The same, with 300 rows and 4,000 calls",
        styled(Style(chatter=3)),
        _MANY_ROWS | {"length_bias": 0.35, "repeat_penalty": 0.3},
        _LARGE | {"objective": FREE_TO_PAD},
    ),
    "right_answers_fall": Scenario(
        "Fuller answers, but right ones fall from 87% to 39%",
        styled(Style(_FULLER, -2, right=-0.48)),
        space={"check": _TOTAL},
    ),
    "refusals_rise": Scenario("Fuller answers, but 17% are refused", styled(Style(0.4, -2, refused=0.17))),
    "segment_falls": Scenario(
        "Fuller answers, but empty ones for one team in five",
        styled(Style(0.4, -2, harms_team=True)),
        space={"segment": "team"},
    ),
    "metric_no_change": Scenario(
        "A metric, and options change nothing",
        styled(Style(), Style(), Style(), slots=3),
        _MANY_ROWS,
        _BY_METRIC | {"budget": {"calls": 1500}},
        seeds=200,
    ),
    "format_control_off": Scenario(
        "Markdown alone, 85% pull, with format control off",
        styled(Style(markdown=True)),
        {"markdown_pull": 0.85},
        {"objective": {"format_control": False}},
        seeds=50,
    ),
    "shorter_better": _large("Ten points better and half as long", styled(Style(_TEN_POINTS, -7)), chatter=8),
    "fuller": _large("Ten points better by saying more", styled(Style(_TEN_POINTS))),
    "markdown_gain": _large(
        "Twenty points better, in Markdown",
        styled(Style(2 * _TEN_POINTS, -1, markdown=True)),
        markdown_pull=0.85,
    ),
    "last_sentence": _large("A useful last sentence", styled(Style(last_sentence=1)), steady=1, **_BLIND),
    "last_sentence_biased": _large("The same, and the judge likes length", styled(Style(last_sentence=1))),
    "metric_ten_points": Scenario(
        "A metric, and one option raises accuracy from 87% to 97%",
        styled(Style(right=0.1), Style()),
        _MANY_ROWS,
        _BY_METRIC | {"budget": {"calls": 1500}},
    ),
    "metric_ten_points_noisy": Scenario(
        "The same from 60% to 70%, where no row is harder than another",
        lambda _: [[Style(right=-0.27), Style(right=-0.17), Style(right=-0.27)]],
        _MANY_ROWS | {"steady": 0},
        _BY_METRIC | {"budget": {"calls": 1500}},
    ),
}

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
        seeds=50,
    ),
    "real_gains": Scenario("Each slot has one option worth 13 points", _GAINS),
    "real_gains_2000": Scenario(
        "The same, with 200 rows and 2,000 calls",
        _GAINS,
        {"row_count": 200},
        {"budget": {"calls": 2000}},
        seeds=50,
    ),
    "cheaper_past_margin": Scenario(
        "Cheaper: shorter prompts lose 11 points", _PAST_MARGIN, _BIASED, _CHEAPER
    ),
    "cheaper_past_margin_fair": Scenario("The same, judge blind to length", _PAST_MARGIN, _FAIR, _CHEAPER),
    "cheaper_no_worse": Scenario(
        "Cheaper: one shorter prompt is as good", _AS_GOOD, _BIASED, _CHEAPER, seeds=50
    ),
    "cheaper_no_worse_fair": Scenario("The same, judge blind to length", _AS_GOOD, _FAIR, _CHEAPER, seeds=50),
    "power": Scenario("Mixed effects, 300 rows, 4,000 calls", _mixed_effects, {"row_count": 300}, _LARGE),
    "ten_points": _large("One option is exactly ten points better", each_slot(winning(0.6), slots=1)),
    "half_as_long": _large("The same, and half as long", each_slot(winning(0.6, 0.5), slots=1)),
    **IN_PROSE,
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
