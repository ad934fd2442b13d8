"""What makes two searches the same run."""

import re
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from promptopt.budget.plan import BudgetPlan, plan_budget
from promptopt.errors import InputError
from promptopt.evaluator import Evaluator, judge_cache_epoch
from promptopt.records import digest
from promptopt.spec.code import split_reference
from promptopt.spec.redaction import without_keys
from promptopt.spec.task import Task
from promptopt.store.database import open_store
from promptopt.store.folder import RunFolder
from promptopt.store.layout import runs_folder

_WRITTEN = ("result.json", "pairs.jsonl", "report.html", "report.md")
_PACE = {"timeout": True, "concurrency": True, "requests_per_minute": True, "tokens_per_minute": True}
# These can change on a resume without making the evidence so far mean something else.
_FREE_TO_CHANGE: dict[str, Any] = {
    "budget": True,
    "stop_early": True,
    "origin": True,
    "sources": True,
    "settings_source": True,
    "segment": True,
    "data": True,
    "target": {**_PACE, "tools_file": True, "tools_key": True, "function": True},
    "baseline": _PACE,
    "judge": {**_PACE, "anchors": True},
    "metric": {"function": True},
    "models": {"__all__": _PACE},
    "writer": {"model": _PACE},
}


def fingerprints(task: Task) -> dict[str, str]:
    """A digest of each part of the task that a resume must find unchanged."""
    # Defaults are left out, so that a key added by a later version does not strand stored runs.
    parts = task.space.model_dump(mode="json", exclude=_FREE_TO_CHANGE, exclude_defaults=True)
    for name in parts.keys() & {"target", "baseline", "judge", "models", "writer"}:
        parts[name] = without_keys(parts[name])
    # Choices are positions, so the order of slots matters too.
    for name in parts.keys() & {"slots", "vary"}:
        parts[name] = list(parts[name].items())
    parts["data"] = [example.id for example in task.examples]
    # A function goes by its name and its code, so that the project can be moved.
    if task.code:
        named = (part.function for part in (task.space.target, task.space.metric) if part and part.function)
        parts["code"] = [task.code, *(split_reference(reference)[1] for reference in named)]
    return {name: digest(part) for name, part in parts.items()}


def folder_for(task: Task, out: str | Path | None, storage: str | None, *, resumable: bool) -> RunFolder:
    """With no `out`, the same task and judge find the same folder, so the same command resumes."""
    if out is not None:
        folder = RunFolder(Path(out).resolve())
        if folder.path.is_file():
            raise InputError(f"--out {out} is a file. Give a folder.")
        if not folder.started and any((folder.path / name).exists() for name in _WRITTEN):
            raise InputError(f"--out {out} holds files that a run would overwrite. Give an empty folder.")
        return folder
    stem = re.sub(r"\W+", "-", task.space.name).strip("-")[:40] or "search"
    mark = _mark(task, storage) if resumable else uuid.uuid4().hex
    return RunFolder(runs_folder() / f"{stem}-{mark[:8]}")


def _mark(task: Task, storage: str | None) -> str:
    with open_store(storage) as database:
        cache_epoch = judge_cache_epoch(database, task.space)
    return digest(fingerprints(task), cache_epoch) if cache_epoch else digest(fingerprints(task))


def run_id_for(folder: RunFolder, *, shared: bool) -> str:
    if folder.started:
        return folder.run_id
    # Workers on other machines have only the folder's name in common.
    return digest(folder.path.name) if shared else uuid.uuid4().hex


@dataclass(frozen=True)
class Start:
    """What was settled when the run began, and holds when its budget is raised."""

    fingerprints: dict[str, str]
    holdout_rows: int


def begin(evaluator: Evaluator, folder: RunFolder) -> tuple[Start, BudgetPlan]:
    """Record a new run, or check that a resumed one is still the same search."""
    task, database, run_id = evaluator.task, evaluator.database, evaluator.ledger.account
    now = fingerprints(task)
    stored = database.get("run", run_id)
    if stored is None:
        if folder.started:
            raise InputError(
                f"The calls of {folder.path} are not in this folder's store. Resume it from the working "
                "folder and storage that it began with, or give another --out."
            )
        first = plan_budget(task, None, evaluator.target.calls_per_answer)
        stored = database.setdefault("run", run_id, vars(Start(now, first.holdout.rows)))
    start = Start(stored["fingerprints"], stored["holdout_rows"])
    changed = [
        name for name in {**now, **start.fingerprints} if now.get(name) != start.fingerprints.get(name)
    ]
    if changed:
        raise InputError(
            f"Cannot resume {folder.path}: {', '.join(f'`{name}`' for name in changed)} changed since it "
            "began. Undo the change, or give another --out; answers already paid for are reused."
        )
    plan = plan_budget(task, start.holdout_rows, evaluator.target.calls_per_answer)
    folder.save_run(run_id, task.space, task.path)
    return start, plan
