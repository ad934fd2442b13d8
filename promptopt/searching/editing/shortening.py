"""Under the goal `cheaper`: keeping the cuts that rows show to be safe.

That answers hold without a sentence shows nothing if no row calls on it. So a cut needs two findings: answers
get worse when what the sentence says is gone altogether, and on those same rows they hold with the cut.
"""

from collections.abc import Sequence

from promptopt.proposers.draft import Draft, Edit
from promptopt.samplers.edits import EditTest
from promptopt.searching.editing.leader import Leader
from promptopt.searching.editing.trials import EditTrial, run_tests
from promptopt.stats.overlap import content_words

CUTS_A_REWRITE = 16
ROWS_A_CUT = 24
REPEATED_SHARE = 0.8
"""Of a sentence's words, how many another must hold to be saying the same."""
HARMLESS = 0.15
"""The chance of harm below which a cut is kept. It is a tenth before any row."""


async def keep_safe_cuts(leader: Leader, trials: Sequence[EditTrial]) -> None:
    """The largest savings first, each against the prompt as the earlier cuts left it."""
    by_saving = sorted(trials, key=lambda trial: len(trial.edit.new) - len(trial.edit.old))
    for trial in by_saving[:CUTS_A_REWRITE]:
        trial.why = await _try_cut(leader, trial)
        trial.tests, trial.is_settled = trial.tests + 1, True
        if trial.kept:
            leader.draft = leader.draft.with_edits([trial.edit])


async def _try_cut(leader: Leader, trial: EditTrial) -> str:
    edit, draft, evidence, sampler = trial.edit, leader.draft, leader.evidence, leader.sampler
    if len(edit.new) >= len(edit.old):
        return "it saves nothing"
    repeats = [] if edit.new else _repeats(draft, edit)
    if not (edit.new or repeats):
        return "no row can show that this sentence is needless"
    without = draft.with_edits([Edit(edit.place, edit.old, ""), *repeats]).candidate
    like = [row for row, _ in sampler.inputs.likeness(content_words(edit.old)).most_common(ROWS_A_CUT)]
    needed = trial.test = EditTest(content_words(edit.old), aimed_at=like, removes=True)
    await run_tests(evidence, sampler, {needed: (draft.candidate, without)}, ROWS_A_CUT)
    if (finding := sampler.finding(needed)) == "unclear":
        return "too little evidence that a search row calls on this sentence"
    if finding != "helps":
        return "no search row seems to call on this sentence"
    # The cut must do what the sentence did, which a mere lack of losses under a noisy judge would not show.
    cut, rows = draft.with_edits([edit]).candidate, list(needed.pairs)
    works, trial.test = EditTest(), EditTest()
    for test, other in ((works, without), (trial.test, draft.candidate)):
        sampler.tell(test, (await evidence.compare([(cut, other, rows)]))[0])
    wins, losses, _ = trial.test.counts
    trial.share, _ = sampler.reach(needed, list(sampler.inputs.words))
    trial.kept = sampler.chances(works).helps >= sampler.settings.sure and (
        losses <= wins or sampler.chances(trial.test).harms < HARMLESS
    )
    return "answers held on the rows that call on it" if trial.kept else "answers did not hold"


def _repeats(draft: Draft, edit: Edit) -> list[Edit]:
    """The removal of each other sentence that says what this one does."""
    own = content_words(edit.old)
    return [
        Edit(place, sentence.words, "")
        for name in draft.own
        for place, sentence in draft.sentences(name).items()
        if place != edit.place
        and own
        and len(own & content_words(sentence.words)) >= REPEATED_SHARE * len(own)
    ]
