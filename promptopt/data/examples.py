"""A table's rows as the examples of one search space."""

import json
from collections.abc import Iterator
from dataclasses import replace

from promptopt.data import chat_logs, nested
from promptopt.data.chat_turns import turns_in
from promptopt.data.tables import Table
from promptopt.errors import InputError
from promptopt.records import Example, digest
from promptopt.spec.braces import single_names
from promptopt.spec.consistency import checks_in, expectation_problem, row_templates
from promptopt.spec.documents import KeyPath, dotted
from promptopt.spec.expected import expected_for
from promptopt.spec.names import listed, nearest, quoted, suggestion
from promptopt.spec.space import Space
from promptopt.spec.task import input_columns
from promptopt.spec.template import optional_variables, render, variables

Row = tuple[int, dict[str, str]]


def used_columns(space: Space) -> dict[str, KeyPath]:
    """Every data column that the space uses, with the first key that does."""
    used: dict[str, KeyPath] = dict.fromkeys(input_columns(space), ("prompt",))
    for key, text in row_templates(space).items():
        for name in variables(text):
            used.setdefault(name, key)
    if space.segment is not None:
        used.setdefault(space.segment, ("segment",))
    return used


def examples_of(table: Table, space: Space) -> tuple[tuple[Example, ...], list[str]]:
    """Distinct rows sorted by id, and notes on what was left out."""
    used = used_columns(space)
    table, notes = nested.with_fields(table, used), list[str]()
    # A placeholder takes whole conversations as they are.
    if used and chat_logs.INPUT not in _placeholders(space):
        table, notes = chat_logs.as_inputs(table, used)
    optional = optional_variables(*(turn.message for turn in space.turns))
    if absent := [name for name in used if name in optional and name not in table.columns]:
        notes.append(f"The data has no column {listed(absent)}, so the template does without.")
        table = replace(table, columns=[*table.columns, *absent])
    _check_columns(table, space, used)
    notes += _single_brace_notes(table, space)
    rows = list(_rows_with_input(table, space, notes))
    if not rows:
        raise InputError(f"{table.name} has no rows with an input. Add some under the header.")
    for name in used:
        empty = [number for number, row in rows if not row[name].strip()]
        if empty and name not in (*_placeholders(space), *optional):
            if len(empty) == len(rows):
                raise InputError(
                    f"{table.name}: the column {quoted(name)} is empty in every row. Fill it, or take it out "
                    f"of `{dotted(used[name])}`. A formula has no value until a spreadsheet program saves it."
                )
            notes.append(f"{table.counted(empty)} with nothing in {quoted(name)}.")
    _tidy_placeholders(table, rows, space)
    _check_expectations(table, rows, space)
    _check_templates(table, rows, space)
    # A user's own function may read any column.
    has_function = space.prompts or space.target.function or (space.metric and space.metric.function)
    reads_all = has_function or not input_columns(space)
    identifying = sorted(table.columns if reads_all else used)
    return _distinct(table, rows, identifying, notes), notes


def _check_columns(table: Table, space: Space, used: dict[str, KeyPath]) -> None:
    if not table.columns:
        raise InputError(f"{table.name} is empty. It needs a header and one input a row.")
    for name, key in used.items():
        if name not in table.columns:
            slots = list(space.slots) if key == ("prompt",) else []
            known = [*table.columns, *nested.field_names(table), *slots]
            hint = suggestion(name, known, "columns and slots" if slots else "columns")
            if space.data and not nearest(name, known) and name.partition(".")[0] not in known:
                hint += " If that is not its header, set `data.header_row` or `data.separator`."
            raise InputError(f"{table.name} has no column {quoted(name)}, which `{dotted(key)}` uses. {hint}")
    if clashes := [name for name in space.slots if name in table.columns]:
        raise InputError(f"{listed(clashes)} is both a slot and a column of {table.name}. Rename the slot.")


def _single_brace_notes(table: Table, space: Space) -> list[str]:
    """`{id}` beside real variables may be meant literally. With none, it is surely a mistake."""
    texts = space.templates
    fix = "Set `braces: format` beside the prompt's `file`" if space.sources else "Write {{{{{}}}}}"
    notes = [
        f"`prompt` has {{{name}}}, which reaches the model as it is: single braces are literal. "
        f"{fix.format(name)} for that column of {table.name}."
        for name in single_names(texts)
        if name in table.columns
    ]
    if notes and not input_columns(space):
        raise InputError(notes[0])
    return notes


def _rows_with_input(table: Table, space: Space, notes: list[str]) -> Iterator[Row]:
    inputs = input_columns(space) or table.columns
    blank = dict.fromkeys(table.columns, "")
    skipped = []
    for number, row in table.rows:
        whole = row if len(row) == len(blank) else blank | row
        if any(whole[name].strip() for name in inputs):
            yield number, whole
        else:
            skipped.append(number)
    if skipped:
        notes.append(f"{table.counted(skipped)} left out, with nothing in {listed(inputs)}.")


def _placeholders(space: Space) -> list[str]:
    return variables(*(turn.content for turn in space.turns if turn.role == "placeholder"))


def _tidy_placeholders(table: Table, rows: list[Row], space: Space) -> None:
    for name in _placeholders(space):
        for number, row in rows:
            turns = turns_in(row[name])
            if turns is None:
                raise InputError(
                    f"{table.where(number)}: {quoted(name)} is a placeholder, so it must be empty or hold "
                    'messages as JSON, such as [{"role": "user", "content": "Hello"}].'
                )
            row[name] = json.dumps(turns, ensure_ascii=False) if turns else ""


def _check_expectations(table: Table, rows: list[Row], space: Space) -> None:
    for key, check in checks_in(space).items():
        first_use = {expected_for(check, row): number for number, row in reversed(rows)}
        for expected, number in sorted(first_use.items(), key=lambda item: item[1]):
            if expected.strip() and (problem := expectation_problem(check, expected)):
                raise InputError(f"{table.where(number)}: `{key}.expected` {problem}")


def _check_templates(table: Table, rows: list[Row], space: Space) -> None:
    """A row that a Jinja template cannot take must not stop a search halfway."""
    templates = [turn.message for turn in space.turns if turn.template]
    for number, row in rows if templates else ():
        try:
            render(templates, row)
        except InputError as error:
            raise InputError(f"{table.where(number)}: {error}. Mend that row, or the template.") from None


def _distinct(table: Table, rows: list[Row], identifying: list[str], notes: list[str]) -> tuple[Example, ...]:
    kept: dict[str, dict[str, str]] = {}
    repeats = []
    for number, row in rows:
        name = digest([(column, row[column]) for column in identifying])
        if name in kept:
            repeats.append(number)
            # Which twin stays must not depend on the order of the rows.
            row = min(kept[name], row, key=lambda twin: sorted(twin.items()))
        kept[name] = row
    if repeats:
        notes.append(f"{table.counted(repeats)} merged with an earlier row of the same content.")
    return tuple(Example(name, kept[name]) for name in sorted(kept))
