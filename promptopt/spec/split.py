"""The split between search rows and held-out rows."""

from promptopt.records import Example, digest
from promptopt.spec.task import Task


def input_key(task: Task, example: Example) -> str:
    """Names what the target is shown, whatever its case, its spacing or the row's other columns."""
    shown = [" ".join(example.values[column].casefold().split()) for column in sorted(task.columns)]
    return digest(shown or example.id)


def split(task: Task, holdout_rows: int) -> tuple[list[Example], list[Example]]:
    """The search rows, then the holdout.

    Only what the target is shown places a row. So neither row order nor the seed moves it, and
    rows with the same input stay together, which can leave the holdout a little short.
    """
    groups: dict[str, list[Example]] = {}
    for example in task.examples:
        groups.setdefault(input_key(task, example), []).append(example)
    search: list[Example] = []
    holdout: list[Example] = []
    for _, group in sorted(groups.items()):
        (holdout if len(holdout) + len(group) <= holdout_rows else search).extend(group)
    return sorted(search, key=lambda example: example.id), holdout
