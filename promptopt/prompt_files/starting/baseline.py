"""The messages that a user's prompt and inputs make together."""

import re
from collections.abc import Sequence
from typing import Any

from promptopt.data import chat_logs, nested
from promptopt.data.chat_turns import turns_in
from promptopt.data.tables import Table
from promptopt.errors import InputError
from promptopt.sources.locate import Written, texts_in
from promptopt.sources.parts import messages_from
from promptopt.spec.braces import ENGINES, braces_of, from_braces, single_names, to_braces
from promptopt.spec.names import listed, loosely, quoted, suggestion
from promptopt.spec.space import Braces, Source
from promptopt.spec.template import message_variables, template_problem, variables

INPUT_NAMES = (
    *("input", "question", "query", "user_input", "user_message", "message", "prompt", "text"),
    *("вопрос", "запрос", "сообщение", "текст"),
)
OTHER_VARIABLE = re.compile(r"\$\{?(\w+)\}?|%\((\w+)\)s|\{\{?\s*(\w+)\s*(?:\||[!:.\[]\S)[^{}\n]*\}")
AS_TEXT = "If it is plain text, add --braces double."


def names_in(prompt: Written, usual: Braces | None) -> list[str]:
    """Whatever may be a variable, in any kind of braces."""
    texts = texts_in(prompt)
    source = Source(to="", braces=braces_of(texts, (), usual or "double"))
    return [*message_variables(*messages_from(prompt, source)), *single_names(texts)]


def source_of(
    prompt: Written, given: Braces | None, usual: Braces | None, table: Table, where: str
) -> Source:
    """How the prompt writes its variables. Where that is not certain, the user must say."""
    texts = texts_in(prompt)
    braces = given or braces_of(texts, table.columns, usual or "double")
    if given is None and braces not in ENGINES:
        _check_is_certain(texts, table, where)
    singles = single_names(texts)
    known = [name for name in singles if name in table.columns]
    source = Source(
        to="", braces=braces, variables=known if braces == "single" and known != singles else None
    )
    if any(to_braces(from_braces(text, braces, source.variables), braces) != text for text in texts):
        raise InputError(f"{where} has braces that do not fit --braces {braces}. Give another kind.")
    if problem := next(filter(None, map(template_problem, messages_from(prompt, source))), None):
        raise InputError(f"{where} {problem}. {AS_TEXT}")
    return source


def _check_is_certain(texts: list[str], table: Table, where: str) -> None:
    others = (found for text in texts for found in OTHER_VARIABLE.finditer(text))
    if other := next((found[0] for found in others if _is_variable(found, table)), None):
        raise InputError(
            f"{where} has {quoted(other)}, and promptopt fills only {{{{name}}}}, {{name}} and Jinja. "
            f"Write each variable in one of those ways. {AS_TEXT}"
        )
    singles = single_names(texts)
    if singles and (variables(*texts) or not all(name in table.columns for name in singles)):
        raise InputError(
            f"{where} has {listed(f'{{{name}}}' for name in singles)}, and the columns of {table.name} are "
            f"{listed(table.columns)}. If each is a variable, give it a column and add --braces format. "
            f"If only those with a column are, add --braces single. {AS_TEXT}"
        )


def _is_variable(found: re.Match[str], table: Table) -> bool:
    if found[0].startswith("{{"):
        return not variables(found[0] + "}")
    return loosely(next(filter(None, found.groups()))) in map(loosely, table.columns)


def prompt_items(
    prompt: Written, source: Source, table: Table, role: str | None, column: str | None, name: str
) -> list[dict[str, Any]]:
    """The space's `prompt`: what its reference needs besides the file, then the application's own turns.

    `name` is the prompt's key or file name, which may tell its role.
    """
    own = messages_from(prompt, source)
    used = message_variables(*own)
    if isinstance(prompt, str):
        # A template for the system message has variables too, but leaves the question out.
        unasked = (
            source.braces in ENGINES
            and set(INPUT_NAMES).isdisjoint(used)
            and bool(set(INPUT_NAMES) & set(table.columns))
        )
        role = role or ("system" if not used or column or unasked or "system" in name.lower() else "user")
        own = [own[0] | {"role": role}]
    elif role:
        raise InputError("--role is for a prompt that is one text, and this one is messages. Leave it out.")
    asks = own[-1]["role"] == "user" or message_variables(*(turn for turn in own if turn["role"] == "user"))
    column = column or (None if used and asks else _input_column(table, used))
    added = [] if column is None else [{"role": "user", "content": f"{{{{{_variable(column, table)}}}}}"}]
    reference: dict[str, Any] = {"role": role} if role else {}
    if _has_history(table) and chat_logs.HISTORY not in used and [*own, *added][-1]["role"] == "user":
        if added:
            added.insert(0, {"role": "placeholder", "content": f"{{{{{chat_logs.HISTORY}}}}}"})
        else:
            reference["history"] = chat_logs.HISTORY
    return [reference, *added]


def _input_column(table: Table, used: Sequence[str]) -> str | None:
    """The column that is the user's message. A prompt with variables of its own may do without."""
    fields = nested.field_names(table)
    whole = {name.partition(".")[0] for name in fields}
    free = [name for name in table.columns if name not in used and name not in whole]
    free += [name for name in fields if name not in used and name.partition(".")[0] not in used]
    likely = [name for name in free if name.rpartition(".")[2] in INPUT_NAMES]
    likely = [name for name in likely if name in table.columns] or likely
    if chat_logs.HISTORY in free and chat_logs.INPUT in free:
        return chat_logs.INPUT
    if len(likely) == 1 or (len(free) == 1 and not used):
        return (likely or free)[0]
    if used and not likely:
        return None
    offered = likely or [*free, *sorted(whole)]
    raise InputError(
        f"Which column of {table.name} is the user's message? Give --column, one of {listed(offered)}."
    )


def _variable(column: str, table: Table) -> str:
    if column not in nested.with_fields(table, [column]).columns:
        hint = suggestion(column, [*table.columns, *nested.field_names(table)], "columns")
        raise InputError(f"{table.name} has no column {quoted(column)}. {hint}")
    return as_variable(column)


def as_variable(column: str) -> str:
    return column if variables(f"{{{{{column}}}}}") == [column] else "_".join(re.findall(r"\w+", column))


def _has_history(table: Table) -> bool:
    return any(turns_in(row.get(chat_logs.HISTORY, "")) for _, row in table.rows)
