"""Whether a text is the JSON that was asked for."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from promptopt.errors import InputError


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def json_checker(schema: Mapping[str, Any] | None) -> Callable[[str], str | None]:
    """A function that says what is wrong with a text, as a program that parses it would find."""
    broken_rule = _schema_checker(schema) if schema is not None else lambda _value: None

    def fault(text: str) -> str | None:
        try:
            return broken_rule(json.loads(text, parse_constant=_refuse_constant))
        except (ValueError, RecursionError) as error:
            return f"it is not JSON ({error})"

    return fault


def _schema_checker(schema: Mapping[str, Any]) -> Callable[[Any], str | None]:
    from jsonschema import SchemaError, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    kind = validators.validator_for(schema)
    try:
        kind.check_schema(schema)
    except SchemaError as error:
        raise InputError(f"The JSON Schema is not valid at {error.json_path}: {error.message}") from None
    # The empty registry keeps a remote $ref from being fetched.
    validator = kind(schema, registry=Registry())

    def broken_rule(value: Any) -> str | None:
        try:
            error = next(validator.iter_errors(value), None)
        except Unresolvable as missing:
            raise InputError(f"The JSON Schema refers to {missing.ref}. Put that part under $defs.") from None
        return error and f"it breaks the schema at {error.json_path} ({error.message[:200]})"

    return broken_rule
