"""Find a better prompt."""

import asyncio
import gc
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from promptopt.bridge import blocking, cancel
from promptopt.budget.forecast import refuse_too_few_dollars
from promptopt.budget.plan import plan_budget
from promptopt.errors import InputError
from promptopt.evaluator import Evaluator, open_evaluator
from promptopt.loading import DataLike, MetricLike, SpaceLike, load_task, with_code
from promptopt.models.request import Transport
from promptopt.report import write_report
from promptopt.results import Result
from promptopt.searching.identity import folder_for, run_id_for
from promptopt.searching.progress import Pace, Progress
from promptopt.searching.run import Run
from promptopt.spec.bundled import example_space
from promptopt.store.folder import STARTED, RunFolder
from promptopt.store.stops import recording_stops
from promptopt.targets.function import TargetLike

if TYPE_CHECKING:
    from promptopt.tracking import Tracker

PROGRESS_SECONDS = 0.5
LEAST_TRACKING_GAP, MOST_TRACKING_GAP = 5.0, 60.0
TRACKING_GAP_GROWTH = 1.3
"""Estimates move less as a search goes on, and each update rewrites the leaders' runs."""
OBJECTS_BETWEEN_COLLECTIONS = 50_000


async def search_async(
    space: SpaceLike | None = None,
    *,
    out: str | Path | None = None,
    data: "DataLike | None" = None,
    target: TargetLike | None = None,
    metric: MetricLike | None = None,
    seed: int | None = None,
    storage: str | None = None,
    track: bool = True,
    on_progress: Callable[[Progress], None] | None = None,
    transport: Transport | None = None,
) -> Result:
    """Search a space, or the built-in example, and test the best candidate on held-out rows.

    The same call again resumes. With a function as `target` or `metric` that takes the same `out`, since
    its code may have changed. `storage` is a PostgreSQL URL that several workers share. `track=False`
    leaves out MLflow and the report. `transport` serves every request in place of litellm.
    """
    task = with_code(
        load_task(example_space() if space is None else space, data, target=target, metric=metric)
    )
    if seed is not None:
        if seed < 0:
            raise InputError(f"The seed must be 0 or more, and is {seed}.")
        task = replace(task, space=task.space.model_copy(update={"seed": seed}))
    refuse_too_few_dollars(task, plan_budget(task))
    shared = bool(storage and storage.startswith("postgres"))
    folder = folder_for(task, out, storage, resumable=not (target or transport or callable(metric)))
    run_id = run_id_for(folder, shared=shared)
    async with (
        _fewer_collections(),
        open_evaluator(task, account=run_id, storage=storage, transport=transport) as evaluator,
    ):
        with ExitStack() as stack:
            if not shared:
                stack.enter_context(folder.locked())
            run = Run(evaluator, folder)
            folder.mark_latest(STARTED)
            tracker = None
            if track:
                from promptopt.tracking import Tracker

                tracker = stack.enter_context(Tracker(folder, run_id, task.space))
            # Workers would race to make the same MLflow runs, so one of them logs, at the end.
            watching = asyncio.create_task(
                _watch(run, evaluator, folder, None if shared else tracker, on_progress)
            )
            try:
                with recording_stops(folder, lambda: run.audit):
                    result = await run.result()
                # A stored result has the notes of the day that it was made, and the files may have moved on.
                result = result.model_copy(update={"notes": [*dict.fromkeys([*task.notes, *result.notes])]})
            finally:
                await cancel([watching])
            folder.mark_latest()
            # A report from an earlier command must not outlast its result.
            if track or (folder.path / "report.md").exists():
                await asyncio.to_thread(write_report, folder, result)
            if tracker is None:
                return result
            behind = await run.by_one_worker("tracking", lambda: asyncio.to_thread(tracker.finish, result))
            return result.model_copy(update={"notes": [*result.notes, behind]}) if behind else result


search = blocking(search_async)


@asynccontextmanager
async def _fewer_collections() -> AsyncIterator[None]:
    """At Python's usual threshold, each call's objects are scanned again and again while it is in flight."""
    usual = gc.get_threshold()
    with ExitStack() as undo:
        if 0 < usual[0] < OBJECTS_BETWEEN_COLLECTIONS:
            gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
            undo.callback(gc.set_threshold, *usual)
        yield


async def _watch(
    run: Run,
    evaluator: Evaluator,
    folder: RunFolder,
    tracker: "Tracker | None",
    on_progress: Callable[[Progress], None] | None,
) -> None:
    budget = evaluator.task.space.budget
    pace = Pace(budget, evaluator.ledger.spent())
    tracking_due, gap = 0.0, LEAST_TRACKING_GAP
    while tracker or on_progress:
        spent = evaluator.ledger.spent()
        if on_progress:
            leader = run.search.planner.leader() if run.search else ({}, None)
            left = pace.seconds_left(spent)
            try:
                on_progress(Progress(run.stage, spent, budget, left, *leader, folder.path, run.forecast))
            except Exception:
                # A paid search is worth more than its progress line.
                logging.getLogger("promptopt").exception(
                    "`on_progress` raised. The search goes on without it."
                )
                on_progress = None
        if tracker and time.monotonic() >= tracking_due:
            tracker.update(run.search.planner.trials() if run.search else [], spent)
            tracking_due, gap = time.monotonic() + gap, min(gap * TRACKING_GAP_GROWTH, MOST_TRACKING_GAP)
        await asyncio.sleep(PROGRESS_SECONDS)
