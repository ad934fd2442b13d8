"""The two sides of a comparison: each a prompt, its tools and the model that serves it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from promptopt.comparing.revision import Revision
from promptopt.errors import InputError
from promptopt.loading import load_prompt_at
from promptopt.prompt_files.candidate_file import PromptLike, check_fits, from_file, read_candidate
from promptopt.records import Candidate
from promptopt.sources.file import PromptFile, Reader
from promptopt.sources.locate import prompt_path
from promptopt.sources.parts import is_same_file
from promptopt.sources.settings import read_settings, sent, source_near, with_settings
from promptopt.spec.names import listed, quoted
from promptopt.spec.places import sources_of
from promptopt.spec.redaction import redact_settings
from promptopt.spec.space import REGISTRY_PREFIX, Model, Space, TargetModel, Turn
from promptopt.spec.task import Task
from promptopt.spec.text import read_text
from promptopt.spec.variants import Variants, target_for

SERVING = {"model", "api_base", "temperature", "max_tokens", "params", "json_schema"}
"""The target's fields that change a request."""


@dataclass(frozen=True)
class Side:
    prompt: Candidate
    model: TargetModel

    def with_settings(self, settings: dict[str, Any]) -> "Side":
        return replace(
            self, model=TargetModel.model_validate(with_settings(self.model.model_dump(), settings))
        )


def with_candidate(task: Task, given: PromptLike, key: str | None) -> tuple[Task, Candidate]:
    """The task, whose baseline is the space's, and the given prompt as a candidate of it."""
    space, found = task.space, read_candidate(task.space, given, key)
    old, is_file = _side_of(space), isinstance(given, str | Path)
    check_fits(task, found.candidate, str(given) if is_file else "The candidate")
    overridden = space.settings_source.overridden if space.settings_source else ()
    settings = {name: value for name, value in found.settings.items() if name not in overridden}
    task, candidate = _paired(task, old, replace(old, prompt=found.candidate).with_settings(settings))
    if (
        space.origin
        and isinstance(given, str | Path)
        and is_same_file(sources_of(space)[0], PromptFile(Path(given)))
    ):
        note = (
            "The baseline is the space's copy of the prompt. To test against the last commit, use --against."
        )
        task = replace(task, notes=(*task.notes, note))
    return task, candidate


def against_revision(task: Task, revision: Revision) -> tuple[Task, Candidate]:
    """The task with the revision's prompt as its baseline, and the working tree's as a candidate of it."""
    if any(source.to.startswith(REGISTRY_PREFIX) for source in sources_of(task.space)):
        raise InputError("The prompt is in the MLflow registry, which git does not hold. Use --candidate.")
    assert task.path is not None
    try:
        before = load_prompt_at(
            task.path, revision.read if revision.has(task.path) else read_text, revision.read
        )
        (old, old_file), (new, new_file) = _as_kept(before, revision.read), _as_kept(task.space, read_text)
    except InputError as error:
        raise InputError(f"At {quoted(revision.name)}: {error}") from None
    # A setting that changed in the application's file counts, even where the space states its own.
    moved = [name for name in old_file | new_file if old_file.get(name) != new_file.get(name)]
    old, new = (
        side.with_settings({name: held.get(name) for name in moved if name in held or name != "model"})
        for side, held in ((old, old_file), (new, new_file))
    )
    check_fits(task, old.prompt, f"The prompt at {quoted(revision.name)}")
    check_fits(task, new.prompt, "The prompt")
    if old.prompt.prompts.keys() != new.prompt.prompts.keys():
        raise InputError(
            f"The prompts have other names at {quoted(revision.name)}, so one function cannot run both."
        )
    return _paired(task, old, new)


def _side_of(space: Space) -> Side:
    baseline = Variants(space).baseline
    return Side(baseline, target_for(space.target, baseline))


def _as_kept(space: Space, read: Reader) -> tuple[Side, dict[str, Any]]:
    """What the application's files hold, and the settings in them. A copy in the space does not count."""
    side = _side_of(space)
    if space.origin:
        given = from_file(space, PromptFile(Path(space.origin.to), read), None)
        return replace(side, prompt=given.candidate), dict(given.settings)
    if source := space.settings_source:
        return side, source.read
    if not space.sources:
        return side, {}
    file = PromptFile(Path(space.sources[0].to), read)
    near = source_near(file, prompt_path(file, space.sources[0].key), side.model.model)
    return side, read_settings(file, near) if near else {}


def _paired(task: Task, old: Side, new: Side) -> tuple[Task, Candidate]:
    """The judge is told the baseline's instructions, so the task is rebuilt around the old side."""
    before, after = (side.model.model_dump(mode="json") for side in (old, new))
    differing = [
        name for name in sent(before) | sent(after) if sent(before).get(name) != sent(after).get(name)
    ]
    is_served_alike = all(before[name] == after[name] for name in SERVING)
    notes = [f"The candidate also differs in {listed(differing)}."] if differing else []
    if task.space.target.function or task.target_function:
        notes = (
            [f"{listed(differing)} changed too, which cannot reach a target function."] if differing else []
        )
        is_served_alike = True
    settings = (
        {}
        if is_served_alike
        else {n: after[n] for n in (*SERVING, "price", "family") if before[n] != after[n]}
    )
    public = redact_settings(settings)
    secret = {name: value for name, value in settings.items() if value != public[name]}
    own = {"tools": list(old.prompt.tools), "function": task.space.target.function}
    space = task.space.model_copy(
        update={
            "target": old.model.model_copy(update=own),
            "prompt": [Turn.of(turn) for turn in old.prompt.messages],
            "prompts": {
                name: [Turn.of(turn) for turn in turns] for name, turns in old.prompt.prompts.items()
            },
            "models": [Model(**{name: after[name] for name in Model.model_fields})]
            if "model" in settings
            else [],
            **{"slots": {}, "vary": {}, "baseline": None, "examples": None, "writer": None},
        }
    )
    candidate = replace(new.prompt, slots={}, settings=public, secret_settings=secret)
    return replace(task, space=space, notes=(*task.notes, *notes)), candidate
