"""A search in MLflow: its parent run and children, brought up to date however often it is asked.

MLflow cannot create a run only if it is absent. So where a repeated request or a second machine has
made one twice, the older is kept.
"""

import heapq
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from promptopt.records import digest
from promptopt.results import Result, Spend, Trial
from promptopt.store.folder import RunFolder
from promptopt.tracking import content, leaderboard
from promptopt.tracking.jobs import Job
from promptopt.tracking.run import LONGEST_VALUE, Run
from promptopt.tracking.store import runs_tagged

SEARCH, TRIAL_OF, CANDIDATE = "promptopt.search", "promptopt.trial_of", "promptopt.candidate"
LOGGED = "promptopt.logged"
PARENT = "mlflow.parentRunId"
HOLDOUT_UNDER_WAY = 50
LIVE_LEADERS = 10
"""Every estimate moves with every pair. While a search runs, only so many at the top are kept exact."""


class SearchRun:
    def __init__(self, client: Any, experiment: str, job: Job, sign_of_life: Callable[[], None]) -> None:
        assert job.folder is not None
        self._client, self._experiment, self._sign_of_life = client, experiment, sign_of_life
        self._folder = RunFolder(job.folder)
        self._search = digest(job.run_id)
        self._last_shown: tuple[Sequence[Trial], int] = ((), 0)
        self._parent = self._find_parent()
        self._parent.write(params=job.params)
        self.page = leaderboard.page(experiment, self._parent.id)

    def show_progress(self, trials: Sequence[Trial], spent: Spend) -> None:
        if self._parent.status == "FINISHED" and not trials:
            return  # The command was run again, and may have nothing to add.
        self._parent.set_status("RUNNING")
        self._parent.write(content.progress_metrics(trials, spent), tags={LOGGED: ""})
        self._save_view(trials)
        children = self._children
        before, calls_before = self._last_shown
        self._last_shown = (trials, spent.calls)
        # Calls that move no estimate are the holdout's, so the last writes need not wait for its end.
        is_final = trials == before and spent.calls - calls_before >= HOLDOUT_UNDER_WAY
        shown_first = heapq.nlargest(
            LIVE_LEADERS, children, key=lambda name: children[name].metrics.get("objective", 0)
        )
        for rank, trial in enumerate(trials):
            is_leader = rank < LIVE_LEADERS or trial.prompt.id in shown_first
            if is_final or is_leader or trial.prompt.id not in children:
                self._write_trial(trial)

    def finish(self, result: Result) -> None:
        version = digest(result.model_dump_json())
        if self._parent.tags.get(LOGGED) == version:
            return
        for trial in result.trials:
            self._write_trial(trial)
        self._save_view(result.trials)
        self._parent.attach(content.search_files(self._folder, result), self._sign_of_life)
        self._parent.write(content.search_metrics(result), tags=content.search_tags(result))
        self._parent.set_status("FINISHED")
        self._parent.write(tags={LOGGED: version})

    def stop(self) -> None:
        if self._parent.status == "RUNNING":
            self._parent.set_status("KILLED")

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
        return found[0]

    @cached_property
    def _children(self) -> dict[str, Run]:
        kept: dict[str, Run] = {}
        for run in self._tagged(TRIAL_OF):
            if run.tags[PARENT] != self._parent.id or kept.setdefault(run.tags[CANDIDATE], run) is not run:
                self._client.delete_run(run.id)
        return kept

    def _write_trial(self, trial: Trial) -> None:
        name = trial.prompt.id
        if name not in self._children:
            tags = {TRIAL_OF: self._search, CANDIDATE: name, PARENT: self._parent.id, content.KIND: "trial"}
            self._children[name] = Run.create(self._client, self._experiment, f"trial {trial.number}", tags)
        child = self._children[name]
        params = content.trial_params(trial) if child.status != "FINISHED" else {}
        child.write(content.trial_metrics(trial), params)
        if len(params.get("prompt", "")) > LONGEST_VALUE:
            child.attach([("prompt.txt", params["prompt"].encode())], self._sign_of_life)
        child.set_status("FINISHED")
        self._sign_of_life()

    def _save_view(self, trials: Sequence[Trial]) -> None:
        slots = dict.fromkeys(slot for trial in trials for slot in trial.prompt.slots)
        leaderboard.save(self._client, self._experiment, self._parent.id, list(slots))
