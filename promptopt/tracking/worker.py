"""The process that writes to MLflow: a job on each line of its input, and replies on its output."""

import contextlib
import gc
import os
import sys
import time
from typing import Any, TextIO

from filelock import FileLock, Timeout

from promptopt.results import Result
from promptopt.store.folder import RunFolder
from promptopt.tracking import content
from promptopt.tracking.jobs import Job, Reply
from promptopt.tracking.run import Run
from promptopt.tracking.search_run import SearchRun
from promptopt.tracking.store import experiment_for, mlflow_module

ATTEMPTS = 3
SLOW_FAILURE_SECONDS = 3.0


class Worker:
    def __init__(self, replies: TextIO) -> None:
        self._replies = replies
        self._search: SearchRun | None = None
        self._lock: FileLock | None = None
        self._is_orphan = False

    def say(self, reply: Reply) -> None:
        try:
            print(reply.model_dump_json(), file=self._replies, flush=True)
        except OSError:
            self._is_orphan = True

    def sign_of_life(self) -> None:
        self.say(Reply())

    def answer(self, job: Job) -> Reply:
        """After a failure, MLflow is read afresh: a request that timed out may have taken effect."""
        started = time.monotonic()
        for _ in range(ATTEMPTS if job.action == "end" else 1):
            try:
                return Reply(done=True, page=self._do(job))
            except Exception as error:
                self._search = None
                cause = str(error) or type(error).__name__
            if time.monotonic() - started > SLOW_FAILURE_SECONDS:
                break
        return Reply(done=True, error=cause)

    def close(self, last: Job) -> None:
        """The search was killed, and must not be left RUNNING."""
        if self._search and self._search.is_live:
            self.answer(last.model_copy(update={"action": "end"}))

    def _do(self, job: Job) -> str:
        if self._search is None:
            mlflow = mlflow_module()
            self.sign_of_life()
            client = mlflow.MlflowClient()
            experiment = experiment_for(client, job.name)
            if job.action == "audit":
                self._log_audit(client, experiment, job)
                return ""
            if job.action != "open":
                self._wait_for_turn(job)
            self._search = SearchRun(client, experiment, job, self.sign_of_life)
        if job.action == "progress":
            self._search.show_progress(job.trials, job.spent)
        elif job.action == "end":
            self._search.end(_result_of(job))
        else:
            self._search.open()
        return self._search.page

    def _wait_for_turn(self, job: Job) -> None:
        """One process at a time writes a run, and keeps its turn until it ends."""
        assert job.folder is not None
        self._lock = self._lock or FileLock(job.folder / ".mlflow.lock")
        while not self._lock.is_locked:
            if self._is_orphan:
                sys.exit()
            with contextlib.suppress(Timeout):
                self._lock.acquire(timeout=1)
            self.sign_of_life()

    def _log_audit(self, client: Any, experiment: str, job: Job) -> None:
        run = Run.create(client, experiment, "audit", {content.KIND: "audit"})
        run.write(content.audit_metrics(job.audit), job.params, content.audit_tags(job.audit))
        run.attach(
            ((name, make()) for name, make in content.audit_files(job.audit).items()), self.sign_of_life
        )
        run.set_status("FINISHED")


def _result_of(job: Job) -> Result | None:
    assert job.folder is not None
    if job.result:
        return Result.model_validate_json(job.result)
    folder = RunFolder(job.folder)
    return folder.result() if folder.finished else None


def main() -> None:
    # MLflow's import and its database layer make objects fast, and would set off needless collections.
    gc.set_threshold(100_000)
    # Whatever a library prints must not be read as a reply.
    worker = Worker(os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8"))
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    job = None
    for line in sys.stdin.buffer:
        if line.endswith(b"\n"):
            job = Job.model_validate_json(line)
            worker.say(worker.answer(job))
    if job:
        worker.close(job)


if __name__ == "__main__":
    main()
