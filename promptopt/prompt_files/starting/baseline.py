"""The messages that a user's prompt and inputs make together."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from promptopt.data import chat_logs
from promptopt.data.chat_turns import turns_in
from promptopt.data.tables import Table
from promptopt.errors import InputError
from promptopt.records import Message
from promptopt.sources.locate import Prompt
from promptopt.spec.braces import from_braces, single_names, single_style, to_braces
from promptopt.spec.names import listed, loosely, quoted, suggestion
from promptopt.spec.space import Braces
from promptopt.spec.template import variables

INPUT_NAMES = (
    *("input", "question", "query", "user_input", "user_message", "message", "prompt", "text"),
    *("вопрос", "запрос", "сообщение", "текст"),
)
OTHER_VARIABLE = re.compile(r"\$\{?(\w+)\}?|%\((\w+)\)s|\{\{?\s*(\w+)\s*(?:\||[!:.\[]\S)[^{}\n]*\}")
JINJA = re.compile(r"\{%-?\s*(?:if|for|set|include|extends|macro|block|raw)\b")


@dataclass(frozen=True)
class Baseline:
    messages: list[Message]
    role: str | None
    """Of the prompt, when it is one text."""
    appended: int


def texts_of(prompt: Prompt) -> list[str]:
    return [prompt] if isinstance(prompt, str) else [turn["content"] for turn in prompt]


def names_in(prompt: Prompt) -> list[str]:
    """Whatever may be a variable, in either kind of braces."""
    texts = texts_of(prompt)
    return [*variables(*texts), *single_names(texts)]


def braces_of(prompt: Prompt, table: Table, where: str) -> Braces:
    """How the prompt writes its variables. Where that is not certain, the user must say."""
    texts = texts_of(prompt)
    as_text = "If it is plain text, add --braces double."
    for text in texts:
        others = (found[0] for found in OTHER_VARIABLE.finditer(text) if _is_variable(found, table))
        if other := next(others, None) or ((logic := JINJA.search(text)) and logic[0]):
            raise InputError(
                f"{where} has {quoted(other)}, and promptopt fills only {{{{name}}}} and {{name}}. "
                f"Write each variable in one of those ways. {as_text}"
            )
    singles = single_names(texts)
    if not singles:
        return "double"
    if all(name in table.columns for name in singles) and not variables(*texts):
        return single_style(texts)
    raise InputError(
        f"{where} has {listed(f'{{{name}}}' for name in singles)}, and the columns of {table.name} are "
        f"{listed(table.columns)}. If each is a variable, give it a column and add --braces format. "
        f"If only those with a column are, add --braces single. {as_text}"
    )


def _is_variable(found: re.Match[str], table: Table) -> bool:
    if found[0].startswith("{{"):
        return not variables(found[0] + "}")
    return loosely(next(filter(None, found.groups()))) in map(loosely, table.columns)


def as_template(prompt: Prompt, braces: Braces, table: Table, where: str) -> Prompt:
    def converted(text: str) -> str:
        template = from_braces(text, braces, table.columns)
        if to_braces(template, braces) != text:
            raise InputError(f"{where} has braces that do not fit --braces {braces}. Give another kind.")
        return template

    if isinstance(prompt, str):
        return converted(prompt)
    return [turn | {"content": converted(turn["content"])} for turn in prompt]


def baseline_of(prompt: Prompt, table: Table, role: str | None, column: str | None, name: str) -> Baseline:
    """`name` is the prompt's key or file name, which may tell its role."""
    used = variables(*texts_of(prompt))
    if isinstance(prompt, str):
        role = role or ("system" if not used or column or "system" in name.lower() else "user")
        own = [{"role": role, "content": prompt}]
    elif role:
        raise InputError("--role is for a prompt that is one text, and this one is messages. Leave it out.")
    else:
        own = prompt
    asks = own[-1]["role"] == "user" or any(variables(t["content"]) for t in own if t["role"] == "user")
    column = column or (None if used and asks else _input_column(table, used))
    added = [] if column is None else [{"role": "user", "content": f"{{{{{_variable(column, table)}}}}}"}]
    messages = [*own, *added]
    if _has_history(table) and chat_logs.HISTORY not in used and messages[-1]["role"] == "user":
        earlier = {"role": "placeholder", "content": f"{{{{{chat_logs.HISTORY}}}}}"}
        messages.insert(len(messages) - 1, earlier)
        # The application supplies the earlier turns, so its file must not get the placeholder.
        added = [earlier, *added] if added else []
    return Baseline(messages, role, 0 if role else len(added))


def _input_column(table: Table, used: Sequence[str]) -> str | None:
    """The column that is the user's message. A prompt with variables of its own may do without."""
    free = [name for name in table.columns if name not in used]
    likely = [name for name in free if name in INPUT_NAMES]
    if chat_logs.HISTORY in free and chat_logs.INPUT in free:
        return chat_logs.INPUT
    if len(likely) == 1 or (len(free) == 1 and not used):
        return (likely or free)[0]
    if used and not likely:
        return None
    raise InputError(
        f"Which column of {table.name} is the user's message? Give --column, one of {listed(likely or free)}."
    )


def _variable(column: str, table: Table) -> str:
    if column not in table.columns:
        hint = suggestion(column, table.columns, "columns")
        raise InputError(f"{table.name} has no column {quoted(column)}. {hint}")
    return column if variables(f"{{{{{column}}}}}") == [column] else "_".join(re.findall(r"\w+", column))


def _has_history(table: Table) -> bool:
    return any(turns_in(row.get(chat_logs.HISTORY, "")) for _, row in table.rows)
