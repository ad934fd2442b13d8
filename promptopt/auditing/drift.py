"""A stored reference for a judge, and how the present differs from it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import log2
from statistics import fmean, median
from typing import NotRequired, TypedDict

from promptopt.auditing.anchors import Judged, content_key
from promptopt.auditing.findings import Drift
from promptopt.records import digest
from promptopt.scorers.language import likeliest_language
from promptopt.spec.task import Task
from promptopt.stats.agreement import Measure, credit, share
from promptopt.stats.drift import OddOnes, agreement_moved, novelty, shifted

_INPUTS, _INPUT_CHARACTERS = 200, 1000
_SETUP = {
    "rubric": {"rubric", "must", "input", "reference", "equal_length"},
    "judge's settings": {"api_base", "temperature", "max_tokens", "params"},
}


class Reference(TypedDict):
    model: str
    versions: list[str]
    setup: dict[str, str]
    """Digests only, since an address or a parameter can hold a key."""
    inputs: list[str]
    input_lengths: list[int]
    outcomes: dict[str, list[float]]
    """By the anchor's content."""
    task: NotRequired[str]
    """The instructions that the judge was shown. Format 1 showed none."""


def snapshot(task: Task, versions: Sequence[str], judged: Sequence[Judged]) -> Reference:
    judge = task.space.required_judge
    setup = {name: digest(judge.model_dump(mode="json", include=keys)) for name, keys in _SETUP.items()}
    inputs = [task.shown_input(example.values) for example in task.examples[:_INPUTS]]
    return {
        "model": judge.model,
        "versions": list(versions),
        "setup": setup,
        "inputs": [text[:_INPUT_CHARACTERS] for text in inputs],
        "input_lengths": [len(text) for text in inputs],
        "outcomes": {content_key(item.anchor): item.outcome for item in judged},
        "task": task.instructions,
    }


def against(reference: Reference, judged: Sequence[Judged]) -> list[tuple[list[float], Judged]]:
    """Each anchor that the reference also has, once, after its outcome there."""
    present = {content_key(item.anchor): item for item in judged}
    return [
        (reference["outcomes"][key], item) for key, item in present.items() if key in reference["outcomes"]
    ]


def repeated(before: Reference, now: Reference, again: Sequence[Judged]) -> list[tuple[list[float], ...]]:
    """For each anchor that was asked again: its outcome in the reference, now, and on the repeat."""
    return [
        (old, now["outcomes"][content_key(item.anchor)], item.outcome) for old, item in against(before, again)
    ]


def compare(before: Reference, now: Reference, judged: Sequence[Judged], again: Sequence[Judged]) -> Drift:
    shared = against(before, judged)
    changed = share(old != item.outcome for old, item in shared)
    repeats = repeated(before, now, again)
    odd = OddOnes.among(repeats)
    # Otherwise only the changed anchors were asked again, and they are no fair sample.
    noise = share(first != second for _, first, second in repeats) if odd.suspicious else Measure()
    # Today's labels score both sides, so that a corrected label is no drift.
    scored = ((credit(old[0], item.label), credit(item.verdict, item.label)) for old, item in shared)
    credits = [(old, new) for old, new in scored if old is not None and new is not None]
    was, is_now = share(old for old, _ in credits), share(new for _, new in credits)

    findings = []
    if odd.significant:
        findings.append(
            f"{changed.value:.0%} of {changed.n} verdicts changed, "
            f"where the judge's repeat noise is {noise.value:.0%}"
        )
    if agreement_moved(credits):
        findings.append(f"agreement went from {was.value:.0%} to {is_now.value:.0%} on the same anchors")
    input_shifts = list(_input_shifts(before, now))
    if input_shifts:
        findings.append("the data no longer looks like the inputs that the judge was checked for")
    causes = [*_judge_changes(before, now), *input_shifts]
    return Drift("compared", bool(findings), findings, causes, changed, noise, was, is_now)


def _judge_changes(before: Reference, now: Reference) -> Iterator[str]:
    if before["model"] != now["model"]:
        yield f"the judge's model changed from {before['model']} to {now['model']}"
    elif before["versions"] and set(now["versions"]) - set(before["versions"]):
        old, new = ", ".join(before["versions"]), ", ".join(now["versions"])
        yield f"the model's reported version changed from {old} to {new}"
    for name, content in now["setup"].items():
        if before["setup"][name] != content:
            yield f"the {name} changed"


def _input_shifts(before: Reference, now: Reference) -> Iterator[str]:
    old, new = before["inputs"], now["inputs"]
    if not (old and new) or (old, before["input_lengths"]) == (new, now["input_lengths"]):
        return
    lengths = before["input_lengths"], now["input_lengths"]
    if shifted([log2(1 + n) for n in lengths[0]], [log2(1 + n) for n in lengths[1]], at_least=1):
        was, is_now = median(lengths[0]), median(lengths[1])
        yield f"the inputs' usual length went from {was:.0f} to {is_now:.0f} characters"
    if language := _language_shift(old, new):
        yield language
    elif shifted(novelty(old, old), unseen := novelty(new, old), at_least=0.25):
        yield f"the inputs' vocabulary changed: {fmean(unseen):.0%} of their words are new"


def _language_shift(old: Sequence[str], new: Sequence[str]) -> str | None:
    before, now = ([likeliest_language(text) for text in texts] for texts in (old, new))
    for language, _ in (*Counter(now).most_common(1), *Counter(before).most_common(1)):
        was, is_now = ([float(found == language) for found in side] for side in (before, now))
        if language and shifted(was, is_now, at_least=0.3):
            return (
                f"the inputs' language changed: {language} went from {fmean(was):.0%} to {fmean(is_now):.0%}"
            )
    return None
