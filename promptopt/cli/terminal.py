"""Printing to a terminal, where users' and models' text must stay text."""

import re
import shlex
import shutil
import sys
from pathlib import Path

from rich.console import Console

from promptopt.text import nearby

_COMMAND_ON_SPACE = re.compile(r"`promptopt (\w+) SPACE\b")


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
    if space is None:
        return text
    return _COMMAND_ON_SPACE.sub(lambda command: f"`{program()} {command[1]} {shlex.quote(space)}", text)
