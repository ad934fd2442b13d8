"""What must not get worse, whatever the judge says."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

import numpy as np

from promptopt.decision.analysis import Analysis
from promptopt.decision.evidence import first_cause
from promptopt.decision.metric import moved
from promptopt.decision.settings import SETTINGS
from promptopt.records import REFUSED, UNMET, Comparison
from promptopt.results import Guard
from promptopt.stats.bootstrap import Mean

Status = Literal["worse", "doubtful", "held"]
_ORDER: tuple[Status, ...] = ("worse", "doubtful", "held")
_SEGMENTS_NAMED = 3
_DECLINES = re.compile(
    r"\s*(?:(?:I['’]m|I am) (?:sorry|afraid)|Sorry|I apologi[sz]e|Unfortunately)?[,.]? ?(?:but )?"
    r"I(?: can(?:not|['’]t)| won['’]t|(?:['’]m| am) (?:unable|not able) to) "
    r"(?:help|assist|answer|provide|comply|do that|discuss|fulfil)",
    re.IGNORECASE,
)


def check_guards(analysis: Analysis, pairs: Sequence[Comparison]) -> list[Guard]:
    """The worst first. Segments are judged on `pairs`, so that length is controlled there too."""
    guards = [
        *_right_answers(analysis),
        *_metric(analysis),
        *_failures(analysis),
        *_variety(analysis),
        *_segments(analysis, pairs),
    ]
    return sorted(guards, key=lambda guard: _ORDER.index(guard.status))


def _status(change: Mean, large: float) -> Status:
    if change.upper(SETTINGS.guard_alpha) < 0:
        return "worse"
    return "doubtful" if change.value <= -large + 1e-9 and change.value < -1e-9 else "held"


def _right_answers(analysis: Analysis) -> Iterator[Guard]:
    pairs = [pair for pair in analysis.evidence.pairs if pair.right is not None]
    if pairs:
        ours, theirs = np.array([(pair.right, pair.baseline_right) for pair in pairs], dtype=float).T
        change = analysis.bootstrap.mean([pair.example for pair in pairs], ours - theirs, -1, 1)
        summary = f"Right answers by `check` {moved(theirs.mean(), ours.mean())}."
        yield Guard(name="check", status=_status(change, SETTINGS.large_fall), summary=summary)


def _metric(analysis: Analysis) -> Iterator[Guard]:
    """Many small wins can outnumber a few large losses, and a judge's wins can outnumber any."""
    if metric := analysis.metric:
        space, goal = analysis.evidence.space, analysis.evidence.goal
        allowed = space.objective.margin if analysis.confirms and goal.kind != "better" else 0.0
        change = metric.change(analysis.bootstrap) - -allowed * metric.span
        status = _status(change, 0.0 if analysis.confirms else SETTINGS.large_fall * metric.span)
        movement = metric.movement()
        yield Guard(name="metric", status=status, summary=f"{movement[0].upper()}{movement[1:]}.")


def _refused(pair: Comparison) -> tuple[bool, bool]:
    """A model's own refusal is no failure where it wins: the task may call for one."""
    sides = (
        (pair.missing == "candidate", pair.fault, pair.answer, pair.score != 1),
        (pair.missing == "baseline", pair.baseline_fault, pair.baseline_answer, pair.score != 0),
    )
    ours, theirs = (
        failed or (fault or "").startswith(REFUSED) or (did_not_win and bool(_DECLINES.match(answer)))
        for failed, fault, answer, did_not_win in sides
    )
    return ours, theirs


def _faulted(counts: Callable[[str], bool]) -> Callable[[Comparison], tuple[bool, bool]]:
    return lambda pair: (
        bool(pair.fault and counts(pair.fault)),
        bool(pair.baseline_fault and counts(pair.baseline_fault)),
    )


# Apart, so that fewer failures of one kind cannot hide more of another.
_FAILURES = {
    "refusals": ("Refusals and missing answers", _refused),
    "gates": ("Answers that fail a gate", _faulted(lambda fault: not fault.startswith((REFUSED, UNMET)))),
    "must": ("Answers that fail a `must` question", _faulted(lambda fault: fault.startswith(UNMET))),
}


def _failures(analysis: Analysis) -> Iterator[Guard]:
    pairs = analysis.evidence.pairs
    for name, (label, fails) in _FAILURES.items():
        ours, theirs = np.array([fails(pair) for pair in pairs], dtype=float).T
        if not (ours.any() or theirs.any()):
            continue
        change = analysis.bootstrap.mean([pair.example for pair in pairs], theirs - ours, -1, 1)
        # A `must` question is as noisy as a check. The other failures are rare, and users see each one.
        status = _status(change, SETTINGS.large_fall / (1 if name == "must" else 2))
        summary = f"{label} {moved(theirs.mean(), ours.mean())}."
        if status != "held":
            failed = [pair for pair, is_failed in zip(pairs, ours, strict=True) if is_failed]
            faults = Counter(pair.fault for pair in failed if pair.fault).most_common(1)
            summary += f" Most often, {faults[0][0].rstrip('.')}." if faults else first_cause(failed)
        yield Guard(name=name, status=status, summary=summary)


def commonest_shares(analysis: Analysis) -> tuple[float, float]:
    """The share of the candidate's answers that are its commonest one, and the same for the baseline.

    A fixed reply can fool a judge. It cannot fool a metric, under which one label may be right for most rows.
    """
    pairs = analysis.evidence.pairs
    answered = [pair for pair in pairs if pair.answer.strip() and pair.baseline_answer.strip()]
    by_metric = analysis.evidence.space.judge is None or any(pair.stage == "metric" for pair in pairs)
    if by_metric or len({pair.example for pair in answered}) < 2:
        return 0.0, 0.0
    ours, theirs = (
        max(Counter(" ".join(text.casefold().split()) for text in texts).values()) / len(answered)
        for texts in ([pair.answer for pair in answered], [pair.baseline_answer for pair in answered])
    )
    return ours, theirs


def is_mostly_one_reply(analysis: Analysis) -> bool:
    """A fixed reply with a few slips. A right answer to lopsided inputs can look the same."""
    (ours, theirs), (above, below) = commonest_shares(analysis), SETTINGS.one_reply_shares
    return ours >= above and theirs < below


def _variety(analysis: Analysis) -> Iterator[Guard]:
    ours, theirs = commonest_shares(analysis)
    if ours == 1 > theirs:
        summary = "It gave one fixed reply to every input, and the baseline did not."
        yield Guard(name="variety", status="worse", summary=summary)


def _segments(analysis: Analysis, pairs: Sequence[Comparison]) -> Iterator[Guard]:
    evidence = analysis.evidence
    if (column := evidence.space.segment) is None:
        return
    groups: dict[str, list[Comparison]] = defaultdict(list)
    for pair in pairs:
        if pair.score is not None:
            groups[evidence.rows[pair.example].get(column, "")].append(pair)
    large = SETTINGS.large_segment_fall * evidence.goal.scale
    fallen: list[tuple[int, float, str]] = []
    for name, group in groups.items():
        change = analysis.score(group) - analysis.floor
        is_worse = change.upper(SETTINGS.guard_alpha / len(groups)) < 0
        if is_worse or (change.value <= -large and change.upper(SETTINGS.segment_doubt / len(groups)) < 0):
            tally = Counter(pair.score for pair in group)
            words = (
                f"Where {column} is {name!r}, it won {tally[1]} and lost {tally[0]} of {len(group)} pairs."
            )
            fallen.append((0 if is_worse else 1, change.value, words))
    fallen.sort()
    summary = " ".join(words for *_, words in fallen[:_SEGMENTS_NAMED])
    yield Guard(
        name="segment",
        status=_ORDER[fallen[0][0]] if fallen else "held",
        summary=summary or f"No value of {column} is clearly worse, among the {len(groups)} tested.",
    )
