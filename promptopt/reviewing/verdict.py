"""What a person's labels mean for a run, in words and in its decision."""

from collections import Counter
from collections.abc import Iterable

from promptopt.decision.controls import is_much_longer
from promptopt.decision.evidence import Evidence
from promptopt.decision.rule import Labels, decide, under_labels
from promptopt.report.figures import holdout_pairs
from promptopt.results import Decision, Result, Review
from promptopt.reviewing.check import Check, Scores
from promptopt.reviewing.labels import RUN_LABELS, labelled_in
from promptopt.spec.goal import Goal
from promptopt.store.folder import RunFolder


def check_of(folder: RunFolder, result: Result) -> Check:
    even = 0.5 if result.goal == "better" else 0.5 - Goal.of(folder.space()).margin
    return Check(holdout_pairs(folder), even)


def under_stored_labels(folder: RunFolder, result: Result) -> Result:
    """For a result that is made anew, such as after its file was lost."""
    if result.winner is None or not (labelled := labelled_in(folder.path / RUN_LABELS)):
        return result
    check = check_of(folder, result)
    sides = {pair_id: labelled[pair_id].label for pair_id in check.shown if pair_id in labelled}
    located = result.model_copy(update={"folder": folder.path})
    return reviewed(located, check, check.scores(sides)) if sides else result


def reviewed(result: Result, check: Check, scores: Scores) -> Result:
    """The result as these labels leave it, whatever earlier labels had done."""
    earlier = result.review
    decision = earlier.decision_before if earlier else result.decision
    reason = earlier.reason_before if earlier else result.reason
    if len(scores) < check.least_labels:
        return result.model_copy(update={"decision": decision, "reason": reason, "review": None})
    outcome = check.outcome(scores)
    if outcome == "undecided" and len(scores) < len(check.shown):
        # While labelling can go on, any tally would give away who wrote which answer.
        summary = "A person has begun to label pairs blind, and the labels do not decide yet."
    else:
        summary = _summary(check, scores, outcome, result.goal)
    review = Review(labels=len(scores), outcome=outcome, decision_before=decision, summary=summary)
    return under_review(result.model_copy(update={"decision": decision, "reason": reason}), review)


def under_review(result: Result, review: Review) -> Result:
    """The judge's result as a review of its winner leaves it."""
    decision, reason = result.decision, result.reason
    review = review.model_copy(update={"decision_before": decision, "reason_before": reason})
    if (settled := _settled(result, review.outcome)) != decision:
        verb = "settled" if decision == "needs_review" else "overturned"
        decision, reason = settled, f"A blind review {verb} the search's result. {review.summary}"
    return result.model_copy(update={"decision": decision, "reason": reason, "review": review})


def _settled(result: Result, labels: Labels) -> Decision:
    if labels != "undecided" and result.holdout and result.holdout.planned:
        return decide(Evidence.of_run(RunFolder(result.folder), result), labels).decision
    # A run of format 1 lacks the controls that today's rule asks for, so its stored decision stands in.
    return under_labels(result.decision, labels, is_open=result.decision == "needs_review")


def _summary(check: Check, scores: Scores, outcome: str, goal: str) -> str:
    not_longer = [score for name, score in scores.items() if not is_much_longer(check.shown[name].judged)]
    mostly_longer = 2 * len(not_longer) < len(scores)
    if outcome == "better":
        finding = "The finalist is better." if goal == "better" else "The finalist is within the margin."
    elif outcome == "not_better":
        finding = "The finalist is longer, and worse." if mostly_longer else "The finalist is worse."
    elif 2 * sum(scores.values()) > len(scores):
        finding = "The finalist is ahead, but that could be chance."
    else:
        finding = f"So far the finalist looks {'only longer, and ' if mostly_longer else ''}no better."
    sentences = [finding, f"By a person's blind labels it {_tally(scores.values())}."]
    if len(not_longer) == len(scores):
        sentences.append("In none of them was its answer much longer.")
    elif not_longer:
        sentences.append(f"Where its answer was not much longer, it {_tally(not_longer)}.")
    else:
        sentences.append("In all of them its answer was the longer.")
    return " ".join(sentences)


def _tally(scores: Iterable[float]) -> str:
    count = Counter(scores)
    return f"won {count[1]}, tied {count[0.5]} and lost {count[0]} of {count.total()} pairs"
