"""Holdouts made of given pairs, put through the real test."""

import asyncio
import random
from dataclasses import replace
from types import SimpleNamespace

from promptopt import Space
from promptopt.decision.evidence import Evidence
from promptopt.decision.holdout import gather
from promptopt.decision.rule import decide
from promptopt.records import Comparison
from tests.simulation.pairs import judged_pairs
from tests.simulation.world import Option, World

WIN = Comparison("finalist", "", "judge", 1.0, length=100, baseline_length=100, cost=1, baseline_cost=1)
TIE, LOSS = replace(WIN, score=0.5), replace(WIN, score=0.0)
UNREAD = Comparison("finalist", "", "missing", None, missing="judge", reason="no verdict in the reply")
UNANSWERED = replace(UNREAD, missing="candidate")
CHEAPER = {"goal": "cheaper", "margin": 0.1}


def held_out(score, rows, samples=1, use=1, teams=(), drifted=False, **changes):
    space = Space.model_validate(World([[Option()]]).space(**changes))
    columns = {str(row): {"team": team} for row, team in enumerate(teams)}
    start = Evidence(space, rows=columns, use=use, drifted=drifted)
    evidence = asyncio.run(gather(score, start, [str(row) for row in range(rows)], rows * samples))
    return SimpleNamespace(**vars(decide(evidence)), evidence=evidence, pairs=evidence.pairs)


def on(pairs, again=None, pairs_paid=None, stop_early=False, **options):
    """Row i always gives pairs[i]. Under a control it gives again[i], or again[control][i]."""
    left = [len(pairs) * 99 if pairs_paid is None else pairs_paid]

    async def score(draws, control):
        source = pairs if control is None else again[control] if isinstance(again, dict) else again
        paid = draws[: left[0]]
        left[0] -= len(paid)
        return [replace(source[int(draw.example)], example=draw.example, sample=draw.sample) for draw in paid]

    return held_out(score, len(pairs), stop_early=stop_early, **options)


def in_world(option, rows=150, objective=None, **settings):
    world = World([[Option(), option]], **settings)

    async def score(draws, control):
        return judged_pairs(world, (1,), draws, control)

    return held_out(score, rows, objective=objective or {})


def mixed(*pairs):
    return random.Random(0).sample(pairs, len(pairs))
