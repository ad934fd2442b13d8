"""Pairs of answers for a person to label, made before any search."""

import random
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, islice

from promptopt.bridge import together
from promptopt.data.anchors import labels_file
from promptopt.data.split import split
from promptopt.decision.holdout_plan import plan_with_no_budget
from promptopt.errors import BudgetSpent, CallFailed, InputError, PromptoptError, ProviderDown
from promptopt.evaluator import Evaluator, open_evaluator
from promptopt.loading import load_task
from promptopt.models.request import Transport
from promptopt.proposers.base import History
from promptopt.proposers.examples import variants_of
from promptopt.proposers.writer import VariantWriter, first_draft
from promptopt.records import Anchor, Candidate, Example, digest
from promptopt.reviewing.labels import ID_PREFIX, blind_pair, labelled_in
from promptopt.spec.task import Task
from promptopt.spec.variants import Variants
from promptopt.targets.function import TargetLike

WANTED = 50
MOST_TRIES = 3 * WANTED
AT_ONCE = 10

Progress = Callable[[int, int], None]
"""Given how many pairs are made, and how many are wanted."""


async def pairs_to_label(
    task: Task, target: TargetLike | None, transport: Transport | None, on_progress: Progress | None
) -> tuple[list[Anchor], list[str]]:
    """The baseline's answer beside a random candidate's, and a note if there are fewer than wanted.

    Pairs that have a label come first. Asked again, the cache gives the same others.
    """
    if task.space.judge is None:
        raise InputError(
            f"{task.path or task.space.name} has no `judge`, so it needs no anchors. To check a search's "
            "finalist yourself, name its run: `promptopt review runs/NAME`."
        )
    rows = _never_held_out(task)
    async with open_evaluator(load_task(task, target=target), transport=transport) as evaluator:
        variants = await variants_of(task.space, rows)
        rewritten = await _rewritten(evaluator, variants.baseline, rows)
        if not (task.space.target.is_random or variants.has_options or task.space.writer):
            raise InputError(
                f"{task.path or task.space.name} has one prompt, and a target that does not sample, "
                "so there is no pair to label. Add `slots`, a `writer`, or a `target.temperature` above 0."
            )
        tries = islice(_tries(variants, rewritten, rows), MOST_TRIES)
        made, failed = _labelled(task, rows), 0
        failure: PromptoptError | None = None
        while not isinstance(failure, BudgetSpent | ProviderDown) and (
            wave := list(islice(tries, min(AT_ONCE, max(0, WANTED - len(made)))))
        ):
            if on_progress:
                on_progress(len(made), WANTED)
            for pair in await together(_pair(evaluator, variants.baseline, *one) for one in wave):
                if isinstance(pair, PromptoptError):
                    failure, failed = pair, failed + 1
                elif pair.answer_a.strip() != pair.answer_b.strip():
                    made[pair.id] = pair
    if not made:
        raise failure or InputError(
            f"{task.path or task.space.name}: every prompt gave the baseline's answers, so there is nothing "
            "to label. Add options that change them."
        )
    cause = f"{failed} tries failed. {failure}" if failure else "the other tries gave identical answers."
    short = f"Only {len(made)} of {WANTED} pairs could be made: {cause}"
    return list(made.values()), [short] if len(made) < WANTED else []


def _labelled(task: Task, rows: Sequence[Example]) -> dict[str, Anchor]:
    """From earlier sessions, whose pairs were others if other calls failed."""
    usable = {digest(dict(row.values)) for row in rows}
    earlier = labelled_in(labels_file(task.space)).values()
    return {one.id: one for one in earlier if one.id.startswith(ID_PREFIX) and digest(one.row) in usable}


def _never_held_out(task: Task) -> list[Example]:
    """A larger budget holds out more rows, and a person who has seen a row may write a prompt for it."""
    plan = plan_with_no_budget(task.space, len(task.by_input))
    return sorted(split(task, plan.rows)[0], key=lambda row: digest("label", row.id))


async def _rewritten(evaluator: Evaluator, baseline: Candidate, rows: Sequence[Example]) -> Candidate:
    """The baseline with every usable edit of one rewrite, which the rubric alone guides."""
    if evaluator.task.space.writer is None:
        return baseline
    draft = first_draft(evaluator.task.space, baseline)
    proposed = await VariantWriter(evaluator.client, evaluator.task, rows).propose(History(rows, draft))
    return draft.with_edits(one.edit for one in proposed if not one.fault).candidate


def _tries(
    variants: Variants, rewritten: Candidate, rows: Sequence[Example]
) -> Iterator[tuple[Candidate, Example, int]]:
    """Where the candidate drawn is the baseline, its rewrite or a later sample stands for it."""
    rng = random.Random(variants.space.seed)
    for number, row in enumerate(cycle(rows)):
        choices = tuple(rng.randrange(len(options)) for options in variants.dimensions.values())
        is_usable = any(choices) and row.id not in variants.shown(choices)
        candidate = variants.candidate(choices) if is_usable else rewritten
        resampled = candidate.id == variants.baseline.id and variants.space.target.is_random
        yield candidate, row, number // len(rows) + 1 if resampled else 0


async def _pair(
    evaluator: Evaluator, baseline: Candidate, candidate: Candidate, row: Example, sample: int
) -> Anchor | PromptoptError:
    try:
        answers = await together((evaluator.answer(baseline, row), evaluator.answer(candidate, row, sample)))
    except (CallFailed, BudgetSpent, ProviderDown) as failure:
        return failure
    if refusal := answers[0].refusal or answers[1].refusal:
        return CallFailed(f"The target gave no answer: {refusal}")
    return blind_pair(
        row.id, evaluator.task.shown_input(row.values), row.values, *(one.shown for one in answers)
    )
