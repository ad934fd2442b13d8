"""A search in MLflow: its parent run and children, brought up to date however often it is asked.

MLflow cannot create a run only if it is absent. So where a repeated request or a second machine has
made one twice, the older is kept. Nor can it drop a metric, so a run with one too many is replaced.
"""

import heapq
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from promptopt.records import digest
from promptopt.results import Result, Spend, Trial
from promptopt.store.folder import RunFolder
from promptopt.store.stops import last_stop
from promptopt.tracking import content, leaderboard
from promptopt.tracking.jobs import Job
from promptopt.tracking.leaderboard import RANK, TRIAL_OF, Row
from promptopt.tracking.run import LONGEST_VALUE, Run
from promptopt.tracking.store import runs_tagged

SEARCH, CANDIDATE, LOGGED = "promptopt.search", "promptopt.candidate", "promptopt.logged"
PARENT, NAME = "mlflow.parentRunId", "mlflow.runName"
HOLDOUT_UNDER_WAY = 50
LIVE_LEADERS = 10
"""Every estimate moves with every pair. While a search runs, only so many at the top are kept exact."""
RUNNING = "The search is still running. No trial has been tested on held-out rows, so ship none of them."


class SearchRun:
    def __init__(self, client: Any, experiment: str, job: Job, sign_of_life: Callable[[], None]) -> None:
        assert job.folder is not None
        self._client, self._experiment, self._sign_of_life = client, experiment, sign_of_life
        self._folder, self._params = RunFolder(job.folder), job.params
        self._search = digest(job.run_id)
        self._last_shown: tuple[Sequence[Trial], int] = ((), 0)
        self._parent = self._find_parent()
        self.page = leaderboard.page(experiment, self._search)
        self.is_live = False
        """Whether this process has shown progress, and no ending yet."""

    def open(self) -> None:
        """For a link that is opened before the search's own process has written anything."""
        if not self._parent.tags.get(LOGGED) and not self._children:
            self._save_view([self._running])

    def show_progress(self, trials: Sequence[Trial], spent: Spend) -> None:
        if self._parent.status == "FINISHED" and spent.calls == self._parent.metrics.get("spent.calls"):
            return  # The command was run again, and may have nothing to add.
        self.is_live = True
        self._parent.set_status("RUNNING")
        self._parent.write(content.progress_metrics(trials, spent), tags={LOGGED: ""})
        self._lead_with(self._running)
        children = self._children
        before, calls_before = self._last_shown
        self._last_shown = (trials, spent.calls)
        # Calls that move no estimate are the holdout's, so the last writes need not wait for its end.
        is_final = trials == before and spent.calls - calls_before >= HOLDOUT_UNDER_WAY
        shown_first = heapq.nsmallest(
            1 + LIVE_LEADERS, children, key=lambda name: children[name].metrics.get(RANK, 0)
        )
        rows = [
            leaderboard.trial_row(trial, rank)
            for rank, trial in enumerate(trials, 1)
            if is_final
            or rank <= LIVE_LEADERS
            or trial.prompt.id in shown_first
            or trial.prompt.id not in children
        ]
        self._save_view([self._running, *rows])
        for row in rows:
            self._write(row)

    def end(self, result: Result | None) -> None:
        """Show what the run's folder holds: a result, the reason for a stop, or both."""
        stop = last_stop(self._folder)
        version = digest(result and result.model_dump_json(), stop)
        if self._parent.tags.get(LOGGED) != version:
            self._renew_parent(content.ending(self._folder, result, stop, self._parent.metrics))
            if result:
                self._show_only(leaderboard.final_rows(result, self._parent.tags[content.DESCRIPTION]))
            elif stop:
                row = leaderboard.state_row("stopped", self._folder.path.name, stop.reason)
                self._lead_with(row)
                self._save_view([row])
            self._parent.set_status("FINISHED" if not stop else "FAILED" if stop.failed else "KILLED")
            self._parent.write(tags={LOGGED: version})
        self.is_live = False

    @property
    def _running(self) -> Row:
        return leaderboard.state_row("running", self._folder.path.name, RUNNING)

    def _tagged(self, tag: str) -> list[Run]:
        stored = runs_tagged(self._client, self._experiment, tag, self._search)
        return [Run(self._client, run) for run in stored]

    def _find_parent(self) -> Run:
        if not (found := self._tagged(SEARCH)):
            tags = {SEARCH: self._search, content.KIND: "search"}
            Run.create(self._client, self._experiment, self._folder.path.name, tags)
            found = self._tagged(SEARCH)
        for extra in found[1:]:
            self._client.delete_run(extra.id)
        found[0].write(params=self._params)
        return found[0]

    def _renew_parent(self, ending: content.Ending) -> None:
        parent = self._parent
        attached = {file.path for file in self._client.list_artifacts(parent.id)}
        if parent.metrics.keys() - ending.metrics.keys() or (attached & content.FILES) - ending.files.keys():
            self._client.delete_run(parent.id)
            parent = self._parent = self._find_parent()
        parent.attach(((name, make()) for name, make in ending.files.items()), self._sign_of_life)
        parent.drop_tags(content.TAGS - ending.tags.keys())
        parent.write(ending.metrics, tags=ending.tags)
        for child in self._children.values():
            child.write(tags={PARENT: parent.id})

    @cached_property
    def _children(self) -> dict[str, Run]:
        kept: dict[str, Run] = {}
        for run in self._tagged(TRIAL_OF):
            if kept.setdefault(run.tags[CANDIDATE], run) is not run:
                self._client.delete_run(run.id)
        return kept

    def _lead_with(self, row: Row) -> None:
        for key in [key for key, run in self._children.items() if key != row.key and "decision" in run.tags]:
            self._delete(key)
        self._write(row)

    def _show_only(self, rows: Sequence[Row]) -> None:
        for key in self._children.keys() - {row.key for row in rows}:
            self._delete(key)
        for row in rows:
            self._write(row)
        self._save_view(rows)

    def _delete(self, key: str) -> None:
        self._client.delete_run(self._children.pop(key).id)

    def _write(self, row: Row) -> None:
        if (old := self._children.get(row.key)) and old.metrics.keys() - row.metrics.keys():
            self._delete(row.key)
        if row.key not in self._children:
            tags = {TRIAL_OF: self._search, CANDIDATE: row.key, PARENT: self._parent.id, **row.tags}
            self._children[row.key] = Run.create(self._client, self._experiment, row.name, tags)
        child = self._children[row.key]
        child.write(row.metrics, row.params, {**row.tags, NAME: row.name})
        if child.status != "FINISHED" and len(row.params.get("prompt", "")) > LONGEST_VALUE:
            child.attach([("prompt.txt", row.params["prompt"].encode())], self._sign_of_life)
        child.set_status("RUNNING" if row == self._running else "FINISHED")
        self._sign_of_life()

    def _save_view(self, rows: Sequence[Row]) -> None:
        leaderboard.save(self._client, self._experiment, self._search, rows)
