"""A search space from the prompt and the inputs that a user already has."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from promptopt.data import chat_logs
from promptopt.data.tables import Table, read_table
from promptopt.decision.holdout_plan import plan_holdout
from promptopt.errors import InputError
from promptopt.files import write_atomically
from promptopt.loading import load_space, load_task, validated
from promptopt.models.prices import price_of
from promptopt.prompt_files.starting import baseline
from promptopt.prompt_files.starting.scoring import check_families, scoring
from promptopt.prompt_files.starting.space_file import space_text
from promptopt.prompt_files.starting.target import key_inside, target_of
from promptopt.sources.file import PromptFile
from promptopt.sources.locate import prompt_path, texts_in
from promptopt.sources.references import read_prompt
from promptopt.spec.braces import braces_of
from promptopt.spec.names import listed, quoted
from promptopt.spec.space import DEFAULT_CALLS, REGISTRY_PREFIX, Braces, DataFile, Model, Space
from promptopt.spec.task import Task
from promptopt.spec.template import variables
from promptopt.spec.text import read_text

Fields = Mapping[str, Any]

DEFAULT_USD = 10
FEW_ROWS = 300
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
    settings: str | Path | None = None,
    settings_key: str | None = None,
    target: str | Fields | None = None,
    judge: str | Fields | None = None,
    metric: str | None = None,
    label: str | None = None,
    budget: Fields | None = None,
    out: str | Path = "space.yaml",
    force: bool = False,
) -> Started:
    """Write a space that refers to the prompt in a file (at `key`) or at `prompts:/NAME`.

    `data` is a table or a chat log. `data`, `target`, `judge` and `budget` also take the space's own keys.
    A prompt that is one text becomes the message of `role`, and `column` holds the user's message.
    `settings` is the config that names the model, if the prompt's file does not. `label` is a column of
    right answers, and `metric` a kind of check or "FILE.py:FUNCTION".
    """
    out, address = Path(out), str(prompt)
    written, usual = read_prompt(address, key, read_text)
    file = validated(DataFile, data if isinstance(data, Mapping) else {"path": data}, "data")
    _check_out(out, force, Path(prompt), file.path, Path(settings or prompt))
    named = [*baseline.names_in(written, usual), *filter(None, (column, label))]
    table = _inputs(file, named, column)
    source = baseline.source_of(written, braces, usual, table, f"{prompt}: {quoted(key)}" if key else address)
    reference, *added = baseline.prompt_items(written, source, table, role, column, key or Path(prompt).stem)
    is_usual = source.braces == braces_of(texts_in(written), (), usual or "double")
    place = {
        "file": address,
        "key": key,
        "braces": None if is_usual else source.braces,
        "variables": source.variables,
    }
    reference |= {name: value for name, value in place.items() if value is not None}

    target_fields, model, notes = _target(_as_fields(target), address, key, settings, settings_key)
    used = [*baseline.names_in(written, usual), *variables(*(turn["content"] for turn in added))]
    served = Model(model=model or "unnamed", family=target_fields.get("family"))
    scored, scoring_notes = scoring(table, used, served, _as_fields(judge), metric, label)
    stored = file.model_dump(mode="json", exclude_defaults=True)
    fields: dict[str, Any] = {
        "name": _name(address, key),
        "data": stored if len(stored) > 1 else stored["path"],
        "prompt": [reference, *added],
        "target": target_fields,
        **scored,
        "writer": {},
        "budget": {"calls": DEFAULT_CALLS, **(budget or {})},
    }
    space = load_space(fields)
    notes += check_families(space, is_named="model" in _as_fields(target))
    notes += [*scoring_notes, *_with_cap(fields["budget"], space)]
    task = load_task(fields)
    write_atomically(out, space_text(fields, out.resolve().parent))
    return Started(
        out, task, [*notes, *_doubts(table, task, reference.get("role")), *task.notes, *_reach(task)]
    )


def _check_out(out: Path, force: bool, *inputs: Path) -> None:
    if out.resolve() in (path.resolve() for path in inputs):
        raise InputError(f"{out} is one of the inputs. Give another --out.")
    if out.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{out}: a space is written as YAML. Give --out a name that ends in .yaml.")
    if out.exists() and not force:
        raise InputError(f"{out} exists already. Give another --out, or add --force to replace it.")


def _inputs(file: DataFile, named: list[str], column: str | None) -> Table:
    table = read_table(
        file, list(dict.fromkeys([*named, *(() if column else baseline.INPUT_NAMES)])), SET_ENCODING
    )
    if not table.rows:
        raise InputError(f"{table.name} has no rows. It needs a header and one input a row.")
    # A prompt that names a log's own column, or its input, has said how the table is to be read.
    says_how = column or set(named) & {*chat_logs.HOLDERS, *baseline.INPUT_NAMES}
    return chat_logs.as_inputs(table, named if says_how else ())[0]


def _as_fields(model: str | Fields | None) -> dict[str, Any]:
    return {"model": model} if isinstance(model, str) else dict(model or {})


def _target(
    given: Fields, prompt: str, key: str | None, config: str | Path | None, config_key: str | None
) -> tuple[dict[str, Any], str, list[str]]:
    if prompt.startswith(REGISTRY_PREFIX) and config is None:
        return target_of(given, None, ())
    file = PromptFile(Path(config or prompt), read_text)
    return target_of(
        given, file, key_inside(file, config_key) if config or config_key else prompt_path(file, key)
    )


def _with_cap(budget: dict[str, Any], space: Space) -> list[str]:
    """Adds a dollar cap, which needs every hosted model's price."""
    hosted = {
        role: model for role in ("target", "judge") if (model := getattr(space, role)) and not model.is_local
    }
    unpriced = [role for role, model in hosted.items() if price_of(model) is None]
    if hosted and not unpriced:
        budget.setdefault("usd", DEFAULT_USD)
    return [
        f"The price of {hosted[role].model} is not known, so dollars cannot be capped. Give --{role}-price."
        for role in unpriced
    ]


def _name(prompt: str, key: str | None) -> str:
    stem = prompt.removeprefix(REGISTRY_PREFIX).split("/")[0].split("@")[0]
    source = stem if prompt.startswith(REGISTRY_PREFIX) else Path(prompt).stem
    return f"{source}-{key.replace('.', '-')}" if key else source


def _doubts(table: Table, task: Task, role: str | None) -> list[str]:
    if len(table.columns) == 1 and table.columns[0] not in baseline.INPUT_NAMES and role != "user":
        return [
            f"{quoted(table.columns[0])} is read as the header. If it is an input, add a header above it."
        ]
    sent = {name.partition(".")[0] for name in task.columns}
    unused = [name for name in baseline.INPUT_NAMES if name in table.columns and name not in sent]
    if not unused or role != "user":
        return []
    return [f"The model is not sent {listed(unused)}. If that is the user's message, give it as --column."]


def _reach(task: Task) -> list[str]:
    """What few rows can show, before anything is paid for."""
    space, rows = task.space, len(task.by_input)
    if rows >= FEW_ROWS:
        return []
    try:
        plan = plan_holdout(space, rows, space.budget.calls, 2 if space.judge else 0)
    except InputError as error:
        return [str(error)]
    # A mended row turns a tie into a win, so it counts half in the win rate.
    gain = f"{100 * plan.detectable:.0f} points of win rate"
    if space.metric and space.metric.kind and not space.judge:
        gain = f"{min(100, 200 * plan.detectable):.0f} points of accuracy"
    return [
        f"Of {rows} distinct inputs, {plan.rows} are held out. They can confirm a gain of about {gain}. "
        "A smaller gain needs more rows."
    ]
