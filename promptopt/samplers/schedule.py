"""Which rows each candidate meets."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, count, islice

import numpy as np

from promptopt.records import Choices, Draw, Proposal
from promptopt.spec.variants import Variants, target_for

FIRST_ROWS = 16
PAIRS_A_ROW = 12
"""A new row costs a baseline answer, and its luck must be learned. Too few rows would not generalise."""


class Schedule:
    """Rows open a few at a time, in a seeded order. A random target starts again with new samples."""

    def __init__(self, variants: Variants, rows: Sequence[str]) -> None:
        self.variants = variants
        self.pairs = 0
        self._rows = [
            rows[index] for index in np.random.default_rng(variants.space.seed).permutation(len(rows))
        ]
        self._baseline = variants.baseline.id
        self._ids: dict[Choices, str] = {}
        self._met: defaultdict[str, set[Draw]] = defaultdict(set)
        self._uses: Counter[Draw] = Counter()

    def id_of(self, choices: Choices) -> str:
        if choices not in self._ids:
            self._ids[choices] = self.variants.candidate(choices).id
        return self._ids[choices]

    def is_baseline(self, choices: Choices) -> bool:
        return self.id_of(choices) == self._baseline

    def is_open(self, choices: Choices) -> bool:
        """Whether the candidate has a row left to meet."""
        return not self.is_baseline(choices) and any(self._unmet(choices, self._every(choices)))

    def draws(self, choices: Choices, size: int, rng: np.random.Generator) -> tuple[Draw, ...]:
        opened = max(FIRST_ROWS, size) + self.pairs // PAIRS_A_ROW
        if not self._is_random(choices):
            opened = min(opened, len(self._rows))
        offered = map(self._draw, rng.integers(opened, size=4 * size).tolist())
        offered_first = chain(sorted(offered, key=self._uses.__getitem__), self._every(choices))
        return tuple(islice(self._unmet(choices, offered_first), size))

    def book(self, proposal: Proposal) -> None:
        self.pairs += len(proposal.draws)
        self._met[self.id_of(proposal.choices)].update(proposal.draws)
        self._uses.update(proposal.draws)

    def _draw(self, index: int) -> Draw:
        sample, row = divmod(index, len(self._rows))
        return Draw(self._rows[row], sample)

    def _is_random(self, choices: Choices) -> bool:
        space = self.variants.space
        if space.models or space.vary:
            return (
                space.target.is_random
                and target_for(space.target, self.variants.candidate(choices)).is_random
            )
        return space.target.is_random

    def _every(self, choices: Choices) -> Iterator[Draw]:
        endless = self._is_random(choices) and len(self._rows) > len(self.variants.shown(choices))
        return map(self._draw, count() if endless else range(len(self._rows)))

    def _unmet(self, choices: Choices, draws: Iterator[Draw]) -> Iterator[Draw]:
        met, shown = self._met.get(self.id_of(choices), ()), self.variants.shown(choices)
        given: set[Draw] = set()
        for draw in draws:
            if draw not in met and draw not in given and draw.example not in shown:
                given.add(draw)
                yield draw
