"""Every scored pair so far, as the pooled model needs it and as totals for each candidate."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field

import numpy as np

from promptopt.records import Choices, Comparison, Draw, Proposal
from promptopt.stats.gaussian_process import Floats
from promptopt.stats.length import length_term
from promptopt.stats.pooled import Pairs


@dataclass
class Tally:
    """Sums over a candidate's scored pairs."""

    pairs: int = 0
    score: float = 0.0
    length: int = 0
    baseline_length: int = 0
    length_term: float = 0.0
    cost: float = 0.0
    baseline_cost: float = 0.0
    votes: list[tuple[float, float]] = field(default_factory=list)

    def add(self, pair: Comparison, term: float) -> None:
        self.pairs += 1
        self.score += pair.score or 0.0
        self.length += pair.length
        self.baseline_length += pair.baseline_length
        self.length_term += term
        self.cost += pair.cost
        self.baseline_cost += pair.baseline_cost
        if pair.votes is not None:
            self.votes.append(pair.votes)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def cost_ratio(self) -> float:
        return self.cost / self.baseline_cost if self.baseline_cost else 1.0


class Observations:
    def __init__(self, slots: int, length_control: bool) -> None:
        self.tallies: dict[Choices, Tally] = {}
        self.first_trial: dict[Choices, int] = {}
        self._places: dict[Choices, int] = {(0,) * slots: 0}
        self._rows: dict[Draw, int] = {}
        self._pairs: list[tuple[int, int, float, float, float, float]] = []
        self._soft_scores: dict[int, float] = {}
        self._length_control = length_control

    def __len__(self) -> int:
        return len(self._pairs)

    def add(self, proposal: Proposal, comparisons: Sequence[Comparison]) -> Tally:
        """Returns this trial's own totals."""
        trial = Tally()
        scored = [pair for pair in comparisons if pair.score is not None]
        if not scored:
            return trial
        place = self._places.setdefault(proposal.choices, len(self._places))
        self.first_trial.setdefault(proposal.choices, proposal.number)
        tally = self.tallies.setdefault(proposal.choices, Tally())
        lengths = np.array([(pair.length, pair.baseline_length) for pair in scored])
        for pair, term in zip(scored, length_term(*lengths.T).tolist(), strict=True):
            # Only the judge has a taste for length.
            term *= self._length_control and pair.stage == "judge"
            row = self._rows.setdefault(Draw(pair.example, pair.sample), len(self._rows))
            if pair.soft_score is not None:
                self._soft_scores[len(self._pairs)] = pair.soft_score
            self._pairs.append((place, row, pair.score or 0.0, term, pair.cost, pair.baseline_cost))
            tally.add(pair, term)
            trial.add(pair, term)
        return trial

    def choices(self) -> np.ndarray:
        return np.array(list(self._places), dtype=np.intp)

    def scores(self, choices: Choices) -> list[float]:
        place = self._places.get(choices)
        return [pair[2] for pair in self._pairs if pair[0] == place]

    def pairs(self) -> Pairs:
        place, row, score, *measures = np.array(self._pairs).reshape(-1, len(Pairs._fields)).T.copy()
        soft = list(self._soft_scores)
        score[soft] = _on_scale_of(score[soft], np.array(list(self._soft_scores.values())))
        return Pairs(place.astype(np.intp), row.astype(np.intp), score, *measures)

    def option_pairs(self) -> Counter[tuple[int, int]]:
        """How many pairs hold each (slot, option)."""
        counts: Counter[tuple[int, int]] = Counter()
        for choices, tally in self.tallies.items():
            counts.update(dict.fromkeys(enumerate(choices), tally.pairs))
        return counts


def _on_scale_of(scores: Floats, soft_scores: Floats) -> Floats:
    """Probabilities are less noisy than verdicts, but a timid judge's would make every gain look small."""
    leads = soft_scores - 0.5
    stretch = max(float(leads @ (scores - 0.5)), 0) / (float(leads @ leads) or 1)
    return 0.5 + stretch * leads
