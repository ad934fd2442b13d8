"""Which rows an edit is tested on next, and when its evidence is enough."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Literal

from promptopt.records import Comparison
from promptopt.stats.edit_effects import chances
from promptopt.stats.length import length_term
from promptopt.stats.overlap import WordIndex, content_words

Finding = Literal["helps", "harms", "no_effect", "unclear"]


@dataclass(frozen=True)
class EditSettings:
    sure: float = 0.93
    """The chance of helping at which an edit is kept."""
    sure_to_remove: float = 0.998
    """The same, for an edit that takes away some of the user's words."""
    hopeless: float = 0.15
    first_rows: int = 3
    more_rows: int = 2
    unseen_rows: int = 2
    """Rows that the writer was not shown, on which an edit must be tried before it is kept."""
    telling_overlap: float = 1.0
    """How far a row's likeness must stand above the median to point at it."""
    length_slope: float = 0.3
    """The win rate that a judge is taken to give for a unit of the length term."""


@dataclass(eq=False)
class EditTest:
    """Pairs of answers with an edit and without it."""

    text: str
    """The words that it adds and takes away."""
    prompted: Sequence[str] = ()
    """The failures that the writer was shown."""
    meant: Sequence[str] = ()
    """Rows that are known to bear on it."""
    removes: bool = False
    pairs: dict[str, Comparison] = field(default_factory=dict)
    counts: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])
    """Wins, losses and ties."""

    def rows_with(self, score: float) -> list[str]:
        return [row for row, pair in self.pairs.items() if pair.score == score]


class EditSampler:
    def __init__(self, inputs: Mapping[str, str], length_control: bool, settings: EditSettings) -> None:
        """`inputs` has the text of each search row, in a random order."""
        self.inputs = WordIndex(inputs)
        self.settings = settings
        self._length_control = length_control
        self._feedback = WordIndex({})
        self._tests: list[EditTest] = []

    def notice(self, failures: Mapping[str, str]) -> None:
        """The feedback on each row that the leader is known to fail."""
        self._feedback = WordIndex(failures)

    def likeness(self, test: EditTest) -> Counter[str]:
        """Of each row to the edit, and to the rows that it is known to bear on."""
        own = content_words(test.text)
        found = self.inputs.likeness(own)
        found.update(self._feedback.likeness(own))
        known = [*test.meant, *test.rows_with(1), *test.rows_with(0)][:8]
        for row in known:
            for index in (self.inputs, self._feedback):
                like = index.likeness(index.words.get(row, ()))
                # A row is most like itself, which says nothing.
                scale = 2 / (like.pop(row, 0) or 1) / len(known)
                found.update({other: scale * value for other, value in like.items()})
        return found

    def pointed_at(self, test: EditTest, rows: Sequence[str]) -> list[str]:
        """Those of these rows that the writer or the edit's words single out."""
        own = content_words(test.text)
        found = self.inputs.likeness(own)
        found.update(self._feedback.likeness(own))
        usual = (
            median(found[row] for row in self.inputs.words if row in self._feedback.words)
            if self._feedback.words
            else 0
        )
        best = max((found[row] for row in rows), default=0)
        bar = max(usual + self.settings.telling_overlap, (usual + best) / 2)
        return [row for row in rows if row in test.meant or found[row] >= bar]

    def next_rows(self, test: EditTest, count: int = 0) -> list[str]:
        """The failures that it may bear on, then rows like them, which also show any harm."""
        likeness = self.likeness(test)
        left = sorted(
            (row for row in self.inputs.words if row not in test.pairs), key=lambda row: -likeness[row]
        )
        count = count or (self.settings.more_rows if test.pairs else self.settings.first_rows)
        if not self._owed_unseen(test) or self._chance(test) < self._bar(test):
            suspects = self._suspects(test)
            left.sort(key=lambda row: (row not in test.meant, row not in suspects))
        else:
            left.sort(key=lambda row: row in test.prompted)
        return left[:count]

    def tell(self, test: EditTest, pairs: Sequence[Comparison]) -> None:
        if test not in self._tests:
            self._tests.append(test)
        for pair in pairs:
            test.pairs[pair.example] = pair
            if pair.score is None:
                continue
            test.counts[{1.0: 0, 0.0: 1}.get(pair.score, 2)] += 1
            if self._length_control and pair.stage == "judge":
                # Being longer buys some wins, and is given no credit for them. Being shorter earns nothing.
                bought = self.settings.length_slope * max(
                    float(length_term(pair.length, pair.baseline_length)), 0
                )
                test.counts[0] -= bought
                test.counts[1] += bought

    def finding(self, test: EditTest) -> Finding:
        helps, harms = self.chances(test)
        if helps >= self._bar(test) and _mean_gain(test) >= 0:
            return "unclear" if self._owed_unseen(test) else "helps"
        if harms >= self.settings.sure:
            return "harms"
        is_looked_for = all(row in test.pairs for row in self._suspects(test))
        return "no_effect" if helps < self.settings.hopeless and is_looked_for else "unclear"

    def chances(self, test: EditTest) -> tuple[float, float]:
        """That it helps, and that it harms."""
        others = [other for other in self._tests if other is not test]
        found = chances([[max(count, 0) for count in one.counts] for one in (test, *others)])
        return float(found.helps[0]), float(found.harms[0])

    def reach(self, test: EditTest, graded: Sequence[str]) -> tuple[float, float]:
        """Of the graded rows, the share whose answer it changes for better or worse, and the net gain."""
        failing = [row for row in graded if row in self._feedback.words]
        like = {*(self.pointed_at(test, failing) or failing or graded)}
        like |= {row for row in graded if row in test.pairs and test.pairs[row].score in (0, 1)}
        scores = [pair.score for row, pair in test.pairs.items() if row in like and pair.score is not None]
        weight = len(like) / max(len(graded), 1) / max(len(scores), 1)
        return weight * (scores.count(1) + scores.count(0)), weight * (scores.count(1) - scores.count(0))

    def _suspects(self, test: EditTest) -> list[str]:
        """With nothing to point at some, any of the failures that prompted it may be the one."""
        if not self.pointed_at(test, test.prompted):
            return list(test.prompted)
        return self.pointed_at(test, list(dict.fromkeys([*test.prompted, *self._feedback.words])))[:8]

    def _chance(self, test: EditTest) -> float:
        return self.chances(test)[0]

    def _bar(self, test: EditTest) -> float:
        return self.settings.sure_to_remove if test.removes else self.settings.sure

    def _owed_unseen(self, test: EditTest) -> bool:
        available = len(self.inputs.words) - len(test.prompted)
        return sum(row not in test.prompted for row in test.pairs) < min(self.settings.unseen_rows, available)


def _mean_gain(test: EditTest) -> float:
    """In a metric's own units, where a few large losses can outweigh many small wins."""
    values = ((pair.value, pair.baseline_value) for pair in test.pairs.values())
    return sum(ours - theirs for ours, theirs in values if ours is not None and theirs is not None)
