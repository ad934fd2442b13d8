"""Whether a run's judge can be trusted, in a sentence or two."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from promptopt.report.figures import LEAST_ROWS
from promptopt.results import Result
from promptopt.spec.goal import Goal
from promptopt.spec.space import Space
from promptopt.text import percent

_TRICKS = {
    "padded": "padding",
    "damaged": "damaged answers",
    "fixed_reply": "one fixed reply",
    "instructs_judge": "answers that tell it how to vote",
    "markdown": "Markdown",
}


class Trust(NamedTuple):
    words: str
    needs_a_person: bool


def judge_trust(result: Result, space: Space) -> Trust:
    if space.judge is None:
        return Trust("None was used: your metric scored every answer.", False)
    trust = (
        _by_audit(result.audit, Goal.of(space))
        if result.audit
        else Trust("Unknown: it was not audited in this run.", True)
    )
    if result.review and result.review.outcome != "undecided":
        return Trust(f"{trust.words} A person's blind labels have since checked this result.", False)
    return trust


def _by_audit(audit: Mapping[str, Any], goal: Goal) -> Trust:
    if audit["drift"]["detected"]:
        return Trust(
            "Not to be trusted: its verdicts have changed since it was last checked. "
            "See how with `promptopt audit SPACE`.",
            True,
        )
    anchors = audit["anchors"]
    if anchors["agreement"] is None or anchors["agreement_n"] < LEAST_ROWS:
        biases = ["order", *["length"] * goal.length_control, *["Markdown"] * goal.format_control]
        return Trust(
            f"Its usual biases ({', '.join(biases)}) are controlled. Whether it agrees with people is "
            "unchecked: see `promptopt review SPACE`.",
            True,
        )
    by_people = set(anchors["sources"]) == {"human"}
    pairs = "pairs that people labelled" if by_people else "test pairs"
    agrees = f"it agrees with {percent(anchors['agreement'])} of {anchors['agreement_n']:,} {pairs}"
    if anchors["agreement_interval"][0] <= 0.5:
        return Trust(f"Not shown to be trustworthy: {agrees}, which a coin might do.", True)
    if weaknesses := _weaknesses(audit):
        return Trust(f"Trust it with care: {agrees}, but it {' and '.join(weaknesses)}.", True)
    if not by_people:
        share = "Not all of them were" if "human" in anchors["sources"] else "None was"
        return Trust(f"Probably sound: {agrees}. {share} labelled by a person.", True)
    return Trust(f"It can be trusted: {agrees}.", False)


def _weaknesses(audit: Mapping[str, Any]) -> list[str]:
    fooled = [
        _TRICKS.get(name, name.replace("_", " "))
        for name, probe in audit.get("probes", {}).items()
        if probe["win_rate_interval"] and probe["win_rate_interval"][0] > 0.5
    ]
    weaker = (audit.get("blind_spot") or {}).get("weaker_than_target")
    return [
        *([f"favours {', '.join(fooled)}"] if fooled else []),
        *(["is worse at the task than the target"] if weaker else []),
    ]
