"""Mistakes in a search space, worded for the person who made them."""

from collections.abc import Iterator
from typing import Any, NamedTuple, get_args

from pydantic import BaseModel, ValidationError

from promptopt.spec.documents import KeyPath, dotted
from promptopt.spec.names import nearest, quoted, suggestion
from promptopt.spec.space import Space
from promptopt.spec.yaml_tree import QUOTE_IT


class Mistake(NamedTuple):
    key: KeyPath
    problem: str
    """Reads on from the key's name, and ends with the fix."""


WORDING = {
    "too_short": "is empty. Give at least one item.",
    "string_too_short": "is empty. Write a text, or remove it.",
    "list_type": "must be a list. Start each item on its own line with `- `.",
    "dict_type": "must hold `name: value` pairs.",
    "path_type": "must be a file's path.",
    "bool_parsing": "must be true or false.",
    "float_parsing": "must be a plain number, such as 0.5 or 10.",
    "int_parsing": "must be a whole number, such as 4000.",
}


def mistakes_in(
    error: ValidationError, under: KeyPath = (), section: type[BaseModel] | None = None
) -> list[Mistake]:
    """`section` is for the parts that are resolved before a space is validated, and so are not in it."""
    if section is not None:
        return [Mistake((*under, *detail["loc"]), _problem_in(section, detail)) for detail in error.errors()]
    details: list[Any] = [{**found, "loc": (*under, *found["loc"])} for found in error.errors()]
    unknown = [detail["loc"] for detail in details if detail["type"] == "extra_forbidden"]
    # A misspelt key is one mistake, though it also leaves the right key missing.
    meant = {(*key[:-1], nearest(str(key[-1]), _keys_under(key[:-1]))) for key in unknown}
    return [
        Mistake(detail["loc"], _problem(detail))
        for detail in details
        if not (detail["type"] == "missing" and detail["loc"] in meant)
    ]


def _problem_in(section: type[BaseModel], detail: Any) -> str:
    if detail["type"] == "extra_forbidden":
        return f"is not a known key. {suggestion(detail['loc'][-1], section.model_fields, 'keys here')}"
    return "is missing. Add it." if detail["type"] == "missing" else _problem({**detail, "loc": ()})


def _problem(detail: Any) -> str:
    kind, key, given = detail["type"], detail["loc"], detail["input"]
    if kind == "extra_forbidden":
        return f"is not a known key. {_where_it_belongs(key)}"
    if kind == "missing":
        section = _section_at(key[:-1])
        meaning = section.model_fields[key[-1]].description if section else None
        return f"is missing. Add it. {meaning or ''}".strip()
    if kind == "string_type":
        return f"must be text. {QUOTE_IT if isinstance(given, dict | list) else 'Put it in quotes.'}"
    if kind == "model_type":
        return f"must hold keys, such as {{{next(iter(_keys_under(key)))}: …}}."
    if kind == "value_error":
        return f"{detail['ctx']['error']}."
    rule = WORDING.get(kind) or detail["msg"].replace("Input should", "must") + "."
    return f"{rule[:-1]}, not {quoted(given)}." if kind.endswith(("parsing", "error", "equal")) else rule


def _where_it_belongs(key: KeyPath) -> str:
    name, siblings = str(key[-1]), _keys_under(key[:-1])
    if name.lower().replace("_", "") in ("apikey", "key", "token"):
        return "Keys come from the environment, such as OPENAI_API_KEY."
    homes = [dotted(home) for home in _every_key(Space, ()) if home[-1] == name]
    if homes and not nearest(name, siblings):
        return f"Did you mean {quoted(homes[0])}? Check its indentation."
    if "params" in siblings and not nearest(name, siblings):
        return f"A request parameter goes under `{dotted(key[:-1])}.params`."
    return suggestion(name, siblings, "keys here")


def _every_key(section: type[BaseModel], parent: KeyPath) -> Iterator[KeyPath]:
    yield from ((*parent, name) for name in section.model_fields)
    for name, field in section.model_fields.items():
        if inner := _section_in(field.annotation):
            yield from _every_key(inner, (*parent, name))


def _keys_under(key: KeyPath) -> list[str]:
    section = _section_at(key)
    return list(section.model_fields) if section else []


def _section_at(key: KeyPath) -> type[BaseModel] | None:
    section: type[BaseModel] | None = Space
    for step in key:
        if section and isinstance(step, str):
            section = _section_in(section.model_fields[step].annotation)
    return section


def _section_in(annotation: Any) -> type[BaseModel] | None:
    options = (annotation, *get_args(annotation))
    return next((kind for kind in options if type(kind) is type(BaseModel)), None)
