"""A search space from the prompt and the inputs that a user already has."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from promptopt.data import chat_logs
from promptopt.data.tables import Table, read_table
from promptopt.errors import InputError
from promptopt.files import write_atomically
from promptopt.loading import load_space, load_task, validated
from promptopt.prompt_files.starting import baseline
from promptopt.prompt_files.starting.space_file import RUBRIC, space_text
from promptopt.sources.locate import Prompt, locate_prompt
from promptopt.spec.families import family_of, guard_families
from promptopt.spec.names import listed, quoted
from promptopt.spec.space import DEFAULT_CALLS, LOCAL_PREFIX, REGISTRY_PREFIX, Braces, DataFile, Model, Origin
from promptopt.spec.task import Task

Fields = Mapping[str, Any]

DEFAULT_TARGET = "openai/gpt-5.4-mini"
JUDGES = {
    "ANTHROPIC_API_KEY": "anthropic/claude-haiku-4-5",
    "OPENAI_API_KEY": "openai/gpt-5.4-mini",
    "GEMINI_API_KEY": "gemini/gemini-3.5-flash",
}
SET_ENCODING = 'Save it as "CSV UTF-8", or give --encoding, such as cp1252 or cp1251.'


@dataclass(frozen=True)
class Started:
    path: Path
    task: Task
    """The new space, as a search will load it."""
    notes: list[str]


def init(
    prompt: str | Path,
    data: str | Path | Fields,
    *,
    key: str | None = None,
    role: str | None = None,
    column: str | None = None,
    braces: Braces | None = None,
    target: str | Fields | None = None,
    judge: str | Fields | None = None,
    budget: Fields | None = None,
    out: str | Path = "space.yaml",
    force: bool = False,
) -> Started:
    """Write a space whose baseline is the prompt in a file (at `key`) or at `prompts:/NAME`.

    `data` is a table or a chat log. `data`, `target`, `judge` and `budget` also take the space's own keys.
    A prompt that is one text becomes the message of `role`, and `column` holds the user's message.
    """
    out = Path(out)
    written, key = _read(str(prompt), key)
    file = validated(DataFile, data if isinstance(data, Mapping) else {"path": data}, "data")
    _check_out(out, force, Path(prompt), file.path)
    table = _inputs(file, [*baseline.names_in(written), *([column] if column else baseline.INPUT_NAMES)])
    where = f"{prompt}: {quoted(key)}" if key else str(prompt)
    braces = braces or baseline.braces_of(written, table, where)
    template = baseline.as_template(written, braces, table, where)
    start = baseline.baseline_of(template, table, role, column, key or Path(prompt).stem)
    origin = {"to": str(prompt), "key": key, "role": start.role, "braces": braces, "appended": start.appended}
    target_fields, judge_fields, notes = _models(_as_fields(target), _as_fields(judge))
    fields: dict[str, Any] = {
        "name": _name(str(prompt), key),
        "data": file.model_dump(mode="json", exclude_defaults=True),
        "target": target_fields,
        "judge": judge_fields | {"rubric": list(judge_fields.get("rubric") or RUBRIC)},
        "prompt": start.messages,
        "writer": {"locked": []},
        "budget": {"calls": DEFAULT_CALLS, **(budget or {})},
        "origin": validated(Origin, origin, "origin").model_dump(exclude_defaults=True),
    }
    _check_families(fields)
    task = load_task(fields)
    write_atomically(out, space_text(_relative_to(out.resolve().parent, fields)))
    return Started(out, task, [*notes, *_doubts(table, task, start), *task.notes])


def _read(prompt: str, key: str | None) -> tuple[Prompt, str | None]:
    if not prompt.startswith(REGISTRY_PREFIX):
        return locate_prompt(Path(prompt), key)
    if key:
        raise InputError("--key does not apply to the registry. Leave it out.")
    from promptopt.sources.registry import load_prompt

    return load_prompt(prompt), None


def _check_out(out: Path, force: bool, *inputs: Path) -> None:
    if out.resolve() in (path.resolve() for path in inputs):
        raise InputError(f"{out} is one of the inputs. Give another --out.")
    if out.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{out}: a space is written as YAML. Give --out a name that ends in .yaml.")
    if out.exists() and not force:
        raise InputError(f"{out} exists already. Give another --out, or add --force to replace it.")


def _inputs(file: DataFile, wanted: list[str]) -> Table:
    table = read_table(file, list(dict.fromkeys(wanted)), SET_ENCODING)
    if not table.rows:
        raise InputError(f"{table.name} has no rows. It needs a header and one input a row.")
    return chat_logs.as_inputs(table, ())[0]


def _as_fields(model: str | Fields | None) -> dict[str, Any]:
    return {"model": model} if isinstance(model, str) else dict(model or {})


def _models(
    target: dict[str, Any], judge: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any], list[str]]:
    notes = []
    if "model" not in target:
        notes.append(f"The target is set to {DEFAULT_TARGET}. Make it the model that your application calls.")
    target = {"model": DEFAULT_TARGET, **target}
    if "model" in judge:
        return target, judge, notes
    if judge.keys() - {"rubric"}:
        raise InputError("The judge has settings but no model. Give --judge.")
    family = family_of(Model(model=target["model"] or DEFAULT_TARGET, family=target.get("family")))
    others = {name: model for name, model in JUDGES.items() if family_of(Model(model=model)) != family}
    needed = next((name for name in others if os.environ.get(name)), next(iter(others)))
    if not os.environ.get(needed):
        notes.append(f"The judge needs {needed}, which is not set. Set it, or choose another `judge.model`.")
    return target, {"model": others[needed], **judge}, notes


def _check_families(fields: Fields) -> None:
    space = load_space(fields)
    for role, model in (("target", space.target), ("judge", space.required_judge)):
        if family_of(model) is None and not space.required_judge.allow_same_family:
            raise InputError(
                f"The name {quoted(model.model)} does not tell the model's family, and a judge must not be "
                f"of its target's. Add --{role}-family, such as qwen."
            )
    guard_families(space)


def _name(prompt: str, key: str | None) -> str:
    stem = prompt.removeprefix(REGISTRY_PREFIX).split("/")[0].split("@")[0]
    source = stem if prompt.startswith(REGISTRY_PREFIX) else Path(prompt).stem
    return f"{source}-{key.replace('.', '-')}" if key else source


def _relative_to(folder: Path, fields: dict[str, Any]) -> dict[str, Any]:
    def relative(path: str) -> str:
        return path if path.startswith(REGISTRY_PREFIX) else Path(os.path.relpath(path, folder)).as_posix()

    def placed(model: dict[str, Any]) -> dict[str, Any]:
        name = model["model"].removeprefix(LOCAL_PREFIX)
        is_folder = model["model"].startswith(LOCAL_PREFIX) and Path(name).is_dir()
        return model | {"model": f"{LOCAL_PREFIX}./{relative(name)}"} if is_folder else model

    data = fields["data"] | {"path": relative(fields["data"]["path"])}
    return fields | {
        "data": data if len(data) > 1 else data["path"],
        "target": placed(fields["target"]),
        "judge": placed(fields["judge"]),
        "origin": fields["origin"] | {"to": relative(fields["origin"]["to"])},
    }


def _doubts(table: Table, task: Task, start: baseline.Baseline) -> list[str]:
    if len(table.columns) == 1 and table.columns[0] not in baseline.INPUT_NAMES and start.role != "user":
        return [
            f"{quoted(table.columns[0])} is read as the header. If it is an input, add a header above it."
        ]
    unused = [name for name in baseline.INPUT_NAMES if name in table.columns and name not in task.columns]
    if not unused or start.role != "user":
        return []
    return [f"The model is not sent {listed(unused)}. If that is the user's message, give it as --column."]
