"""Pairs as a labeller sees them, and the files that keep their labels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from promptopt.data.anchors import append_anchor, read_anchors, remove_anchor
from promptopt.records import Anchor, Side, digest

ID_PREFIX = "review-"
RUN_LABELS = "labels.jsonl"


def blind_pair(example: str, shown_input: str, row: Mapping[str, str], *answers: str) -> Anchor:
    """An anchor with no label yet. Its id and its order come from the texts, never from who wrote them."""
    first, second = sorted(answers, key=lambda answer: digest(example, answer))
    return Anchor(
        ID_PREFIX + digest(example, first, second)[:16], shown_input, first, second, (), "human", row
    )


def labelled_in(*paths: Path) -> dict[str, Anchor]:
    return {anchor.id: anchor for path in paths if path.exists() for anchor in read_anchors(path)}


class Labels:
    def __init__(self, path: Path, pairs: Sequence[Anchor], earlier: Iterable[Path] = ()) -> None:
        """Until `path` exists, the labels are those in `earlier`. The first change copies them to it."""
        self.path, self.pairs = path, pairs
        self._earlier = tuple(earlier)
        self.sides: dict[str, Side] = {}
        """By pair id, in the order shown."""
        self.reload()

    def reload(self) -> None:
        stored = labelled_in(self.path) if self.path.exists() else labelled_in(*self._earlier)
        self.sides = {pair.id: stored[pair.id].label for pair in self.pairs if pair.id in stored}

    @property
    def next_pair(self) -> Anchor | None:
        return next((pair for pair in self.pairs if pair.id not in self.sides), None)

    @property
    def last_id(self) -> str | None:
        return next(reversed(self.sides), None)

    def add(self, labelled: Anchor) -> None:
        self._copy_earlier()
        append_anchor(self.path, labelled)
        self.reload()

    def remove(self, pair_id: str) -> None:
        self._copy_earlier()
        remove_anchor(self.path, pair_id)
        self.reload()

    def _copy_earlier(self) -> None:
        if self.sides and not self.path.exists():
            draft = self.path.with_suffix(".draft.jsonl")
            draft.unlink(missing_ok=True)
            for pair in self.pairs:
                if pair.id in self.sides:
                    append_anchor(draft, replace(pair, labels=(self.sides[pair.id],)))
            draft.replace(self.path)
