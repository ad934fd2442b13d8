"""A person's check of a finalist: which pairs to show, and what their labels decide."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from promptopt.records import Anchor, Comparison, Side, digest
from promptopt.reviewing.labels import blind_pair
from promptopt.stats import sequential
from promptopt.store.folder import StoredPair

LEAST_LABELS = 10

Scores = Mapping[str, float]
"""The finalist's score by pair id, in the order shown."""


@dataclass(frozen=True)
class HeldPair:
    blind: Anchor
    judged: Comparison

    @property
    def is_identical(self) -> bool:
        return self.blind.answer_a.strip() == self.blind.answer_b.strip()

    def score(self, side: Side) -> float:
        chosen = self.blind.answer_a if side == "a" else self.blind.answer_b
        return 0.5 if side == "tie" else float(chosen == self.judged.answer)


class Check:
    """The test takes the held-out rows in an order that is fixed and blind to the judge's verdicts.

    Ten pairs in which the judge saw a change are shown first, but each counts only when its turn
    comes. A test of such pairs alone would miss the losses that a biased judge called ties.
    """

    def __init__(self, pairs: Iterable[StoredPair], even: float) -> None:
        self._even = even
        self._order = [
            HeldPair(
                blind_pair(judged.example, pair.input, pair.row, judged.answer, judged.baseline_answer),
                judged,
            )
            for pair in _one_a_row(pairs)
            for judged in [pair.comparison]
        ]
        different = [pair for pair in self._order if not pair.is_identical]
        changed = [pair for pair in different if pair.judged.score != 0.5][:LEAST_LABELS]
        self.shown = {pair.blind.id: pair for pair in (*changed, *different)}
        self.least_labels = min(LEAST_LABELS, len(self.shown))

    def scores(self, sides: Mapping[str, Side]) -> Scores:
        return {pair_id: self.shown[pair_id].score(side) for pair_id, side in sides.items()}

    def outcome(self, scores: Scores) -> Literal["better", "not_better", "undecided"]:
        found = sequential.direction(self._tested(scores), self._even)
        if not found or len(scores) < self.least_labels:
            return "undecided"
        return "better" if found > 0 else "not_better"

    def _tested(self, scores: Scores) -> list[float]:
        known = takewhile(lambda pair: pair.is_identical or pair.blind.id in scores, self._order)
        return [scores.get(pair.blind.id, 0.5) for pair in known]


def _one_a_row(pairs: Iterable[StoredPair]) -> list[StoredPair]:
    """Samples of one row tend to agree, so counting several would overstate the evidence."""
    rows: dict[str, StoredPair] = {}
    for pair in sorted(pairs, key=lambda pair: pair.comparison.sample):
        if pair.comparison.missing in (None, "judge"):
            rows.setdefault(pair.comparison.example, pair)
    return [rows[example] for example in sorted(rows, key=lambda example: digest("review", example))]
