"""Longer and fuller, or only longer? The judge is asked what each answer holds that the other lacks."""

from dataclasses import replace

from promptopt.bridge import together
from promptopt.records import Answer
from promptopt.scorers.base import Case, Verdict
from promptopt.scorers.judge.model import JudgeModel


async def compare_content(judge: JudgeModel, case: Case, answer: Answer, rival: Answer) -> Verdict:
    """An answer wins if it alone holds something needed."""
    ours, theirs = await together(
        [judge.holds_more(case, answer, rival), judge.holds_more(case, rival, answer)]
    )
    if ours.value <= theirs.value:
        return Verdict("judge", 0.5 if ours.value == theirs.value else 0.0, theirs.feedback)
    # A judge that goes by length, or by the answer alone, also finds more in an answer than in itself.
    doubled = replace(answer, text=f"{answer.text}\n\n{answer.text}")
    decoys = await together(judge.holds_more(case, decoy, answer) for decoy in (answer, doubled))
    if any(decoy.value for decoy in decoys):
        return Verdict("judge", 0.0, "The judge also finds more in this answer than in a copy of it.")
    return Verdict("judge", 1.0, ours.feedback)
