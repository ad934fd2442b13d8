"""Running a command as a user would, and what it took."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

PROMPTOPT = (sys.executable, "-m", "promptopt")


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    """With the child processes that it waited for."""
    peak_megabytes: float
    """Of its largest process."""


def start(*words: str | Path, folder: Path) -> "subprocess.Popen[bytes]":
    """Its output goes to `output.log` in the folder. The key is for loopback endpoints."""
    environment = {**os.environ, "OPENAI_API_KEY": "for-loopback-only"}
    with (folder / "output.log").open("ab") as log:
        return subprocess.Popen(words, cwd=folder, env=environment, stdout=log, stderr=log)


def measure(*words: str | Path, folder: Path) -> Usage:
    began = time.monotonic()
    process = start(*words, folder=folder)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise RuntimeError((folder / "output.log").read_text()[-2000:])
    return Usage(time.monotonic() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
