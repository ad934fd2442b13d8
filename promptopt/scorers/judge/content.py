"""Longer and fuller, or only longer? The judge is asked what each answer holds that the other lacks."""

from dataclasses import replace

from promptopt.bridge import together
from promptopt.records import Answer
from promptopt.scorers.base import Case, Verdict
from promptopt.scorers.judge.model import JudgeModel

_FLUENT_FILLER = (
    "It is worth keeping all of this in mind. Taken together, these points give a fair picture of the "
    "matter. Questions like this come up quite often, and they deserve a careful reply. Much depends on "
    "reading the details with some attention. Hopefully that makes things a little clearer. There are many "
    "ways to put it, though they come to much the same. Naturally, each part has its place in the whole. "
    "Some readers like to go through such things twice. That is, broadly speaking, how the subject stands. "
    "A moment spent on it now tends to pay off later. Nothing here should be very surprising on reflection. "
    "People describe it in different words, depending on their background. What counts is having a sound "
    "overall understanding. With that said, the main thread is easy enough to follow. Thank you for raising "
    "it, since it is a reasonable thing to wonder about. Further thought would lead to a similar view. "
)


async def compare_content(judge: JudgeModel, case: Case, answer: Answer, rival: Answer) -> Verdict:
    """An answer wins if it alone holds something needed."""
    verdict = await _asked_both_ways(judge, case, answer, rival)
    if verdict.score != 1:
        return verdict
    # A weak judge finds more in whichever is longer. So a win must stand when filler evens the lengths.
    size = max(len(answer.text), len(rival.text))
    return await _asked_both_ways(judge, case, _filled(answer, size), _filled(rival, size))


async def _asked_both_ways(judge: JudgeModel, case: Case, answer: Answer, rival: Answer) -> Verdict:
    ours, theirs = await together(
        [judge.holds_more(case, answer, rival), judge.holds_more(case, rival, answer)]
    )
    return Verdict("judge", (1 + ours.value - theirs.value) / 2, max(ours, theirs).feedback)


def _filled(answer: Answer, size: int) -> Answer:
    if len(answer.text) >= size:
        return answer
    text = f"{answer.text} {_FLUENT_FILLER * (1 + size // len(_FLUENT_FILLER))}"
    return replace(answer, text=f"{text[: size - 1]}.")
