"""The process that writes to MLflow, as its parent sees it.

In a thread, MLflow would hold the interpreter's lock against the search's calls, and could not be
stopped while it waits for a dead server.
"""

import os
import subprocess
import sys
import threading
import time

from promptopt.tracking.jobs import Job, Reply
from promptopt.tracking.store import is_served, tracking_uri

PATIENCE = 180.0
"""Seconds without a sign of life. Starting MLflow on a busy machine can take much of it."""
SERVER_PATIENCE = 15.0
FAIL_FAST = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "15"}


class WriterProcess:
    """Takes one job at a time. A job that is still waiting is replaced by a newer one."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "promptopt.tracking.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**FAIL_FAST, **os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            # Ctrl-C is for the parent. This process ends when its pipes close.
            start_new_session=True,
        )
        self._served = is_served(tracking_uri())
        self._changed = threading.Condition()
        self._waiting: Job | None = None
        self._answered: tuple[Job | None, Reply] = (None, Reply())
        self.has_started = self._ended = False
        self._feeder = threading.Thread(target=self._feed, name="promptopt-mlflow", daemon=True)
        self._feeder.start()

    def send(self, job: Job) -> None:
        with self._changed:
            self._waiting = job
            self._changed.notify_all()

    def ask(self, job: Job, limit: float = float("inf")) -> Reply:
        """Wait for the job for as long as it makes headway, up to `limit` seconds."""
        deadline = time.monotonic() + limit
        self.send(job)
        with self._changed:
            while self._answered[0] is not job:
                if self._ended:
                    return Reply(error="the process that writes to it stopped")
                patience = SERVER_PATIENCE if self._served and self.has_started else PATIENCE
                if not self._changed.wait(min(patience, deadline - time.monotonic())):
                    return Reply(error="it does not answer")
            return self._answered[1]

    def close(self) -> None:
        self._process.kill()
        self._end()
        self._feeder.join()

    def _end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def _next_job(self) -> Job | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._ended)
            job, self._waiting = self._waiting, None
            return None if self._ended else job

    def _feed(self) -> None:
        try:
            with self._process:
                while job := self._next_job():
                    self._run(job)
        except (OSError, ValueError):
            self._end()

    def _run(self, job: Job) -> None:
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(job.model_dump_json().encode() + b"\n")
        self._process.stdin.flush()
        reply = Reply()
        while not reply.done:
            reply = Reply.model_validate_json(self._process.stdout.readline())
            with self._changed:
                self.has_started = True
                if reply.done:
                    self._answered = (job, reply)
                # A failed job is no headway, so it must not renew the wait for the next.
                if reply.error is None or self._waiting is None:
                    self._changed.notify_all()
