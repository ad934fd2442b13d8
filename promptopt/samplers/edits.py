"""Which rows an edit is tested on next, and when its evidence is enough."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from promptopt.records import Comparison
from promptopt.stats.edit_effects import Chances, chances
from promptopt.stats.length import length_term
from promptopt.stats.overlap import WordIndex

OTHER_ROWS = 24

Finding = Literal["helps", "harms", "no_effect", "unclear"]


@dataclass(frozen=True)
class EditSettings:
    sure: float = 0.8
    """The chance of helping at which an edit is kept."""
    sure_unaimed: float = 0.93
    """The same, for an edit that no failure points to. Most such are padding."""
    sure_to_remove: float = 0.998
    """The same, for an edit that changes or removes a sentence of the user's."""
    hopeless: float = 0.42
    """The share of its first chance of helping at which an edit is given up."""
    rows_a_step: int = 2
    unseen_rows: int = 1
    """Rows that the writer was not shown, on which an edit must be tried before it is kept."""
    telling_overlap: float = 1.0
    """The least likeness at which an edit points at a failure."""
    most_suspects: int = 3
    length_slope: float = 0.3
    """The win rate that a judge is taken to give for a unit of the length term."""


@dataclass(eq=False)
class EditTest:
    """Pairs of answers with an edit and without it."""

    words: frozenset[str] = frozenset()
    """The words that it adds and takes away."""
    prompted: Sequence[str] = ()
    """The failures that the writer was shown."""
    aimed_at: Sequence[str] = ()
    """Rows that it seems to bear on."""
    removes: bool = False
    pairs: dict[str, Comparison] = field(default_factory=dict)
    counts: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])
    """Wins, losses and ties."""

    def afresh(self, aimed_at: Sequence[str]) -> "EditTest":
        return EditTest(self.words, self.prompted, aimed_at, self.removes)

    def rows_with(self, score: float) -> list[str]:
        return [row for row, pair in self.pairs.items() if pair.score == score]


class EditSampler:
    def __init__(self, inputs: Mapping[str, str], length_control: bool, settings: EditSettings) -> None:
        """`inputs` has the text of each search row, in a random order."""
        self.inputs = WordIndex(inputs)
        self.settings = settings
        self._length_control = length_control
        self._feedback = WordIndex({})
        self._answers = WordIndex({})
        self._tests: dict[EditTest, None] = {}

    def notice(self, feedback: Mapping[str, str], answers: Mapping[str, str]) -> None:
        """For each row that the leader is known to fail."""
        self._feedback, self._answers = WordIndex(feedback), WordIndex(answers)

    def pointed_at(self, own: frozenset[str], taken: frozenset[str] = frozenset()) -> list[str]:
        """The known failures that these words single out, the likeliest first.

        Words that an edit takes away may show in the wrong answers that they caused.
        """
        failures, by_input = list(self._feedback.words), self.inputs.likeness(own)
        by_feedback = self._feedback.likeness(own) + self._answers.likeness(taken)
        # Feedback has its stock phrases, which most failures share.
        usual = sorted(by_feedback[row] for row in failures)[len(failures) // 4] if failures else 0
        found = {row: by_input[row] + max(by_feedback[row] - usual, 0) for row in failures}
        bar = max(self.settings.telling_overlap, max(found.values(), default=0) / 2)
        return sorted((row for row in failures if found[row] >= bar), key=lambda row: -found[row])

    def next_rows(self, test: EditTest) -> list[str]:
        """The failures that it may bear on, then rows like them and like those that it has changed."""
        by_words = self.inputs.likeness(test.words)
        best = max(max(by_words.values(), default=0), self.settings.telling_overlap)
        known = list(dict.fromkeys([*test.aimed_at, *test.rows_with(1)]))[:12]
        kinship, suspects = self.inputs.kinship(known), self._suspects(test)
        wants_unseen = self._owed_unseen(test) and self.chances(test).helps >= self._bar(test)

        def rank(row: str) -> tuple[bool, bool, float]:
            likeness = by_words[row] / best + kinship[row] + 0.25 * (row in self._feedback.words)
            return wants_unseen and row in test.prompted, row not in suspects, -likeness

        left = sorted((row for row in self.inputs.words if row not in test.pairs), key=rank)
        # Long tests go in larger steps, since each step waits for a model twice.
        return left[: 1 if wants_unseen else max(self.settings.rows_a_step, len(test.pairs) // 4)]

    def tell(self, test: EditTest, pairs: Sequence[Comparison]) -> None:
        self._tests[test] = None
        for pair in pairs:
            test.pairs[pair.example] = pair
            if pair.score is None:
                continue
            test.counts[{1.0: 0, 0.0: 1}.get(pair.score, 2)] += 1
            if self._length_control and pair.stage == "judge":
                # Being longer buys some wins, and gets no credit for them. Being shorter earns nothing.
                longer = max(float(length_term(pair.length, pair.baseline_length)), 0)
                test.counts[0] -= self.settings.length_slope * longer
                test.counts[1] += self.settings.length_slope * longer

    def finding(self, test: EditTest) -> Finding:
        helps, harms = self.chances(test)
        if helps >= self._bar(test) and _gain_in_units(test) >= 0:
            return "unclear" if self._owed_unseen(test) else "helps"
        if harms >= self.settings.sure:
            return "harms"
        is_looked_for = all(row in test.pairs for row in self._suspects(test))
        at_first = chances([[0, 0, 0]], [bool(test.aimed_at)]).helps
        return "no_effect" if helps < self.settings.hopeless * at_first and is_looked_for else "unclear"

    def chances(self, test: EditTest) -> Chances:
        tests = [test, *(other for other in self._tests if other is not test)]
        return chances([one.counts for one in tests], [bool(one.aimed_at) for one in tests])

    def reach(self, test: EditTest, graded: Sequence[str]) -> tuple[float, float]:
        """The share of rows whose answer it changes for better or worse, and the net gain.

        The rows that it seems to bear on are weighed apart from the rest. Where a word marks them they
        can be counted, and otherwise the graded rows, which are a random sample, give their share.
        """
        won = test.rows_with(1)[:12]
        kinship = self.inputs.kinship(won, test.words)
        own = {row for row in kinship if kinship[row] > 0.5}
        if is_marked := len(won) > 1 and not own.issubset(won):
            graded = list(self.inputs.words)
        else:
            own.update(test.aimed_at or self._feedback.words)
        changed = net = 0.0
        for is_own in (True, False):
            share = sum((row in own) == is_own for row in graded) / max(len(graded), 1)
            scores = [pair.score for row, pair in test.pairs.items() if (row in own) == is_own]
            # Rows were picked for their likeness, so a few must not stand for all unless a word marks them.
            weight = share / (
                max(len(scores) + (not is_marked), 1) if is_own else max(len(scores), OTHER_ROWS)
            )
            changed += weight * (scores.count(1) + scores.count(0))
            net += weight * (scores.count(1) - scores.count(0))
        return changed, net

    def _suspects(self, test: EditTest) -> Sequence[str]:
        """With nothing to point at some, any of the failures that prompted it may be the one."""
        return test.aimed_at[: self.settings.most_suspects] or test.prompted

    def _bar(self, test: EditTest) -> float:
        if test.removes:
            return self.settings.sure_to_remove
        return self.settings.sure if test.aimed_at else self.settings.sure_unaimed

    def _owed_unseen(self, test: EditTest) -> bool:
        available = len(self.inputs.words) - len(test.prompted)
        return sum(row not in test.prompted for row in test.pairs) < min(self.settings.unseen_rows, available)


def _gain_in_units(test: EditTest) -> float:
    """Under a metric, a few large losses can outweigh many small wins."""
    values = ((pair.value, pair.baseline_value) for pair in test.pairs.values())
    return sum(ours - theirs for ours, theirs in values if ours is not None and theirs is not None)
