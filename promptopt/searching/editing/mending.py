"""Under the goal `better`: which edits of a rewrite are tested, on which rows, and beside which others."""

from collections import Counter
from collections.abc import Sequence
from math import fsum

from promptopt.proposers.draft import Draft, Edit
from promptopt.proposers.writer import ProposedEdit
from promptopt.records import Comparison
from promptopt.samplers.edits import EditTest
from promptopt.searching.editing.leader import Leader
from promptopt.searching.editing.trials import EditTrial, Sides, second_try, sides, undone
from promptopt.stats.overlap import content_words

EDITS_A_REWRITE = 12
FEW_CHANGES = 3
"""A rewrite that changes more of the user's sentences than this is not held to have meant each."""
ROWS_TO_SETTLE = 200
TELLING_OVERLAP = 2

UNAIMED = "no failure points to this sentence"


def aim(leader: Leader, proposed: ProposedEdit, is_sweeping: bool) -> list[str]:
    """The rows that an edit seems to bear on, the likeliest first."""
    edit = proposed.edit
    old, new = content_words(edit.old), content_words(f"{edit.new} {proposed.successor}")
    # Where everything is reworded, that a row calls on a sentence is no reason to test its new wording.
    pointed = leader.sampler.pointed_at(old ^ new if is_sweeping else old | new, taken=old - new)
    # A change to an earlier edit must not lose what that one won.
    won = (
        row for one in leader.kept_at(edit) for row in (*one.undoing.rows_with(1), *one.test.rows_with(1)[:1])
    )
    return [*dict.fromkeys([*proposed.rows, *pointed[:2], *won, *pointed])]


async def keep_helpful(leader: Leader, usable: Sequence[EditTrial]) -> None:
    """Each edit is left out in turn from the rewrite, since a row may need several."""
    trials = _worth_testing(usable)
    whole = leader.draft.with_edits(trial.edit for trial in trials)
    await leader.test(
        {
            trial: sides(leader.draft, trial.edit, [other.edit for other in trials if other is not trial])
            for trial in trials
        }
    )
    for trial in trials:
        trial.may_be_masked = len(trials) > 1 and not any(one.kept for one in trials)
    # Two edits that do the same each seem needless beside the other, so such a one is tried alone.
    for trial in trials if len(trials) > 1 else ():
        tied = [row for row in trial.test.aimed_at if _both_right(trial.test.pairs.get(row))]
        if tied and not (trial.kept or trial.is_settled):
            await _test_alone(leader, trial, tied)
    if leader.evidence.scoring.evaluator.task.space.metric and leader.draft.texts != whole.texts:
        await _check_wins(leader, trials, whole)
    for trial in trials:
        await _remove_cause(leader, trial, usable)


async def settle(leader: Leader) -> None:
    """Spare calls go to edits that may shift every row a little, or that a bad edit beside them masked."""
    for trial in sorted(leader.trials, key=lambda trial: -leader.sampler.chances(trial.test).helps):
        is_outdated = leader.draft.current(trial.edit.place) != trial.edit.old
        if trial.kept or trial.is_settled or is_outdated or trial.why == UNAIMED:
            continue
        if trial.may_be_masked:
            trial.test = trial.test.afresh(trial.test.aimed_at)
        if leader.sampler.finding(trial.test) == "unclear":
            await leader.test({trial: sides(leader.draft, trial.edit)}, ROWS_TO_SETTLE)
            await _remove_cause(leader, trial, ())


def _worth_testing(trials: Sequence[EditTrial]) -> list[EditTrial]:
    stray = [trial for trial in trials if trial.test.removes and not trial.test.aimed_at]
    for trial in stray if len(stray) > FEW_CHANGES else ():
        trial.why = UNAIMED
    aimed = [trial for trial in trials if trial.test.aimed_at]
    others = [trial for trial in trials if not trial.test.aimed_at and trial.why != UNAIMED]
    # Beside edits aimed at failures, one that is not is mostly padding, and waits for spare calls.
    return (aimed if len(aimed) >= len(others) else aimed + others)[:EDITS_A_REWRITE]


async def _test_alone(leader: Leader, trial: EditTrial, rows: Sequence[str]) -> None:
    trial.test = trial.test.afresh(rows)
    await leader.test({trial: sides(leader.draft, trial.edit)})


async def _check_wins(leader: Leader, trials: Sequence[EditTrial], whole: Draft) -> None:
    """An edit won beside all the others of its rewrite, and may have needed some that were left out."""
    first_wins = {trial: row for trial in trials if trial.kept for row in trial.test.rows_with(1)[:1]}
    if not first_wins:
        return
    rows = [*dict.fromkeys(first_wins.values())]
    [pairs] = await leader.evidence.compare([(leader.draft.candidate, whole.candidate, rows)])
    lost = {pair.example for pair in pairs if pair.score == 0}
    for trial in (trial for trial, row in first_wins.items() if row in lost):
        won, near = trial.test.rows_with(1), trial.edit.place[:2]
        leader.take_out(trial, "it helped only beside edits that were left out")
        await _test_alone(leader, trial, won)
        beside = [one for one in trials if one.edit.place[:2] == near and not one.edit.old]
        beside = [one for one in beside if not (one is trial or one.kept or one.is_settled)]
        # One that was written for other rows is no part of this one.
        beside = [one for one in beside if not one.test.aimed_at or set(won) & set(one.test.aimed_at)]
        if beside and not trial.kept:
            trial.test, edits = trial.test.afresh(won), [one.edit for one in beside]
            together = leader.draft.with_edits([*edits, trial.edit]).candidate
            await leader.test({trial: (together, second_try(leader.draft))})
            if not trial.kept:
                continue
            for one in beside:
                one.kept, one.why = True, "it is needed together with an edit beside it"
                leader.draft = leader.draft.with_edits([one.edit])


def _both_right(pair: Comparison | None) -> bool:
    """As far as can be told: a judge's tie does not say."""
    return bool(
        pair and pair.score == 0.5 and (pair.stage == "identical" if pair.value is None else pair.value > 0)
    )


async def _remove_cause(leader: Leader, addition: EditTrial, rewrite: Sequence[EditTrial]) -> None:
    """A new sentence may help only by overruling one of the user's, and then that one should go."""
    if not addition.kept or addition.edit.old or not (removal := _suspect(leader, addition, rewrite)):
        return
    won, without = addition.test.rows_with(1), leader.draft.with_edits([undone(leader.draft, addition.edit)])
    if removal not in leader.trials:
        leader.trials.append(removal)
    # These rows were picked for the usual second try's losing on them.
    await _test_on(
        leader, removal, won, (without.with_edits([removal.edit]).candidate, second_try(without, "-----"))
    )
    if removal.kept:
        leader.take_out(addition, "it overruled a sentence that was then removed")
        await _test_on(leader, addition, won, sides(leader.draft, addition.edit))
    elif not removal.is_settled:
        # The rows need the new sentence, and may still be misled by the old one.
        await _test_on(leader, removal, won, sides(leader.draft, removal.edit))


async def _test_on(leader: Leader, trial: EditTrial, rows: Sequence[str], both: Sides) -> None:
    """Afresh, and with no credit for being aimed at these rows, since no failure pointed to them."""
    trial.test = EditTest(trial.test.words, prompted=rows, removes=trial.test.removes)
    await leader.test({trial: both})


def _suspect(leader: Leader, addition: EditTrial, rewrite: Sequence[EditTrial]) -> EditTrial | None:
    """The removal of the user's sentence that is about the same thing as a new one."""
    won, draft = set(addition.test.rows_with(1)), leader.draft
    for trial in rewrite:
        if not (trial.edit.new or trial.kept or trial.is_settled) and won.intersection(trial.test.aimed_at):
            return trial
    own = {
        place: content_words(sentence.words)
        for name in draft.own
        for place, sentence in draft.sentences(name).items()
        if place not in draft.edits and not place.addition
    }
    others = (content_words(edit.new) for edit in draft.edits.values() if edit != addition.edit)
    uses = Counter(word for words in (*own.values(), *others) for word in words)
    # A shared word tells more the fewer sentences have it, and if the mended rows have it too.
    new, cues = content_words(addition.edit.new), leader.sampler.inputs.cues(sorted(won))
    overlap = {
        place: fsum((1 + (word in cues)) / uses[word] for word in words & new) for place, words in own.items()
    }
    for place in sorted(overlap, key=lambda place: -overlap[place])[:1]:
        edit = Edit(place, draft.current(place), "")
        if overlap[place] >= TELLING_OVERLAP and not leader.checks.fault(draft, edit):
            return EditTrial.of(draft, edit, addition.test.prompted)
    return None
