"""What passes between a command and the process that writes to MLflow, one JSON line each."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from promptopt.results import Record, Spend, Trial


class Job(Record):
    action: Literal["open", "progress", "end", "audit"]
    name: str
    """The space's name, and so the experiment's."""
    params: dict[str, str]
    folder: Path | None = None
    run_id: str = ""
    trials: list[Trial] = Field(default_factory=list)
    spent: Spend = Spend()
    result: str = ""
    """As JSON. Without it, a search ends as its folder says."""
    audit: dict[str, Any] = Field(default_factory=dict)


class Reply(Record):
    """One that is not `done` is a sign of life."""

    done: bool = False
    error: str | None = None
    page: str = ""
    """The leaderboard's address, after the server's."""
