"""The judge's verdicts on anchors, and what they show of it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from promptopt.auditing.findings import Agreement, LengthBias, SelfPreference
from promptopt.records import Anchor, Answer, digest
from promptopt.scorers.chain import ScorerChain, Verdict
from promptopt.spec.families import is_own_writer
from promptopt.spec.space import Judge
from promptopt.stats.agreement import Measure, credit, first_position, gap, kappa, labeller_credit, share

BY_THE_JUDGE = ("identical", "must", "judge")
_FOR_A = {"a": 1.0, "tie": 0.5, "b": 0.0}
_SIDE = {value: side for side, value in _FOR_A.items()}


def content_key(anchor: Anchor) -> str:
    """Names what the judge is shown, so that new labels or a new id leave it the same anchor."""
    return digest(anchor.input, anchor.answer_a, anchor.answer_b, dict(anchor.row or {}))[:16]


@dataclass(frozen=True, slots=True)
class Judged:
    """An anchor that has a verdict. Like the label, it is 1 for a, 0 for b and 0.5 for a tie."""

    anchor: Anchor
    verdict: float
    votes: tuple[float, float] | None
    reason: str

    @property
    def label(self) -> float:
        return _FOR_A[self.anchor.label]

    @property
    def longer(self) -> float:
        a, b = len(self.anchor.answer_a.strip()), len(self.anchor.answer_b.strip())
        return 1.0 if a > b else 0.0 if a < b else 0.5

    @property
    def outcome(self) -> list[float]:
        """The verdict with both votes, which show a change that the verdict alone can hide."""
        return [self.verdict, *(self.votes or ())]


async def rule_on(judge: ScorerChain, anchor: Anchor, sample: int, instructions: str) -> Verdict:
    """As a search would, but without the free gates, whose outcome would say nothing of the judge."""
    case = replace(judge.case(anchor.row or {}, shown=anchor.input, sample=sample), task=instructions)
    return await judge.rule(case, Answer(anchor.answer_a), Answer(anchor.answer_b), only=BY_THE_JUDGE)


def with_verdicts(anchors: Sequence[Anchor], verdicts: Sequence[Verdict]) -> list[Judged]:
    return [
        Judged(anchor, verdict.score, verdict.votes, verdict.explained("answer_a", "answer_b"))
        for anchor, verdict in zip(anchors, verdicts, strict=True)
        if verdict.score is not None
    ]


def agreement(judged: Sequence[Judged]) -> Measure:
    return share(credit(item.verdict, item.label) for item in judged)


def measured(judged: Sequence[Judged], asked: int, available: int) -> Agreement:
    votes = [item.votes for item in judged if item.votes]
    labels = ([_FOR_A[label] for label in item.anchor.labels] for item in judged)
    return Agreement(
        n=len(judged),
        available=available,
        missing=asked - len(judged),
        sources=Counter(item.anchor.source for item in judged),
        agreement=agreement(judged),
        kappa=kappa([(item.verdict, item.label) for item in judged], np.random.default_rng(0)),
        labeller_agreement=share(map(labeller_credit, labels)),
        longer_agreement=share(credit(item.longer, item.label) for item in judged),
        order_consistency=share(first == second for first, second in votes),
        first_position_rate=first_position(votes),
    )


def length_pull(judged: Sequence[Judged]) -> LengthBias:
    return LengthBias(*_lean([_support(item, item.longer) for item in judged if item.longer != 0.5]))


def self_preference(judged: Sequence[Judged], judge: Judge) -> SelfPreference | None:
    """Over anchors that set an answer of the judge's own family against another's."""
    named = [item for item in judged if item.anchor.model_a and item.anchor.model_b]
    writers = {name or "" for item in named for name in (item.anchor.model_a, item.anchor.model_b)}
    own = {name for name in writers if is_own_writer(judge, name)}
    pairs = [
        _support(item, float(item.anchor.model_a in own))
        for item in named
        if (item.anchor.model_a in own) != (item.anchor.model_b in own)
    ]
    return SelfPreference(sorted(own), *_lean(pairs)) if pairs else None


def disagreements(judged: Sequence[Judged]) -> list[dict[str, str]]:
    """Outright contradictions first, then the judge's ties."""
    missed = [item for item in judged if item.label not in (0.5, item.verdict)]
    return [
        {
            "id": item.anchor.id,
            "input": item.anchor.input,
            "answer_a": item.anchor.answer_a,
            "answer_b": item.anchor.answer_b,
            "label": item.anchor.label,
            "judge": _SIDE[item.verdict],
            "source": item.anchor.source,
            "reason": item.reason,
        }
        for item in sorted(missed, key=lambda item: item.verdict == 0.5)
    ]


def _lean(pairs: Sequence[tuple[float, float]]) -> tuple[Measure, Measure, Measure]:
    return share(verdict for verdict, _ in pairs), share(label for _, label in pairs), gap(pairs)


def _support(item: Judged, side: float) -> tuple[float, float]:
    """What the judge, and then the labellers, give to one side."""
    # Each vote counts, since a lean shows even where the two orders disagree.
    return 1 - abs(fmean(item.votes or [item.verdict]) - side), 1 - abs(item.label - side)
