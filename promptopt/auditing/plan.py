"""How much of an audit a budget allows."""

from dataclasses import dataclass

from promptopt.spec.task import Task

ENOUGH_ANCHORS = 30
"""Fewer cannot fail a judge."""
MOST_REPEATS = 100
"""How many anchors the test of changed verdicts may ask about again."""
_PROBES = 5


@dataclass(frozen=True)
class AuditPlan:
    anchors: int
    probe_rows: int
    skill_rows: int
    """Checkable rows that the judge's model answers itself."""
    calls: int
    """About how many calls it takes, without second asks."""


def _anchor_calls(task: Task) -> int:
    return 2 + 2 * len(task.space.required_judge.must)


def _row_calls(task: Task, at_most: bool) -> int:
    """A pair is judged a second time when it is cut, or when it has markup to lose."""
    judge = task.space.required_judge
    must = len(judge.must)
    per_contest = 2 + must + (2 + must if judge.equal_length or at_most else 0)
    return 1 + must + _PROBES * per_contest + (2 * (per_contest + must) if task.space.check else 0)


def _plan(task: Task, calls: int, anchors: int, *, full: bool) -> AuditPlan:
    """The full audit has no later stage to borrow calls from, so it allows for the most."""
    most_rows, skill_rows = (24, 24) if full else (4, 12)
    anchors, row_calls = min(anchors, len(task.anchors)), _row_calls(task, at_most=full)
    skill_rows = min(skill_rows, len(task.examples)) if task.space.check else 0
    fixed = anchors * _anchor_calls(task) + 2 * skill_rows
    probe_rows = min(max((calls - fixed) // row_calls, 2), most_rows, len(task.examples))
    return AuditPlan(anchors, probe_rows, skill_rows, fixed + probe_rows * row_calls)


def short_plan(task: Task) -> AuditPlan:
    """About a tenth of a search's budget, but enough anchors to fail a judge."""
    calls = task.space.budget.calls // 10
    anchors = min(max(calls // _anchor_calls(task), ENOUGH_ANCHORS), 2 * ENOUGH_ANCHORS)
    return _plan(task, calls, anchors, full=False)


def full_plan(task: Task) -> AuditPlan:
    """Anchors come first. Some of the budget is left for second asks and repeats."""
    judgements = task.space.budget.calls * 19 // 20 // _anchor_calls(task)
    repeats = min(MOST_REPEATS, judgements // 2, len(task.anchors))
    anchors = max(judgements - repeats, 1)
    return _plan(task, anchors * _anchor_calls(task), anchors, full=True)
