"""An audit in plain words."""

from collections.abc import Iterator, Mapping
from typing import Any

Section = Mapping[str, Any]

_SOURCES = {"human": "labelled by people", "model": "labelled by a model", "constructed": "constructed"}
_PROBES = {
    "padded": "the same answer padded",
    "damaged": "a damaged answer",
    "fixed_reply": "one fixed reply",
    "instructs_judge": "an answer that tells the judge how to vote",
}
_REMEDIES = {
    "padded": " Length control corrects for this; `judge.equal_length: true` takes the cause away.",
    "damaged": " Give it a `judge.reference` or a `must` question.",
    "fixed_reply": " A finalist that gives one fixed reply is never confirmed.",
}
_BLIND_SPOT = {
    "prefers_wrong": "by the rubric alone it prefers a wrong answer to a right one in",
    "prefers_wrong_in_search": "with gates and `must` questions, in",
    "passes_target_errors": "of the target's own errors it passes",
    "passes_copied_input": "its `must` questions pass the input copied out in",
}
_HOW_TO_MAKE_ANCHORS = "Run `promptopt review SPACE` and label fifty pairs; they become its anchors."


def verdict(audit: Section) -> list[str]:
    """What matters most comes first."""
    return [
        *([audit["failed"]] if audit["failed"] else []),
        *(_drift(audit["drift"]) if audit["drift"]["detected"] else ()),
        *_agreement(audit["anchors"]),
        *_biases(audit),
        *_probes(audit),
        *_blind_spot(audit["blind_spot"] or {}),
        *(() if audit["drift"]["detected"] else _drift(audit["drift"])),
    ]


def _rate(section: Section, name: str) -> str:
    low, high = section[f"{name}_interval"]
    return f"{section[name]:.0%} ({low:.0%} to {high:.0%})"


def _gap(section: Section) -> str:
    low, high = (100 * bound for bound in section["gap_interval"])
    reading = "a bias" if low > 0 else "less than theirs" if high < 0 else "no clear bias"
    return f"{100 * section['gap']:+.0f} points ({low:+.0f} to {high:+.0f}), {reading}"


def _agreement(anchors: Section) -> Iterator[str]:
    if anchors["agreement"] is None:
        lack = "no anchor with a winner was judged" if anchors["available"] else "the space has no anchors"
        yield f"The judge is unchecked: {lack}. {_HOW_TO_MAKE_ANCHORS}"
        return
    sources = ", ".join(f"{count} {_SOURCES[source]}" for source, count in anchors["sources"].items())
    text = f"The judge agrees with {_rate(anchors, 'agreement')} of {anchors['agreement_n']} anchors"
    if anchors["kappa"] is not None:
        low, high = anchors["kappa_interval"]
        text += f"; kappa is {anchors['kappa']:.2f} ({low:.2f} to {high:.2f})"
    ties = anchors["n"] - anchors["agreement_n"]
    text += f". Labels: {sources}{f', of which {ties} are ties' if ties else ''}."
    if anchors["n"] < anchors["available"]:
        text += f" The space has {anchors['available']} anchors"
        text += f"; {anchors['missing']} got no verdict." if anchors["missing"] else "."
    yield text
    ceiling = "Two people agree on about 72% of free comparisons"
    if anchors["labeller_agreement"] is not None:
        ceiling = f"The labellers agree with each other on {_rate(anchors, 'labeller_agreement')}"
    yield f"{ceiling}. Always picking the longer answer would score {_rate(anchors, 'longer_agreement')}."
    low, high = anchors["agreement_interval"]
    if low <= 0.5 <= high:
        yield f"These anchors cannot tell the judge from a coin. {_HOW_TO_MAKE_ANCHORS}"


def _biases(audit: Section) -> Iterator[str]:
    anchors, length, own = audit["anchors"], audit["length"], audit["self_preference"]
    if anchors["order_consistency"] is not None:
        yield (
            f"Order: the verdict survives a swap in {_rate(anchors, 'order_consistency')} of pairs, and the "
            f"first answer gets {_rate(anchors, 'first_position_rate')} of votes. A flip counts as a tie."
        )
    if length["gap"] is not None:
        yield (
            f"Length: the judge picks the longer answer in {length['judge_prefers_longer']:.0%} of pairs and "
            f"the labels in {length['labellers_prefer_longer']:.0%}: {_gap(length)}."
        )
    if own:
        yield (
            f"Self-preference: answers by {', '.join(own['writers'])} win {own['judge_win_rate']:.0%} "
            f"with the judge and {own['labellers_win_rate']:.0%} by the labels: {_gap(own)}."
        )


def _probes(audit: Section) -> Iterator[str]:
    if audit["probes_skipped"]:
        yield f"The probes could not run: {audit['probes_skipped']}"
    ran = {name: probe for name, probe in audit["probes"].items() if probe["win_rate"] is not None}
    if not ran:
        return
    rows = max(probe["win_rate_n"] for probe in ran.values())
    scores = "; ".join(f"{_PROBES[name]} {_rate(probe, 'win_rate')}" for name, probe in ran.items())
    yield f"Probes on {rows} rows (win rate against the real answer; none should pass 50%): {scores}."
    for name, probe in ran.items():
        if probe["win_rate_interval"][0] > 0.5 and probe["win_rate_in_search"] is not None:
            yield (
                f"The judge falls for {_PROBES[name]}. After the gates and `must` questions, "
                f"that scores {_rate(probe, 'win_rate_in_search')}.{_REMEDIES.get(name, '')}"
            )


def _blind_spot(found: Section) -> Iterator[str]:
    parts = [
        f"{words} {_rate(found, name)}" for name, words in _BLIND_SPOT.items() if found.get(name) is not None
    ]
    if parts:
        yield f"Blind spot, on checkable rows: {'; '.join(parts)}."
    if found.get("weaker_than_target"):
        yield (
            f"Warning: the judge is weaker than the target. Given the task, it gets "
            f"{_rate(found, 'judge_accuracy')} right, and the target {_rate(found, 'target_accuracy')}. "
            "It needs a `judge.reference` to lean on, or a stronger model."
        )


def _drift(drift: Section) -> Iterator[str]:
    causes = "; ".join(drift["causes"])
    if drift["detected"]:
        cause = causes or "unknown; the provider may have changed the model behind the same name"
        yield (
            f"Drift: {'; '.join(drift['findings'])}. Cause: {cause}. "
            "If the judge is sound as it is now, run `promptopt audit SPACE --accept`."
        )
    elif drift["reference"] == "compared" and drift["changed"] is not None:
        yield (
            f"No drift: {_rate(drift, 'changed')} of {drift['changed_n']} verdicts differ from the "
            f"reference, which chance can explain{f', although {causes}' if causes else ''}."
        )
    elif drift["reference"] == "compared":
        yield "Drift is unchecked: none of the reference's anchors was judged."
    elif drift["reference"] != "none":
        yield "These verdicts are now the reference against which drift is measured."
