"""Whether a finalist is shown to meet its goal, and which pairs are still needed to tell."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

from promptopt.decision.analysis import Analysis, Test
from promptopt.decision.guards import is_mostly_one_reply
from promptopt.decision.holdout_plan import margin_for_power
from promptopt.decision.settings import SETTINGS
from promptopt.records import Control, Draw
from promptopt.results import Decision, Guard, Holdout

Finding = Literal["holds", "worse", "maybe_worse", "for_a_person", "only_length", "within_noise", "behind"]
DECISIONS: dict[Finding, Decision] = {
    "holds": "confirmed",
    "worse": "keep_baseline",
    "maybe_worse": "inconclusive",
    "for_a_person": "needs_review",
    "only_length": "keep_baseline",
    "within_noise": "inconclusive",
    "behind": "keep_baseline",
}
Doubt = Literal["length", "noisy_judge", "as_written", "blanks", "one_reply", "drift"]


def find(analysis: Analysis, guards: Sequence[Guard]) -> Finding:
    statuses = {guard.status for guard in guards}
    if "worse" in statuses:
        return "worse"
    finding = _by_the_pairs(analysis)
    if "doubtful" not in statuses:
        return finding
    return "maybe_worse" if finding in ("holds", "for_a_person", "within_noise") else finding


def _by_the_pairs(analysis: Analysis) -> Finding:
    must_save, cost = analysis.evidence.goal.kind == "cheaper", analysis.cost_ratio
    if must_save and cost.value >= 1:
        return "behind"
    if not (must_save and cost.upper(analysis.alpha) >= 1):
        if _is_only_length(analysis):
            return "only_length"
        if doubt(analysis):
            return "for_a_person"
        if analysis.deciding.holds:
            return "holds"
    return "within_noise" if likeliest(analysis).is_ahead else "behind"


def doubt(analysis: Analysis) -> Doubt | None:
    """Why the judge's word for a finalist is not enough."""
    evidence, test = analysis.evidence, analysis.deciding
    if not test.holds:
        if test.control != "content" and test._replace(floor=analysis.floor).holds:
            return "noisy_judge"
        return "length" if analysis.shift and analysis.as_is.holds else None
    if analysis.loses_as_written or evidence.lacks_as_written:
        return "as_written"
    if not (analysis.without_blanks and analysis.without_blanks.deciding.holds):
        return "blanks"
    return "one_reply" if is_mostly_one_reply(analysis) else "drift" if evidence.drifted else None


def _is_only_length(analysis: Analysis) -> bool:
    """Being brief can be a merit, so a shorter finalist must also be seen to leave needed content out."""
    tests = analysis.controlled
    if (
        doubt(analysis) != "length"
        or len(tests) < len(analysis.controls)
        or any(test.is_ahead for test in tests)
    ):
        return False
    by_content = (test._replace(alpha=SETTINGS.hopeless) for test in tests if test.control == "content")
    return analysis.shift > 0 or any(test.loses for test in by_content)


def likeliest(analysis: Analysis) -> Test:
    """With no control's verdict, the fitted slope says more than the worst case."""
    test = analysis.deciding
    return test if test.control or test.holds else analysis.fitted


def wanted(analysis: Analysis) -> Iterator[tuple[Control, list[Draw]]]:
    """The pairs to judge again, most needed first."""
    evidence = analysis.evidence
    yield "as_written", evidence.awaiting("as_written", SETTINGS.written_pairs)
    if not analysis.controls or analysis.strict.holds or not analysis.is_for_controls:
        return
    first, *further = analysis.controls
    yield first, evidence.awaiting(first)
    for control in further:
        # Asking the content question may halve the first control's level, so a narrow pass waits for it.
        most = analysis.alpha / 2 if control == "content" else analysis.alpha
        held = (
            test._replace(alpha=min(test.alpha, most))
            for test in analysis.controlled
            if test.control != control
        )
        if analysis.is_early or not analysis.as_is.holds or any(test.holds for test in held):
            return
        yield control, evidence.awaiting(control, SETTINGS.few_pairs)
        if any(test.is_ahead for test in analysis.controlled if test.control == control):
            yield control, evidence.awaiting(control)


def is_hopeless(analysis: Analysis) -> bool:
    """Giving up early never adds a false confirmation."""
    return all(test._replace(alpha=SETTINGS.hopeless).loses for test in (analysis.as_is, likeliest(analysis)))


def format_changed_outcome(analysis: Analysis) -> bool:
    if analysis.formatting is None:
        return False
    as_written, plain = analysis.formatting
    if analysis.deciding.holds:
        return analysis.loses_as_written
    return as_written.holds and not plain.holds and not analysis.as_is.holds


def summarise(analysis: Analysis, finding: Finding) -> Holdout:
    evidence, test, formatting = analysis.evidence, analysis.deciding, analysis.formatting
    as_written, plain = (
        (analysis.win_rate(form.pairs).value for form in formatting) if formatting else (None,) * 2
    )
    reported = analysis.as_is if test.control == "content" else test
    return Holdout(
        **analysis.estimate(test).model_dump(),
        n=analysis.rows,
        pairs=len(evidence.scored),
        missing=len(evidence.pairs) - len(evidence.scored),
        planned=evidence.planned,
        strict_bound=min(test.bound, reported.bound),
        floor=reported.floor,
        control=test.control,
        equal_length_bound=test.bound if test.control else None,
        as_written_win_rate=as_written,
        plain_win_rate=plain,
        format_changed_outcome=format_changed_outcome(analysis),
        length_slope=analysis.slope.centre,
        alpha=SETTINGS.alpha / evidence.use**2,
        use=evidence.use,
        rows_to_settle=_rows_to_settle(analysis) if finding == "within_noise" else None,
        saving_per_thousand=analysis.saving_per_thousand,
    )


def _rows_to_settle(analysis: Analysis) -> int:
    """About how many more rows would show the present lead four times in five."""
    test = likeliest(analysis)
    noise = float(test.score.lows.std()) / (test.score.value - test.floor)
    growth = (margin_for_power(analysis.alpha) * noise) ** 2
    return math.ceil(float(f"{analysis.rows * min(max(growth - 1, 0.5), 1e4):.2g}"))
