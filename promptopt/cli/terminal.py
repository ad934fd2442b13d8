"""Printing to a terminal, where users' and models' text must stay text."""

import shlex
import shutil
import sys
from pathlib import Path

from rich.console import Console

from promptopt.text import nearby


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def program() -> str:
    """How to start this same promptopt, also from a virtual environment that is not activated."""
    script = shutil.which("promptopt")
    if script and Path(script).parent == Path(sys.executable).parent:
        return "promptopt"
    return f"{shlex.quote(nearby(Path(sys.executable)).as_posix())} -m promptopt"


def ready_to_type(text: str, space: str | None) -> str:
    """With the space's file in the commands that a message suggests."""
    from promptopt.report.summary import Commands

    return Commands("", space, program()).filled(text)
