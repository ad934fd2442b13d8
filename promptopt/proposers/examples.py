"""Sets of search rows to show as worked examples."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from promptopt.proposers.base import History
from promptopt.records import Example
from promptopt.spec.space import Space
from promptopt.spec.template import variables
from promptopt.spec.variants import Variants


async def variants_of(space: Space, rows: Sequence[Example]) -> Variants:
    """The space's options, with worked examples from these search rows."""
    return Variants(space, ((), *await ExampleProposer(space).propose(History(rows))))


@dataclass(frozen=True)
class ExampleProposer:
    space: Space

    async def propose(self, history: History) -> list[tuple[Example, ...]]:
        space = self.space
        if space.examples is None:
            return []
        # A row that looks like a template would be rendered again by the user's own code.
        asked = (turn.content for turn in space.prompt if turn.role == "user")
        used = variables(space.examples.answer, *asked, *chain(*space.slots.values()))
        plain = [row for row in history.rows if not variables(*(row.values.get(name, "") for name in used))]
        rng = random.Random(space.seed)
        return [
            tuple(rng.sample(plain, count))
            for count in space.examples.counts
            for _ in range(space.examples.sets)
            if count <= len(plain) // 2
        ]
