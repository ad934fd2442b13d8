"""The split between search rows and held-out rows."""

from promptopt.records import Example
from promptopt.spec.task import Task


def split(task: Task, holdout_rows: int) -> tuple[list[Example], list[Example]]:
    """The search rows, then the holdout.

    Only what the target is shown places a row, so neither row order nor the seed moves it. The other
    rows with a held-out input are left out of both.
    """
    searched = (row for group in list(task.by_input.values())[holdout_rows:] for row in group)
    return sorted(searched, key=lambda row: row.id), task.independent[:holdout_rows]
