"""Searches that are killed, or shared between workers, against a loopback endpoint."""

import time
from collections.abc import Sequence
from pathlib import Path
from subprocess import Popen

from benchmarks.processes import PROMPTOPT, start
from tests.simulation.server import Endpoint

PATIENCE_SECONDS = 600


def wait_for_calls(endpoint: Endpoint, calls: int, processes: Sequence["Popen[bytes]"]) -> None:
    """Until the endpoint has had that many calls, or every process has ended."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while endpoint.calls < calls and any(process.poll() is None for process in processes):
        if time.monotonic() > deadline:
            raise TimeoutError(f"The endpoint had only {endpoint.calls} of {calls} calls.")
        time.sleep(0.001)


def search_through_kills(space: Path, endpoint: Endpoint, kill_at: Sequence[int]) -> None:
    """Run the same command again after a `kill -9` at each of these counts of calls, then to its end."""
    for calls in (*sorted(kill_at), None):
        process = start(*PROMPTOPT, "search", space.name, folder=space.parent)
        if calls is not None:
            wait_for_calls(endpoint, max(calls, endpoint.calls + 1), [process])
            process.kill()
        code = process.wait(PATIENCE_SECONDS)
    if code:
        raise RuntimeError((space.parent / "output.log").read_text()[-2000:])


def start_workers(space: Path, storage: str, name: str, count: int) -> list["Popen[bytes]"]:
    """Each has its own working folder, as it would on its own machine."""
    folders = [space.parent / f"worker-{number}" for number in range(count)]
    for folder in folders:
        folder.mkdir()
    command = (*PROMPTOPT, "search", space.resolve(), "--storage", storage, "--out", f"runs/{name}")
    return [start(*command, folder=folder) for folder in folders]
