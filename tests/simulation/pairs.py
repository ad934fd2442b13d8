"""Judged pairs straight from a simulated task's numbers, with no client and no text."""

from collections.abc import Sequence

from promptopt.records import Choices, Comparison, Control, Draw
from tests.simulation.world import World


def judged_pairs(
    world: World, choices: Choices, draws: Sequence[Draw], control: Control | None = None
) -> list[Comparison]:
    """Each draw's `example` is a row's number."""
    pairs = []
    for draw in draws:
        ours = world.answer(choices, int(draw.example), draw.sample)
        theirs = world.answer(world.baseline, int(draw.example), draw.sample)
        costs = [world.input_tokens + answer.length for answer in (ours, theirs)]
        if control:
            length = theirs.length if control == "padded" else min(ours.length, theirs.length)
            ours, theirs = ours._replace(length=length), theirs._replace(length=length)
        votes = float(world.prefers_first(ours, theirs)), float(not world.prefers_first(theirs, ours))
        if control == "content":
            # As through the client: this judge says yes to every question about one answer.
            votes = 0.5, 0.5
        pairs.append(
            Comparison(
                candidate=str(choices),
                example=draw.example,
                stage="judge",
                score=sum(votes) / 2,
                sample=draw.sample,
                length=ours.length,
                baseline_length=theirs.length,
                cost=costs[0],
                baseline_cost=costs[1],
                votes=votes,
            )
        )
    return pairs
