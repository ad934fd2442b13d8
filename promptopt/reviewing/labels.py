"""Pairs as a labeller sees them, and their labels. The anchors file is the only record."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from promptopt.data.anchors import append_anchor, read_anchors, remove_anchor
from promptopt.records import Anchor, Side, digest


def blind_pair(example: str, shown_input: str, row: Mapping[str, str], *answers: str) -> Anchor:
    """An anchor with no label yet. Its id and its order come from the texts, never from who wrote them."""
    first, second = sorted(answers, key=lambda answer: digest(example, answer))
    return Anchor(
        f"review-{digest(example, first, second)[:16]}", shown_input, first, second, (), "human", row
    )


class Labels:
    def __init__(self, path: Path, pairs: Sequence[Anchor]) -> None:
        self.path, self.pairs = path, pairs
        self.sides: dict[str, Side] = {}
        """By pair id, in the order shown."""
        self.reload()

    def reload(self) -> None:
        stored = {anchor.id: anchor.label for anchor in read_anchors(self.path)} if self.path.exists() else {}
        self.sides = {pair.id: stored[pair.id] for pair in self.pairs if pair.id in stored}

    @property
    def next_pair(self) -> Anchor | None:
        return next((pair for pair in self.pairs if pair.id not in self.sides), None)

    @property
    def last_id(self) -> str | None:
        return next(reversed(self.sides), None)

    def add(self, pair: Anchor, side: Side) -> None:
        append_anchor(self.path, replace(pair, labels=(side,)))
        self.reload()

    def remove(self, pair_id: str) -> None:
        remove_anchor(self.path, pair_id)
        self.reload()
