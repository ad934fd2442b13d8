"""What the writer did, for people to read."""

from promptopt.proposers.checks import COPIED, PERSONAL
from promptopt.results import EditExample, EditResult, FailureKind, Prompt, Trial, Writing
from promptopt.samplers.leaderboard import measured
from promptopt.samplers.observations import Tally
from promptopt.searching.editing.search import EditSearch
from promptopt.searching.editing.trials import EditTrial
from promptopt.spec.goal import Goal
from promptopt.stats.overlap import content_words
from promptopt.stats.proportions import wilson

KINDS_LISTED = 8
SHARED_WORDS = 2
"""A sentence that shares fewer with each row's input, answer and feedback has gone untested."""


def writing_of(search: EditSearch) -> Writing:
    # An edit that was written again is listed once, by its latest fate.
    latest = {
        (trial.edit.old, trial.edit.new): trial
        for trial in sorted(search.leader.trials, key=lambda one: one.kept)
    }
    trials = sorted(latest.values(), key=lambda trial: (not trial.kept, -trial.effect))
    failures, won = (
        search.leader.failures,
        {row for trial in search.leader.kept for row in trial.test.rows_with(1)},
    )
    scale = _scale(search)
    return Writing(
        rewrites=search.rewrites,
        edits=[_result(search, trial, scale if trial.kept else 1) for trial in trials],
        untested=_untested(search),
        rows_graded=len(failures.grades),
        remaining=[
            FailureKind(
                reason=failures.grades[rows[0]].feedback, rows=len(rows), input=_input(search, rows[0])
            )
            for rows in failures.groups([row for row in failures.known if row not in won])[:KINDS_LISTED]
        ],
    )


def trial_of(search: EditSearch, number: int) -> Trial | None:
    """The edited prompt against the baseline, as measured on a few search rows."""
    scored = [pair for pair in search.sample if pair.score is not None]
    if not scored or scored[0].candidate != search.leader.draft.candidate.id:
        return None
    tally, goal = Tally(), Goal.of(search.task.space)
    for pair in scored:
        tally.add(pair, 0.0)
    win_rate = tally.score / tally.pairs
    low, high = (goal.objective(end, tally.cost_ratio) for end in wilson(tally.score, tally.pairs))
    return Trial(
        number=number,
        prompt=Prompt.of(search.leader.draft.candidate),
        win_rate=win_rate,
        cost_ratio=tally.cost_ratio,
        objective=goal.objective(win_rate, tally.cost_ratio),
        interval=(low, high),
        **measured(tally),
    )


def _scale(search: EditSearch) -> float:
    """Each effect rests on a few picked rows. Together they may not claim more than random rows allow."""
    scores = [pair.score for pair in search.sample if pair.score is not None]
    most = min(scores.count(1) / len(scores) + 0.5 / len(scores) ** 0.5, 1) if scores else 1
    return most / max(sum(trial.effect for trial in search.leader.kept), most)


def _input(search: EditSearch, row: str) -> str:
    return search.task.shown_input(search.task.by_id[row].values)


def _result(search: EditSearch, trial: EditTrial, scale: float) -> EditResult:
    edit, test, example = trial.edit, trial.test, None
    if trial.kept and (rows := [*trial.failures, *test.rows_with(1), *test.rows_with(0.5)]):
        pair, failure = test.pairs[rows[0]], trial.failures.get(rows[0], "")
        example = EditExample(
            input=_input(search, rows[0]), before=pair.baseline_answer, after=pair.answer, failure=failure
        )
    return EditResult(
        text=edit.place.text,
        old=search.leader.draft.original(edit.place) if trial.kept else edit.old,
        # A report goes into a pull request, where a person's details do not belong.
        new="(not shown)" if trial.why in (COPIED, PERSONAL) else edit.new,
        kept=trial.kept,
        why=trial.why,
        rows=len(test.pairs),
        wins=len(test.rows_with(1)),
        losses=len(test.rows_with(0)),
        share=min(trial.share, 1),
        effect=min(trial.effect * scale, 1),
        example=example,
    )


def _untested(search: EditSearch) -> list[str]:
    draft, grades = search.leader.draft, search.leader.failures.grades
    said = {row: content_words(f"{grade.answer} {grade.feedback}") for row, grade in grades.items()}
    seen = [words.union(said.get(row, ())) for row, words in search.leader.sampler.inputs.words.items()]
    sentences = (
        (sentence.words, content_words(sentence.words))
        for name in draft.own
        for place, sentence in draft.sentences(name).items()
        if place not in draft.edits and not place.addition and "{{" not in sentence.words
    )
    return [
        words
        for words, own in sentences
        if len(own) > SHARED_WORDS
        and all(len(own & other) < max(SHARED_WORDS, len(own) / 3) for other in seen)
    ]
