"""What answers a row. A module here that has `build_target(task, account)` is a kind of target."""

from promptopt.plugins import members
from promptopt.spec.task import Task
from promptopt.targets.base import Target
from promptopt.targets.chat import ChatTarget


def target_of(task: Task, account: str) -> Target:
    """The kind that claims this task, or else one chat call."""
    if isinstance(task.target_function, Target):
        return task.target_function
    claimed = (build(task, account) for build in members(__name__, "build_target"))
    return next(filter(None, claimed), None) or ChatTarget(task)
