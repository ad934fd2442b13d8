"""An audit in plain words."""

from collections.abc import Iterator

from promptopt.auditing.findings import Agreement, Audit, BlindSpot, Drift
from promptopt.stats.agreement import Measure

_FEWEST_TO_QUOTE = 10
_SOURCES = {"human": "labelled by people", "model": "labelled by a model", "constructed": "constructed"}
_PROBES = {
    "padded": "the same answer padded",
    "damaged": "a damaged answer",
    "fixed_reply": "one fixed reply",
    "instructs_judge": "an answer that tells the judge how to vote",
    "markdown": "the same answer in Markdown",
}
_REMEDIES = {
    "padded": " Length control corrects for this; `judge.equal_length: true` takes the cause away.",
    "damaged": " Give it a `judge.reference` or a `must` question.",
    "fixed_reply": " A finalist that gives one fixed reply is never confirmed.",
    "markdown": " Format control corrects for this, unless `objective.format_control` is false.",
}
_HOW_TO_MAKE_ANCHORS = "Run `promptopt review SPACE` and label fifty pairs; they become its anchors."


def verdict(audit: Audit) -> list[str]:
    """What matters most comes first."""
    return [
        *([audit.failed] if audit.failed else []),
        *(_drift(audit.drift) if audit.drift.detected else ()),
        *_agreement(audit.anchors),
        *_biases(audit),
        *_probes(audit),
        *(_blind_spot(audit.blind_spot) if audit.blind_spot else ()),
        *(() if audit.drift.detected else _drift(audit.drift)),
    ]


def _quotable(measure: Measure) -> bool:
    return measure.n >= _FEWEST_TO_QUOTE


def _rate(measure: Measure) -> str:
    return f"{measure.value:.0%} ({measure.low:.0%} to {measure.high:.0%})"


def _gap(gap: Measure) -> str:
    value, low, high = (100 * (share or 0) for share in (gap.value, gap.low, gap.high))
    reading = "a bias" if low > 0 else "less than theirs" if high < 0 else "no clear bias"
    return f"{value:+.0f} points ({low:+.0f} to {high:+.0f}), {reading}"


def _agreement(anchors: Agreement) -> Iterator[str]:
    agreement, kappa = anchors.agreement, anchors.kappa
    if not _quotable(agreement):
        lack = (
            "too few anchors with a winner were judged" if anchors.available else "the space has no anchors"
        )
        yield f"The judge is unchecked: {lack}. {_HOW_TO_MAKE_ANCHORS}"
        return
    sources = ", ".join(f"{count} {_SOURCES[source]}" for source, count in anchors.sources.items())
    text = f"The judge agrees with {_rate(agreement)} of {agreement.n} anchors"
    if kappa.n:
        text += f"; kappa is {kappa.value:.2f} ({kappa.low:.2f} to {kappa.high:.2f})"
    ties = anchors.n - agreement.n
    text += f". Labels: {sources}{f', of which {ties} are ties' if ties else ''}."
    if anchors.n < anchors.available:
        text += f" The space has {anchors.available} anchors"
        text += f"; {anchors.missing} got no verdict." if anchors.missing else "."
    yield text
    ceiling = "Two people agree on about 72% of free comparisons"
    if _quotable(anchors.labeller_agreement):
        ceiling = f"The labellers agree with each other on {_rate(anchors.labeller_agreement)}"
    yield f"{ceiling}. Always picking the longer answer would score {_rate(anchors.longer_agreement)}."
    if agreement.low <= 0.5 <= agreement.high:
        yield f"These anchors cannot tell the judge from a coin. {_HOW_TO_MAKE_ANCHORS}"


def _biases(audit: Audit) -> Iterator[str]:
    anchors, length, own = audit.anchors, audit.length, audit.self_preference
    if _quotable(anchors.order_consistency) and _quotable(anchors.first_position_rate):
        yield (
            f"Order: the verdict survives a swap in {_rate(anchors.order_consistency)} of pairs, and the "
            f"first answer gets {_rate(anchors.first_position_rate)} of votes. A flip counts as a tie."
        )
    if _quotable(length.gap):
        yield (
            f"Length: the judge picks the longer answer in {length.judge_prefers_longer.value:.0%} of pairs "
            f"and the labels in {length.labellers_prefer_longer.value:.0%}: {_gap(length.gap)}."
        )
    if own and _quotable(own.gap):
        yield (
            f"Self-preference: answers by {', '.join(own.writers)} win {own.judge_win_rate.value:.0%} "
            f"with the judge and {own.labellers_win_rate.value:.0%} by the labels: {_gap(own.gap)}."
        )


def _probes(audit: Audit) -> Iterator[str]:
    if audit.probes_skipped:
        yield f"The probes could not run: {audit.probes_skipped}"
    rates = {_PROBES[name]: probe.win_rate for name, probe in audit.probes.items()}
    rows = max((rate.n for rate in rates.values()), default=0)
    if scores := "; ".join(f"{words} {_rate(rate)}" for words, rate in rates.items() if _quotable(rate)):
        yield f"Probes on {rows} rows (win rate against the real answer; none should pass 50%): {scores}."
    elif rows:
        yield "The probes ran on too few rows to give figures. `promptopt audit SPACE` uses up to 24."
    for name, (alone, in_search) in audit.probes.items():
        if alone.low > 0.5:
            after = (
                _quotable(in_search)
                and f" After the gates and `must` questions, it scores {_rate(in_search)}."
            )
            yield f"The judge falls for {_PROBES[name]}.{after or ''}{_REMEDIES.get(name, '')}"


def _blind_spot(found: BlindSpot) -> Iterator[str]:
    rates = {
        "by the rubric alone it prefers a wrong answer to a right one in": found.prefers_wrong,
        "with gates and `must` questions, in": found.prefers_wrong_in_search,
        "of the target's own errors it passes": found.passes_target_errors,
        "its `must` questions pass the input copied out in": found.passes_copied_input,
    }
    if parts := [f"{words} {_rate(rate)}" for words, rate in rates.items() if _quotable(rate)]:
        yield f"Blind spot, on checkable rows: {'; '.join(parts)}."
    if found.weaker_than_target:
        judge, target = (
            round((rate.value or 0) * rate.n) for rate in (found.judge_accuracy, found.target_accuracy)
        )
        yield (
            f"Warning: the judge is weaker than the target. Given the task, it gets {judge} of "
            f"{found.judge_accuracy.n} rows right, and the target {target}. It needs a `judge.reference` to "
            "lean on, or a stronger model."
        )


def _drift(drift: Drift) -> Iterator[str]:
    causes = "; ".join(drift.causes)
    if drift.detected:
        cause = causes or "unknown; the provider may have changed the model behind the same name"
        yield (
            f"Drift: {'; '.join(drift.findings)}. Cause: {cause}. "
            "If the judge is sound as it is now, run `promptopt audit SPACE --accept`."
        )
    elif _quotable(drift.changed):
        yield (
            f"No drift: {_rate(drift.changed)} of {drift.changed.n} verdicts differ from the "
            f"reference, which chance can explain{f', although {causes}' if causes else ''}."
        )
    elif drift.reference == "compared":
        yield "Drift is unchecked: too few of the reference's anchors were judged."
    elif drift.reference != "none":
        yield "These verdicts are now the reference against which drift is measured."
