"""Logging searches and audits. A failure here is a note, never an error."""

import contextlib
import math
from typing import Any, Self

from promptopt.errors import CheckTripped
from promptopt.results import Result, Spend, Trial
from promptopt.spec.space import Space
from promptopt.store.folder import RunFolder
from promptopt.text import shorten
from promptopt.tracking.jobs import Job, Reply
from promptopt.tracking.process import WriterProcess

BEHIND = ".mlflow-behind"
"""A file in a run's folder for as long as MLflow lacks some of the run."""
STOP_SECONDS = 10.0
"""How long Ctrl-C or an error waits for MLflow. Neither waits for it to start: `ui` catches up."""


class Tracker:
    """One parent run for a search, and one child for each distinct candidate."""

    def __init__(self, folder: RunFolder, run_id: str, space: Space) -> None:
        self._job = Job(
            action="open", name=space.name, params=_params(space), folder=folder.path, run_id=run_id
        )
        self._folder = folder
        self._process: WriterProcess | None = None
        self._searching = False
        self._reply = Reply()

    def __enter__(self) -> Self:
        try:
            self._process = WriterProcess()
        except OSError as error:
            self._reply = Reply(error=str(error))
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self._process:
            try:
                if self._searching and isinstance(error, CheckTripped):
                    self.finish()
                elif self._searching and self._process.has_started:
                    self._end("", STOP_SECONDS)
            finally:
                self._process.close()

    @property
    def page(self) -> str:
        """The leaderboard's address after the server's, once `open` or `finish` has succeeded."""
        return self._reply.page

    @property
    def cause(self) -> str:
        """Why the last `open` or `finish` failed."""
        return _cause(self._reply.error or "")

    def update(self, trials: list[Trial], spent: Spend) -> None:
        """Show the search so far. Returns at once."""
        if not self._searching:
            mark_behind(self._folder)
        self._searching = True
        if self._process:
            self._process.send(self._next(action="progress", trials=trials, spent=spent))

    def open(self) -> str | None:
        """Find or make the parent run. Returns a note if that failed."""
        return self._ask(self._job)

    def finish(self, result: Result | None = None) -> str | None:
        """Wait until MLflow holds the whole run, by default as its folder has it. Returns a note if not."""
        return self._end(result.model_dump_json() if result else "", math.inf)

    def _end(self, result: str, limit: float) -> str | None:
        self._searching = False
        mark_behind(self._folder)
        note = self._ask(self._next(action="end", result=result), limit)
        if note is None:
            (self._folder.path / BEHIND).unlink(missing_ok=True)
        return note

    def _next(self, **fields: Any) -> Job:
        return self._job.model_copy(update=fields)

    def _ask(self, job: Job, limit: float = math.inf) -> str | None:
        if self._process:
            self._reply = self._process.ask(job, limit)
        if self._reply.error is None:
            return None
        return f"MLflow is behind: {self.cause}. The run is safe, and `promptopt ui` catches up."


def mark_behind(folder: RunFolder) -> None:
    with contextlib.suppress(OSError):
        (folder.path / BEHIND).touch()


def log_audit(space: Space, audit: dict[str, Any]) -> str | None:
    """Log an audit as a run in the space's experiment. Returns a note if that failed."""
    try:
        with contextlib.closing(WriterProcess()) as process:
            error = process.ask(
                Job(action="audit", name=space.name, params=_params(space), audit=audit)
            ).error
    except OSError as failure:
        error = str(failure)
    return None if error is None else f"This audit is not in MLflow: {_cause(error)}."


def _cause(error: str) -> str:
    return shorten(" ".join(error.split()), 240).rstrip(".")


def _params(space: Space) -> dict[str, str]:
    """Only what a resume cannot change, since MLflow's parameters are written once."""
    params = {
        "target": space.target.model,
        **({"judge": space.judge.model, "rubric": "\n".join(space.judge.rubric)} if space.judge else {}),
        **({"baseline": space.baseline.model} if space.baseline else {}),
        **({"metric": space.metric.kind or space.metric.function} if space.metric else {}),
        "sampler": space.sampler,
        "seed": space.seed,
        **space.objective.model_dump(),
    }
    return {name: str(value) for name, value in params.items()}
