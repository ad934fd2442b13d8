"""The one decision of `search`, `compare` and `review`: a pure function of judged pairs and human labels."""

from dataclasses import dataclass, field
from typing import Any, Literal

from promptopt.decision import confirmation, regression
from promptopt.decision.analysis import Analysis
from promptopt.decision.confirmation import DECISIONS, Finding
from promptopt.decision.evidence import Evidence
from promptopt.decision.guards import check_guards
from promptopt.decision.reasons import explain
from promptopt.results import Decision, Guard, Holdout, MetricResult

Labels = Literal["better", "not_better", "undecided"]
"""The outcome of the test on a person's blind labels."""

NOT_TESTED = "The budget ended before the finalist could be tested. Raise it and run the command again."


@dataclass(frozen=True)
class Verdict:
    decision: Any
    """A search's `Decision`, or the `Outcome` of `compare`."""
    reason: str
    holdout: Holdout | None = None
    metric: MetricResult | None = None
    guards: list[Guard] = field(default_factory=list)


def decide(evidence: Evidence, labels: Labels = "undecided") -> Verdict:
    """The reason is about the pairs. Where labels change the decision, their review says why."""
    if not evidence.scored:
        return Verdict("inconclusive", NOT_TESTED)
    analysis = Analysis(evidence)
    guards = guards_of(analysis)
    metric = analysis.metric.result(analysis.bootstrap, analysis.alpha) if analysis.metric else None
    if not analysis.confirms:
        return Verdict(*regression.find(analysis, guards), None, metric, guards)
    finding = confirmation.find(analysis, guards)
    holdout = confirmation.summarise(analysis, finding)
    reason = explain(analysis, finding, guards, holdout)
    is_open = finding in _FOR_LABELS and all(guard.status == "held" for guard in guards)
    return Verdict(under_labels(DECISIONS[finding], labels, is_open=is_open), reason, holdout, metric, guards)


_FOR_LABELS: tuple[Finding, ...] = ("for_a_person", "only_length")


def under_labels(decision: Decision, labels: Labels, *, is_open: bool) -> Decision:
    """A person can overturn any win, and settle what the judge left open. No label clears a guard."""
    if labels == "not_better" and decision in ("confirmed", "needs_review"):
        return "keep_baseline"
    return "confirmed" if labels == "better" and is_open else decision


def guards_of(analysis: Analysis) -> list[Guard]:
    """A shorter candidate's segments are judged padded. A cut could hide a segment's loss."""
    # The baseline's empty answers would hide as many failures of the candidate.
    analysis = analysis.without_blanks or analysis
    pairs = analysis.evidence.pairs
    padded = analysis.evidence.under("padded")
    return check_guards(analysis, padded if len(padded) == len(pairs) else pairs)
