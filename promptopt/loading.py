"""From what a user gives to a validated task."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from pydantic import ValidationError
from yaml import Node

from promptopt.data.anchors import anchors_of
from promptopt.data.examples import examples_of, used_columns
from promptopt.data.tables import Table, read_table, table_of
from promptopt.errors import InputError
from promptopt.sources.file import Reader
from promptopt.sources.references import References, Unresolved
from promptopt.sources.stale import stale_notes
from promptopt.spec import documents, yaml_tree
from promptopt.spec.bundled import space_file
from promptopt.spec.code import UserCode, split_reference
from promptopt.spec.consistency import inconsistencies
from promptopt.spec.mistakes import Mistake, mistakes_in
from promptopt.spec.names import quoted
from promptopt.spec.space import (
    LOCAL_PREFIX,
    REGISTRY_PREFIX,
    UNNAMED_MODEL,
    DataFile,
    Metric,
    Model,
    Section,
    Space,
    TargetModel,
)
from promptopt.spec.task import Task
from promptopt.spec.text import read_text

if TYPE_CHECKING:
    from pandas import DataFrame

SpaceLike: TypeAlias = str | Path | Space | Mapping[str, Any] | Task
DataLike: TypeAlias = "str | Path | DataFrame | Sequence[Mapping[str, Any]]"
AnySection = TypeVar("AnySection", bound=Section)
MetricLike: TypeAlias = Callable[..., Any] | Metric | Mapping[str, Any]
AnyCaller = TypeVar("AnyCaller", TargetModel, Metric)
AnyModel = TypeVar("AnyModel", bound=Model)

FREE_FORM = ("params", "vary", "json_schema", "tools")
"""Keys under which only the spelling tells a number from a text."""
SERVED_KEYS = ("name", "target", "baseline", "prompt", "prompts", "slots", "origin")
MISTAKES_SHOWN = 10


def load_task(
    space: SpaceLike, data: "DataLike | None" = None, *, target: Any = None, metric: MetricLike | None = None
) -> Task:
    """The space with its rows and anchors. The other arguments take the place of the space's own."""
    if isinstance(space, Task) and data is None and metric is None:
        return replace(space, target_function=target) if target else space
    path = space.path if isinstance(space, Task) else _file_of(space)
    loaded = _with_metric(load_space(space), metric)
    if not (loaded.judge or loaded.metric):
        raise InputError(
            f"{path or 'The space'}: nothing would score the answers. Add a `judge`, or a `metric` such as "
            '{kind: exact, expected: "{{label}}"}.'
        )
    if loaded.prompts and not (target or loaded.target.function):
        raise InputError(f"{path or 'The space'}: `prompts` needs `target.function`, which is given them.")
    if data is not None:
        loaded = loaded.model_copy(update={"data": _data_file(loaded, data)})
    examples, notes = examples_of(_table(loaded, data, path), loaded)
    notes += stale_notes(loaded)
    if loaded.judge and loaded.judge.anchors and not loaded.judge.anchors.exists():
        raise InputError(
            f"{path or 'The space'}: `judge.anchors` names {loaded.judge.anchors}, which does not exist. "
            "Correct the path, or remove the key and label pairs with `promptopt review`."
        )
    task = Task(
        loaded, examples, anchors_of(loaded), path, tuple(notes), target, metric if callable(metric) else None
    )
    return replace(task, anchors=space.anchors) if isinstance(space, Task) else task


def load_space(space: SpaceLike) -> Space:
    """The space alone, validated, with absolute paths and with the files that it refers to read in."""
    if isinstance(space, Task):
        return space.space
    path = _file_of(space)
    fields, node = _read(space_file(space), read_text) if isinstance(space, str | Path) else (space, None)
    return _built(
        fields, space if path else "The space", node, path.parent if path else Path.cwd(), read_text
    )


def load_prompt_at(path: Path, read_space: Reader, read: Reader) -> Space:
    """What a space said of its prompt and its model in another version of the project."""
    fields, node = _read(path, read_space)
    if isinstance(fields, dict):
        fields = {name: value for name, value in fields.items() if name in SERVED_KEYS}
        if isinstance(target := fields.get("target"), dict) and target.pop("function", None):
            target.setdefault("model", UNNAMED_MODEL)
    return _built(fields, path, node, path.parent, read)


def _built(fields: Any, name: object, node: Node | None, folder: Path, read: Reader) -> Space:
    if not isinstance(fields, Mapping | Space):
        raise InputError(f"{name} must hold keys such as `name` and `prompt`. `promptopt init` writes them.")
    references = References(partial(_absolute, folder=folder), read)
    try:
        if not isinstance(fields, Space):
            fields = Space.model_validate(references.resolved(_settled(fields)))
    except ValidationError as error:
        raise _refusal(name, node, mistakes_in(error)) from None
    except Unresolved as error:
        raise _refusal(name, node, error.mistakes) from None
    loaded = references.completed(fields)
    if mistakes := list(inconsistencies(loaded)):
        raise _refusal(name, node, mistakes)
    return _with_absolute_paths(loaded, folder)


def with_code(task: Task) -> Task:
    """Runs the files that the space names. Only a command that calls the target may ask for this."""
    space, code = task.space, UserCode(task.path.parent if task.path else Path.cwd())
    if space.target.function and not task.target_function:
        task = replace(task, target_function=code.function(space.target.function, "target.function"))
    if space.metric and space.metric.function and not task.metric_function:
        task = replace(task, metric_function=code.function(space.metric.function, "metric.function"))
    return replace(task, code=task.code or code.fingerprint())


def _with_metric(space: Space, metric: MetricLike | None) -> Space:
    if metric is None:
        return space
    if callable(metric):
        stated = Metric(
            function=f"program.py:{getattr(metric, '__name__', 'metric').replace('<lambda>', 'metric')}"
        )
        return space.model_copy(update={"metric": stated})
    return load_space(space.model_copy(update={"metric": validated(Metric, dict(metric), "metric")}))


def validated(section: type[AnySection], fields: Mapping[str, Any], key: str) -> AnySection:
    """One section of a space, by itself."""
    try:
        return section.model_validate(fields)
    except ValidationError as error:
        raise _refusal("The space", None, mistakes_in(error, (key,))) from None


def _file_of(space: SpaceLike) -> Path | None:
    return space_file(space).resolve() if isinstance(space, str | Path) else None


def _read(path: Path, read: Reader) -> tuple[Any, Node | None]:
    text = read(path)
    if documents.format_of(path) in ("json", "toml"):
        return documents.parse(text, path), None
    node = yaml_tree.compose(text, path)
    return _resolved(yaml_tree.value_of(node, path), ()), node


def _resolved(value: Any, key: documents.KeyPath) -> Any:
    """Unquoted YAML stays text, which pydantic converts where a key needs a number or a truth value."""
    if key and key[-1] in FREE_FORM and key[0] not in ("slots", "prompts"):
        return yaml_tree.typed(value)
    if isinstance(value, dict):
        return {name: _resolved(item, (*key, name)) for name, item in value.items()}
    if isinstance(value, list):
        return [_resolved(item, (*key, index)) for index, item in enumerate(value)]
    if not isinstance(value, yaml_tree.Unquoted):
        return value
    if value not in yaml_tree.NULLS:
        return str(value)
    if key == ("writer",) and not value:
        return {}
    # An option that says "null" could mean the word or no text at all, so that one is refused.
    return "" if key[:1] == ("slots",) and len(key) == 3 and not value else None


def _settled(fields: Mapping[str, Any]) -> dict[str, Any]:
    """A key whose lines are all commented out takes its default."""
    kept = {name: value for name, value in fields.items() if value is not None and name != "$schema"}
    if isinstance(judge := kept.get("judge"), dict) and judge.get("must", ()) is None:
        kept["judge"] = judge | {"must": []}
    return kept


def _refusal(name: object, node: Node | None, mistakes: Sequence[Mistake]) -> InputError:
    lines = []
    for key, problem in mistakes[:MISTAKES_SHOWN]:
        line = f", line {yaml_tree.line_of(node, key)}" if node else ""
        lines.append(f"{name}{line}: {quoted(documents.dotted(key))} {problem}")
    if more := len(mistakes[MISTAKES_SHOWN:]):
        lines.append(f"And {more} more.")
    return InputError("\n".join(lines))


def _absolute(path: str | Path, folder: Path) -> Path:
    # A space written on Windows must work for a colleague elsewhere.
    text = str(path).replace("\\", "/")
    return (folder / (Path.home() / text[2:] if text.startswith("~/") else text)).resolve()


def _with_absolute_paths(space: Space, folder: Path) -> Space:
    def placed(model: AnyModel) -> AnyModel:
        name = model.model.removeprefix(LOCAL_PREFIX)
        if model.is_local and (name.startswith((".", "~")) or (folder / name).is_dir()):
            return model.model_copy(update={"model": f"{LOCAL_PREFIX}{_absolute(name, folder)}"})
        return model

    def located(section: AnyCaller, key: str) -> AnyCaller:
        if section.function is None:
            return section
        file, name = split_reference(section.function)
        if not (file := _absolute(file, folder)).is_file():
            raise InputError(f"`{key}.function` names {file}, which does not exist. Correct the path.")
        return section.model_copy(update={"function": f"{file}:{name}"})

    changes: dict[str, Any] = {"target": located(placed(space.target), "target")}
    if judge := space.judge:
        anchors = {"anchors": _absolute(judge.anchors, folder)} if judge.anchors else {}
        changes["judge"] = placed(judge).model_copy(update=anchors)
    if space.metric:
        changes["metric"] = located(space.metric, "metric")
    if space.baseline:
        changes["baseline"] = placed(space.baseline)
    if space.models:
        changes["models"] = [placed(model) for model in space.models]
    if space.writer and space.writer.model:
        changes["writer"] = space.writer.model_copy(update={"model": placed(space.writer.model)})
    if space.data and not space.data.experiment:
        changes["data"] = space.data.model_copy(update={"path": _absolute(space.data.path, folder)})
    if space.origin and not space.origin.to.startswith(REGISTRY_PREFIX):
        changes["origin"] = space.origin.model_copy(update={"to": str(_absolute(space.origin.to, folder))})
    return space.model_copy(update=changes)


def _data_file(space: Space, data: Iterable[Any] | Path) -> DataFile | None:
    if not isinstance(data, str | Path):
        return None
    path = Path(data) if DataFile(path=Path(data)).experiment else Path(data).resolve()
    return space.data if space.data and space.data.path == path else DataFile(path=path)


def _table(space: Space, data: "DataLike | None", path: Path | None) -> Table:
    wanted = list(used_columns(space))
    if space.data is None:
        if data is None:
            raise InputError(f"{path or 'The space'}: `data` is missing. Name a table with one input a row.")
        return table_of(data, wanted)
    if not (space.data.experiment or space.data.path.exists()):
        raise InputError(
            f"{path or 'The space'}: `data` names {space.data.path}, which does not exist. "
            "Paths in a space are relative to its file."
        )
    return read_table(space.data, wanted)
