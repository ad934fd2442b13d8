"""MLflow's own web server, on loopback."""

import http.client
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from promptopt.errors import PromptoptError
from promptopt.serving import LOOPBACK
from promptopt.spec.redaction import redact
from promptopt.tracking.store import OFFLINE, artifact_root, tracking_uri

START_SECONDS = 180
STOP_SECONDS = 10


@contextmanager
def mlflow_server(port: int) -> Iterator["subprocess.Popen[bytes]"]:
    """Yields once it answers."""
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--host", LOOPBACK, "--port", str(port)]
    # By default it would start sixteen processes, and wait for a browser's open connections to end.
    command += ["--workers", "1", "--uvicorn-opts", "--timeout-graceful-shutdown 1 --no-access-log"]
    command += ["--artifacts-destination", str(artifact_root())]
    settings = {
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        # On the command line, a database's password would show in every process listing.
        "MLFLOW_BACKEND_STORE_URI": tracking_uri(),
    }
    with tempfile.TemporaryFile() as log:
        server = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env={**OFFLINE, **os.environ, **settings},
        )
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _answers(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    last_words = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                    raise PromptoptError(f"MLflow's server did not start: {redact(last_words)}")
                time.sleep(0.2)
            yield server
        finally:
            server.terminate()
            try:
                server.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                server.kill()


def _answers(port: int) -> bool:
    try:
        with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=5)) as connection:
            connection.request("GET", "/health")
            return connection.getresponse().status == http.client.OK
    except (OSError, http.client.HTTPException):
        return False
